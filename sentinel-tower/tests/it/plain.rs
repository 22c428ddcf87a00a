use std::convert::Infallible;
use std::io;

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use sentinel_tower::{Failure, Options, SentinelLayer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tower::{Layer, ServiceExt, service_fn};

use crate::instance;

fn get(path: &str) -> Request<String> {
    Request::get(path).body(String::new()).unwrap()
}

async fn ok<B>(_: Request<B>) -> Result<Response<String>, Infallible> {
    Ok(Response::new("ok".into()))
}

async fn broken(_: Request<String>) -> io::Result<Response<String>> {
    Err(io::ErrorKind::BrokenPipe.into())
}

async fn status(layer: &SentinelLayer, path: &str) -> u16 {
    layer.layer(service_fn(ok)).oneshot(get(path)).await.unwrap().status().as_u16()
}

#[tokio::test]
async fn the_inner_error_keeps_its_type_and_counts_as_a_failure() {
    let sentinel =
        instance("resources: [{ match: /a, breaker: { error_count: 0, min_calls: 1 } }]");
    let service = SentinelLayer::new(&sentinel).layer(service_fn(broken));
    let error: io::Error = service.clone().oneshot(get("/a")).await.unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::BrokenPipe);
    assert_eq!(service.oneshot(get("/a")).await.unwrap().status(), 429);
}

#[tokio::test]
async fn a_fallback_gets_the_error() {
    let layer =
        SentinelLayer::new(&instance("resources: []")).fallback(|_, failure| match failure {
            Failure::<io::Error>::Error(error) => Response::new(error.kind().to_string()),
            Failure::Response(head) => Response::new(head.status.to_string()),
        });
    let response = layer.layer(service_fn(broken)).oneshot(get("/")).await.unwrap();
    assert_eq!(response.collect().await.unwrap().to_bytes(), "broken pipe");
}

#[tokio::test]
async fn with_no_router_rules_and_declared_routes_name_the_resources() {
    let sentinel = instance(
        "resources: [{ match: '/users/{id}', limits: [{ rate: 1/s }] },
                     { match: /files/*, limits: [{ rate: 1/s }] }]",
    );
    let layer = SentinelLayer::new(&sentinel).options(Options::new().routes(["/orders/{id}"]));
    for path in 0..100_000 {
        assert_eq!(status(&layer, &format!("/unknown/{path}")).await, 200);
    }
    let calls = [("/users/1", 200), ("/users/2", 429), ("/files/a", 200), ("/files/b/c", 429)];
    for (path, expected) in calls.into_iter().chain([("/orders/1", 200)]) {
        assert_eq!(status(&layer, path).await, expected, "{path}");
    }
    let resources = sentinel.resources();
    let names: Vec<_> = resources.iter().map(sentinel_core::Resource::name).collect();
    assert_eq!(names, ["/files/*", "/orders/{id}", "/users/{id}", "<unmatched>"]);
}

#[tokio::test]
async fn a_route_that_a_reload_names_is_known_at_once() {
    let sentinel = instance("resources: []");
    let layer = SentinelLayer::new(&sentinel);
    assert_eq!(status(&layer, "/new/1").await, 200);
    sentinel.load("resources: [{ match: '/new/{id}', limits: [{ rate: 0/s }] }]".parse().unwrap());
    assert_eq!(status(&layer, "/new/1").await, 429);
}

#[tokio::test]
async fn requests_with_no_peer_share_one_allowance() {
    let sentinel = instance("resources: [{ match: /a, limits: [{ rate: 1/s, key: ip }] }]");
    let layer = SentinelLayer::new(&sentinel);
    assert_eq!([status(&layer, "/a").await, status(&layer, "/a").await], [200, 429]);
}

#[tokio::test]
async fn hyper_serves_the_layer_as_it_is() {
    let sentinel = instance("resources: [{ match: /a, limits: [{ rate: 1/s }] }]");
    let service = TowerToHyperService::new(SentinelLayer::new(&sentinel).layer(service_fn(ok)));
    let (mut client, server) = tokio::io::duplex(4096);
    let builder = hyper::server::conn::http1::Builder::new();
    tokio::spawn(builder.serve_connection(TokioIo::new(server), service));

    let requests = "GET /a HTTP/1.1\r\n\r\nGET /a HTTP/1.1\r\nconnection: close\r\n\r\n";
    client.write_all(requests.as_bytes()).await.unwrap();
    let mut responses = String::new();
    client.read_to_string(&mut responses).await.unwrap();
    let (first, second) = responses.split_once("HTTP/1.1 429").unwrap();
    assert!(first.contains("content-length: 2\r\n") && first.ends_with("ok"), "{first}");
    assert!(second.ends_with(r#""resource":"/a","retry_after_ms":1000}"#), "{second}");
}
