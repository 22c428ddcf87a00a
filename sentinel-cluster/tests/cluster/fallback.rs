//! Losing the store neither stops traffic nor removes the limit.

use std::time::UNIX_EPOCH;

use sentinel_cluster::protocol::{Ask, Code, Reply};
use sentinel_cluster::{Mode, ServerOptions};
use sentinel_core::rules::Rules;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};

use crate::rig::{Node, Rig, SECOND, assert_within, drive, ms, policy, total};

const SMALL: &str = "{ rate: 100/s, cluster: true }";

fn all_in(mode: Mode, nodes: &[Node]) -> bool {
    nodes.iter().all(|node| node.client.status().mode == mode)
}

#[tokio::test(start_paused = true)]
async fn a_hung_server_costs_one_time_out_and_is_rejoined() {
    let (mut rig, rules) = (Rig::new(), policy("{ rate: 1000/min, cluster: true }"));
    let hung = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let (hang, order) = (hung.clone(), std::sync::atomic::Ordering::Relaxed);
    rig.mock(move |ask| match ask {
        _ if hung.load(order) => None,
        Ask::Ping { .. } => Some(Reply::Ping { code: Code::OK, nodes: Some(2) }),
        _ => Some(Reply::Flow(Code::OK.into())),
    });
    let node = rig.node(&rules, "#request_timeout=20ms").await;
    hang.store(true, order);

    let (start, since) = (Instant::now(), UNIX_EPOCH + rig.clock.now());
    assert_eq!(node.passes("", 100).await, 100);
    assert_within(start.elapsed().as_millis() as u64, 20..=22);
    for _ in 0..10 {
        sleep(ms(700)).await;
        let start = Instant::now();
        assert_eq!(node.passes("", 1).await, 1);
        assert!(start.elapsed().is_zero());
    }
    let status = node.client.status();
    assert_eq!((status.mode, status.nodes), (Mode::Fallback, 2));
    assert!(status.fallback_since.unwrap().duration_since(since).unwrap() <= ms(25));
    assert_eq!(status.last_error.as_deref(), Some("no answer within 20ms"));
    assert_eq!((status.counters.fallbacks, status.counters.fallback_passed), (1, 110));

    hang.store(false, order);
    sleep(3 * SECOND).await;
    let status = node.client.status();
    assert_eq!(
        (status.mode, status.fallback_since, status.last_error),
        (Mode::Coordinated, None, None)
    );
}

#[tokio::test(start_paused = true)]
async fn ten_nodes_share_the_limit_through_minutes_of_outage() {
    let mut rig = Rig::new();
    rig.serve(&policy(SMALL));
    let nodes = rig.nodes(10, &policy(SMALL)).await;
    rig.kill();
    sleep(ms(10)).await;
    assert_eq!(drive(&nodes, &[100; 10], 3 * SECOND).await, [30; 10]);
    sleep(120 * SECOND).await;
    assert_eq!(drive(&nodes, &[100; 10], 3 * SECOND).await, [30; 10]);
    assert!(all_in(Mode::Fallback, &nodes));

    rig.serve(&policy(SMALL));
    sleep(ms(1500)).await;
    assert!(all_in(Mode::Coordinated, &nodes));
    assert_within(total(&nodes, &[1000], 3 * SECOND).await, 295..=300);
}

#[tokio::test(start_paused = true)]
async fn an_overloaded_server_leaves_each_node_its_share() {
    let mut rig = Rig::new();
    rig.serve_with(ServerOptions::default().max_allowed_qps(0), &policy(SMALL));
    let nodes = rig.nodes(10, &policy(SMALL)).await;
    for passed in drive(&nodes, &[100; 10], ms(4500)).await {
        assert_within(passed, 45..=50);
    }
    let status = nodes[0].client.status();
    assert_eq!(status.last_error.as_deref(), Some("the store says it is overloaded"));
    assert!(status.counters.requests <= 10, "{status:?}");
}

#[tokio::test(start_paused = true)]
async fn a_change_of_server_at_any_moment_stays_within_a_tenth_of_the_limit() {
    let (rules, rates) = (policy("{ rate: 2000/s, cluster: true }"), [3200, 1600, 800, 400]);
    for (before, outage) in [(400, 1100), (3800, 100), (5300, 1300), (8000, 1200), (8900, 700)] {
        let mut rig = Rig::new();
        rig.serve(&rules);
        let nodes = rig.nodes(4, &rules).await;
        let mut passed = total(&nodes, &rates, ms(before)).await;
        rig.kill();
        passed += total(&nodes, &rates, ms(outage)).await;
        rig.serve(&rules);
        passed += total(&nodes, &rates, ms(10_000 - before - outage)).await;
        assert_within(passed, 19_000..=22_000);
    }
}

#[tokio::test(start_paused = true)]
async fn light_traffic_never_notices_a_change_of_server() {
    let (mut rig, rules) = (Rig::new(), policy("{ rate: 2000/s, cluster: true }"));
    rig.serve(&rules);
    let nodes = rig.nodes(4, &rules).await;
    for outage in [200, 2000] {
        assert_eq!(drive(&nodes, &[300, 50, 5], SECOND).await, [300, 50, 5]);
        rig.kill();
        assert_eq!(total(&nodes, &[300, 50, 5], ms(outage)).await, 355 * outage / 1000);
        rig.serve(&rules);
        assert_eq!(drive(&nodes, &[300, 50, 5], 3 * SECOND).await, [900, 150, 15]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_share_follows_the_rules_settings_and_the_assumed_node_count() {
    let mut rig = Rig::new();
    rig.kill();
    for (cluster, passes) in [("true", 5), ("{ global: no }", 20), ("{ local_fallback: no }", 50)] {
        let rules = policy(&format!("{{ rate: 20/min, key: 'arg:0', cluster: {cluster} }}"));
        let node = rig.node(&rules, "#nodes=4").await;
        assert_eq!([node.passes("ann", 50).await, node.passes("bob", 50).await], [passes; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fallback_goes_on_from_what_the_node_has_spent() {
    let (mut rig, rules) = (Rig::new(), policy("{ rate: 10/day, cluster: true }"));
    rig.serve(&rules);
    let nodes = rig.nodes(2, &rules).await;
    assert_eq!(nodes[0].passes("", 3).await, 3);
    rig.kill();
    assert_eq!(nodes[0].passes("", 9).await, 2);
}

#[tokio::test(start_paused = true)]
async fn the_node_count_falls_only_once_it_has_stayed_lower() {
    let mut rig = Rig::new();
    rig.serve(&policy(SMALL));
    let mut nodes = rig.nodes(4, &policy(SMALL)).await;
    nodes.truncate(1);
    sleep(2 * SECOND).await;
    assert_eq!(nodes[0].client.status().nodes, 4);
    sleep(4 * SECOND).await;
    assert_eq!(nodes[0].client.status().nodes, 1);
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_the_server_lacks_is_shared_and_named() {
    let mut rig = Rig::new();
    let server = rig.serve(&Rules::default());
    let nodes = rig.nodes(2, &policy(SMALL)).await;
    assert_within(total(&nodes, &[500], 3 * SECOND).await, 148..=150);
    let status = nodes[0].client.status();
    assert!(status.problems[0].ends_with("for resources[0].limits[0] (a) in code"), "{status:?}");
    assert!(status.counters.requests < 20, "{status:?}");

    server.load("default", "test", &policy(SMALL)).unwrap();
    drive(&nodes, &[500], 3 * SECOND).await;
    assert_eq!(nodes[0].client.status().problems, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn one_id_in_two_sources_of_a_node_is_named() {
    let mut rig = Rig::new();
    rig.serve(&policy(SMALL));
    let node = rig.node(&policy(SMALL), "").await;
    node.sentinel.load_from("extra.yaml", policy(SMALL));
    sleep(2 * SECOND).await;
    assert!(node.client.status().problems[0].contains("(a) in extra.yaml has the cluster id"));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_sends_garbage_is_left() {
    let mut rig = Rig::new();
    rig.run(async |listener| {
        let mut open = Vec::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
            open.push(stream);
        }
    });
    let node = rig.node(&policy(SMALL), "#nodes=10").await;
    assert!(node.client.status().last_error.unwrap().contains("over the limit of 1024"));
    assert_eq!(node.passes("", 50).await, 10);
}
