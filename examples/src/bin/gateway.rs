//! A gateway with the whole chain: it checks who is calling, counts and limits the call, guards its
//! upstream on the way out, and records each decision.

use std::path::PathBuf;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::uri::{Authority, Scheme};
use axum::http::{HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use clap::Parser;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use sentinel_access::audit::{Audit, JsonLines};
use sentinel_access::{Access, Builder, Permit};
use sentinel_core::{Blocked, Sentinel};
use sentinel_examples::{AppFlags, Result};
use sentinel_tower::access::AccessLayer;
use sentinel_tower::{Options, ResourceLayer, SentinelLayer};
use tower::{BoxError, ServiceBuilder, ServiceExt};

/// A gateway under live Sentinel rules
#[derive(Parser)]
struct GatewayFlags {
    /// The HTTP server to forward to
    #[arg(long, value_name = "HOST:PORT")]
    upstream: Authority,
    /// A file to append a line of JSON to for each decision of --access
    #[arg(long, value_name = "FILE", requires = "access")]
    audit: Option<PathBuf>,
    #[command(flatten)]
    app: AppFlags,
}

fn main() -> std::process::ExitCode {
    sentinel_examples::run(app)
}

async fn app(GatewayFlags { upstream, audit, app }: GatewayFlags) -> Result {
    let AppFlags { access, common: flags } = app;
    let sentinel = Sentinel::new();
    let watch = sentinel_datasource::watch(&sentinel, flags.rules_or("gateway.yaml")).await?;
    let cluster = flags.join(&sentinel).await?;
    let admin = flags.admin.start(&sentinel, &watch, cluster.as_ref()).await?;

    // Dropping the audit, when this function returns, writes what is left in its spool.
    let audit = audit.map(|file| {
        let audit = JsonLines::append(&file).and_then(Audit::new);
        audit.map_err(|error| format!("cannot write to {}: {error}", file.display()))
    });
    let audit = audit.transpose()?;
    let builder = audit.iter().fold(Access::builder(&sentinel).gateway(), Builder::audit);
    let (access, _access_watch) = flags.access(access, builder).await?;
    admin.iter().zip(&access).for_each(|(it, access)| it.admin.report_bans(access));

    let client = ServiceBuilder::new()
        .layer(ResourceLayer::new(sentinel.resource("upstream")).http())
        .service(Client::builder(TokioExecutor::new()).build_http());
    let forward = async move |mut request: Request| {
        swap_key_for_app(&mut request);
        let mut target = request.uri().clone().into_parts();
        (target.scheme, target.authority) = (Some(Scheme::HTTP), Some(upstream));
        *request.uri_mut() = Uri::from_parts(target).map_err(|error| failed(error.into()))?;
        client.oneshot(request).await.map(|response| response.map(Body::new)).map_err(failed)
    };
    let options = Options::new().trust_proxies(flags.trusted_proxy.clone());
    let app = Router::new().fallback(forward).layer(SentinelLayer::new(&sentinel).options(options));
    let app = access.iter().map(AccessLayer::new).fold(app, Router::layer);
    tokio::select! {
        biased;
        stop = stop_signal() => stop,
        served = flags.serve(app, access.is_none().then_some("/users/[1-4]")) => served,
    }
}

/// The upstream learns who called, but not the key.
fn swap_key_for_app(request: &mut Request) {
    let Some(permit) = request.extensions_mut().remove::<Permit>() else { return };
    let headers = request.headers_mut();
    let has_key_header = headers.remove("x-api-key").is_some_and(|key| !key.is_empty());
    headers.remove("x-app");
    if let Some(app) = HeaderValue::from_str(&permit.caller().id).ok().filter(|id| !id.is_empty()) {
        headers.insert("x-app", app);
        if !has_key_header {
            headers.remove("authorization");
        }
    }
}

async fn stop_signal() -> Result {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut term, mut int) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        tokio::select! { _ = term.recv() => {}, _ = int.recv() => {} }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await?;
    Ok(())
}

fn failed(error: BoxError) -> Response {
    match error.downcast::<Blocked>() {
        Ok(blocked) => blocked.into_response(),
        Err(_) => StatusCode::BAD_GATEWAY.into_response(),
    }
}
