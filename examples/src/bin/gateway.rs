//! A gateway that limits its clients on the way in and guards its upstream on the way out.

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::uri::{Authority, Scheme};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use clap::Parser;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use sentinel_core::{Blocked, Sentinel};
use sentinel_examples::{Flags, Result};
use sentinel_tower::{Options, ResourceLayer, SentinelLayer};
use tower::{BoxError, ServiceBuilder, ServiceExt};

/// A gateway under live Sentinel rules
#[derive(Parser)]
struct GatewayFlags {
    /// The HTTP server to forward to
    #[arg(long, value_name = "HOST:PORT")]
    upstream: Authority,
    #[command(flatten)]
    common: Flags,
}

fn main() -> std::process::ExitCode {
    sentinel_examples::run(app)
}

async fn app(GatewayFlags { upstream, common: flags }: GatewayFlags) -> Result {
    let sentinel = Sentinel::new();
    let watch = sentinel_datasource::watch(&sentinel, flags.rules_or("gateway.yaml")).await?;
    let _admin = flags.admin.start(&sentinel, &watch).await?;

    let client = ServiceBuilder::new()
        .layer(ResourceLayer::new(sentinel.resource("upstream")).http())
        .service(Client::builder(TokioExecutor::new()).build_http());
    let forward = async move |mut request: Request| {
        let mut target = request.uri().clone().into_parts();
        (target.scheme, target.authority) = (Some(Scheme::HTTP), Some(upstream));
        *request.uri_mut() = Uri::from_parts(target).map_err(|error| failed(error.into()))?;
        client.oneshot(request).await.map(|response| response.map(Body::new)).map_err(failed)
    };
    let options = Options::new().trust_proxies(flags.trusted_proxy.clone());
    let app = Router::new().fallback(forward).layer(SentinelLayer::new(&sentinel).options(options));
    flags.serve(app, Some("/users/[1-4]")).await
}

fn failed(error: BoxError) -> Response {
    match error.downcast::<Blocked>() {
        Ok(blocked) => blocked.into_response(),
        Err(_) => StatusCode::BAD_GATEWAY.into_response(),
    }
}
