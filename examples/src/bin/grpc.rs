//! A tonic server under the same layer as an HTTP one. It serves gRPC's standard health service.

use sentinel_core::Sentinel;
use sentinel_examples::{Flags, Result};
use sentinel_tower::{Options, SentinelLayer};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

fn main() -> std::process::ExitCode {
    sentinel_examples::run(app)
}

async fn app(flags: Flags) -> Result {
    let sentinel = Sentinel::new();
    let watch = sentinel_datasource::watch(&sentinel, flags.rules_or("grpc.yaml")).await?;
    let cluster = flags.join(&sentinel).await?;
    let _admin = flags.admin.start(&sentinel, &watch, cluster.as_ref()).await?;

    let options = Options::new().trust_proxies(flags.trusted_proxy.clone());
    let (_reporter, health) = tonic_health::server::health_reporter();
    let connections = TcpIncoming::from(tokio::net::TcpListener::from_std(flags.bind(None)?)?);
    Server::builder()
        .layer(SentinelLayer::new(&sentinel).options(options))
        .add_service(health)
        .serve_with_incoming(connections)
        .await?;
    Ok(())
}
