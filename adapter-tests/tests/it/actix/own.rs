//! What only actix has.

use std::sync::LazyLock;

use actix_web::web::{self, Path};
use actix_web::{App, get, test};
use sentinel_core::{Blocked, sentinel_resource};

use super::{Middleware, routes, serve_app};
use crate::rig::Rig;

#[tokio::test]
async fn workers_share_a_limit_when_each_builds_its_own_middleware() {
    let sentinel = Rig::limiting("/hello", "rate: 2/s").sentinel;
    let client = serve_app!(App::new().configure(routes).wrap(Middleware::new(&sentinel)));
    assert_eq!(client.statuses(["/hello"; 6]).await, [200, 200, 429, 429, 429, 429]);
}

#[tokio::test]
async fn a_scope_or_a_resource_can_be_wrapped_alone() {
    let sentinel = Rig::new(
        "resources: [{ match: '/v1/users/{id}', limits: [{ rate: 1/s, key: 'path:id' }] },
                     { match: '/one/{id}', limits: [{ rate: 1/s, key: 'path:id' }] },
                     { match: /hello, limits: [{ rate: 0/s }] }]",
    )
    .sentinel;
    let client = serve_app!(
        App::new()
            .service(web::scope("/v1").configure(routes).wrap(Middleware::new(&sentinel)))
            .service(web::resource("/one/{id}").to(async || "ok").wrap(Middleware::new(&sentinel)))
            .configure(routes)
    );
    assert_eq!(
        client.statuses(["/v1/users/1", "/v1/users/2", "/v1/users/1"]).await,
        [200, 200, 429]
    );
    assert_eq!(
        client.statuses(["/one/1", "/one/2", "/one/1", "/hello"]).await,
        [200, 200, 429, 200]
    );
}

#[tokio::test]
async fn an_escaped_path_is_no_way_round_a_limit() {
    let sentinel = Rig::limiting("/hello", "rate: 1/s").sentinel;
    let client = serve_app!(App::new().configure(routes).wrap(Middleware::new(&sentinel)));
    assert_eq!(client.statuses(["/%68ello", "/h%65llo"]).await, [200, 429]);
}

#[tokio::test]
async fn requests_with_no_peer_share_one_allowance() {
    let sentinel = Rig::limiting("/hello", "rate: 1/s, key: ip").sentinel;
    let app =
        test::init_service(App::new().configure(routes).wrap(Middleware::new(&sentinel))).await;
    for status in [200, 429] {
        let request = test::TestRequest::with_uri("/hello").to_request();
        assert_eq!(test::call_service(&app, request).await.status(), status);
    }
}

#[tokio::test]
async fn the_macro_stacks_with_a_route_macro_in_either_order() {
    static RIG: LazyLock<Rig> = LazyLock::new(|| Rig::limiting("*", "rate: 1/s, key: 'arg:id'"));

    #[get("/outer/{id}")]
    #[sentinel_resource(sentinel = RIG.sentinel)]
    async fn outer(id: Path<u64>) -> Result<String, Blocked> {
        Ok(id.to_string())
    }

    #[sentinel_resource(sentinel = RIG.sentinel)]
    #[get("/inner/{id}")]
    async fn inner(id: Path<u64>) -> actix_web::Result<String> {
        Ok(id.to_string())
    }

    let client = serve_app!(App::new().service(outer).service(inner));
    assert_eq!(client.statuses(["/outer/1", "/outer/2", "/outer/1"]).await, [200, 200, 429]);
    assert_eq!(client.statuses(["/inner/1", "/inner/2"]).await, [200, 200]);
    assert_eq!(client.get("/inner/1").await.json()["reason"], "paramFlow");
}
