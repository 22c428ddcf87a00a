use axum::Router;
use axum::routing::get;
use sentinel_core::Entry;
use serde_json::{Value, json};

use crate::rig::{BEARER, Rig, START, column, serve};

fn last_busy(chart: &Value) -> &Value {
    chart["points"].as_array().unwrap().iter().rfind(|point| point["passed"] != 0.0).unwrap()
}

#[tokio::test]
async fn counts_add_up_over_nodes_and_p99_is_of_all_their_calls() {
    let rig = Rig::new(2).await;
    rig.publish("resources: [{ match: db, limits: [{ concurrency: 200 }] }]").await;
    rig.sync(0).await;
    rig.traffic(6, |rig| {
        rig.calls(0, "db", 230, 10);
        // The second node's own P99 is 500 ms.
        rig.calls(1, "db", 1, 500);
        rig.nodes[1].sentinel.resource("cache").try_enter().unwrap().fail();
    })
    .await;
    let listed = rig.get("~/resources").await["resources"].clone();
    assert_eq!(column(&listed, "name"), json!(["db", "cache"]));
    assert_eq!(
        (&listed[0]["now"]["passed"], &listed[0]["now"]["blocked"]),
        (&json!(201.0), &json!(30.0))
    );
    assert_eq!(listed[1]["now"]["errors"], 1.0);
    assert!((9.0..11.0).contains(&listed[0]["now"]["p99_ms"].as_f64().unwrap()));
    assert_eq!(last_busy(&rig.get("~/traffic").await)["passed"], 202.0);
    assert_eq!(
        column(&rig.get("~").await["nodes"], "version")
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| **it == 1)
            .count(),
        1
    );
}

#[tokio::test]
async fn traffic_is_kept_for_7_days_and_gauges_for_30() {
    let mut rig = Rig::new(1).await;
    rig.traffic(3, |rig| _ = rig.calls(0, "db", 20, 5)).await;
    rig.pass(310).await;
    assert_eq!(last_busy(&rig.get("~/traffic?resource=db&seconds=3600").await)["passed"], 1.0);
    let gauges = rig.get("~/gauges?seconds=3600").await;
    assert_eq!(
        (&gauges["step_ms"], &gauges["gauges"]["app:pool"][11]),
        (&json!(300_000), &json!(4.0))
    );
    assert!(gauges["gauges"]["memory_bytes"][11].is_number());

    rig.nodes.clear();
    let kept = |table: &str| {
        let sql = format!("SELECT count(*) > 0 FROM {table} WHERE time_s = {START}");
        rig.database().query_row(&sql, [], |row| row.get::<_, bool>(0)).unwrap()
    };
    for (hours, expected) in
        [(167, [true, true]), (1, [false, true]), (551, [false, true]), (1, [false, false])]
    {
        rig.pass(hours * 3600).await;
        assert_eq!([kept("minutes"), kept("gauges")], expected);
    }
}

#[tokio::test]
async fn a_java_app_is_read_through_its_metric_command() {
    let rig = Rig::new(0).await;
    let lines = format!(
        "{START}000|/pay|40|2|38|3|12|0|0|1\n{START}000|__total_inbound_traffic__|40|2|38|3|12|0|0|0\nnoise"
    );
    let java = serve(Router::new().route("/metric", get(async || lines))).await;
    rig.register(&format!("app=shop&ip=127.0.0.1&port={}", java.port()), &[BEARER]).await;
    rig.pass(1).await;
    rig.pass(2).await;
    let point =
        json!({ "passed": 40.0, "blocked": 2.0, "errors": 3.0, "mean_ms": 12.0, "p99_ms": null });
    assert_eq!(last_busy(&rig.get("~/traffic").await), &point);

    rig.pass(60).await;
    assert_eq!(rig.get("~").await["nodes"][0]["error"], "its heartbeats have stopped");
}

#[tokio::test]
async fn an_open_breaker_shows() {
    let rig = Rig::new(2).await;
    rig.publish(
        "resources: [{ match: db, breaker: { error_count: 1, min_calls: 1, open_for: 1m } }]",
    )
    .await;
    rig.sync(1).await;
    rig.traffic(3, |rig| {
        rig.nodes[1].sentinel.resource("db").try_enter().into_iter().for_each(Entry::fail);
    })
    .await;
    assert_eq!(rig.get("~/resource?name=db").await["breaker"], "open");
    assert_eq!(rig.get("~").await["open_breakers"], 1);
}

#[tokio::test]
async fn a_recovering_breaker_shows() {
    let rig = Rig::new(1).await;
    let breaker = "error_count: 0, min_calls: 1, open_for: 1s, recovery: { for: 1m }";
    rig.publish(&format!("resources: [{{ match: db, breaker: {{ {breaker} }} }}]")).await;
    rig.sync(0).await;
    rig.nodes[0].sentinel.resource("db").try_enter().unwrap().fail();
    rig.traffic(4, |rig| _ = rig.calls(0, "db", 1, 0)).await;
    assert_eq!(rig.get("~/resource?name=db").await["breaker"], "recovering");
}

#[tokio::test]
async fn a_top_key_is_limited_however_long_it_is_and_whatever_its_resource_is_called() {
    let (rig, name, token) = (Rig::new(1).await, "GET /a", "x".repeat(400));
    rig.publish("resources: [{ match: '*', observe: 'arg:0' }]").await;
    rig.sync(0).await;
    rig.traffic(3, |rig| _ = rig.calls_by(name, &token, 20)).await;
    let label = &rig.get("~/resource?name=GET%20/a").await["keys"][0]["top"][0]["label"];
    let asked = json!({ "resource": name, "key": ["arg:0"], "label": label, "per_second": 2 });
    rig.ok("POST ~/limit-key", asked).await;
    rig.sync(0).await;
    assert_eq!([rig.calls_by(name, &token, 20), rig.calls_by(name, "other", 20)], [2, 20]);
}

#[tokio::test]
async fn limiting_a_top_key_spares_the_others_and_keeps_a_wider_limit() {
    let rig = Rig::new(1).await;
    rig.publish("resources: [{ match: '*', limits: [{ rate: 30/s }], observe: 'arg:0' }]").await;
    rig.sync(0).await;
    rig.traffic(3, |rig| _ = rig.calls_by("a.b", "a-secret", 20)).await;
    let shown = rig.get("~/resource?name=a.b").await;
    assert!(!shown.to_string().contains("a-secret"));

    let label = &shown["keys"][0]["top"][0]["label"];
    rig.ok(
        "POST ~/limit-key",
        json!({ "resource": "a.b", "key": ["arg:0"], "label": label, "per_second": 2 }),
    )
    .await;
    rig.sync(0).await;
    assert_eq!([rig.calls_by("a.b", "a-secret", 20), rig.calls_by("a.b", "other", 50)], [2, 28]);
    rig.pass(3601).await;
    assert_eq!(rig.calls_by("a.b", "a-secret", 20), 20);
}
