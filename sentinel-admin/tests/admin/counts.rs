use std::time::Duration;

use sentinel_admin::report::{BreakerState, Snapshot};
use sentinel_core::Outcome;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::rig::{Rig, START_MS, engine};

#[test]
fn calls_are_counted_by_outcome_reason_and_rule() {
    let rig = Rig::new(
        "resources: [{ match: db, deny: [spy], limits: [
           { name: all, rate: 6/min }, { name: each, rate: 1/min, key: 'arg:0', missing_key: pass }] }]",
    );
    rig.call_with("db", "7", 3);
    rig.fail("db", 2);
    rig.sentinel.prepare("db").try_enter().unwrap().record(Outcome::Cancelled);
    let _held = rig.sentinel.prepare("db").try_enter().unwrap();
    rig.call("db", 5);
    rig.sentinel.prepare("db").origin("spy").try_enter().unwrap_err();

    let db = rig.resource("db");
    assert_eq!([db.passed, db.succeeded, db.failed, db.cancelled, db.in_flight], [6, 2, 2, 1, 1]);
    assert_eq!(db.blocked, 7);
    assert_eq!(json!(db.blocked_by), json!({ "authority": 1, "flow": 4, "paramFlow": 2 }));
    let rules = db.rules.iter().map(|it| (&*it.rule, &*it.source, it.blocked));
    let expected = [("each", "code", 2), ("all", "code", 4), ("resources[0]", "code", 1)];
    assert_eq!(Vec::from_iter(rules), expected);
    assert_eq!(db.rules[2].key.as_ref().unwrap().label, "spy");
}

#[test]
fn readings_lose_no_call_of_other_threads() {
    let rig = Rig::new("resources: [{ match: db, limits: [{ rate: 30000/day, burst: 0 }] }]");
    let passed: usize = std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(|| rig.call("db", 10_000)));
        while threads.iter().any(|thread| !thread.is_finished()) {
            rig.admin.snapshot(None);
        }
        threads.map(|thread| thread.join().unwrap()).iter().sum()
    });
    rig.wait(1);
    let db = rig.resource("db");
    assert_eq!((passed, db.passed, db.succeeded, db.in_flight), (30_000, 30_000, 30_000, 0));
    assert_eq!([db.blocked, db.rules[0].blocked, db.seconds[0].blocked.into()], [10_000; 3]);
    assert_eq!(db.latency_buckets, [(0, 30_000)]);
}

#[test]
fn percentiles_are_recent_and_buckets_are_totals() {
    let rig = Rig::new("resources: []");
    (1..=100).for_each(|milliseconds| rig.take("db", milliseconds));
    rig.wait(1);
    let recent = rig.resource("db").recent_latency.unwrap();
    for (found, truth) in
        [(recent.p50_us, 50_000), (recent.p95_us, 95_000), (recent.p99_us, 99_000)]
    {
        assert!(found.abs_diff(truth) <= truth * 7 / 100, "{found} for {truth}");
    }

    rig.wait(60);
    assert_eq!(rig.resource("db").recent_latency, None);
    rig.take("db", 2);
    let db = rig.resource("db");
    assert!(db.recent_latency.unwrap().p99_us < 2_200);
    assert_eq!(db.latency_buckets.iter().map(|(_, calls)| calls).sum::<u64>(), 101);
    assert_eq!(db.latency_us, 5_052_000);
}

#[test]
fn a_poller_gets_each_second_once_and_no_idle_resource() {
    let rig = Rig::new("resources: [{ match: a, limits: [{ rate: 2/s }] }]");
    let mut since = 0;
    let mut poll = || {
        let snapshot = rig.admin.snapshot(Some(since));
        since = snapshot.until_ms;
        let seconds = |resource: &sentinel_admin::report::Resource| {
            let each = resource.seconds.iter();
            Vec::from_iter(each.map(|it| ((it.time_ms - START_MS) / 1000, it.passed, it.blocked)))
        };
        json!(Vec::from_iter(snapshot.resources.iter().map(|it| (&it.name, seconds(it)))))
    };
    rig.call("a", 5);
    rig.call("b", 1);
    assert_eq!(poll(), json!([["a", []], ["b", []]]));
    rig.wait(2);
    rig.call("a", 1);
    assert_eq!(poll(), json!([["a", [[0, 2, 3]]], ["b", [[0, 1, 0]]]]));
    rig.wait(1);
    assert_eq!(poll(), json!([["a", [[2, 1, 0]]]]));
    rig.wait(1);
    assert_eq!(poll(), json!([]));
}

#[test]
fn calls_from_before_the_start_are_in_the_totals_and_in_no_second() {
    let (clock, sentinel) = engine();
    sentinel.load("resources: [{ match: a, limits: [{ rate: 1/day }] }]".parse().unwrap());
    (0..3).for_each(|_| drop(sentinel.prepare("a").try_enter()));
    let rig = Rig::over((clock, sentinel), |builder| builder);
    rig.wait(1);
    let a = rig.resource("a");
    assert_eq!((a.passed, a.blocked, a.seconds.len()), (1, 2, 0));
    assert_eq!(rig.events(), []);
}

#[test]
fn history_is_an_hour_or_what_fits() {
    let busy_for = |seconds, rig: Rig| {
        for _ in 0..seconds {
            rig.call("a", 1);
            rig.call("b", 1);
            rig.wait(1);
        }
        let history = rig.resource("a").seconds;
        ((history[0].time_ms - START_MS) / 1000, history.len())
    };
    assert_eq!(busy_for(3_700, Rig::new("resources: []")), (100, 3_600));
    assert_eq!(busy_for(50, Rig::with("resources: []", |it| it.max_history(21))), (40, 10));
}

#[test]
fn a_long_history_comes_in_pages() {
    let rig = Rig::new("resources: []");
    for _ in 0..200 {
        (0..300).for_each(|resource| _ = rig.call(&resource.to_string(), 1));
        rig.wait(1);
    }
    let first = rig.admin.snapshot(Some(0));
    let rest = rig.admin.snapshot(Some(first.until_ms));
    for (page, seconds) in [(&first, 167), (&rest, 33)] {
        assert_eq!(page.resources.len(), 300);
        assert!(page.resources.iter().all(|resource| resource.seconds.len() == seconds));
    }
    assert_eq!(rest.until_ms, START_MS + 200_000);
}

#[test]
fn resources_past_the_bound_are_summed() {
    let rules = "resources: [{ match: '*', limits: [{ rate: 1/day }] }]";
    let rig = Rig::with(rules, |builder| builder.max_resources(2));
    for name in ["y", "z", "a", "b", "c"] {
        rig.call(name, 3);
        rig.wait(1);
    }
    let resources = rig.admin.snapshot(None).resources;
    let counts = resources.iter().map(|it| (&*it.name, it.passed, it.rules[0].blocked));
    assert_eq!(Vec::from_iter(counts), [("<overflow>", 3, 6), ("y", 1, 2), ("z", 1, 2)]);
}

#[test]
fn a_breaker_shows_its_state_and_its_time_open() {
    let rig = Rig::new("resources: [{ match: db, breaker: { error_ratio: 0.5, open_for: 10s } }]");
    let breaker = || {
        let it = rig.resource("db").breakers.remove(0);
        (it.state, it.open_since_ms.map(|since| since - START_MS), it.open_ms)
    };
    rig.wait(2);
    rig.fail("db", 5);
    assert_eq!(breaker(), (BreakerState::Open, Some(2_000), 0));
    rig.wait(11);
    let probe = rig.sentinel.prepare("db").try_enter().unwrap();
    assert_eq!(breaker(), (BreakerState::HalfOpen, Some(2_000), 11_000));
    drop(probe);
    assert_eq!(breaker(), (BreakerState::Closed, None, 11_000));
    rig.wait(5);
    assert_eq!(breaker(), (BreakerState::Closed, None, 11_000));
}

#[tokio::test]
async fn a_breaker_is_forced_and_released() {
    let rig = Rig::new(
        "resources: [{ match: db, breaker: { error_ratio: 0.5 } },
                     { match: pinned, breaker: { error_ratio: 0.5, force: closed } }]",
    );
    let more = "resources: [{ match: db, breaker: { error_count: 9 } }]";
    rig.sentinel.load_from("more", more.parse().unwrap());
    let set = async |query: &str| rig.ask(&format!("POST /api/breaker?{query}")).await.0;

    assert_eq!(set("resource=db&rule=resources[0].breaker%232&state=open").await, 204);
    assert_eq!(rig.call("db", 1), 0);
    let states = rig.resource("db").breakers.into_iter().map(|it| it.state);
    assert_eq!(Vec::from_iter(states), [BreakerState::Closed, BreakerState::ForcedOpen]);
    assert_eq!(set("resource=db&state=auto").await, 204);
    assert_eq!(rig.call("db", 1), 1);

    assert_eq!(set("resource=pinned&state=open").await, 409);
    assert_eq!(set("resource=db&rule=other&state=open").await, 404);
    assert_eq!(set("resource=db&state=ajar").await, 400);
}

#[tokio::test]
async fn the_json_is_the_snapshot() {
    let rules = "resources: [{ match: a, limits: [{ rate: 1/s, key: 'arg:0' }], breaker: { error_ratio: 1 } }]";
    let rig = Rig::with(rules, |builder| {
        builder.gauge("idle", || 4.5).gauge("broken", || f64::NAN).status("cluster", || [1, 2])
    });
    rig.call_with("a", "k", 2);
    rig.call("b", 1);
    rig.wait(1);
    let snapshot: Snapshot = serde_json::from_str(&rig.get("/api/snapshot?since=0").await).unwrap();
    assert_eq!(snapshot, rig.admin.snapshot(Some(0)));
    assert_eq!((&*snapshot.app, snapshot.started_ms), ("shop", START_MS));
    assert_eq!(
        json!([snapshot.gauges, snapshot.status]),
        json!([{ "idle": 4.5 }, { "cluster": [1, 2] }])
    );
    assert!(snapshot.process.memory_bytes > 1 << 20);

    assert_eq!(rig.json("/api/snapshot?resource=b").await["resources"][0]["name"], "b");
    let (status, error) = rig.ask("GET /api/snapshot?since=yesterday").await;
    assert!(
        status == 400 && error.starts_with(r#"{"error":"#) && error.contains("since"),
        "{error}"
    );
}

#[tokio::test]
async fn the_thread_and_the_server_run_until_they_are_dropped() {
    let (clock, sentinel) = engine();
    let admin = sentinel_admin::Admin::new(&sentinel);
    let (server, mut events) = (admin.serve("127.0.0.1:0").await.unwrap(), admin.events());
    let (mut answer, mut port) =
        (String::new(), TcpStream::connect(server.address()).await.unwrap());
    port.write_all(b"GET /version HTTP/1.0\r\n\r\n").await.unwrap();
    port.read_to_string(&mut answer).await.unwrap();
    assert!(answer.contains("x-content-type-options: nosniff") && answer.ends_with("1.8.9"));

    sentinel.load("resources: []".parse().unwrap());
    clock.advance(Duration::from_millis(1_999));
    assert_eq!(events.recv().await.unwrap().time_ms, START_MS);
    drop((admin, server));
    assert!(events.recv().await.is_err());
}
