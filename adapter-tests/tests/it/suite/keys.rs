//! Keys that rules take from a request.

use super::*;

const XFF: &str = "x-forwarded-for";

fn keyed(route: &str, key: &str) -> Rig {
    Rig::limiting(route, &format!("rate: 1/s, key: {key}"))
}

fn behind_proxies() -> Options {
    Options::new().trust_proxies(["127.0.0.1/32", "10.0.0.0/8"].map(|it| it.parse().unwrap()))
}

#[tokio::test]
async fn path_parameters_are_keys_by_name_and_by_position() {
    for key in ["'path:item'", "'arg:1'", "'arg:-1'", "'arg:item'"] {
        let client = serve_plain(&keyed("/shops/{shop}/items/{item}", key));
        let targets = ["/shops/1/items/a", "/shops/1/items/b", "/shops/2/items/%61"];
        assert_eq!(client.statuses(targets).await, [200, 200, 429], "{key}");
    }
}

#[tokio::test]
async fn a_java_hot_parameter_rule_counts_path_parameters() {
    let client = serve_plain(&Rig::new(
        r#"{"paramFlow": [{"resource": "/users/{id}", "paramIdx": 0, "count": 1,
            "paramFlowItemList": [{"object": "42", "classType": "long", "count": 2}]}]}"#,
    ));
    let targets = ["/users/1", "/users/1", "/users/42", "/users/42", "/users/42"];
    assert_eq!(client.statuses(targets).await, [200, 429, 200, 200, 429]);
}

#[tokio::test]
async fn a_query_parameter_is_a_key_however_it_is_escaped() {
    let client = serve_plain(&keyed("/hello", "'query:q'"));
    let targets = ["/hello?q=a+b", "/hello?q=c", "/hello?x=1&%71=a%20b"];
    assert_eq!(client.statuses(targets).await, [200, 200, 429]);
}

#[tokio::test]
async fn headers_cookies_hosts_and_closures_are_keys() {
    let cases = [
        ("'header:X-User'", "x-user", ["a", "b", "a"]),
        ("'cookie:id'", "cookie", ["id=a", "xid=a; id=b", "x=1; id=\"%61\""]),
        ("host", "host", ["a.test", "b.test", "A.Test:80"]),
        ("'custom:user'", "x-token", ["a", "b", "a"]),
        ("origin", "x-app", ["a", "b", "a"]),
    ];
    for (key, header, values) in cases {
        let options = Options::new().key("user", user_of).origin_header("x-app");
        let client = serve_with(&keyed("/hello", key), options);
        assert_eq!(client.statuses_with(header, &values).await, [200, 200, 429], "{key}");
    }
}

#[tokio::test]
async fn several_parts_make_one_key() {
    let client = serve_plain(&keyed("/users/{id}", "['path:id', 'query:op']"));
    let targets = ["/users/1?op=a", "/users/1?op=b", "/users/2?op=a", "/users/1?op=a"];
    assert_eq!(client.statuses(targets).await, [200, 200, 200, 429]);
}

#[tokio::test]
async fn a_missing_key_is_no_way_round_a_policy_but_passes_a_java_rule() {
    let java = r#"{"gatewayFlow": [{"resource": "/hello", "count": 1,
                   "paramItem": {"parseStrategy": 2, "fieldName": "x-user"}}]}"#;
    let cases = [
        (keyed("/hello", "'header:x-user'"), [200, 429]),
        (keyed("/hello", "'header:x-user', missing_key: block"), [429, 429]),
        (Rig::new(java), [200, 200]),
    ];
    for (rig, without_key) in cases {
        let client = serve_plain(&rig);
        assert_eq!(client.statuses(["/hello"; 2]).await, without_key);
        assert_eq!(client.statuses_with("x-user", &["a", "a"]).await, [200, 429]);
    }
}

#[tokio::test]
async fn a_gateway_pattern_limits_only_the_values_that_match() {
    let client = serve_plain(&Rig::new(
        r#"{"gatewayFlow": [{"resource": "/hello", "count": 1, "paramItem":
            {"parseStrategy": 2, "fieldName": "x-plan", "pattern": "free-", "matchStrategy": 1}}]}"#,
    ));
    let values = ["free-1", "free-2", "free-1", "paid", "paid", "$NM", "$NM"];
    assert_eq!(client.statuses_with("x-plan", &values).await, [200, 200, 429, 200, 200, 200, 200]);
}

#[tokio::test]
async fn forwarding_headers_count_only_from_trusted_proxies() {
    let direct = serve_plain(&keyed("/hello", "ip"));
    assert_eq!(direct.statuses_with(XFF, &["192.0.2.1", "192.0.2.2"]).await, [200, 429]);

    let proxied = serve_with(&keyed("/hello", "ip"), behind_proxies());
    let chains = ["192.0.2.1", "192.0.2.2", "192.0.2.3, 192.0.2.1", "junk, 192.0.2.2, 10.0.0.9"];
    assert_eq!(proxied.statuses_with(XFF, &chains).await, [200, 200, 429, 429]);
    let forged = proxied.with(XFF, "192.0.2.4").with("forwarded", "for=192.0.2.5");
    assert_eq!(forged.with(XFF, "192.0.2.1").status("/hello").await, 429);
}

#[tokio::test]
async fn another_forwarding_header_can_be_chosen() {
    let client =
        serve_with(&keyed("/hello", "ip"), behind_proxies().forwarding_header("Forwarded"));
    let values = ["for=192.0.2.1", "for=192.0.2.2;proto=https", "for=\"192.0.2.1:99\""];
    assert_eq!(client.statuses_with("forwarded", &values).await, [200, 200, 429]);
}

#[tokio::test]
async fn an_ipv6_network_is_one_client_and_a_mapped_address_is_ipv4() {
    let client = serve_with(&keyed("/hello", "ip"), behind_proxies());
    let clients = [
        "2001:db8:0:1::1",
        "2001:db8:0:2::1",
        "2001:db8:0:1:f::9",
        "192.0.2.1",
        "::ffff:192.0.2.1",
    ];
    assert_eq!(client.statuses_with(XFF, &clients).await, [200, 200, 429, 200, 429]);
}
