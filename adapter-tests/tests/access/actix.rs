#[path = "suite.rs"]
mod suite;

use actix_web::middleware::NormalizePath;
use actix_web::web::{self, ReqData};
use actix_web::{App, Route};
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
    assert!(shop.get("/users/import").await.text.starts_with("user"));
    assert!(ops.get("POST /users/7").await.text.starts_with("edit"));
}

#[tokio::test]
async fn the_response_of_a_hidden_route_is_withheld() {
    let client = serve_app!(Rig::new(), |access| App::new().configure(overlapping).wrap(access));
    let reply = client.with("x-api-key", "ops-key").get("POST /users/import").await;
    assert_eq!((reply.status, &reply.json()["resource"]), (403, &"/users/import".into()));
    assert_eq!(client.with("x-api-key", "root-key").status("POST /users/import").await, 200);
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
