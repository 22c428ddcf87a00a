use std::fs;

use serde_json::{Value, json};

use crate::rig::{BEARER, PASSWORD, Rig};

/// Each request of the manual's table, such as `GET /api/apps/shop/rules`.
fn documented() -> Vec<String> {
    let rows =
        include_str!("../../../docs/console.md").lines().filter_map(|it| it.strip_prefix("| `"));
    let lines = rows.filter_map(|row| row.split(['`', '?']).next());
    let lines = lines.filter(|line| line.contains(" /api/") || line.contains(" …"));
    let fill =
        |line: &str| line.replace('…', "/api/apps/shop").replace("APP", "shop").replace("/N", "/1");
    lines.map(fill).filter(|line| line != "POST /api/login").collect()
}

#[tokio::test]
async fn every_documented_request_exists_and_needs_a_login() {
    let rig = Rig::new(1).await;
    assert!(documented().len() > 25);
    for line in
        documented().iter().map(String::as_str).chain(["GET /api", "GET /api/", "GET /api/nothing"])
    {
        let response =
            rig.send(line, &[("cookie", "sentinel_session=0"), BEARER], String::new()).await;
        assert_eq!(response.status(), 401, "{line}");
    }
    for line in documented().iter().filter(|line| !line.ends_with("logout")) {
        let (status, answer) = rig.call(line, Value::Null).await;
        assert!(status != 401 && answer["error"] != "there is no such endpoint", "{line}");
    }
}

#[tokio::test]
async fn every_write_needs_the_csrf_token_and_most_an_editor() {
    let mut rig = Rig::new(1).await;
    let writes = Vec::from_iter(documented().into_iter().filter(|line| !line.starts_with("GET")));
    for line in &writes {
        let response = rig.send(line, &[("cookie", &rig.cookie)], String::new()).await;
        assert_eq!(response.status(), 403, "{line}");
    }
    rig.ok("PUT /api/users/guest", json!({ "role": "viewer", "password": PASSWORD })).await;
    rig.log_in("guest", PASSWORD).await;
    rig.get("~/rules").await;
    let is_own =
        |line: &&String| ["logout", "password", "check"].iter().any(|it| line.ends_with(it));
    for line in writes.iter().filter(|line| !is_own(line)) {
        rig.refuses(line, json!({}), 403, "only an editor").await;
    }
}

#[tokio::test]
async fn the_first_password_is_made_up_and_stored_only_as_a_hash() {
    let mut rig = Rig::with(0, |settings| settings.password = None).await;
    assert_eq!(rig.log_in("admin", "admin").await, 401);
    let first = fs::read_to_string(rig.console.first_password().unwrap()).unwrap();
    assert_eq!(rig.log_in("admin", first.trim()).await, 200);
    let hash: String =
        rig.database().query_row("SELECT password_hash FROM users", [], |it| it.get(0)).unwrap();
    assert!(hash.starts_with("$argon2id$"));

    rig.refuses("PUT /api/password", json!({ "old": first.trim(), "new": "short" }), 400, "10 to")
        .await;
    rig.ok("PUT /api/password", json!({ "old": first.trim(), "new": PASSWORD })).await;
    assert_eq!(rig.console.first_password(), None);
    rig.refuses("GET /api/apps", Value::Null, 401, "log in").await;
    assert_eq!(rig.log_in("admin", PASSWORD).await, 200);
}

#[tokio::test]
async fn sessions_end_and_guessing_is_slowed() {
    let mut rig = Rig::new(0).await;
    rig.ok("POST /api/logout", Value::Null).await;
    rig.refuses("GET /api/apps", Value::Null, 401, "log in").await;
    rig.log_in("admin", PASSWORD).await;
    rig.pass(12 * 3600).await;
    rig.refuses("GET /api/apps", Value::Null, 401, "log in").await;
    for _ in 0..20 {
        assert_eq!(rig.log_in("nobody", PASSWORD).await, 401);
    }
    assert_eq!(rig.log_in("admin", PASSWORD).await, 429);
}

/// The console is never ticked here, so no registered address is contacted.
#[tokio::test]
async fn registering_needs_the_token_or_a_listed_address() {
    let fields = "app=shop&ip=127.0.0.1&port=1";
    let closed = Rig::new(0).await;
    assert_eq!(closed.register(fields, &[]).await, 401);
    assert_eq!(closed.register(fields, &[("authorization", "Bearer wrong")]).await, 401);
    assert_eq!(closed.send("GET /rules/shop", &[], String::new()).await.status(), 401);
    assert_eq!(closed.get("/api/apps").await, json!([]));

    let open = Rig::with(0, |it| it.allow = vec!["127.0.0.1/32".parse().unwrap()]).await;
    assert_eq!(open.register(fields, &[("origin", "http://localhost")]).await, 401);
    assert_eq!(open.register(fields, &[("x-forwarded-for", "127.0.0.2")]).await, 401);
    assert_eq!(open.register("app=shop&ip=127.0.0.2&port=1", &[]).await, 403);
    assert_eq!(open.register("app=../shop&ip=127.0.0.1&port=1", &[]).await, 400);
    assert_eq!(open.register("app=shop&ip=localhost&port=1", &[]).await, 400);
    assert_eq!(open.get("/api/apps").await, json!([]));
    assert_eq!(open.register(fields, &[]).await, 200);
}
