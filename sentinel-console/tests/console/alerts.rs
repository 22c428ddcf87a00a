use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use sentinel_core::Context;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::rig::{Rig, START, column, serve, shown_in_manual};

async fn rig_with_webhook() -> (Rig, mpsc::UnboundedReceiver<Value>) {
    let (sender, posted) = mpsc::unbounded_channel();
    let hook = post(async move |Json(alert): Json<Value>| sender.send(alert).unwrap());
    let hook = serve(Router::new().route("/", hook)).await;
    let rig = Rig::with(1, |it| it.webhook = Some(format!("http://{hook}/"))).await;
    (rig, posted)
}

/// The value with its numbers and texts blanked, and only the first item of each list.
fn shape(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, it)| (name, shape(it))).collect(),
        Value::Array(items) => json!([shape(&items[0])]),
        Value::Number(number) => json!(if number.is_f64() { "fraction" } else { "whole" }),
        Value::String(_) => json!("text"),
        other => other.clone(),
    }
}

async fn sent(rig: &Rig, field: &str) -> Value {
    column(&rig.get("~/alerts").await["alerts"], field)
}

#[tokio::test]
async fn an_alert_is_sent_once_in_5_minutes_and_escalates_at_its_third_trigger() {
    let (rig, mut posted) = rig_with_webhook().await;
    rig.ok("POST ~/alert-rules", json!({ "resource": "d*", "metric": "calls", "threshold": 2 }))
        .await;

    let mut counts = Vec::new();
    for _ in 0..8 {
        rig.traffic(1, |rig| _ = (rig.calls(0, "db", 90, 0), rig.calls(0, "disk", 30, 0))).await;
        counts.push(sent(&rig, "id").await.as_array().unwrap().len());
        assert_eq!(column(&rig.get("~").await["firing"], "value"), json!([3.0]));
        rig.pass(57).await;
        assert_eq!(rig.get("~").await["firing"], json!([]));
    }
    assert_eq!(counts, [1, 1, 2, 2, 2, 2, 2, 3]);
    assert_eq!(sent(&rig, "level").await, json!(["escalated", "escalated", "warning"]));
    assert_eq!(posted.recv().await.unwrap()["text"], "shop db: calls 3/s, over 2/s");
    assert_eq!(posted.recv().await.unwrap()["triggers"], 3);
}

#[tokio::test]
async fn a_learned_threshold_follows_the_schedule() {
    let rig = Rig::new(1).await;
    let past = format!(
        "INSERT INTO series VALUES (1, 'shop', 'db');
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)
         INSERT INTO minutes SELECT 1, {START} - 60 * i, 600, 0, 0, 600, 0, 0 FROM n"
    );
    rig.database().execute_batch(&past).unwrap();
    rig.publish(
        "{ \"time_zone\": \"UTC\", \"resources\": [{ \"match\": \"db\", \"limits\": [{ \"rate\": \"100/s\",
           \"schedule\": { \"from\": \"00:00\", \"to\": \"00:05\", \"rate\": \"300/s\" } }] }] }",
    )
    .await;
    rig.ok("POST ~/alert-rules", json!({ "resource": "*", "metric": "calls" })).await;
    // 10 a second are usual and 15 too many, but the sale expects three times as many.
    let surge = |rig: &Rig| _ = (rig.calls(0, "db", 900, 0), rig.calls(0, "new", 900, 0));
    rig.traffic(1, surge).await;
    assert_eq!(sent(&rig, "threshold").await, json!([]));
    rig.pass(300).await;
    rig.traffic(1, surge).await;
    assert_eq!(sent(&rig, "threshold").await, json!([15.0]));
}

#[tokio::test]
async fn an_alert_names_the_downstream_resource_that_slowed() {
    let (rig, mut posted) = rig_with_webhook().await;
    rig.ok(
        "POST ~/alert-rules",
        json!({ "resource": "/pay", "metric": "p99_ms", "threshold": 100 }),
    )
    .await;
    for millis in [10, 200] {
        rig.pass(60).await;
        rig.traffic(12, |rig| {
            let sentinel = &rig.nodes[0].sentinel;
            let outer = sentinel.prepare("/pay").route("/pay").inbound().try_enter();
            let inner =
                Context::new().with_entrance("/pay").run(|| sentinel.prepare("bank").try_enter());
            rig.clock.advance(Duration::from_millis(millis));
            drop((inner, outer));
            rig.calls(0, "unrelated", 1, 2 * millis);
            rig.calls(0, "steady", 1, 20);
        })
        .await;
    }
    let related = sent(&rig, "related").await[0].clone();
    assert_eq!(column(&related, "resource"), json!(["bank", "unrelated"]));
    assert_eq!(column(&related, "downstream"), json!([true, false]));

    let shown = serde_json::from_str(shown_in_manual("json")).unwrap();
    assert_eq!(shape(&posted.recv().await.unwrap()), shape(&shown));
}
