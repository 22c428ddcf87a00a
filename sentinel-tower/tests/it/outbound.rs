use std::io;
use std::time::Duration;

use http::Response;
use sentinel_core::{Blocked, Reason};
use sentinel_tower::ResourceLayer;
use tokio::time::Instant;
use tower::{BoxError, Layer, ServiceExt, service_fn};

use crate::instance;

const FRAGILE: &str = "resources: [{ match: a, breaker: { error_count: 0, min_calls: 1 } }]";

async fn respond(status: u16) -> io::Result<Response<()>> {
    Response::builder().status(status).body(()).map_err(io::Error::other)
}

fn refusal<T>(result: Result<T, BoxError>) -> Option<Reason> {
    Some(result.err()?.downcast::<Blocked>().ok()?.reason())
}

#[tokio::test]
async fn by_default_only_errors_are_failures() {
    let client = ResourceLayer::new(instance(FRAGILE).resource("a")).layer(service_fn(respond));
    assert!(client.clone().oneshot(500).await.is_ok());
    assert!(client.clone().oneshot(0).await.unwrap_err().is::<io::Error>());
    assert_eq!(refusal(client.oneshot(200).await), Some(Reason::Degrade));
}

#[tokio::test]
async fn an_http_client_also_counts_server_errors() {
    let layer = ResourceLayer::new(instance(FRAGILE).resource("a")).http();
    let client = layer.layer(service_fn(respond));
    for (status, refused) in [(404, None), (500, None), (200, Some(Reason::Degrade))] {
        assert_eq!(refusal(client.clone().oneshot(status).await), refused);
    }
}

#[tokio::test]
async fn a_closure_can_take_keys_from_the_request() {
    let sentinel = instance("resources: [{ match: a, limits: [{ rate: 1/s, key: 'arg:0' }] }]");
    let layer = ResourceLayer::from_fn(|it: &u16| sentinel.prepare("a").args(&[it]).admit());
    let client = layer.layer(service_fn(respond));
    for (status, refused) in [(200, None), (201, None), (200, Some(Reason::ParamFlow))] {
        assert_eq!(refusal(client.clone().oneshot(status).await), refused);
    }
}

#[tokio::test(start_paused = true)]
async fn a_paced_call_waits_for_its_turn() {
    let sentinel = instance("resources: [{ match: a, limits: [{ rate: 4/s, max_wait: 1s }] }]");
    let client = ResourceLayer::new(sentinel.resource("a")).layer(service_fn(respond));
    let began = Instant::now();
    for _ in 0..2 {
        client.clone().oneshot(200).await.unwrap();
    }
    assert_eq!(began.elapsed(), Duration::from_millis(250));
}

fn counting(errors: &str) -> ResourceLayer {
    let breaker = format!("{{ error_count: 0, min_calls: 1, errors: {errors}, timeout: 2s }}");
    ResourceLayer::new(
        instance(&format!("resources: [{{ match: a, breaker: {breaker} }}]")).resource("a"),
    )
}

#[tokio::test(start_paused = true)]
async fn a_call_is_dropped_at_the_timeout() {
    async fn work(seconds: u64) -> io::Result<()> {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        Ok(())
    }
    let client = counting("timeout").layer(service_fn(work));
    client.clone().oneshot(1).await.unwrap();
    let began = Instant::now();
    assert!(client.clone().oneshot(9).await.unwrap_err().is::<sentinel_core::TimedOut>());
    assert_eq!(began.elapsed(), Duration::from_secs(2));
    assert_eq!(refusal(client.oneshot(1).await), Some(Reason::Degrade));
}

#[tokio::test]
async fn errors_and_statuses_tell_timeouts_from_connection_failures() {
    use io::ErrorKind::{ConnectionRefused, Other, TimedOut};
    async fn answer(answer: Result<u16, io::ErrorKind>) -> io::Result<Response<()>> {
        respond(answer?).await
    }
    for (errors, ignored, counted) in [
        ("timeout", Err(ConnectionRefused), Err(TimedOut)),
        ("connection", Err(TimedOut), Err(ConnectionRefused)),
        ("timeout", Ok(502), Ok(504)),
        ("connection", Ok(504), Ok(502)),
    ] {
        let client = counting(errors).http().layer(service_fn(answer));
        for call in [Err(Other), Ok(500), ignored, counted] {
            assert_eq!(refusal(client.clone().oneshot(call).await), None);
        }
        assert_eq!(refusal(client.oneshot(Ok(200)).await), Some(Reason::Degrade));
    }
}
