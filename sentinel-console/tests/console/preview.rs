use serde_json::{Value, json};

use crate::rig::{Rig, column};

async fn preview(rig: &Rig, text: &str, seconds: u32) -> Value {
    rig.ok("POST ~/preview", json!({ "text": text, "seconds": seconds })).await["affected"].clone()
}

fn blocked(affected: &Value) -> u64 {
    affected[0]["blocked_after"].as_u64().unwrap()
}

#[tokio::test]
async fn it_names_the_affected_apis_and_counts_for_each_node() {
    let rig = Rig::new(2).await;
    rig.traffic(20, |rig| {
        for (node, name) in [(0, "/a/1"), (1, "/a/1"), (0, "/b")] {
            rig.calls(node, name, 30, 200);
        }
    })
    .await;
    let affected =
        preview(&rig, "resources: [{ match: /a/*, limits: [{ rate: 10/s }] }]", 300).await;
    assert_eq!(
        (column(&affected, "resource"), &affected[0]["calls"]),
        (json!(["/a/1"]), &json!(1200))
    );
    // Each node admits 10 of its 30 a second.
    assert!((790..=820).contains(&blocked(&affected)), "{affected}");
    // 30 a second that last 200 ms are 6 in flight.
    let crowded =
        preview(&rig, "resources: [{ match: /a/*, limits: [{ concurrency: 3 }] }]", 300).await;
    assert!((560..=700).contains(&blocked(&crowded)), "{crowded}");
    assert_eq!(
        preview(&rig, "default_breaker: { error_ratio: 0.5 }", 300).await.as_array().unwrap().len(),
        2
    );

    rig.pass(600).await;
    let stored =
        preview(&rig, "resources: [{ match: /a/1, limits: [{ rate: 100/h }] }]", 3600).await;
    assert_eq!(blocked(&stored), 1000);
}

#[tokio::test]
async fn a_keyed_limit_meets_the_keys_that_were_seen() {
    let rig = Rig::new(1).await;
    rig.publish("resources: [{ match: db, observe: 'arg:0' }]").await;
    rig.sync(0).await;
    rig.traffic(20, |rig| _ = (rig.calls_by("db", "heavy", 45), rig.calls_by("db", "light", 5)))
        .await;
    let affected =
        preview(&rig, "resources: [{ match: db, limits: [{ rate: 15/s, key: 'arg:0' }] }]", 300)
            .await;
    assert!((560..=640).contains(&blocked(&affected)), "{affected}");
}

#[tokio::test]
async fn calls_that_outlast_a_drafts_timeout_open_its_breaker() {
    let rig = Rig::new(1).await;
    rig.traffic(10, |rig| _ = rig.calls(0, "db", 1, 500)).await;
    let breaker = "error_count: 2, min_calls: 1, timeout: 100ms, open_for: 1m";
    let text = format!("resources: [{{ match: db, breaker: {{ {breaker} }} }}]");
    let affected = &rig.ok("POST ~/preview", json!({ "text": text })).await["affected"][0];
    assert_eq!([&affected["calls"], &affected["blocked_after"]], [10, 7]);
}
