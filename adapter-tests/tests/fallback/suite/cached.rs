//! The last good response, and who may have it.

use super::*;

fn caching(settings: &str) -> (Rig, Client) {
    serve(&format!("fallback: {{ cached: {{ {settings} }} }}"))
}

/// What the client gets from the cache while the app fails.
async fn copy(rig: &Rig, client: &Client, target: &str) -> Option<String> {
    rig.answer_with(500);
    let reply = client.get(target).await;
    rig.answer_with(200);
    assert_eq!(kind(&reply) == "cached", reply.status == 200);
    (reply.status == 200).then_some(reply.text)
}

#[tokio::test]
async fn the_last_good_response_is_served_up_to_its_age() {
    let (rig, client) = caching("max_age: 24h");
    client.get("/a").await;
    client.with("set-etag", "v2").with("set-x-request-id", "first").get("/a").await;
    rig.advance(24 * 3600);
    rig.load(&format!("{SHUT}, fallback: {{ cached: {{ max_age: 24h }}, message: Sorry }}"));
    let reply = client.get("/a").await;
    assert_eq!((reply.status, reply.text.as_str()), (200, "#2 /a"));
    assert_eq!([&reply.headers["age"], &reply.headers["etag"]], ["86400", "v2"]);
    assert!(!reply.headers.contains_key("x-request-id"));
    assert_eq!(kind(&client.get("HEAD /a").await), "cached");
    assert_eq!(kind(&client.get("POST /a").await), "message");
    rig.advance(1);
    assert_eq!(kind(&client.get("/a").await), "message");
}

#[tokio::test]
async fn each_url_has_its_own_copy() {
    let (rig, client) = caching("");
    let targets = ["/a", "/a?b", "/a%3Fb", "/shops/1/a", "/shops/2/a", "/stream", "/empty"];
    let mut texts = Vec::new();
    for target in targets {
        texts.push(client.get(target).await.text);
    }
    for (target, text) in targets.into_iter().zip(texts) {
        assert_eq!(copy(&rig, &client, target).await, Some(text));
    }
    assert_eq!(copy(&rig, &client.with("host", "other"), "/a").await, None);
    client.get("HEAD /b").await;
    assert_eq!(copy(&rig, &client, "/b").await, None);
}

const CREDENTIALS: [&str; 5] = ["authorization", "cookie", "x-api-key", "x-caller", "x-token"];

#[tokio::test]
async fn a_response_to_credentials_is_kept_only_if_it_is_public() {
    for name in CREDENTIALS {
        let (rig, anyone) = caching("credentials: X-Token");
        let alice = anyone.with(name, "alice");
        alice.get("/a").await;
        for client in [&anyone, &alice, &anyone.with(name, "bob")] {
            assert_eq!(copy(&rig, client, "/a").await, None, "{name}");
        }
        let text = alice.with("set-cache-control", "max-age=1, PUBLIC").get("/a").await.text;
        assert_eq!(copy(&rig, &anyone, "/a").await, Some(text));
    }
}

#[tokio::test]
async fn a_private_copy_goes_only_to_its_owner() {
    for name in CREDENTIALS {
        let (rig, anyone) = caching("private: true, credentials: x-token");
        let [alice, bob] = ["alice", "bob"].map(|who| anyone.with(name, who));
        anyone.with("set-cache-control", "private").get("/a").await;
        alice.with("set-cache-control", "private").get("/a").await;
        assert_eq!(copy(&rig, &alice, "/a").await.unwrap(), "#2 /a");
        assert_eq!([copy(&rig, &bob, "/a").await, copy(&rig, &anyone, "/a").await], [None, None]);
        let shared = anyone.get("/a").await.text;
        assert_eq!(copy(&rig, &bob, "/a").await, Some(shared));
        assert_eq!(copy(&rig, &alice, "/a").await.unwrap(), "#2 /a");
    }
}

#[tokio::test]
async fn what_a_shared_cache_may_not_keep_is_not_kept_and_ends_the_old_copy() {
    let (rig, client) = caching("");
    for (name, value) in [
        ("set-set-cookie", "id=1"),
        ("set-cache-control", "max-age=60, Private"),
        ("set-cache-control", "public, private=\"x-user\""),
        ("set-cache-control", "no-store"),
        ("set-cache-control", "no-cache"),
        ("set-cache-control", "must-revalidate"),
        ("set-vary", "accept, *"),
        ("set-x-sentinel-fallback", "response"),
    ] {
        client.get("/a").await;
        client.with(name, value).get("/a").await;
        assert_eq!(copy(&rig, &client, "/a").await, None, "{name}: {value}");
    }
    client.with("cache-control", "no-store").get("/a").await;
    assert_eq!(copy(&rig, &client, "/a").await, None);
}

#[tokio::test]
async fn a_response_that_must_be_revalidated_is_served_only_while_fresh() {
    for directives in ["max-age=60, must-revalidate", "s-maxage=60"] {
        let (rig, client) = caching("");
        client.with("set-cache-control", directives).with("set-age", "10").get("/a").await;
        rig.advance(49);
        assert!(copy(&rig, &client, "/a").await.is_some());
        rig.advance(1);
        assert_eq!(copy(&rig, &client, "/a").await, None);
    }
}

#[tokio::test]
async fn vary_and_encodings_keep_copies_apart() {
    for (set, value, by) in [
        ("set-vary", "Origin, X-Lang", "x-lang"),
        ("set-content-encoding", "br", "accept-encoding"),
    ] {
        let (rig, client) = caching("");
        let [one, two, three] = ["1", "2", "3"].map(|it| client.with(set, value).with(by, it));
        one.get("/a").await;
        two.get("/a").await;
        assert_eq!(copy(&rig, &one, "/a").await.unwrap(), "#1 /a");
        assert_eq!(copy(&rig, &two, "/a").await.unwrap(), "#2 /a");
        assert_eq!([copy(&rig, &three, "/a").await, copy(&rig, &client, "/a").await], [None, None]);
    }
}

#[tokio::test]
async fn what_is_deleted_or_changed_does_not_come_back() {
    let (rig, client) = caching("");
    for (request, status, stays) in
        [("/a", 404, false), ("/a", 400, true), ("DELETE /a", 200, false), ("PUT /a", 403, true)]
    {
        client.get("/a").await;
        rig.answer_with(status);
        client.get(request).await;
        assert_eq!(copy(&rig, &client, "/a").await.is_some(), stays, "{request} {status}");
    }
}

#[tokio::test]
async fn memory_and_bodies_are_bounded() {
    let (rig, client) = caching("max_memory: 16KiB, max_body: 600B");
    for path in ["/a", "/stream"] {
        let target = format!("{path}?{}", "x".repeat(600));
        assert!(client.get(&target).await.text.ends_with(&target));
        assert_eq!(copy(&rig, &client, &target).await, None);
    }
    let targets = Vec::from_iter((0..60).map(|n| format!("/{n}?{}", "x".repeat(500))));
    for target in &targets {
        client.get(target).await;
    }
    let mut bytes = 0;
    for target in &targets {
        bytes += copy(&rig, &client, target).await.map_or(0, |text| text.len() + target.len());
    }
    assert!((1..16 << 10).contains(&bytes), "{bytes}");
}
