//! Concurrency slots and queues.

use futures_util::future::join_all;
use http_body_util::BodyExt;

use super::*;

fn one_at_a_time() -> (Rig, Client) {
    let rig = Rig::new("resources: [{ match: '*', shared: true, limits: [{ concurrency: 1 }] }]");
    let client = serve_plain(&rig);
    (rig, client)
}

#[tokio::test]
async fn a_limit_holds_across_connections_and_workers() {
    let client = serve_plain(&Rig::limiting("/hello", "rate: 5/s"));
    let statuses = join_all((0..40).map(|_| client.status("/hello"))).await;
    assert_eq!(statuses.iter().filter(|&&status| status == 200).count(), 5);
}

#[tokio::test]
async fn an_error_or_a_panic_frees_the_slot() {
    let (rig, client) = one_at_a_time();
    assert_eq!(client.statuses(["/status/503", "/status/500", "/hello"]).await, [503, 500, 200]);
    assert!(client.head("/panic").await.is_err());
    rig.until_in_flight("/panic", 0).await;
    assert_eq!((client.status("/hello").await, rig.stats("/panic").failed), (200, 1));
}

#[tokio::test]
async fn a_client_that_goes_away_frees_the_slot_once() {
    let (rig, client) = one_at_a_time();
    for gone in 1..=2 {
        tokio::select! {
            _ = client.get("/hold") => panic!("the handler should be waiting"),
            () = async {
                rig.until_in_flight("/hold", 1).await;
                assert_eq!(client.status("/hello").await, 429);
            } => {}
        }
        rig.until_in_flight("/hold", 0).await;
        assert_eq!((client.status("/hello").await, rig.stats("/hold").cancelled), (200, gone));
    }
}

#[tokio::test]
async fn a_streaming_body_holds_the_slot_until_it_ends() {
    let (rig, client) = one_at_a_time();
    let response = client.head("/stream").await.unwrap();
    rig.advance(10_000);
    assert_eq!(client.status("/hello").await, 429);
    rig.release();
    assert_eq!(response.collect().await.unwrap().to_bytes(), "held, released");
    assert_eq!(client.status("/hello").await, 200);
    let stats = rig.stats("/stream");
    assert_eq!((stats.succeeded, stats.total_latency.as_millis()), (1, 0), "taken at the head");
}

#[tokio::test]
async fn a_dropped_body_frees_the_slot() {
    let (rig, client) = one_at_a_time();
    drop(client.head("/stream").await.unwrap());
    rig.until_in_flight("/stream", 0).await;
    assert_eq!(client.status("/hello").await, 200);
}

#[tokio::test]
async fn idle_connections_hold_no_slot() {
    let (_, client) = one_at_a_time();
    let mut idle = Vec::new();
    for _ in 0..10 {
        let mut connection = client.connect().await;
        let response = connection.send_request(client.request("/hello")).await.unwrap();
        assert_eq!(response.collect().await.unwrap().to_bytes(), "ok");
        idle.push(connection);
    }
    assert_eq!(client.status("/hello").await, 200);
}

#[tokio::test]
async fn a_queued_request_runs_when_its_turn_comes() {
    let client = serve_plain(&Rig::limiting("/hello", "rate: 1000/s, max_wait: 2ms"));
    assert_eq!(client.statuses(["/hello"; 4]).await, [200, 200, 200, 429]);
}

#[tokio::test]
async fn a_queued_request_holds_up_no_other_and_gives_its_place_back() {
    let rig = Rig::limiting("/hello", "rate: 1/h, max_wait: 1h");
    let client = serve_plain(&rig);
    assert_eq!(client.status("/hello").await, 200);
    tokio::select! {
        _ = client.get("/hello") => panic!("it should be waiting"),
        () = async {
            rig.until_in_flight("/hello", 1).await;
            assert_eq!(client.statuses(["/health", "/hello"]).await, [200, 429]);
        } => {}
    }
    rig.until_in_flight("/hello", 0).await;
    rig.advance(3_600_000);
    assert!(rig.sentinel.prepare("/hello").try_enter().is_ok());
}
