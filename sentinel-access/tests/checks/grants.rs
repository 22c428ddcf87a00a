//! Keys, roles and scopes.

use std::time::Duration;

use sentinel_access::{Access, ApiKey, Builder, Cause, Decision, KeyHash, Value};

use crate::rig::{Rig, call, plain};

const SHOP: &str = "apps: [{ id: shop, key_sha256: <k>, roles: [r] }]\n";

#[test]
fn a_hash_is_what_sha256sum_prints() {
    let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(KeyHash::of("abc").to_string(), expected);
    assert_eq!(expected.to_uppercase().parse(), Ok(KeyHash::of("abc")));
    let key = ApiKey::generate().unwrap();
    assert!(!format!("{key:?}").contains(key.reveal()));
}

#[test]
fn a_key_comes_in_either_header() {
    let rig = Rig::new(&format!("{SHOP}roles: {{ r: /a }}"));
    let cases = [
        (call("/a").key("k"), None),
        (call("/a").with("authorization", "BEARER  k"), None),
        (call("/a").key("k").with("authorization", "Bearer a-user's-token"), None),
        (call("/a").key("").with("authorization", "Bearer k"), None),
        (call("/a").key("K"), Some(Cause::UnknownKey)),
        (call("/a").key(&KeyHash::of("k").to_string()), Some(Cause::UnknownKey)),
        (call("/a").with("authorization", "Basic k"), Some(Cause::MissingKey)),
        (call("/a").with("authorization", "Bearer "), Some(Cause::MissingKey)),
    ];
    for (at, (request, expected)) in cases.into_iter().enumerate() {
        assert_eq!(rig.refusal(&request), expected, "case {at}");
    }
}

#[test]
fn keys_overlap_until_each_expires() {
    let rig = Rig::new(
        "roles: { r: /a }
apps:
- id: shop
  roles: r
  keys:
  - { sha256: <old>, expires: 2030-01-01T09:00:00+08:00 }
  - { sha256: <new>, expires: 2030-01-02 }
  - <lasting>",
    );
    let good = || ["old", "new", "lasting"].map(|key| rig.check(&call("/a").key(key)).is_ok());
    rig.clock.advance(Duration::from_hours(1) - Duration::from_nanos(1));
    assert_eq!(good(), [true, true, true]);
    rig.clock.advance(Duration::from_nanos(1));
    assert_eq!(rig.refusal(&call("/a").key("old")), Some(Cause::ExpiredKey));
    assert_eq!(good(), [false, true, true]);
    rig.clock.advance(Duration::from_hours(23));
    assert_eq!(good(), [false, false, true]);
}

#[test]
fn nothing_passes_before_a_document_has_loaded() {
    let access = Access::new(&sentinel_core::Sentinel::new());
    assert!(matches!(access.check(&call("/a"), &[]), Decision::Now(Err(it)) if it.status() == 503));
}

#[test]
fn a_grant_fits_the_templates_of_its_shape() {
    let cases = [
        ("/u/{id}", "/u/{name}", true),
        (r"/u/{id:\d{2}}", "/u/{id}", true),
        ("/u/{id}", "/u/me", false),
        ("/u/me", "/u/{id}", false),
        ("/u/{id}", "/u/{id}:cancel", false),
        ("/u/{id}", "/u/{name}.{ext}", false),
        ("/u/{a}:cancel", "/u/{b}:cancel", true),
        ("/u/*", "/u/{id}/posts", true),
        ("/u/**", "/u/", true),
        ("/u/{*rest}", "/u/me", true),
        ("/u/*", "/u", false),
        ("/u/*", "/users", false),
        ("/u/{id}/*", "/u/me/posts", false),
        ("/café", "/caf%C3%A9", true),
        ("get /", "HEAD /", true),
        ("HEAD /a", "/a", false),
        ("OPTIONS *", "OPTIONS /a/{b}", true),
    ];
    for (grant, route, expected) in cases {
        let rig = Rig::new(&format!("public: '{grant}'"));
        assert_eq!(rig.check(&call(route)).is_ok(), expected, "{grant} on {route}");
    }
}

#[test]
fn a_gateway_takes_the_most_specific_route_and_every_list_over_it() {
    let document = "
        public: ['/u/{id}', '/f/{name}.{ext}', /s/acme/*, /café]
        roles: { r: [/u/me, '/u/{id}:cancel'] }
        addresses: [{ routes: ['/s/{shop}/admin', '/s/{shop}/keys/*'], allow: [] }]";
    let rig = Rig::with(document, Builder::gateway);
    let passes = |path: &&str| {
        let mut request = call(path);
        request.is_routed = false;
        rig.check(&request).is_ok()
    };
    let open = "/u/7 /u/%37 /u/a%40b /u/100% /f/a.tar.gz /f/é.x /s/acme/items /caf%C3%A9";
    assert_eq!(open.split(' ').find(|path| !passes(path)), None);
    let shut = "/u/me /u/%6De /u/me/ /u/7:cancel /u/7%3Acancel /u/ /u/.. /u/a%2fb /u/me;x /u/me%00 \
                /f/.gz /f/a. /s/acme/admin /s/acme/admin/ /s/acme/%61dmin /s/acme/keys/1 *";
    assert_eq!(shut.split(' ').find(passes), None);
}

#[test]
fn every_route_that_may_serve_a_request_has_a_say() {
    let rig = Rig::new(
        "apps: [{ id: shop, key_sha256: <k>, roles: [all, east, west] }]
roles:
  all: [/a/b, /a/c, 'GET /{x}/{y}']
  east: { routes: '/a/{y}', scope: { region: east } }
  west: { routes: '/{x}/b', scope: { region: west } }
addresses: [{ routes: '/{x}/c', allow: [] }]",
    );
    let check = |target, candidates: &[&str]| {
        let decision = rig.access.check(&call(target).key("k"), candidates);
        let Decision::Now(outcome) = decision else { panic!("there is no directory") };
        plain(outcome).map(|permit| permit.scope().bind(["region"]).unwrap()[0][0].cloned())
    };
    assert_eq!(check("POST /a/b", &["/a/b", "/a/{y}"]), Ok(Some(Value::Text("east".into()))));
    assert_eq!(check("POST /a/b", &["/a/{y}", "/{x}/b"]), Err(Cause::NotGranted));
    assert_eq!(check("POST /a/c", &["/a/c", "/{x}/c"]), Err(Cause::Address));
    assert_eq!(check("/files/a", &["/{x}/{y}", "/{*rest}"]), Ok(None));
    assert_eq!(check("/files/a", &["/{x}/{y}", "/files/{*rest}"]), Err(Cause::NotGranted));
}

#[test]
fn a_scope_joins_those_of_the_roles_that_grant_the_route() {
    let rig = Rig::new(
        "apps: [{ id: shop, key_sha256: <k>, roles: [east, west, wide] }]
roles:
  east: { routes: [/one, /two, /all], scope: { region: east } }
  west: { routes: /two, scope: { shop: [7, '8'], open: true } }
  wide: [/all]",
    );
    let scope = |route| rig.check(&call(route).key("k")).unwrap().scope().clone();
    let text = |text: &str| Value::Text(text.into());
    assert_eq!(scope("/one").bind(["region"]).unwrap(), [[Some(&text("east"))]]);
    assert_eq!(scope("/all").bind(["region"]).unwrap(), [[None]]);
    assert_eq!(
        scope("/two").bind(["region", "shop", "open"]).unwrap(),
        [
            [Some(&text("east")), None, None],
            [None, Some(&Value::Integer(7)), Some(&Value::Bool(true))],
            [None, Some(&text("8")), Some(&Value::Bool(true))],
        ]
    );
    assert!(scope("/two").bind(["region", "shop"]).unwrap_err().to_string().contains("`open`"));
}
