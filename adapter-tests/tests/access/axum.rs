#[path = "suite.rs"]
mod suite;

use std::net::SocketAddr;

use axum::routing::{any, get};
use axum::{Extension, Router};
use sentinel_access::Permit;
use sentinel_tower::access::AccessLayer;
use sentinel_tower::{Options, SentinelLayer};

use crate::client::{Client, listen};
use crate::{Rig, describe};

const DECODES_BEFORE_ROUTING: bool = false;

fn routes() -> Router {
    let tell = |route| async move |permit: Extension<Permit>| describe(route, &permit).await;
    Router::new()
        .route("/hello", any(tell("hello")))
        .route("/users/me", any(tell("me")))
        .route("/users/{id}", any(tell("user")))
        .nest("/shops/{shop}", Router::new().route("/items/{item}", get(tell("item"))))
        .route("/admin/stats", any(tell("stats")))
        .route("/files/{*rest}", any(tell("file")))
}

fn serve(rig: &Rig) -> Client {
    let limits = SentinelLayer::new(&rig.sentinel).options(Options::new().origin_header("x-app"));
    serve_router(routes().layer(limits).layer(AccessLayer::new(&rig.access)))
}

fn serve_router(app: Router) -> Client {
    let (listener, client) = listen();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let app = app.into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, app).into_future());
    client
}

#[tokio::test]
async fn outside_the_router_a_parameter_opens_nothing() {
    let outside = Router::new().fallback_service(routes());
    let client = serve_router(outside.layer(AccessLayer::new(&Rig::new().access)));
    let shop = client.with("x-api-key", "shop-key");
    assert_eq!(shop.statuses(["/users/me", "/users/7", "/hello"]).await, [403, 403, 200]);
}
