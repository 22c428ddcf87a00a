//! Which resource a request is.

use super::*;

fn names(rig: &Rig) -> Vec<String> {
    rig.sentinel.resources().iter().map(|resource| resource.name().into()).collect()
}

#[tokio::test]
async fn a_resource_is_named_by_its_route() {
    let rig = Rig::limiting("/users/{id}", "rate: 3/s");
    let client = serve_plain(&rig);
    let statuses = client.statuses(["/users/1", "/users/2", "/users/1?x=9", "/users/3"]).await;
    assert_eq!(statuses, [200, 200, 200, 429]);
    client.statuses(["/shops/1/items/2", "/proxy/a/b"]).await;
    assert_eq!(names(&rig), ["/proxy/{*rest}", "/shops/{shop}/items/{item}", "/users/{id}"]);
}

#[tokio::test]
async fn unknown_urls_are_one_resource() {
    let rig = Rig::limiting("/users/{id}", "rate: 1/s");
    let client = serve_plain(&rig);
    for path in 0..200 {
        assert_eq!(client.status(&format!("/unknown/{path}")).await, 404);
    }
    assert_eq!(names(&rig), ["<unmatched>"]);
    assert_eq!(client.statuses(["/users/1"; 2]).await, [200, 429]);
}

#[tokio::test]
async fn a_full_resource_table_does_not_switch_protection_off() {
    let rig = Rig::limiting("/users/{id}", "rate: 1/s");
    let by_url = |request: &_| Some(path_of(request).to_owned()).filter(|it| it.starts_with("/u/"));
    let client = serve_with(&rig, Options::new().resource(by_url));
    for path in 0..100 {
        client.get(&format!("/u/{path}")).await;
    }
    assert_eq!(client.statuses(["/users/1"; 2]).await, [200, 429]);
    assert_eq!(names(&rig).len(), 51);
}

#[tokio::test]
async fn a_rule_can_name_a_method_and_head_counts_as_get() {
    let client = serve_plain(&Rig::limiting("GET /users/{id}", "rate: 1/s"));
    let targets = ["/users/1", "POST /users/1", "POST /users/1", "HEAD /users/1", "/users/1"];
    assert_eq!(client.statuses(targets).await, [200, 200, 200, 429, 429]);
}

#[tokio::test]
async fn rules_tell_routes_apart_behind_a_catch_all() {
    let client = serve_plain(&Rig::limiting("/proxy/orders/{id}", "rate: 1/s, key: 'path:id'"));
    let targets = ["/proxy/orders/1", "/proxy/orders/2", "/proxy/orders/1", "/proxy/x", "/proxy/x"];
    assert_eq!(client.statuses(targets).await, [200, 200, 429, 200, 200]);
}

#[tokio::test]
async fn an_api_group_counts_its_paths_together() {
    let client = serve_plain(&Rig::new(
        r#"{"gatewayApi": [{"apiName": "people", "predicateItems": [
              {"pattern": "/users/**", "matchStrategy": 1}, {"pattern": "/hello", "matchStrategy": 1}]}],
            "gatewayFlow": [{"resource": "people", "resourceMode": 1, "count": 2}]}"#,
    ));
    let statuses =
        client.statuses(["/hello?a=1", "/users/1", "/users/2", "/hello", "/health"]).await;
    assert_eq!(statuses, [200, 200, 429, 429, 200]);
}

#[tokio::test]
async fn exempt_requests_spend_nothing_and_pass_under_overload() {
    let rig = Rig::new("system: { rate: 1/s }");
    let options = Options::new()
        .exempt_path("/health")
        .exempt_path("/proxy/public/*")
        .exempt_method("options")
        .origin_header("X-App")
        .exempt_origin("monitor")
        .trust_proxies(["127.0.0.0/8".parse().unwrap()])
        .exempt_clients(["10.0.0.0/8".parse().unwrap()])
        .exempt_if(|request| user_of(request).is_some());
    let client = serve_with(&rig, options);
    for counted in [200, 429] {
        let statuses = client.statuses(["/health", "OPTIONS /hello", "/proxy/public/a"]).await;
        assert_eq!(statuses, [200; 3]);
        for (name, value) in
            [("x-app", "monitor"), ("x-forwarded-for", "10.1.2.3"), ("x-token", "a")]
        {
            assert_eq!(client.with(name, value).status("/hello").await, 200);
        }
        assert_eq!(client.status("/hello").await, counted);
    }
    assert_eq!(client.status("/proxy/public/%2e%2e/private").await, 429);
}

#[tokio::test]
async fn origin_and_entrance_follow_a_request_into_nested_calls() {
    let rig = Rig::new(
        "system: { rate: 4/s }
resources: [{ match: db, limits: [{ rate: 0/s, origin: batch }, { rate: 1/s, entrance: /query }] }]",
    );
    let client = serve_with(&rig, Options::new().origin_header("x-app"));
    assert_eq!(client.with("x-app", "batch").status("/query-or-502").await, 502);
    assert_eq!(client.statuses(["/query", "/query-or-502"]).await, [200, 200]);
    assert_eq!(client.get("/query").await.json()["resource"], "db");
    assert_eq!(client.get("/query").await.json()["reason"], "system");
}
