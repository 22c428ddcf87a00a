//! A breaker's `timeout`, and the kinds of failure.

use super::*;

#[tokio::test]
async fn a_handler_is_dropped_at_the_timeout_which_counts_as_one() {
    let breaker = "breaker: { error_count: 1, min_calls: 1, errors: timeout, timeout: 20ms }";
    let (rig, client) = serve(&format!("{breaker}, limits: [{{ concurrency: 1 }}]"));
    assert_eq!(client.status("/a").await, 200);
    rig.answer_with(HANG);
    for _ in 0..2 {
        let reply = client.get("/a").await;
        assert_eq!((reply.status, rig.hanging()), (504, 0));
        assert_eq!(reply.json()["reason"], "timeout");
        assert_eq!(reply.json()["resource"], "/{page}");
    }
    assert_eq!(client.get("/a").await.json()["reason"], "degrade");
}

#[tokio::test]
async fn a_request_that_has_queued_has_its_timeout_too() {
    let (rig, client) =
        serve("breaker: { error_count: 9, timeout: 20ms }, limits: [{ rate: 100/s, queue: 5 }]");
    rig.answer_with(HANG);
    assert_eq!(client.statuses(["/a"; 3]).await, [504; 3]);
}

#[tokio::test]
async fn a_grpc_call_gets_deadline_exceeded() {
    let (rig, client) = serve("breaker: { error_count: 9, timeout: 20ms }");
    rig.answer_with(HANG);
    let reply = client.with("content-type", "application/grpc").get("POST /a").await;
    assert_eq!((reply.status, reply.headers["grpc-status"].as_bytes()), (200, &b"4"[..]));
}

#[tokio::test]
async fn statuses_tell_timeouts_from_connection_failures() {
    for (errors, counted, other) in [("timeout", 504, 502), ("connection", 502, 504)] {
        let (rig, client) =
            serve(&format!("breaker: {{ error_count: 0, min_calls: 1, errors: {errors} }}"));
        for status in [500, other, counted] {
            rig.answer_with(status);
            assert_eq!(client.status("/a").await, status);
        }
        assert_eq!(client.status("/a").await, 429);
    }
}

#[tokio::test]
async fn a_fallback_answers_a_timeout() {
    let (rig, client) = serve(
        "breaker: { error_count: 9, timeout: 20ms }, fallback: { cached: {}, message: Slow }",
    );
    client.get("/a").await;
    rig.answer_with(HANG);
    let (known, unknown) = (client.get("/a").await, client.get("/b").await);
    assert_eq!((known.status, known.text.as_str()), (200, "#1 /a"));
    assert_eq!((unknown.status, unknown.json()["msg"].as_str()), (504, Some("Slow")));
    assert_eq!((rig.hanging(), rig.sentinel.resource("/{page}").stats().failed), (0, 2));
}
