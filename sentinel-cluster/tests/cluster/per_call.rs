//! Small limits and limits by key, which ask for each call.

use std::net::IpAddr;

use sentinel_cluster::protocol::{Ask, Code, Reply, Verdict};
use sentinel_cluster::{ClientOptions, Server};
use sentinel_core::{Reason, Sentinel};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};

use crate::rig::{Rig, SECOND, assert_within, ms, policy, total};

#[tokio::test(start_paused = true)]
async fn a_small_limit_is_exact_and_an_empty_one_is_not_asked() {
    let (mut rig, rules) = (Rig::new(), policy("{ rate: 10/min, cluster: true }"));
    rig.serve(&rules);
    let nodes = rig.nodes(3, &rules).await;
    assert_eq!([nodes[0].passes("", 7).await, nodes[1].passes("", 500).await], [7, 3]);
    assert_eq!(nodes[1].client.status().counters.requests, 4);

    let blocked = nodes[2].a.enter().await.unwrap_err();
    assert_eq!(blocked.reason(), Reason::Flow);
    assert_within(blocked.retry_after().unwrap().as_secs(), 58..=60);
    let stats = nodes[1].a.stats();
    assert_eq!((stats.passed, stats.succeeded), (3, 3));
}

#[tokio::test(start_paused = true)]
async fn each_key_has_one_allowance_across_nodes() {
    let long = "x".repeat(3000);
    let overrides = format!("{{ vip: 4, banned: 0, {long}1: 3 }}").replace("0, x", "0, ? x");
    let rules =
        policy(&format!("{{ rate: 2/min, key: 'arg:0', overrides: {overrides}, cluster: true }}"));
    let mut rig = Rig::new();
    rig.serve(&rules);
    let nodes = rig.nodes(2, &rules).await;
    let (first, second) = (format!("{long}1"), format!("{long}2"));
    let edge = "x".repeat(996);
    for (key, allowed) in
        [("ann", 2), ("vip", 4), ("banned", 0), (&first, 3), (&second, 2), (&edge, 2)]
    {
        assert_eq!(nodes[0].passes(key, 1).await + nodes[1].passes(key, 9).await, allowed);
    }
    let blocked = nodes[0].a.prepare().args(&[&"ann"]).enter().await.unwrap_err();
    assert_eq!((blocked.reason(), blocked.key()), (Reason::ParamFlow, Some("ann")));
    assert_eq!(nodes[0].client.status().counters.failed, 0);
}

#[tokio::test(start_paused = true)]
async fn an_ipv6_subscriber_is_one_key() {
    let (mut rig, rules) = (Rig::new(), policy("{ rate: 1/min, key: 'arg:0', cluster: true }"));
    rig.serve(&rules);
    let nodes = rig.nodes(2, &rules).await;
    for (node, address, passes) in [(0, "2001:db8::1", true), (1, "2001:db8::2", false)] {
        let address: IpAddr = address.parse().unwrap();
        assert_eq!(nodes[node].a.prepare().args(&[&address]).enter().await.is_ok(), passes);
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_are_pipelined() {
    let (mut rig, rules) = (Rig::new(), policy("{ rate: 600/min, cluster: true }"));
    rig.serve(&rules);
    let (nodes, start) = (rig.nodes(1, &rules).await, Instant::now());
    assert_eq!(total(&nodes, &[1_000_000], ms(1)).await, 600);
    assert!(start.elapsed() < ms(50));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_local_rule_refuses_is_never_asked_for() {
    let mut rig = Rig::new();
    let rules = policy("{ rate: 10/min, cluster: true }, { rate: 2/min }");
    rig.serve(&rules);
    let node = rig.node(&rules, "").await;
    assert_eq!(node.passes("", 9).await, 2);
    assert_eq!(node.client.status().counters.requests, 2);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_the_store_refuses_spends_no_local_permit() {
    let mut rig = Rig::new();
    let rules = policy("{ rate: 1/min, key: 'arg:0', cluster: true }, { rate: 2/min }");
    rig.serve(&rules);
    let node = rig.node(&rules, "").await;
    assert_eq!([node.passes("ann", 5).await, node.passes("bob", 5).await], [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_cannot_wait_uses_the_share_and_is_reported() {
    let (mut rig, rules) = (Rig::new(), policy("{ rate: 10/min, cluster: true }"));
    rig.serve(&rules);
    let nodes = rig.nodes(2, &rules).await;
    assert_eq!((0..20).filter(|_| nodes[0].a.try_enter().is_ok()).count(), 5);
    sleep(ms(50)).await;
    assert_eq!(nodes[1].passes("", 20).await, 5);
}

#[tokio::test(start_paused = true)]
async fn apps_with_like_rules_count_apart() {
    let (mut rig, rules) = (Rig::new(), policy("{ rate: 3/min, cluster: true }"));
    let server = rig.serve(&rules);
    server.load("orders", "test", &rules).unwrap();
    for (options, passes) in [("#app=orders", 3), ("", 3), ("#app=orders", 0), ("#app=unserved", 0)]
    {
        assert_eq!(rig.node(&rules, options).await.passes("", 5).await, passes, "{options}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_prioritized_call_waits_as_javas_server_says() {
    let mut rig = Rig::new();
    rig.mock(|ask| {
        Some(match ask {
            Ask::Flow { prioritized: true, .. } => {
                Reply::Flow(Verdict { code: Code::SHOULD_WAIT, remaining: 0, wait_ms: 100 })
            }
            Ask::Flow { .. } => Reply::Flow(Code::BLOCKED.into()),
            _ => Reply::Ping { code: Code::OK, nodes: Some(1) },
        })
    });
    let node = rig.node(&policy("{ rate: 5/s, cluster: true }"), "").await;
    assert!(node.a.enter().await.is_err());
    let start = Instant::now();
    assert!(node.a.prepare().prioritized().enter().await.is_ok());
    assert_within(start.elapsed().as_millis() as u64, 100..=120);
}

#[tokio::test]
async fn a_thread_with_no_runtime_is_answered_and_outlives_the_client() {
    let (rules, server) = (policy("{ rate: 3/h, cluster: true }"), Server::new());
    server.load("default", "test", &rules).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move { server.serve(listener).await });
    let sentinel = Sentinel::new();
    sentinel.load(rules);
    let options = ClientOptions::default().request_timeout(60 * SECOND);
    let client = options.join(&sentinel, &address).await.unwrap();

    let (sender, passed) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let passes =
            |calls| (0..calls).filter(|_| sentinel.prepare("a").enter_blocking().is_ok()).count();
        let before = (passes(2), client.status().counters.tokens);
        drop(client);
        sender.send((before, passes(5)))
    });
    assert_eq!(passed.await.unwrap(), ((2, 2), 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_task_that_blocks_on_many_answers_gets_them_all() {
    let (mut rig, sentinel) = (Rig::new(), Sentinel::new());
    rig.mock(|ask| match ask {
        Ask::Ping { .. } => Some(Reply::Ping { code: Code::OK, nodes: Some(1) }),
        _ => Some(Reply::Flow(Code::OK.into())),
    });
    sentinel.load(policy("{ rate: 1/h, cluster: true }"));
    let address = format!("{}#request_timeout=60s", rig.address);
    let _client = sentinel_cluster::join(&sentinel, &address).await.unwrap();
    assert!((0..500).all(|_| sentinel.prepare("a").enter_blocking().is_ok()));
}
