use std::net::IpAddr;

use axum::Router;
use axum::body::Body;
use axum::http::Request;
use tower::ServiceExt;

use crate::rig::{DASHBOARD, LOOPBACK, Rig, TOKEN, engine, from};

const STRANGER: &str = "198.51.100.9";
const PROMETHEUS: &str = "192.0.2.90";
const SHUT: &str = "type=flow&data=%5B%7B%22resource%22:%22a%22,%22count%22:0%7D%5D";

fn rig() -> Rig {
    Rig::with("resources: [{ match: a, breaker: { error_ratio: 1 } }]", |builder| {
        builder.allow_scrape(PROMETHEUS.parse::<IpAddr>().unwrap())
    })
}

async fn status(rig: &Rig, peer: &str, line: &str, headers: &[(&str, &str)]) -> u16 {
    let request =
        headers.iter().fold(from(peer, line), |it, &(name, value)| it.header(name, value));
    rig.send(request, "").await.0
}

#[tokio::test]
async fn each_caller_gets_what_it_is_allowed() {
    let (rig, bearer) = (rig(), format!("bearer {TOKEN}"));
    let may = async |peer, headers: &[_]| {
        let lines = ["GET /metrics", "GET /api/snapshot", "POST /setRules?type=flow&data=[]"];
        let mut statuses = Vec::new();
        for line in lines {
            statuses.push(status(&rig, peer, line, headers).await);
        }
        statuses
    };
    assert_eq!(may(STRANGER, &[]).await, [401, 401, 401]);
    assert_eq!(may(PROMETHEUS, &[("host", "shop.internal:8719")]).await, [200, 401, 401]);
    assert_eq!(may(LOOPBACK, &[("host", "localhost:8719")]).await, [200, 200, 401]);
    assert_eq!(may("::1", &[("host", "[::1]:8719")]).await, [200, 200, 401]);
    assert_eq!(may(DASHBOARD, &[("host", "192.0.2.77:8719")]).await, [200, 200, 200]);
    assert_eq!(may("::ffff:192.0.2.5", &[]).await, [200, 200, 200]);
    assert_eq!(may(STRANGER, &[("authorization", &bearer)]).await, [200, 200, 200]);
    assert_eq!(may(DASHBOARD, &[("authorization", "Bearer open-sesam")]).await, [401, 401, 401]);
}

#[tokio::test]
async fn no_endpoint_is_open_to_a_stranger_and_none_writes_for_loopback() {
    let rig = rig();
    let commands = rig.json("/api").await;
    let commands = commands.as_array().unwrap().iter().map(|it| it["url"].as_str().unwrap());
    let mut lines: Vec<_> = commands.map(|path| format!("POST {path}?{SHUT}")).collect();
    let reads = ["/metrics", "/api/snapshot", "/api/events", "/api/policies", "/nothing"];
    lines.extend(reads.map(|path| format!("GET {path}")));
    let writes =
        ["PUT /api/policy", "POST /api/breaker?resource=a&state=open", "POST /api/hot-key"];
    lines.extend(writes.map(String::from));

    let generation = rig.sentinel.generation();
    for line in &lines {
        assert_eq!(status(&rig, STRANGER, line, &[]).await, 401, "{line}");
        let local = status(&rig, LOOPBACK, line, &[]).await;
        assert!(local == 401 || !writes.contains(&line.as_str()), "{line}");
    }
    assert_eq!((rig.sentinel.generation(), rig.call("a", 1)), (generation, 1));
}

#[tokio::test]
async fn a_page_in_a_browser_at_an_allowed_address_changes_nothing() {
    let rig = rig();
    let (get, post) = (format!("GET /setRules?{SHUT}"), format!("POST /setRules?{SHUT}"));
    // An image, a form, a form with no referrer, a rebound name, and a preflight.
    assert_eq!(status(&rig, DASHBOARD, &get, &[]).await, 403);
    assert_eq!(status(&rig, DASHBOARD, &get.replace("GET", "HEAD"), &[]).await, 403);
    assert_eq!(status(&rig, DASHBOARD, &post, &[("origin", "https://page.example")]).await, 403);
    assert_eq!(status(&rig, DASHBOARD, &post, &[("origin", "null")]).await, 403);
    let rebound = [("host", "page.example:8719"), ("origin", "http://page.example:8719")];
    assert_eq!(status(&rig, DASHBOARD, &post, &rebound).await, 403);
    assert_eq!(status(&rig, DASHBOARD, &post, &[("sec-fetch-site", "cross-site")]).await, 403);
    assert_eq!(status(&rig, DASHBOARD, "OPTIONS /api/policy", &rebound).await, 405);
    assert_eq!(rig.call("a", 1), 1);

    let bearer = format!("Bearer {TOKEN}");
    assert_eq!(status(&rig, STRANGER, &get, &[("authorization", &bearer)]).await, 200);
    assert_eq!(rig.call("a", 1), 0);
}

#[tokio::test]
async fn a_borrowed_address_reads_nothing() {
    let rig = rig();
    for peer in [LOOPBACK, DASHBOARD] {
        for header in [("host", "page.example"), ("host", "a b"), ("x-forwarded-for", LOOPBACK)] {
            assert_eq!(status(&rig, peer, "GET /api/policies", &[header]).await, 401, "{header:?}");
        }
    }
    assert_eq!(status(&rig, "127.0.0.6", "GET /version", &[("host", "192.0.2.77")]).await, 401);
    assert_eq!(rig.send(Request::get("/version"), "").await.0, 401);
}

#[tokio::test]
async fn a_nested_router_keeps_its_guard_and_the_apps_other_paths() {
    let app = Router::new().nest("/admin", rig().admin.router());
    let cases = [
        (LOOPBACK, "GET /admin/metrics", 200),
        (STRANGER, "GET /admin/metrics", 401),
        (STRANGER, "GET /metrics", 404),
    ];
    for (peer, line, status) in cases {
        let request = from(peer, line).body(Body::empty()).unwrap();
        assert_eq!(app.clone().oneshot(request).await.unwrap().status(), status, "{line}");
    }
}

#[tokio::test]
async fn a_blank_token_is_no_token() {
    let rig = Rig::over(engine(), |builder| builder.token(" \n"));
    for given in ["Bearer ", "Bearer", ""] {
        assert_eq!(
            status(&rig, LOOPBACK, "PUT /api/policy", &[("authorization", given)]).await,
            403
        );
    }
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused() {
    let body = " ".repeat(sentinel_core::rules::MAX_DOCUMENT_BYTES + 1);
    for line in ["PUT /api/policy", "POST /setRules"] {
        assert_eq!(rig().send(from(DASHBOARD, line), &body).await.0, 413);
    }
}
