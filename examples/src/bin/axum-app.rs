//! An axum app whose rules can be edited while it serves.

use axum::Router;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::routing::get;
use sentinel_access::Access;
use sentinel_core::Sentinel;
use sentinel_examples::{AppFlags, Delay, Result};
use sentinel_tower::access::AccessLayer;
use sentinel_tower::{Options, SentinelLayer};

fn main() -> std::process::ExitCode {
    sentinel_examples::run(app)
}

async fn app(AppFlags { access, common: flags }: AppFlags) -> Result {
    let sentinel = Sentinel::new();
    let watch = sentinel_datasource::watch(&sentinel, flags.rules_or("app.yaml")).await?;
    let cluster = flags.join(&sentinel).await?;
    let admin = flags.admin.start(&sentinel, &watch, cluster.as_ref()).await?;
    let (access, _access_watch) = flags.access(access, Access::builder(&sentinel)).await?;
    admin.iter().zip(&access).for_each(|(it, access)| it.admin.report_bans(access));

    let options = Options::new().trust_proxies(flags.trusted_proxy.clone()).origin_header("x-app");
    let app = Router::new()
        .route("/hello", get(async || "hello"))
        .route("/users/{id}", get(async |Path(id): Path<String>| format!("user {id}")))
        .route("/slow", get(async |Query(delay): Query<Delay>| delay.elapse().await))
        .route("/status/{code}", get(status))
        .route("/panic", get(sentinel_examples::panic))
        .layer(SentinelLayer::new(&sentinel).options(options));
    let app = access.iter().map(AccessLayer::new).fold(app, Router::layer);
    flags.serve(app, Some("/hello?n=[1-6]")).await
}

async fn status(Path(code): Path<u16>) -> StatusCode {
    StatusCode::from_u16(code).ok().filter(|_| code >= 200).unwrap_or(StatusCode::BAD_REQUEST)
}
