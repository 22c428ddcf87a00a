//! The examples under access control.

use axum::http::HeaderMap;
use serde_json::Value;

use crate::{App, WEB_APPS};

const DOCUMENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/access/app.yaml");

/// The status, then the body.
async fn get(app: &App, path: &str, headers: &[(&str, &str)]) -> String {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.get(format!("{}{path}", app.url));
    let request = headers.iter().fold(request, |request, &(name, text)| request.header(name, text));
    let response = request.send().await.unwrap();
    format!("{} {}", response.status().as_u16(), response.text().await.unwrap())
}

async fn get_as(app: &App, caller: &str, path: &str) -> String {
    get(app, path, &[("x-api-key", &format!("{caller}-demo-key"))]).await
}

#[tokio::test]
async fn the_web_apps_follow_an_access_document() {
    for binary in WEB_APPS {
        let app = App::start(binary, &["--access", DOCUMENT, "--trusted-proxy", "127.0.0.1"]);
        assert_eq!(app.get("/hello").await, "200 hello");
        assert_eq!(app.statuses("/users/7", 1).await, "401");
        assert_eq!(get_as(&app, "shop", "/users/7").await, "200 user 7");
        assert_eq!(&get_as(&app, "shop", "/status/204").await[..3], "403");
        assert_eq!(&get_as(&app, "ops", "/status/204").await[..3], "204");
        assert_eq!(&get(&app, "/hello", &[("x-forwarded-for", "198.51.100.9")]).await[..3], "403");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_gateway_checks_limits_forwards_and_records() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let upstream = listener.local_addr().unwrap().to_string();
    let echo = async |headers: HeaderMap| {
        let seen = ["x-app", "x-api-key", "authorization"].map(|name| headers.get(name));
        String::from_iter(seen.into_iter().flatten().map(|value| value.to_str().unwrap()))
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(echo)).into_future());
    let folder = tempfile::tempdir().unwrap();
    let audit = folder.path().join("audit.jsonl");
    let flags = ["--upstream", &upstream, "--access", DOCUMENT, "--audit", audit.to_str().unwrap()];
    let mut gateway = App::start(env!("CARGO_BIN_EXE_gateway"), &flags);

    assert_eq!(get(&gateway, "/hello", &[("x-app", "ops")]).await, "200 ");
    assert_eq!(gateway.statuses("/slow", 1).await, "401");
    assert_eq!(&get_as(&gateway, "shop", "/admin/users").await[..3], "403");
    let bearer = [("authorization", "Bearer shop-demo-key"), ("x-app", "ops")];
    assert_eq!(get(&gateway, "/users/7", &bearer).await, "200 shop");
    // Each app has two calls, and their company three.
    for (caller, expected) in [("shop", "200 shop"), ("shop", "200 shop"), ("shop", "429")] {
        assert!(get_as(&gateway, caller, "/slow").await.starts_with(expected));
    }
    assert_eq!(get_as(&gateway, "ops", "/slow").await, "200 ops");
    assert_eq!(&get_as(&gateway, "ops", "/slow").await[..3], "429");

    let stop = format!("kill -TERM {}", gateway.process.id());
    std::process::Command::new("sh").args(["-c", &stop]).status().unwrap();
    assert!(gateway.process.wait().unwrap().success());
    let text = std::fs::read_to_string(audit).unwrap();
    let records = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let told = |it: Value| format!("{} {} {}", it["caller"], it["operation"], it["decision"]);
    let records = Vec::from_iter(records.map(told).map(|line| line.replace('"', "")));
    let first = [
        "null GET /hello allowed",
        "null GET /slow missing_key",
        "shop GET /admin/* not_granted",
        "shop GET /users/{id} allowed",
    ];
    assert_eq!((records.len(), &records[..4]), (9, &first.map(String::from)[..]));
    assert!(!text.contains("demo-key"));
}

#[tokio::test]
async fn each_caller_sees_the_orders_in_its_scope() {
    let app = App::start(env!("CARGO_BIN_EXE_orders"), &[]);
    assert_eq!(get_as(&app, "east", "/orders").await, "200 [1,2]");
    assert_eq!(get_as(&app, "mixed", "/orders").await, "200 [1,2,3]");
    assert_eq!(get_as(&app, "head", "/orders").await, "200 [1,2,3,4]");
}

#[tokio::test]
async fn a_scope_that_looks_like_sql_stays_a_value() {
    let orders = include_str!("../../access/orders.yaml");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("access.yaml");
    std::fs::write(&file, orders.replace("region: east", r#"region: "x' OR '1'='1""#)).unwrap();
    let app = App::start(env!("CARGO_BIN_EXE_orders"), &["--access", file.to_str().unwrap()]);
    assert_eq!(get_as(&app, "east", "/orders").await, "200 []");
}
