//! What counts against circuit breakers, and fallbacks.

use sentinel_http::Ending;

use super::*;

fn fragile() -> Rig {
    Rig::new(
        "resources: [{ match: '/*', breaker: { error_count: 1, min_calls: 1, open_for: 5s } },
                     { match: db, limits: [{ rate: 0/s }] }]",
    )
}

#[tokio::test]
async fn server_errors_open_a_breaker_and_client_errors_do_not() {
    let rig = fragile();
    let client = serve_plain(&rig);
    assert_eq!(client.statuses(["/status/404"; 3]).await, [404; 3]);
    assert_eq!(
        client.statuses(["/status/500", "/status/503", "/status/200"]).await,
        [500, 503, 429]
    );
    rig.advance(5_000);
    assert_eq!(client.statuses(["/status/200"; 2]).await, [200; 2]);
}

#[tokio::test]
async fn users_can_say_what_a_failure_is() {
    let options = Options::new().failure_if(|ending| ending == Ending::Status(404));
    let client = serve_with(&fragile(), options);
    assert_eq!(client.statuses(["/status/500"; 3]).await, [500; 3]);
    assert_eq!(client.statuses(["/status/404"; 3]).await, [404, 404, 429]);
}

#[tokio::test]
async fn a_block_further_in_is_no_failure_whatever_the_handler_makes_of_it() {
    let client = serve_plain(&fragile());
    assert_eq!(client.statuses(["/query-or-502"; 4]).await, [502; 4]);
    for _ in 0..4 {
        let refusal = client.get("/query").await;
        assert_eq!((refusal.status, refusal.json()["resource"].as_str()), (429, Some("db")));
        assert_eq!(refusal.headers["retry-after"], "1");
    }
}

#[tokio::test]
async fn a_fallback_answers_failures_which_still_count() {
    let rig = fragile();
    let middleware = Middleware::new(&rig.sentinel);
    let sync = middleware.clone().fallback(|request, _| reply(200, path_of(&request).into()));
    let client = serve(&rig, sync);
    assert_eq!(client.status("/status/404").await, 404);
    assert_eq!(client.get("/status/500").await.text, "/status/500");

    let client = serve(&rig, middleware.fallback_async(async |_, _| reply(203, String::new())));
    assert_eq!(client.statuses(["/status/503", "/status/200"]).await, [203, 429]);
}
