//! An actix-web app whose rules can be edited while it serves.

use actix_web::http::StatusCode;
use actix_web::middleware::Condition;
use actix_web::web::{Path, Query, get};
use actix_web::{App, HttpResponse, HttpServer};
use sentinel_access::Access;
use sentinel_actix::access::AccessMiddleware;
use sentinel_actix::{Options, SentinelMiddleware};
use sentinel_core::Sentinel;
use sentinel_examples::{AppFlags, Delay, Result};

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
    let middleware = SentinelMiddleware::new(&sentinel).options(options);
    let (is_checked, access) = (access.is_some(), access.unwrap_or_else(|| Access::new(&sentinel)));
    let server = HttpServer::new(move || {
        App::new()
            .wrap(middleware.clone())
            .wrap(Condition::new(is_checked, AccessMiddleware::new(&access)))
            .route("/hello", get().to(async || "hello"))
            .route("/users/{id}", get().to(async |id: Path<String>| format!("user {id}")))
            .route("/slow", get().to(async |delay: Query<Delay>| delay.elapse().await))
            .route("/status/{code}", get().to(status))
            .route("/panic", get().to(sentinel_examples::panic))
    });
    // By default actix keeps a handler running, and so its slot taken, after the client has gone.
    let server = server.h1_allow_half_closed(false);
    Ok(server.listen(flags.bind(Some("/hello?n=[1-6]"))?)?.run().await?)
}

async fn status(code: Path<u16>) -> HttpResponse {
    let status = StatusCode::from_u16(*code).ok().filter(|_| *code >= 200);
    HttpResponse::new(status.unwrap_or(StatusCode::BAD_REQUEST))
}
