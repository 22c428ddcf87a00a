//! What the manual shows, beyond the rule documents that the command's tests load.

use std::fs;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::Request;
use axum::{Router, routing::get};
use sentinel_core::{ManualClock, Sentinel};
use sentinel_tower::SentinelLayer;
use serde_json::Value;
use tower::ServiceExt;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");

#[test]
fn every_page_with_rust_is_a_doctest() {
    let listed = include_str!("../src/manual.rs").split(|it: char| !it.is_alphabetic());
    for page in fs::read_dir(DOCS).unwrap().map(|entry| entry.unwrap().path()) {
        let text = fs::read_to_string(&page).unwrap_or_default();
        let is_listed = listed.clone().any(|name| page.file_stem().unwrap() == name);
        assert!(is_listed || !text.contains("```rust"), "{}", page.display());
        assert!(!text.contains(",ignore"), "{}", page.display());
    }
}

#[tokio::test]
async fn the_responses_shown_are_those_sent() {
    let message = "fallback: { message: The shop is busy. Please try again in a moment. }";
    for (page, route, more) in [("http", "/users/{id}", ""), ("fallbacks", "/checkout", message)] {
        let page = fs::read_to_string(format!("{DOCS}/{page}.md")).unwrap();
        let shown = page.split_once("```text\n").unwrap().1.split_once("```").unwrap().0;
        let (head, body) = shown.split_once("\n\n").unwrap();
        let (status, headers) = head.split_once('\n').unwrap();

        let clock = ManualClock::new();
        let sentinel = Sentinel::builder().clock(clock.clone()).build();
        let rules =
            format!("resources: [{{ match: '{route}', limits: [{{ rate: 1/s }}], {more} }}]");
        sentinel.load(rules.parse().unwrap());
        sentinel.prepare(route).try_enter().unwrap();
        clock.advance(Duration::from_millis(580));
        let app = Router::new().route(route, get(())).layer(SentinelLayer::new(&sentinel));
        let request = Request::get(route.replace("{id}", "7"))
            .header("x-request-id", "6f1c0b7e9a2d4c58b3e1f0a7d94c2e61");
        let response = app.oneshot(request.body(Body::empty()).unwrap()).await.unwrap();

        assert_eq!(format!("HTTP/1.1 {}", response.status()), status);
        for (name, value) in headers.lines().map(|line| line.split_once(": ").unwrap()) {
            assert_eq!(response.headers()[name], value);
        }
        let sent = to_bytes(response.into_body(), usize::MAX).await.unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&sent).unwrap(), body.parse::<Value>().unwrap());
    }
}
