//! Access control: one suite, compiled once for each adapter against an app with the same routes.

#![expect(clippy::duplicate_mod, reason = "that is the point")]

mod actix;
mod axum;
#[path = "../it/client.rs"]
mod client;

use sentinel_access::{Access, Builder, KeyHash, Permit};
use sentinel_core::{Context, ManualClock, Sentinel};

/// Each app's key is its id and `-key`.
fn document() -> String {
    let app = |id: &str, rest: &str| {
        format!("- {{ id: {id}, key_sha256: {}, {rest} }}", KeyHash::of(format!("{id}-key")))
    };
    let apps = [
        app("shop", "roles: [reader], attributes: { company: acme }"),
        app("till", "roles: [reader], attributes: { company: acme }"),
        app("ops", "roles: [writer], attributes: { company: other }"),
        app("root", "roles: [everything]"),
    ];
    let rest = r#"
roles:
  reader: { routes: ["GET /users/{id}", "GET /shops/{s}/items/{i}"], scope: { region: east } }
  writer: ["POST /users/{id}", "/admin/*", "/files/reports/*"]
  everything: ["*"]
public: ["GET /hello", "GET /files/open/*"]
addresses: [{ routes: ["/admin/*"], deny: [203.0.113.*] }]
"#;
    format!("apps:\n{}{rest}", apps.join("\n"))
}

struct Rig {
    sentinel: Sentinel,
    access: Access,
}

impl Rig {
    fn new() -> Self {
        Self::with(|builder| builder)
    }

    fn with(settings: impl FnOnce(Builder) -> Builder) -> Self {
        let sentinel = Sentinel::builder().clock(ManualClock::new()).build();
        let builder = Access::builder(&sentinel).trust_proxies(["127.0.0.1/32".parse().unwrap()]);
        let access = settings(builder).build();
        access.load(&document()).unwrap();
        Self { sentinel, access }
    }
}

/// What every handler answers: its route, its caller, and its origin after it has yielded.
async fn describe(route: &str, permit: &Permit) -> String {
    tokio::task::yield_now().await;
    let origin = Context::current().origin().map(String::from);
    let scope = permit.scope().bind(["region"]).unwrap();
    format!("{route} {:?} {origin:?} {scope:?}", permit.caller().id)
}
