//! The server, as Java's client sees it.

use sentinel_cluster::protocol::{Ask, Code, Value, Verdict};
use sentinel_cluster::{Server, ServerOptions};
use sentinel_core::rules::Rules;
use tokio::time::sleep;

use crate::frames::bytes;
use crate::rig::{Rig, SECOND, ms, policy};

fn java(kind: &str, fields: &str, config: &str) -> Rules {
    let rule = format!("resource: a, clusterMode: true, {fields}, clusterConfig: {{ {config} }}");
    format!("{kind}: [{{ {rule} }}]").parse().unwrap()
}

fn granted(remaining: i32) -> Verdict {
    Verdict { code: Code::OK, remaining, wait_ms: 0 }
}

fn param(count: i32, values: &[Value<'static>]) -> Ask<'static> {
    Ask::Param { id: 1, count, values: values.into() }
}

#[tokio::test(start_paused = true)]
async fn a_global_threshold_grants_all_or_none() {
    let mut rig = Rig::new();
    rig.serve(&java("flow", "count: 10", "flowId: 1, thresholdType: 1"));
    let mut wire = rig.wire().await;
    assert_eq!(wire.flow(1, 7).await, granted(3));
    let Verdict { code, remaining, wait_ms } = wire.flow(1, 4).await;
    assert_eq!((code, remaining), (Code::BLOCKED, 3));
    assert!((900..=1000).contains(&wait_ms), "{wait_ms}");
    assert_eq!(wire.flow(1, 3).await, granted(0));
    sleep(SECOND).await;
    assert_eq!(wire.flow(1, 10).await, granted(0));

    for (id, count, code) in
        [(2, 1, Code::NO_RULE), (0, 1, Code::BAD_REQUEST), (1, -1, Code::BAD_REQUEST)]
    {
        assert_eq!(wire.flow(id, count).await.code, code);
    }
    assert_eq!(wire.tokens(param(1, &[Value::Int(1)])).await.code, Code::NO_RULE);
    assert_eq!(wire.ping(" ").await, None);
}

#[tokio::test(start_paused = true)]
async fn a_threshold_per_client_follows_the_namespaces_connections() {
    let mut rig = Rig::new();
    let server = rig.serve(&Rules::default());
    server.load("orders", "test", &java("flow", "count: 10", "flowId: 1")).unwrap();
    let [mut first, mut second, mut other] = [rig.wire().await, rig.wire().await, rig.wire().await];
    assert_eq!([first.ping("orders").await, second.ping("orders").await], [Some(1), Some(2)]);
    assert_eq!([first.ping("orders").await, other.ping("unserved").await], [Some(2), Some(1)]);
    assert_eq!(other.flow(1, 4).await, granted(16));
    drop(second);
    sleep(ms(20)).await;
    assert_eq!(first.flow(1, 4).await, granted(2));
    server.unload("orders");
    assert_eq!(server.namespaces(), [("default".into(), 2)]);
    assert_eq!(first.flow(1, 1).await.code, Code::NO_RULE);
}

#[tokio::test(start_paused = true)]
async fn hot_values_count_by_their_text_and_all_or_none() {
    let mut rig = Rig::new();
    let items = "paramFlowItemList: [{ object: vip, classType: java.lang.String, count: 9 }]";
    let fields = format!("count: 2, paramIdx: 0, durationInSec: 5, {items}");
    rig.serve(&java("paramFlow", &fields, "flowId: 1, thresholdType: 1"));
    let (mut wire, vip) = (rig.wire().await, Value::String("vip".into()));
    assert_eq!(wire.tokens(param(1, &[Value::Int(7)])).await, granted(1));
    assert_eq!(wire.tokens(param(1, &[Value::String("7".into()), vip.clone()])).await, granted(-1));
    sleep(4 * SECOND).await;
    assert_eq!(wire.tokens(param(1, &[vip.clone(), Value::Long(7)])).await.code, Code::BLOCKED);
    assert_eq!(wire.tokens(param(1, &[vip])).await, granted(7));
    sleep(SECOND).await;
    assert_eq!(wire.tokens(param(2, &[Value::Short(7)])).await, granted(0));
    assert_eq!(wire.tokens(param(1, &[])).await.code, Code::BAD_REQUEST);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_values_frees_no_spent_one() {
    let mut rig = Rig::new();
    rig.serve(&policy("{ rate: 5/h, key: ip, max_keys: 16, cluster: { id: 1 } }"));
    let mut wire = rig.wire().await;
    assert_eq!(wire.tokens(param(5, &[Value::Int(-1)])).await, granted(0));
    for value in 0..1000 {
        assert_eq!(wire.tokens(param(1, &[Value::Int(value)])).await.code, Code::OK);
    }
    assert_eq!(wire.tokens(param(1, &[Value::Int(-1)])).await.code, Code::BLOCKED);
    let mut forgotten = 0;
    for value in 0..1000 {
        forgotten += i32::from(wire.tokens(param(1, &[Value::Int(value)])).await == granted(4));
    }
    assert!(forgotten > 900, "the table is bounded: {forgotten}");
}

#[tokio::test(start_paused = true)]
async fn javas_window_averages_the_count_over_it() {
    let mut rig = Rig::new();
    rig.serve(&java("flow", "count: 10", "flowId: 1, thresholdType: 1, windowIntervalMs: 3000"));
    let mut wire = rig.wire().await;
    assert_eq!(wire.flow(1, 30).await, granted(0));
    sleep(2 * SECOND).await;
    assert_eq!(wire.flow(1, 1).await.code, Code::BLOCKED);
}

#[tokio::test(start_paused = true)]
async fn a_reload_keeps_what_is_spent() {
    let mut rig = Rig::new();
    let server = rig.serve(&policy("{ rate: 10/day, cluster: { id: 1 } }"));
    let mut wire = rig.wire().await;
    assert_eq!(wire.flow(1, 8).await, granted(2));
    server.load("default", "test", &policy("{ rate: 12/day, cluster: { id: 1 } }")).unwrap();
    assert_eq!(wire.flow(1, 1).await, granted(3));
}

#[test]
fn an_id_that_is_taken_refuses_the_document_and_names_both() {
    let (server, written) = (Server::new(), java("flow", "count: 1", "flowId: 5"));
    server.load("orders", "orders.json", &written).unwrap();
    let error = server.load("users", "users.json", &written).unwrap_err().to_string();
    assert_eq!(
        error,
        "flow[0] (a) in users.json has the cluster id 5 of flow[0] (a) in orders.json"
    );
    assert_eq!(server.namespaces().len(), 2);

    let derived = policy("{ rate: 1/s, cluster: true }");
    assert_eq!(server.load("orders", "one.yaml", &derived).unwrap(), 1);
    assert_eq!(server.load("users", "two.yaml", &derived).unwrap(), 1);
    assert!(
        server.load("users", "three.yaml", &derived).unwrap_err().to_string().contains("two.yaml")
    );
}

#[tokio::test(start_paused = true)]
async fn max_allowed_qps_caps_each_namespaces_requests() {
    let mut rig = Rig::new();
    let rules = |id| policy(&format!("{{ rate: 1000/s, cluster: {{ id: {id} }} }}"));
    let server = rig.serve_with(ServerOptions::default().max_allowed_qps(2), &rules(1));
    server.load("other", "test", &rules(2)).unwrap();
    let mut wire = rig.wire().await;
    for (id, code) in [(1, Code::OK), (1, Code::OK), (1, Code::TOO_MANY_REQUESTS), (2, Code::OK)] {
        assert_eq!(wire.flow(id, 100).await.code, code);
    }
    sleep(SECOND).await;
    assert_eq!(wire.flow(1, 1).await.code, Code::OK);
}

#[tokio::test(start_paused = true)]
async fn garbage_and_oversized_frames_close_only_their_connection() {
    let mut rig = Rig::new();
    rig.serve(&Rules::default());
    let mut good = rig.wire().await;
    let frames = ["ffff", "0000", "0005 00000001 63", "0009 00000000 00 7fffffff"].map(bytes);
    for frame in frames.into_iter().chain([b"GET / HTTP/1.1\r\n\r\n".to_vec()]) {
        let mut bad = rig.wire().await;
        bad.send(&frame).await;
        assert_eq!(bad.frame().await, None);
        assert_eq!(good.ping("default").await, Some(1));
    }
}

#[tokio::test(start_paused = true)]
async fn frames_may_be_split_and_pipelined() {
    let mut rig = Rig::new();
    rig.serve(&policy("{ rate: 10/min, cluster: { id: 111 } }"));
    let mut wire = rig.wire().await;
    for piece in bytes("0012 00000001 01 000000000000006f 00000001 00").repeat(3).chunks(13) {
        wire.send(piece).await;
        sleep(ms(2)).await;
    }
    for remaining in [9, 8, 7] {
        assert_eq!(
            wire.frame().await,
            Some(bytes(&format!("00000001 0100 {remaining:08x} 00000000")))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn connections_are_bounded_and_idle_ones_make_room() {
    let mut rig = Rig::new();
    let options = ServerOptions::default().max_connections(2).idle_timeout(2 * SECOND);
    rig.serve_with(options, &Rules::default());
    let (mut busy, mut dribbling) = (rig.wire().await, rig.wire().await);
    assert_eq!(rig.wire().await.ping("default").await, None);
    for _ in 0..3 {
        dribbling.send(&[1]).await;
        assert_eq!(busy.ping("default").await, Some(1));
        sleep(ms(900)).await;
    }
    assert_eq!(rig.wire().await.ping("default").await, Some(2));
    assert_eq!(dribbling.frame().await, None);
}

#[tokio::test(start_paused = true)]
async fn only_allowed_peers_are_served() {
    for (network, nodes) in [("10.0.0.0/8", None), ("127.0.0.0/8", Some(1))] {
        let mut rig = Rig::new();
        rig.serve_with(ServerOptions::default().allow_peers(network.parse()), &Rules::default());
        assert_eq!(rig.wire().await.ping("default").await, nodes);
    }
}
