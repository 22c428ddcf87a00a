#[path = "suite.rs"]
mod suite;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use actix_web::middleware::NormalizePath;
use actix_web::web::{self, ReqData};
use actix_web::{App, Route, guard};
use sentinel_access::Permit;
use sentinel_actix::access::AccessMiddleware;
use sentinel_actix::{Options, SentinelMiddleware};

use crate::client::Client;
use crate::{Rig, describe, document};

const DECODES_BEFORE_ROUTING: bool = true;

fn tell(on: Route, route: &'static str) -> Route {
    on.to(move |permit: ReqData<Permit>| async move { describe(route, &permit).await })
}

fn routes(app: &mut web::ServiceConfig) {
    let any = |route| tell(web::route(), route);
    app.route("/hello", any("hello"))
        .route("/users/me", any("me"))
        .route("/users/{id}", any("user"))
        .service(web::scope("/shops/{shop}").route(r"/items/{item:\w+}", any("item")))
        .route("/admin/stats", any("stats"))
        .route("/files/{rest:.*}", any("file"));
}

/// Serves the app that a closure builds around the middleware.
macro_rules! serve_app {
    ($rig:expr, |$access:ident| $app:expr) => {{
        let ((listener, client), access) = (crate::client::listen(), $rig.access.clone());
        let server = actix_web::HttpServer::new(move || {
            let $access = AccessMiddleware::new(&access);
            $app
        });
        tokio::spawn(server.workers(2).disable_signals().listen(listener).unwrap().run());
        client
    }};
}

fn serve(rig: &Rig) -> Client {
    let options = Options::new().origin_header("x-app");
    let limits = SentinelMiddleware::new(&rig.sentinel).options(options);
    serve_app!(rig, |access| App::new().configure(routes).wrap(limits.clone()).wrap(access))
}

/// The first route fits the second one's path, and only its guard passes the request on.
fn overlapping(app: &mut web::ServiceConfig) {
    app.route("/users/{id}", tell(web::get(), "user"))
        .route("/users/import", tell(web::post(), "import"))
        .route("/users/{id}", tell(web::post(), "edit"));
}

#[tokio::test]
async fn of_overlapping_routes_the_narrower_one_decides() {
    let rig = Rig::new();
    let grant = r#"routes: ["POST /users/import", "#;
    rig.access.load(&document().replacen("routes: [", grant, 1)).unwrap();
    let client = serve_app!(rig, |access| App::new().configure(overlapping).wrap(access));
    let [shop, ops] = ["shop-key", "ops-key"].map(|key| client.with("x-api-key", key));
    for target in ["POST /users/import", "POST /users/%69mport"] {
        assert!(shop.get(target).await.text.starts_with("import"));
        assert_eq!(ops.status(target).await, 403);
    }
    assert_eq!(shop.status("/users/import").await, 403);
    assert!(ops.get("POST /users/7").await.text.starts_with("edit"));
}

/// A handler that counts its runs.
fn counted(on: Route, runs: &'static AtomicUsize) -> Route {
    on.to(async || runs.fetch_add(1, Relaxed).to_string())
}

#[tokio::test]
async fn a_route_behind_a_guard_never_runs_under_another_ones_grant() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let client = serve_app!(Rig::new(), |access| {
        let passing_on = || tell(web::route().guard(guard::Header("x-never", "sent")), "first");
        App::new()
            .route("/users/{id}", passing_on())
            .route("/users/import", counted(web::post(), &RUNS))
            .service(web::scope("/users/{n:[0-9]+}.csv").route("", counted(web::post(), &RUNS)))
            .route("/{any}/export", counted(web::post(), &RUNS))
            .route("/users/{id}", tell(web::post(), "edit"))
            .wrap(access)
    });
    let [ops, root] = ["ops-key", "root-key"].map(|key| client.with("x-api-key", key));
    let hidden =
        ["POST /users/import", "POST /users/%69mport", "POST /users/7.csv", "POST /users/export"];
    assert_eq!((ops.statuses(hidden).await, RUNS.load(Relaxed)), ([403; 4], 0));
    assert_eq!(ops.get(hidden[0]).await.json()["resource"], "/users/import");
    assert!(ops.get("POST /users/7").await.text.starts_with("edit"));
    assert_eq!((root.statuses(hidden).await, RUNS.load(Relaxed)), ([200; 4], 4));
}

#[tokio::test]
async fn a_wider_route_needs_its_grant_unless_the_narrower_one_is_named_with_the_method() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let rig = Rig::new();
    rig.access.load("public: [/users/import, GET /users/me, '/items/{id}']").unwrap();
    let client = serve_app!(rig, |access| {
        App::new()
            .route("/users/import", tell(web::post(), "import"))
            .route("/users/me", tell(web::get(), "me"))
            .route("/users/{id}", counted(web::route(), &RUNS))
            .route("/items/{id}", tell(web::get(), "item"))
            .route("/{page:.*}", tell(web::get(), "page"))
            .wrap(access)
    });
    let targets = ["DELETE /users/import", "HEAD /users/me", "/users/me", "/items/7"];
    assert_eq!(client.statuses(targets).await, [401, 401, 200, 200]);
    assert_eq!(RUNS.load(Relaxed), 0);
}

#[tokio::test]
async fn around_a_scope_its_own_path_is_not_taken_for_an_earlier_route() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let client = serve_app!(Rig::new(), |access| {
        let import = web::scope("/users/import").route("", counted(web::post(), &RUNS));
        App::new().route("/users/{id}", tell(web::get(), "user")).service(import.wrap(access))
    });
    let status = client.with("x-api-key", "ops-key").status("POST /users/import").await;
    assert_eq!((status, RUNS.load(Relaxed)), (403, 0));
}

#[tokio::test]
async fn a_response_is_withheld_if_the_named_route_passes_its_own_method_on() {
    let rig = Rig::new();
    rig.access.load("public: GET /users/import").unwrap();
    let client = serve_app!(rig, |access| App::new().configure(overlapping).wrap(access));
    let reply = client.get("/users/import").await;
    assert_eq!((reply.status, &reply.json()["resource"]), (401, &"/users/{id}".into()));
}

#[tokio::test]
async fn around_a_resource_a_hidden_route_never_runs() {
    let client = serve_app!(Rig::new(), |access| {
        let import = web::resource("/users/import").to(async || -> String { unreachable!() });
        App::new().route("/users/{id}", tell(web::get(), "user")).service(import.wrap(access))
    });
    assert_eq!(client.with("x-api-key", "ops-key").status("POST /users/import").await, 403);
}

#[tokio::test]
async fn a_path_that_is_normalised_further_in_gets_round_no_list() {
    let client = serve_app!(Rig::new(), |access| {
        App::new().configure(routes).wrap(NormalizePath::trim()).wrap(access)
    });
    let root = client.with("x-api-key", "root-key").with("x-forwarded-for", "203.0.113.7");
    let spellings = ["/admin/stats", "//admin/stats", "/admin//stats", "/admin/stats/"];
    assert_eq!(root.statuses(spellings).await, [403; 4]);
}
