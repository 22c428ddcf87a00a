use std::convert::Infallible;
use std::future::ready;

use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use sentinel_core::Sentinel;
use sentinel_tower::SentinelLayer;
use tower::{Layer, ServiceExt, service_fn};

use crate::instance;

/// Calls a method that ends with `code`, and returns the `grpc-status` that the client sees.
async fn call(sentinel: &Sentinel, code: u32, in_trailers: bool) -> u32 {
    let method = async |_| {
        let status = HeaderMap::from_iter([("grpc-status".parse().unwrap(), code.into())]);
        let trailers = ready(in_trailers.then(|| Ok(status.clone())));
        let mut response = Response::new(String::from("message").with_trailers(trailers));
        response.headers_mut().extend(Some(status).filter(|_| !in_trailers).unwrap_or_default());
        Ok::<_, Infallible>(response)
    };
    let request = Request::post("/shop.Cart/Add").header("content-type", "application/grpc+proto");
    let service = SentinelLayer::new(sentinel).layer(service_fn(method));
    let (head, body) = service.oneshot(request.body(()).unwrap()).await.unwrap().into_parts();
    assert_eq!(head.status, 200);
    let body = body.collect().await.unwrap();
    body.trailers().unwrap_or(&head.headers)["grpc-status"].to_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn the_status_feeds_breakers_from_the_head_or_the_trailers() {
    let (ok, not_found, exhausted, unavailable) = (0, 5, 8, 14);
    for in_trailers in [false, true] {
        let sentinel = instance(
            "resources: [{ match: /shop.Cart/*, breaker: { error_count: 0, min_calls: 1 } }]",
        );
        for code in [ok, not_found, ok, unavailable] {
            assert_eq!(call(&sentinel, code, in_trailers).await, code);
        }
        assert_eq!(call(&sentinel, ok, in_trailers).await, exhausted);
    }
}

#[tokio::test]
async fn an_authority_rule_says_permission_denied() {
    let sentinel = instance("resources: [{ match: /shop.Cart/Add, allow: [web] }]");
    assert_eq!(call(&sentinel, 0, true).await, 7);
}

#[tokio::test]
async fn the_status_tells_timeouts_from_connection_failures() {
    for (errors, ignored, counted) in [("timeout", 14, 4), ("connection", 4, 14)] {
        let breaker = format!("{{ error_count: 0, min_calls: 1, errors: {errors} }}");
        let sentinel = instance(&format!("resources: [{{ match: '*', breaker: {breaker} }}]"));
        for (code, seen) in [(ignored, ignored), (counted, counted), (0, 8)] {
            assert_eq!(call(&sentinel, code, true).await, seen);
        }
    }
}
