//! What a document is refused for, and what the message says.

use std::path::Path;

use sentinel_access::{Decision, Value};
use sentinel_core::rules::{Format, RuleErrorKind};
use serde_json::json;

use crate::rig::{Rig, call, hashed, manual};

#[test]
fn a_fault_is_named_with_its_line_and_the_last_document_stays() {
    let cases = [
        ("app: []", "line 1: `app`: unknown field `app`; did you mean `apps`?"),
        ("# nothing", "to admit nobody, write `apps: []`"),
        ("apps:", "line 1: `apps`: has no value"),
        ("apps:\n- id: a\n- id: a", "line 3: apps[1] (a): `id`: an earlier app has this id"),
        ("apps: [{ id: '' }]", "`id`: must be 1 to 256 bytes"),
        (
            "roles: { reader: [] }\napps:\n- id: a\n  roles: [raeder]",
            "line 4: apps[0] (a): `roles`",
        ),
        ("apps: [{ id: a, keys: <k> }, { id: b, keys: <k> }]", "the app `a` has this key already"),
        ("apps: [{ id: a, keys: [{ sha256: <k>, expires: 01/02/2030 }] }]", "is not a date"),
        ("apps: [{ id: a, keys: [{ sha256: <k>, expires: 2030-01-02T10:00 }] }]", "is not a date"),
        ("public:\n- /a\n- FETCH /b", "line 3: public[1]: `FETCH /b` is not a route"),
        ("public: /u/:id", "must spell its parameters as `{name}`"),
        ("public: /u/*/posts", "has a `*` that is not the whole last segment"),
        ("public: '/u/{id'", "has an unmatched brace"),
        ("public: /a, /b", "must be one route"),
        ("roles: { r: { routes: /a, scopes: {} } }", "did you mean `scope`?"),
        ("roles:\n  r:\n    routes: /a\n    scope: {}", "line 4: roles.r: `scope`: is empty"),
        ("roles: { r: { routes: /a, scope: { region: [] } } }", "a list of one or more"),
        ("addresses: [{ routes: /a }]", "the rule has no `allow` or `deny`"),
        ("addresses: [{ routes: [], deny: ['::1'] }]", "for every route, leave it out"),
        ("addresses:\n- deny:\n  - 10.0.0.256", "line 3: addresses[0]: `deny[0]`: `10.0.0.256`"),
        ("addresses:\n- deny_file: absent.txt", "line 2: addresses[0]: `deny_file`: "),
        ("bans:\n  failures_over: 80", "line 2: `bans.failures_over`: must be a share below 100%"),
        ("bans: { ban_for: 60 }", "needs a unit"),
        ("bans: false", "`{ enabled: false }`"),
    ];
    let rig = Rig::new("public: /kept");
    for (document, expected) in cases {
        let error = rig.access.load(&hashed(document)).unwrap_err().to_string();
        assert!(error.contains(expected), "{document}\n{error}");
    }
    assert!(rig.check(&call("/kept")).is_ok());
}

#[test]
fn a_key_in_place_of_its_hash_is_not_quoted() {
    let rig = Rig::new("apps: []");
    let fields =
        ["key_sha256: KEY", "key: KEY", "keys: KEY", "keys: [KEY]", "keys: [{ sha256: KEY }]"];
    for field in fields {
        let document = format!("apps: [{{ id: a, {} }}]", field.replace("KEY", "snt_secret"));
        assert!(!rig.access.load(&document).unwrap_err().to_string().contains("secret"), "{field}");
    }
}

#[test]
fn every_format_says_the_same() {
    let documents = [
        (None, "\u{feff}apps:\r\n- { id: 7, keys: <k>, roles: r }\r\nroles: { r: get /a }\r\n"),
        (
            None,
            r#"{"apps": [{"id": "7", "keys": ["<k>"], "roles": ["r"]}], "roles": {"r": ["/a"],}}"#,
        ),
        (Some(Format::Toml), "roles.r = '/a'\n[[apps]]\nid = 7\nkey_sha256 = '<k>'\nroles = ['r']"),
    ];
    for (format, document) in documents {
        let rig = Rig::new("apps: []");
        assert_eq!(rig.access.load_in(Path::new(""), &hashed(document), format), Ok(2));
        assert_eq!(rig.check(&call("/a").key("k")).unwrap().caller().id, "7");
    }
}

#[test]
fn a_document_is_read_as_people_save_it() {
    let document = "\u{feff}// 权限\r\n{\r\n\r\n\
        \"apps\": [{ \"id\": \"商店\", \"keys\": \"<k>\", \"roles\": [\"读者\",], },],\r\n\
        \"roles\": { \"读者\": { \"routes\": \"Get /订单\", \"scope\": { \"区域\": \"华东\" } } },\r\n\
        \"bans\": { \"enabled\": \"TRUE\", /* why */ \"requests_over\": \"1\" },\r\n}";
    let rig = Rig::new(document);
    let permit = rig.check(&call("/%E8%AE%A2%E5%8D%95").key("k")).unwrap();
    assert_eq!(permit.caller().id, "商店");
    assert_eq!(permit.scope().bind(["区域"]).unwrap(), [[Some(&Value::Text("华东".into()))]]);
    let bans_after_a_call =
        || rig.refusal(&call("/a").from("10.0.0.1")).map(|_| rig.access.bans().len());
    assert_eq!([bans_after_a_call(), bans_after_a_call()], [Some(0), Some(1)]);
}

#[test]
fn a_document_past_a_limit_is_refused() {
    let names = |count| Vec::from_iter((0..count).map(|number| format!("/{number}")));
    let doubling = (1..40).map(|at| format!("a{at}: &a{at} [*a{0}, *a{0}]\n", at - 1));
    let cases = [
        (json!({ "public": names(10_001) }).to_string(), "over 10000 different routes"),
        (json!({ "roles": { "r": vec!["/"; 100_001] } }).to_string(), "over 100000 route entries"),
        (
            json!({ "addresses": [{ "deny_file": names(65) }] }).to_string(),
            "over 64 imported files",
        ),
        (format!("a0: &a0 x\n{}", String::from_iter(doubling)), "aliases"),
        ("[".repeat(40), "32 levels"),
    ];
    let rig = Rig::new(&json!({ "public": names(10_000) }).to_string());
    for (document, expected) in cases {
        let error = rig.access.load(&document).unwrap_err();
        assert!(
            error.kind() == RuleErrorKind::TooLarge && error.message().contains(expected),
            "{error}"
        );
    }
    let scope = json!({ "a": names(32), "b": names(32) });
    for (document, expected) in [
        (json!({ "public": "/a".repeat(33) }), "more than 32 segments"),
        (json!({ "public": format!("/{}", "{a}.".repeat(33)) }), "or parameters"),
        (json!({ "roles": { "r": { "routes": "/a", "scope": scope } } }), "1000 combinations"),
    ] {
        let error = rig.access.load(&document.to_string()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_documents_in_the_manual_load() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/access");
    let blocks = manual("yml");
    assert!(!blocks.is_empty());
    for block in blocks {
        let loaded = Rig::new("apps: []").access.load_in(&folder, block, None);
        loaded.unwrap_or_else(|error| panic!("{error}\n{block}"));
    }
}

#[test]
fn the_refusal_in_the_manual_is_what_is_sent() {
    let decision = Rig::new("apps: []").access.check(&call("/users/{id}"), &[]);
    let Decision::Now(Err(refusal)) = decision else { panic!("{decision:?}") };
    assert_eq!(String::from_utf8(refusal.body()).unwrap(), manual("json")[0].trim());
}

#[tokio::test]
async fn two_sources_are_refused_before_either_is_in_force() {
    let (rig, folder) = (Rig::new("apps: []"), tempfile::tempdir().unwrap());
    let files = ["a.yaml", "b.yaml"].map(|name| folder.path().join(name));
    files.iter().for_each(|file| std::fs::write(file, "public: '*'").unwrap());
    let error = rig.access.watch(files).await.unwrap_err().to_string();
    assert!(error.contains("expected one document"), "{error}");
    assert!(rig.check(&call("/a")).is_err());
}
