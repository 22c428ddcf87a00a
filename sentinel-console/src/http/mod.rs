//! Every route. docs/console.md describes those under `/api`.

mod alerts;
mod apps;
mod assets;
mod catalogue;
mod charts;
mod drafts;
mod registry;
mod session;
mod users;
mod versions;

use axum::extract::DefaultBodyLimit;
use axum::http::header::{self, HeaderValue};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get, post, put};
use axum::{Json, Router};
use serde::Serialize;
use serde_json::json;

use crate::console::{Parts, Shared};
use crate::error::{Error, Result};

const LARGEST_BODY: usize = 8 << 20;
const LARGEST_FORM: usize = 16 << 10;

pub(crate) fn router(console: Shared) -> Router {
    let app = Router::new()
        .route("/", get(apps::overview))
        .route("/resources", get(apps::resources))
        .route("/resource", get(apps::resource))
        .route("/traffic", get(charts::traffic))
        .route("/gauges", get(charts::gauges))
        .route("/apis", get(catalogue::list))
        .route("/tags", put(catalogue::set_tags))
        .route("/openapi", post(catalogue::import))
        .route("/rules", get(drafts::current))
        .route("/copy", post(drafts::copy))
        .route("/preview", post(drafts::preview))
        .route("/versions", get(versions::list).post(versions::publish))
        .route("/versions/{number}", get(versions::show))
        .route("/rollback", post(versions::roll_back))
        .route("/limit-key", post(versions::limit_key))
        .route("/canary", get(versions::canary))
        .route("/canary/{verdict}", post(versions::end_canary))
        .route("/alerts", get(alerts::list))
        .route("/alert-rules", post(alerts::add_rule))
        .route("/alert-rules/{id}", delete(alerts::remove_rule));
    let guard = from_fn_with_state(console.clone(), session::guard);
    let unknown = any(async || Error::Missing("endpoint"));
    let api = Router::new()
        .route("/session", get(session::show))
        .route("/logout", post(session::log_out))
        .route("/password", put(session::change_password))
        .route("/users", get(users::list))
        .route("/users/{name}", put(users::set).delete(users::remove))
        .route("/check", post(drafts::check))
        .route("/apps", get(apps::list))
        .nest("/apps/{app}", app)
        .fallback(unknown.clone())
        .layer(guard.clone())
        .layer(DefaultBodyLimit::max(LARGEST_BODY));
    Router::new()
        .route("/api/login", post(session::log_in))
        .route("/registry/machine", get(registry::heartbeat).post(registry::heartbeat))
        .route("/rules/{app}", get(registry::rules))
        .layer(DefaultBodyLimit::max(LARGEST_FORM))
        .nest("/api", api)
        .route("/api/", unknown.layer(guard))
        .fallback(get(assets::serve))
        .layer(map_response(finish))
        .with_state(console)
}

/// Answers with the JSON of what `work` gives.
async fn answer<T: Serialize>(
    console: &Shared,
    work: impl FnOnce(&Parts) -> Result<T> + Send + 'static,
) -> Result<Response> {
    console.blocking(|console| Ok(Json(work(console)?).into_response())).await
}

/// Gives axum's own refusals the form of ours, and every answer the headers that confine a page.
async fn finish(mut response: Response) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE);
    let is_plain = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if response.status().is_client_error() && is_plain {
        let status = response.status();
        let text =
            axum::body::to_bytes(response.into_body(), LARGEST_BODY).await.unwrap_or_default();
        response =
            (status, Json(json!({ "error": String::from_utf8_lossy(&text) }))).into_response();
    }
    let policy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                  require-trusted-types-for 'script'";
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(policy)),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}
