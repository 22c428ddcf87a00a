use std::collections::HashMap;
use std::time::Duration;

use axum::Router;
use axum::http::HeaderMap;
use axum::routing::post;
use sentinel_admin::Dashboard;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::rig::{Rig, START_MS, TOKEN};

type Beat = (HashMap<String, String>, HeaderMap);

/// A dashboard under `/ops` that gives this answer.
async fn dashboard(answer: &'static str) -> (Dashboard, mpsc::UnboundedReceiver<Beat>) {
    let (beats, received) = mpsc::unbounded_channel();
    let register = async move |headers: HeaderMap, form: String| {
        let _ =
            beats.send((form_urlencoded::parse(form.as_bytes()).into_owned().collect(), headers));
        answer
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let dashboard = Dashboard::new(&format!("{}/ops/", listener.local_addr().unwrap())).unwrap();
    let app = Router::new().route("/ops/registry/machine", post(register));
    tokio::spawn(axum::serve(listener, app).into_future());
    (dashboard, received)
}

#[tokio::test]
async fn the_heartbeat_has_javas_fields_and_not_the_admin_token() {
    let (rig, (dashboard, mut beats)) =
        (Rig::new("resources: []"), dashboard(r#"{"code":0}"#).await);
    let _heartbeat = rig.admin.heartbeat(dashboard, "0.0.0.0:8719".parse().unwrap());
    let (form, headers) = beats.recv().await.unwrap();
    let fields = ["app", "app_type", "ip", "port", "v", "version"].map(|field| &*form[field]);
    assert_eq!(fields, ["shop", "0", "127.0.0.1", "8719", "1.8.9", &START_MS.to_string()]);
    assert!(!form["hostname"].is_empty() && form.contains_key("admin"));
    assert!(!format!("{form:?}{headers:?}").contains(TOKEN));
}

#[tokio::test]
async fn it_keeps_beating_after_a_refusal() {
    for answer in [r#"{"code":-1,"msg":"no"}"#, "<html>"] {
        let (rig, (dashboard, mut beats)) = (Rig::new("resources: []"), dashboard(answer).await);
        let dashboard = dashboard.gateway().token("join\n").interval(Duration::ZERO);
        let _heartbeat = rig.admin.heartbeat(dashboard, "127.0.0.2:1".parse().unwrap());
        for _ in 0..2 {
            let (form, headers) = beats.recv().await.unwrap();
            assert_eq!([&form["app_type"], &form["ip"]], ["1", "127.0.0.2"]);
            assert_eq!(headers["authorization"], "Bearer join");
        }
    }
}

#[test]
fn a_bad_address_is_refused_and_a_password_is_not_shown() {
    for address in ["", "ftp://host", "host:port"] {
        assert!(Dashboard::new(address).unwrap_err().to_string().contains("dashboard address"));
    }
    let dashboard = Dashboard::new("http://ops:hunter2@localhost:8080").unwrap().token("hunter3");
    assert_eq!(format!("{dashboard:?}"), r#"Dashboard("localhost:8080")"#);
}
