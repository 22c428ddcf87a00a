//! Limits that are large enough to lease.

use std::sync::Arc;

use parking_lot::Mutex;
use sentinel_cluster::protocol::{Ask, Code, Reply, Verdict};
use tokio::time::sleep;

use crate::rig::{Rig, SECOND, assert_within, drive, ms, policy, total};

const LIMIT: &str = "{ rate: 2000/s, cluster: true }";

#[tokio::test(start_paused = true)]
async fn uneven_overload_admits_the_limit_over_ten_seconds() {
    for rates in [[3200, 1600, 800, 400], [5900, 50, 40, 10], [1500; 4]] {
        let mut rig = Rig::new();
        rig.serve(&policy(LIMIT));
        let nodes = rig.nodes(4, &policy(LIMIT)).await;
        let mut steps = Vec::new();
        for _ in 0..65 {
            steps.push(total(&nodes, &rates, ms(200)).await);
        }
        // The first second's calls all come in its first third, so no window begins inside it.
        for window in steps[5..].windows(50).chain([&steps[..50]]) {
            assert_within(window.iter().sum(), 19_000..=20_400);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn busy_nodes_do_not_starve_a_quiet_one() {
    let mut rig = Rig::new();
    rig.serve(&policy(LIMIT));
    let nodes = rig.nodes(3, &policy(LIMIT)).await;
    drive(&nodes, &[8000, 8000, 200], 3 * SECOND).await;
    assert_within(drive(&nodes, &[8000, 8000, 200], 5 * SECOND).await[2], 800..=1000);
}

#[tokio::test(start_paused = true)]
async fn under_the_limit_every_call_passes_on_ten_requests_a_second() {
    let mut rig = Rig::new();
    rig.serve(&policy(LIMIT));
    let nodes = rig.nodes(4, &policy(LIMIT)).await;
    assert_eq!(drive(&nodes, &[1400, 100, 1, 0], 5 * SECOND).await, [7000, 500, 5, 0]);
    let requests = |node: usize| nodes[node].client.status().counters.requests;
    assert_within(requests(0), 45..=70);
    assert_eq!(requests(3), 0);

    sleep(3 * SECOND).await;
    let idle = requests(0);
    sleep(3 * SECOND).await;
    assert_eq!(requests(0), idle);
}

#[tokio::test(start_paused = true)]
async fn a_cold_node_admits_calls_that_cannot_wait_and_pays_for_them() {
    let mut rig = Rig::new();
    rig.serve(&policy(LIMIT));
    let node = rig.node(&policy(LIMIT), "").await;
    assert!(node.a.prepare().batch(2001).try_enter().is_err());
    assert!((0..100).all(|_| node.a.try_enter().is_ok()));
    sleep(ms(50)).await;
    assert!(node.client.status().counters.tokens >= 100);
}

#[tokio::test(start_paused = true)]
async fn one_node_can_spend_the_whole_limit_in_a_burst() {
    let mut rig = Rig::new();
    let rules = policy("{ rate: 2000/s, burst: 1000, cluster: true }");
    rig.serve(&rules);
    let nodes = rig.nodes(4, &rules).await;
    assert_within(total(&nodes, &[40_000], ms(100)).await, 2900..=3400);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_local_rule_refuses_gives_its_token_back() {
    let mut rig = Rig::new();
    let rules = policy(&format!("{LIMIT}, {{ rate: 100/s }}"));
    rig.serve(&rules);
    let nodes = rig.nodes(1, &rules).await;
    assert_within(total(&nodes, &[1000], 5 * SECOND).await, 480..=500);
    assert_within(nodes[0].client.status().counters.tokens, 480..=1200);
}

#[tokio::test(start_paused = true)]
async fn a_new_rate_applies_to_running_nodes() {
    let mut rig = Rig::new();
    let server = rig.serve(&policy(LIMIT));
    let nodes = rig.nodes(2, &policy(LIMIT)).await;
    drive(&nodes, &[3000, 3000], SECOND).await;
    let lower = policy("{ rate: 50/s, cluster: true }");
    server.load("default", "test", &lower).unwrap();
    nodes.iter().for_each(|node| node.sentinel.load(lower.clone()));
    drive(&nodes, &[3000, 3000], 2 * SECOND).await;
    assert_within(total(&nodes, &[3000, 3000], 4 * SECOND).await, 190..=200);
}

#[tokio::test(start_paused = true)]
async fn leases_fill_up_from_a_server_that_gives_no_hints() {
    let mut rig = Rig::new();
    let (clock, buckets) = (rig.clock.clone(), Arc::new(Mutex::new(vec![0; 200])));
    // Java's window of ten buckets, and its bare refusal.
    rig.mock(move |ask| {
        let Ask::Flow { count, .. } = ask else {
            return Some(Reply::Ping { code: Code::OK, nodes: Some(2) });
        };
        let (mut buckets, now) = (buckets.lock(), clock.now().as_millis() as usize / 100);
        let fits = buckets[now - 9..=now].iter().sum::<i32>() + count <= 2000;
        buckets[now] += if fits { count } else { 0 };
        Some(Reply::Flow(Verdict::from(if fits { Code::OK } else { Code::BLOCKED })))
    });
    let nodes = rig.nodes(2, &policy(LIMIT)).await;
    assert_within(total(&nodes, &[5000, 1000], 10 * SECOND).await, 19_000..=20_900);
}
