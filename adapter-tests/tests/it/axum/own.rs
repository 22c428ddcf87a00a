//! What only axum has.

use std::sync::LazyLock;

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use sentinel_core::{Blocked, sentinel_resource};

use super::{Middleware, routes, serve_router};
use crate::rig::Rig;

#[tokio::test]
async fn a_route_layer_leaves_unknown_paths_alone() {
    let rig = Rig::limiting("*", "rate: 1/s");
    let app = routes().route_layer(Middleware::new(&rig.sentinel)).with_state(rig);
    let statuses = serve_router(app).statuses(["/hello", "/hello", "/no", "/no"]).await;
    assert_eq!(statuses, [200, 429, 404, 404]);
}

#[tokio::test]
async fn a_layer_inside_a_nested_router_sees_the_whole_route() {
    let rig = Rig::limiting("/v1/users/{id}", "rate: 1/s, key: 'path:id'");
    let app = Router::new().nest("/v1", routes().layer(Middleware::new(&rig.sentinel)));
    let client = serve_router(app.with_state(rig));
    let statuses = client.statuses(["/v1/users/1", "/v1/users/2", "/v1/users/1"]).await;
    assert_eq!(statuses, [200, 200, 429]);
}

#[tokio::test]
async fn an_annotated_handler_is_keyed_by_its_path() {
    static RIG: LazyLock<Rig> = LazyLock::new(|| Rig::limiting("user", "rate: 1/s, key: 'arg:0'"));

    #[sentinel_resource(sentinel = RIG.sentinel)]
    async fn user(id: Path<u64>) -> Result<String, Blocked> {
        Ok(id.to_string())
    }

    let client = serve_router(Router::new().route("/{id}", get(user)));
    assert_eq!(client.statuses(["/1", "/2"]).await, [200, 200]);
    assert_eq!(client.get("/1").await.json()["reason"], "paramFlow");
}
