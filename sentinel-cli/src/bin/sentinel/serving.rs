//! What the subcommands that run a server share.

use std::io;
use std::net::SocketAddr;

use sentinel_cluster::IpNet;
use sentinel_core::rules::{Network, RuleError};
use tokio::net::TcpListener;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

pub(crate) type Result<T = (), E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

pub(crate) fn log(levels: Targets) {
    // These log each step and each retry. What matters is reported by their callers.
    let quiet = [("nacos_sdk", LevelFilter::OFF), ("zookeeper_client", LevelFilter::OFF)];
    let logger = tracing_subscriber::fmt().with_writer(io::stderr).finish();
    logger.with(levels.with_targets(quiet)).init();
}

pub(crate) async fn listen(address: SocketAddr) -> Result<TcpListener, String> {
    TcpListener::bind(address).await.map_err(|error| format!("cannot listen on {address}: {error}"))
}

pub(crate) fn network(text: &str) -> Result<IpNet, RuleError> {
    text.parse::<Network>().map(IpNet::from)
}

#[cfg(unix)]
pub(crate) async fn stop_signal() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        interrupted = tokio::signal::ctrl_c() => interrupted,
    }
}

#[cfg(not(unix))]
pub(crate) use tokio::signal::ctrl_c as stop_signal;
