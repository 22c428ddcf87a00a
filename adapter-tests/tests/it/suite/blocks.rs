//! What a blocked client gets.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sentinel_core::Reason;
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_block_says_when_to_come_back_and_means_it() {
    let rig = Rig::limiting("/users/{id}", "rate: 1/s");
    let client = serve_plain(&rig);
    client.get("/users/1").await;
    rig.advance(800);
    let refusal = client.get("/users/1").await;
    assert_eq!((refusal.status, refusal.headers["retry-after"].as_bytes()), (429, &b"1"[..]));
    let body = json!({
        "code": 429, "msg": "Too many requests", "reason": "flow", "resource": "/users/{id}",
        "retry_after_ms": 200,
    });
    assert_eq!(refusal.json(), body);
    rig.advance(200);
    assert_eq!(client.status("/users/1").await, 200);
}

#[tokio::test]
async fn every_kind_of_block_is_a_response_that_outer_layers_see() {
    let entry = |rules| format!("resources: [{{ match: /hello, {rules} }}]");
    let cases = [
        ("flow", 429, entry("limits: [{ concurrency: 0 }]")),
        ("paramFlow", 429, entry("limits: [{ rate: 0/s, key: ip }]")),
        ("degrade", 429, entry("breaker: { error_ratio: 0.5, force: open }")),
        ("authority", 403, entry("allow: [web]")),
        ("system", 429, "system: { rate: 0/s }".into()),
    ];
    for (reason, status, rules) in cases {
        let refusal = serve_plain(&Rig::new(&rules)).get("/hello").await;
        assert_eq!((refusal.status, &refusal.json()["code"]), (status, &json!(status)));
        assert_eq!(refusal.json()["reason"], reason);
        assert_eq!(refusal.headers["retry-after"], "1");
        assert_eq!(refusal.headers["access-control-allow-origin"], "*");
    }
}

#[tokio::test]
async fn a_status_can_be_set_per_reason_also_for_blocks_that_handlers_return() {
    let rig = Rig::new(
        "resources: [{ match: /hello, limits: [{ rate: 0/s }] }, { match: db, limits: [{ rate: 0/s }] },
                     { match: /health, limits: [{ rate: 0/s, key: ip }] }]",
    );
    let client = serve_with(&rig, Options::new().status(Reason::Flow, 503));
    assert_eq!(client.statuses(["/hello", "/query", "/health"]).await, [503, 503, 429]);
    assert_eq!(client.get("/query").await.json()["code"], 503);
}

#[tokio::test]
async fn a_block_handler_sees_the_request_and_the_block_and_can_keep_state() {
    let rig = Rig::limiting("/users/{id}", "name: closed, rate: 0/s");
    let count = Arc::new(AtomicU32::new(1));
    let middleware = Middleware::new(&rig.sentinel);
    let sync = middleware.clone().on_block(move |request, blocked| {
        let count = count.fetch_add(1, Relaxed);
        reply(418, format!("{count} {} {}", path_of(&request), blocked.rule()))
    });
    let client = serve(&rig, sync);
    assert_eq!(client.statuses(["/users/1", "/hello"]).await, [418, 200]);
    assert_eq!(client.get("/users/2").await.text, "2 /users/2 closed");

    let waiting = middleware.on_block_async(async |_, blocked| {
        tokio::task::yield_now().await;
        reply(200, blocked.reason().to_string())
    });
    assert_eq!(serve(&rig, waiting).get("/users/1").await.text, "flow");
}

#[tokio::test]
async fn rate_limit_headers_are_off_until_asked_for() {
    let rig = Rig::new(
        "resources: [{ match: /hello, limits: [{ name: 'a\"b', rate: 3/min, key: ip },
                                               { name: slots, concurrency: 5 }] }]",
    );
    assert!(!serve_plain(&rig).get("/hello").await.headers.contains_key("ratelimit"));
    rig.advance(20_000);
    let client = serve_with(&rig, Options::new().rate_limit_headers());
    let headers = client.get("/hello").await.headers;
    let policy = r#""a%22b";q=3;w=60, "slots";q=5;qu="concurrent-requests""#;
    assert_eq!(headers["ratelimit-policy"], policy);
    assert_eq!(headers["ratelimit"], r#""a%22b";r=1;t=40, "slots";r=4"#);
    client.get("/hello").await;
    assert_eq!(client.get("/hello").await.headers["ratelimit"], r#""a%22b";r=0;t=40, "slots";r=5"#);
}
