//! Messages, fixed responses and handlers, and when each is used.

use sentinel_http::Trouble;
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_block_has_the_operators_message_and_a_request_id() {
    let (_, client) = serve(r#"limits: [{ rate: 1/min }], fallback: { message: '稍后 "再试"' }"#);
    assert_eq!(kind(&client.get("/a").await), "200");
    let reply = client.with("x-request-id", "req-7").get("/a").await;
    let expected = json!({
        "code": 429, "msg": "稍后 \"再试\"", "reason": "flow", "resource": "/{page}",
        "request_id": "req-7", "retry_after_ms": reply.json()["retry_after_ms"].as_u64().unwrap(),
    });
    assert_eq!((reply.status, reply.json()), (429, expected));
    assert!(reply.headers.contains_key("retry-after"));

    let reply = client.with("x-request-id", "<script>").get("/a").await;
    let id = reply.headers["x-request-id"].to_str().unwrap();
    assert_eq!((id.len(), reply.json()["request_id"].as_str()), (32, Some(id)));
}

#[tokio::test]
async fn a_failure_keeps_its_status_and_still_opens_the_breaker() {
    let (rig, client) =
        serve("breaker: { error_count: 1, min_calls: 1 }, fallback: { message: Sorry }");
    rig.answer_with(404);
    assert_eq!(kind(&client.get("/a").await), "404");
    rig.answer_with(503);
    for (status, reason) in [(503, "failure"), (503, "failure"), (429, "degrade")] {
        let reply = client.get("/a").await;
        assert_eq!((reply.status, kind(&reply)), (status, "message".into()));
        assert_eq!(reply.json()["reason"], reason);
    }
}

#[tokio::test]
async fn a_grpc_call_gets_only_the_message() {
    let fallback = "fallback: { handler: echo, message: 100% büsy }";
    let client = serve_with(&Rig::new(&format!("{SHUT}, {fallback}")), with_handler);
    let reply = client.with("content-type", "application/grpc").get("POST /a").await;
    assert_eq!(reply.headers["grpc-status"], "8");
    assert_eq!(reply.headers["grpc-message"], "100%25 b%C3%BCsy");
}

#[tokio::test]
async fn a_fixed_response_follows_reloads() {
    let (rig, client) =
        serve(&format!("{SHUT}, fallback: {{ response: {{ json: {{ a: [] }} }} }}"));
    let reply = client.get("/a").await;
    assert_eq!((reply.status, reply.json()), (200, json!({ "a": [] })));
    assert_eq!(reply.headers["cache-control"], "no-store");

    let response = "{ status: 203, headers: { Content-Type: text/html }, body: <p> }";
    rig.load(&format!("{SHUT}, fallback: {{ response: {response} }}"));
    let reply = client.get("POST /a").await;
    assert_eq!((reply.status, reply.text.as_str()), (203, "<p>"));
    assert_eq!(Vec::from_iter(reply.headers.get_all("content-type")), ["text/html"]);
    assert!(!reply.headers.contains_key("retry-after"));

    rig.load(&format!("{SHUT}, fallback: {{ response: {{ status: 429, body: later }} }}"));
    assert_eq!(client.get("/a").await.headers["retry-after"], "1");

    rig.load(SHUT);
    assert_eq!(kind(&client.get("/a").await), "429");
}

fn with_handler() -> Options {
    Options::new().fallback_handler("echo", async |request, trouble| {
        let trouble = match trouble {
            Trouble::Blocked(blocked) => blocked.reason().to_string(),
            other => format!("{other:?}"),
        };
        let context = sentinel_core::Context::current();
        let text = format!("{} {trouble} {:?}", request.uri, context.origin());
        (request.uri != "/declined").then(|| sentinel_http::Reply::new(text.into()))
    })
}

#[tokio::test]
async fn a_named_handler_answers_or_leaves_it_to_the_next() {
    let fallback = "fallback: [{ handler: unknown }, { handler: echo }]";
    let rig = Rig::new(&format!("limits: [{{ rate: 2/min }}], {fallback}"));
    let client = serve_with(&rig, with_handler).with("x-caller", "shop");
    rig.answer_with(500);
    assert_eq!(client.get("/a?b").await.text, r#"/a?b Failed(Status(500)) Some("shop")"#);
    assert_eq!(client.get("/declined").await.text, "#2 /declined");
    assert_eq!(client.get("/a").await.text, r#"/a flow Some("shop")"#);
    assert_eq!(client.get("/declined").await.json()["msg"], "Too many requests");
}

#[tokio::test]
async fn when_chooses_between_blocked_and_failing() {
    for (fallback, kinds) in [
        ("{ when: blocked, response: {} }", ["500", "response"]),
        ("{ when: failing, response: {} }", ["response", "429"]),
        ("[{ when: failing, message: Sorry }, { response: {} }]", ["message", "response"]),
    ] {
        let (rig, client) = serve(&format!("limits: [{{ rate: 1/min }}], fallback: {fallback}"));
        rig.answer_with(500);
        assert_eq!([kind(&client.get("/a").await), kind(&client.get("/a").await)], kinds);
    }
}

#[tokio::test]
async fn a_block_inside_the_handler_is_a_block() {
    let (rig, client) = serve("fallback: { when: blocked, response: {} }");
    rig.answer_with(QUERY);
    rig.load_from("db", &format!("match: db, {SHUT}"));
    assert_eq!(kind(&client.get("/a").await), "response");
    rig.load_from("db", "match: db, allow: []");
    assert_eq!(kind(&client.get("/a").await), "403");
}

#[tokio::test]
async fn an_authority_refusal_has_no_fallback() {
    let (_, client) =
        serve("deny: [crawler], limits: [{ rate: 1/min }], fallback: { cached: {}, response: {} }");
    assert_eq!(client.statuses(["/a"; 2]).await, [200; 2]);
    assert_eq!(kind(&client.with("x-caller", "crawler").get("/a").await), "403");
}
