//! A backup service, and refreshing copies.

use super::*;

/// An app that refuses everything, with a second one as its backup.
fn backed_up(settings: &str) -> (Rig, Client, Rig, String) {
    let (standby, direct) = serve("limits: []");
    let url = format!("http://{}", direct.server);
    let fallback = format!("{{ backup: {{ url: '{url}', {settings} }}, message: Sorry }}");
    let (rig, client) = serve(&format!("{SHUT}, fallback: {fallback}"));
    (rig, client, standby, url)
}

#[tokio::test]
async fn a_backup_gets_the_request_without_credentials_that_are_not_named() {
    let (_, client, standby, _) = backed_up("timeout: 30s, headers: [X-Token, set-etag]");
    let client = ["authorization", "cookie", "x-token", "accept", "set-etag"]
        .iter()
        .fold(client, |client, name| client.with(name, "v"));
    let reply = client.get("/shops/1/a?b=%20").await;
    assert_eq!((kind(&reply).as_str(), reply.text.as_str()), ("backup", "#1 /shops/1/a?b=%20"));
    assert_eq!(reply.headers["etag"], "v");
    let got = ["authorization", "cookie", "x-token", "accept"].map(|it| standby.last_header(it));
    assert_eq!(got.map(|it| it.is_some()), [false, false, true, true]);
}

#[tokio::test]
async fn a_backup_is_sent_only_plain_reads() {
    let (_, client, standby, _) = backed_up("timeout: 30s");
    for request in ["POST /a", "/shops/../a", "/shops/%2e%2E/a"] {
        assert_eq!(kind(&client.get(request).await), "message", "{request}");
    }
    assert_eq!(standby.calls(), 0);
}

#[tokio::test]
async fn a_backup_in_trouble_is_passed_over_and_can_have_a_breaker() {
    let (rig, client, standby, url) = backed_up("timeout: 30s");
    rig.load_from(
        "backup",
        &format!("match: '{url}', breaker: {{ error_count: 0, min_calls: 1 }}"),
    );
    for (status, answered_by) in
        [(404, "backup"), (429, "message"), (500, "message"), (200, "message")]
    {
        standby.answer_with(status);
        assert_eq!(kind(&client.get("/a").await), answered_by);
    }
    assert_eq!(standby.calls(), 3);

    let (_, client, standby, _) = backed_up("timeout: 20ms");
    standby.answer_with(HANG);
    assert_eq!(kind(&client.get("/a").await), "message");
}

#[tokio::test]
async fn an_app_that_is_its_own_backup_is_asked_once() {
    let (rig, client) = serve("limits: []");
    rig.load(&format!(
        "fallback: {{ backup: {{ url: 'http://{}', timeout: 30s }} }}",
        client.server
    ));
    rig.answer_with(500);
    assert_eq!((client.get("/a").await.text.as_str(), rig.calls()), ("#1 /a", 2));
}

#[tokio::test]
async fn copies_are_refreshed_while_clients_want_them() {
    let (source, direct) = serve("limits: []");
    let refresh = format!("refresh: {{ every: 10ms, from: 'http://{}' }}", direct.server);
    let (rig, client) = serve(&format!("fallback: {{ cached: {{ private: true, {refresh} }} }}"));
    let (client, alice) = (client.with("x-lang", "de"), client.with("cookie", "alice"));
    client.get("/unwanted").await;
    rig.sentinel.load_from("backup", shut(&direct));
    rig.advance(3601);
    client.with("set-vary", "x-lang").get("/a").await;
    alice.get("/private").await;
    rig.answer_with(500);
    rig.advance(1800);
    rig.sentinel.unload("backup");

    until(async || client.get("/a").await.text == "#1 /a").await;
    assert_eq!(client.get("/a").await.headers["age"], "0");
    assert_eq!(source.last_header("x-lang").as_deref(), Some("de"));
    assert_eq!(source.last_header("host").as_deref(), Some("test"));
    assert_eq!(alice.get("/private").await.text, "#3 /private");
    assert_eq!(source.calls(), 1);

    source.answer_with(404);
    rig.advance(1);
    until(async || client.status("/a").await == 500).await;
}

fn shut(service: &Client) -> sentinel_core::rules::Rules {
    format!("resources: [{{ match: 'http://{}', {SHUT} }}]", service.server).parse().unwrap()
}
