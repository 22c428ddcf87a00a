use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sentinel_access::audit::{Audit, JsonLines};
use sentinel_access::{App, BoxError, CacheOptions, Directory, KeyHash};
use serde_json::json;

use super::{DECODES_BEFORE_ROUTING, serve};
use crate::{Rig, document};

#[tokio::test]
async fn callers_routes_and_methods_give_the_expected_statuses() {
    const NOBODY: [u16; 5] = [401, 401, 403, 403, 403];
    const ROOT_ONLY: [u16; 5] = [401, 401, 403, 403, 200];
    const NOT_FOUND: [u16; 5] = [401, 401, 403, 403, 404];
    const READER: [u16; 5] = [401, 401, 200, 403, 200];
    const WRITER: [u16; 5] = [401, 401, 403, 200, 200];
    const PUBLIC: [u16; 5] = [200, 401, 200, 200, 200];
    let by_router = |decoding, literal| if DECODES_BEFORE_ROUTING { decoding } else { literal };
    let table = [
        ("/hello", PUBLIC),
        ("HEAD /hello", PUBLIC),
        ("/hello?next=/admin/stats", PUBLIC),
        ("POST /hello", ROOT_ONLY),
        ("/users/7", READER),
        ("HEAD /users/7", READER),
        ("POST /users/7", WRITER),
        ("DELETE /users/7", ROOT_ONLY),
        ("PURGE /users/7", ROOT_ONLY),
        ("/users/me", ROOT_ONLY),
        ("HEAD /users/me", ROOT_ONLY),
        ("/shops/1/items/2", READER),
        ("/admin/stats", WRITER),
        ("PURGE /admin/stats", WRITER),
        // Percent-encoding.
        ("/users/%37", READER),
        ("/users/a%2Fb", READER),
        ("/users/%6de", by_router(ROOT_ONLY, READER)),
        ("/%75sers/7", by_router(READER, NOBODY)),
        ("/%68ello", by_router(PUBLIC, NOBODY)),
        ("/%61dmin/stats", by_router(WRITER, NOBODY)),
        ("/admin%2Fstats", NOBODY),
        // Slashes and dots.
        ("//hello", NOBODY),
        ("/users//7", NOBODY),
        ("/admin//stats", NOBODY),
        ("/hello/", NOBODY),
        ("/users/7/", NOBODY),
        ("/admin/stats/", [401, 401, 403, 404, 404]),
        ("/hello/../admin/stats", NOBODY),
        // Behind a catch-all.
        ("/files/open/a.txt", PUBLIC),
        ("/files/open/a%20b/", PUBLIC),
        ("/files/reports/q1", WRITER),
        ("/files/other", ROOT_ONLY),
        ("/files/open/../reports/q1", NOBODY),
        ("/files/open/%2e%2E/reports/q1", NOBODY),
        ("/files/open/..%2Freports/q1", NOBODY),
        ("/files/open/..%5Creports/q1", NOBODY),
        ("/files/open/..;/reports/q1", NOBODY),
        // Unknown routes.
        ("/nowhere", NOT_FOUND),
        ("/HELLO", NOT_FOUND),
        ("/users/7/posts", NOT_FOUND),
    ];
    let client = serve(&Rig::new());
    let keys = ["", "wrong-key", "shop-key", "ops-key", "root-key"];
    for (target, expected) in table {
        for (key, expected) in keys.into_iter().zip(expected) {
            let caller =
                if key.is_empty() { client.clone() } else { client.with("x-api-key", key) };
            assert_eq!(caller.status(target).await, expected, "{target} with {key:?}");
        }
    }
}

#[tokio::test]
async fn the_handler_gets_the_caller_and_its_scope() {
    let client = serve(&Rig::new()).with("x-app", "root");
    let shop = client.with("authorization", "bearer shop-key").get("/users/7").await;
    assert_eq!(shop.text, r#"user "shop" Some("shop") [[Some(Text("east"))]]"#);
    assert_eq!(client.get("/hello").await.text, r#"hello "" None [[None]]"#);
}

#[tokio::test]
async fn a_refusal_has_the_shape_of_a_block_and_counts_nowhere() {
    let rig = Rig::new();
    let rules = "resources: [{ match: '/users/{id}', limits: [{ rate: 1/s }] }]";
    rig.sentinel.load(rules.parse().unwrap());
    let client = serve(&rig);
    let refusal = client.get("/users/7").await;
    assert_eq!(refusal.headers["www-authenticate"], "Bearer");
    let expected = json!({
        "code": 401, "msg": "An API key is required", "reason": "authority",
        "resource": "/users/{id}", "retry_after_ms": 0,
    });
    assert_eq!(refusal.json(), expected);

    let shop = client.with("x-api-key", "shop-key");
    assert_eq!(shop.status("/users/7").await, 200);
    let block = shop.get("/users/7").await.json();
    assert!(block.as_object().unwrap().keys().eq(expected.as_object().unwrap().keys()));

    let grpc = client.with("content-type", "application/grpc").get("POST /users/7").await;
    assert_eq!((grpc.status, grpc.headers["grpc-status"].to_str().unwrap()), (200, "16"));
}

#[tokio::test]
async fn no_header_dodges_a_limit_per_app() {
    let rig = Rig::new();
    let rules = "resources: [{ match: /hello, limits: [{ rate: 1/s, key: origin }] }]";
    rig.sentinel.load(rules.parse().unwrap());
    let client = serve(&rig);
    assert_eq!(client.statuses_with("x-app", &["shop", "a", "b"]).await, [200, 429, 429]);
    let shop = client.with("x-api-key", "shop-key");
    assert_eq!(shop.statuses_with("x-app", &["a", "b", "ops"]).await, [200, 429, 429]);
    assert_eq!(client.with("x-api-key", "ops-key").status("/hello").await, 200);
}

#[tokio::test]
async fn only_a_key_gets_onto_a_list_of_origins() {
    let rig = Rig::new();
    rig.sentinel.load("resources: [{ match: /hello, allow: [ops] }]".parse().unwrap());
    let claiming = serve(&rig).with("x-app", "ops");
    assert_eq!(claiming.status("/hello").await, 403);
    assert_eq!(claiming.statuses_with("x-api-key", &["shop-key", "ops-key"]).await, [403, 200]);
}

#[tokio::test]
async fn apps_of_one_company_share_its_limit() {
    let rig = Rig::new();
    let rules = "resources: [{ match: /hello, limits: [{ rate: 1/s, key: 'attr:company' }] }]";
    rig.sentinel.load(rules.parse().unwrap());
    let statuses =
        serve(&rig).statuses_with("x-api-key", &["shop-key", "till-key", "ops-key"]).await;
    assert_eq!(statuses, [200, 429, 200]);
}

#[tokio::test]
async fn an_attribute_picks_a_tier() {
    let rig = Rig::new();
    let limit = "{ rate: 1/s, key: origin, tiers: [{ attr: { company: acme }, scale: 2 }] }";
    rig.sentinel
        .load(format!("resources: [{{ match: /hello, limits: [{limit}] }}]").parse().unwrap());
    let client = serve(&rig);
    assert_eq!(client.statuses_with("x-api-key", &["shop-key"; 3]).await, [200, 200, 429]);
    assert_eq!(client.statuses_with("x-api-key", &["ops-key"; 2]).await, [200, 429]);
}

#[tokio::test]
async fn a_revoked_key_fails_on_the_next_call_after_the_reload() {
    let (rig, folder) = (Rig::new(), tempfile::tempdir().unwrap());
    let file = folder.path().join("access.yaml");
    std::fs::write(&file, document()).unwrap();
    let watch = rig.access.watch(&file).await.unwrap();
    let shop = serve(&rig).with("x-api-key", "shop-key");
    let mut connection = shop.connect().await;
    let mut call = async || {
        connection.ready().await.unwrap();
        connection.send_request(shop.request("HEAD /users/7")).await.unwrap().status()
    };
    assert_eq!(call().await, 200);

    let [old, new] = ["shop-key", "new-key"].map(|key| KeyHash::of(key).to_string());
    std::fs::write(&file, document().replace(&old, &new)).unwrap();
    watch.source().until(|sources| sources[0].version == 2).await;
    assert_eq!(call().await, 401);
}

struct Partners(Arc<AtomicUsize>);

impl Directory for Partners {
    async fn find(&self, key: KeyHash) -> Result<Option<App>, BoxError> {
        self.0.fetch_add(1, Ordering::Relaxed);
        if key == KeyHash::of("unlucky-key") {
            return Err("the database is down".into());
        }
        Ok((key == KeyHash::of("partner-key")).then(|| App::new("partner").role("reader")))
    }
}

#[tokio::test]
async fn a_directory_knows_further_callers() {
    let look_ups = Arc::new(AtomicUsize::new(0));
    let cache = CacheOptions { timeout: Duration::from_mins(1), ..CacheOptions::default() };
    let client = serve(&Rig::with(|it| it.directory(Partners(look_ups.clone()), cache)));
    let partner = client.with("x-api-key", "partner-key");
    assert!(partner.get("/users/7").await.text.starts_with(r#"user "partner" Some("partner")"#));
    assert_eq!(partner.statuses(["/users/7", "/admin/stats"]).await, [200, 403]);
    let others = client.statuses_with("x-api-key", &["shop-key", "odd-key", "unlucky-key"]).await;
    assert_eq!((others, look_ups.load(Ordering::Relaxed)), (vec![200, 401, 503], 3));
}

#[tokio::test]
async fn a_client_behind_a_proxy_is_banned_and_the_proxy_is_not() {
    let rig = Rig::new();
    rig.access.load(&(document() + "bans: { requests_over: 2 }")).unwrap();
    let proxy = serve(&rig);
    let client = proxy.with("x-forwarded-for", "198.51.100.1");
    let calls = ["/users/7", "/users/7", "/users/7", "/hello"];
    assert_eq!(proxy.statuses(calls).await, [401, 401, 401, 200]);
    assert_eq!(client.statuses(calls).await, [401, 401, 401, 403]);
    assert_eq!(client.get("/hello").await.headers["retry-after"], "3600");
}

#[tokio::test]
async fn a_response_names_its_audit_record() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let audit = Audit::new(JsonLines::append(&file).unwrap()).unwrap();
    let client = serve(&Rig::with(|builder| builder.audit(&audit)));
    let replies =
        [client.with("x-request-id", "own-1").get("/hello").await, client.get("/x").await];
    assert_eq!(replies[0].headers["x-request-id"], "own-1");

    assert_eq!(audit.close(Duration::from_mins(1)).written, 2);
    for (line, reply) in std::fs::read_to_string(&file).unwrap().lines().zip(replies) {
        let record: serde_json::Value = serde_json::from_str(line).unwrap();
        assert_eq!(record["request_id"], reply.headers["x-request-id"].to_str().unwrap());
    }
}
