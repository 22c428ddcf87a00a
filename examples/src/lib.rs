//! What the example apps have in common: their flags and how they start.

mod access;
mod admin;
#[cfg(doctest)]
mod manual;

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use sentinel_cluster::Client;
use sentinel_core::rules::{Network, RuleError};
use sentinel_tower::IpNet;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

pub use self::access::AppFlags;
pub use self::admin::{AdminFlags, Serving};

/// The result of running an app.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A web app under live Sentinel rules
#[derive(Debug, Parser)]
pub struct Flags {
    /// The address to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// A rule file or an http(s)://, nacos:// or apollo:// address; can be repeated
    #[arg(long, value_name = "SOURCE")]
    pub rules: Vec<String>,
    /// A proxy whose X-Forwarded-For is believed; can be repeated
    #[arg(long, value_name = "CIDR", value_parser = network)]
    pub trusted_proxy: Vec<IpNet>,
    /// The admin endpoints
    #[command(flatten)]
    pub admin: AdminFlags,
    /// A token server's HOST:PORT, a cluster map or a Redis URL, to share `cluster` limits through
    #[arg(long, value_name = "ADDRESS")]
    pub cluster: Option<String>,
}

impl Flags {
    /// The sources that were asked for, or else this file of `examples/rules`.
    pub fn rules_or(&self, file: &str) -> Vec<String> {
        if !self.rules.is_empty() {
            return self.rules.clone();
        }
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("rules").join(file);
        vec![path.display().to_string()]
    }

    /// Joins the cluster, if one was asked for.
    pub async fn join(&self, sentinel: &sentinel_core::Sentinel) -> Result<Option<Client>> {
        let Some(address) = &self.cluster else { return Ok(None) };
        Ok(Some(sentinel_cluster::join(sentinel, address).await?))
    }

    /// Opens the port and says where it is. Under the example's own rules it also prints a curl
    /// line for `demo`, a path and query that ends in a 429.
    pub fn bind(&self, demo: Option<&str>) -> Result<TcpListener> {
        let listener = TcpListener::bind(self.listen)
            .map_err(|error| format!("cannot listen on {}: {error}; try --listen", self.listen))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        println!("Listening on http://{address}");
        if let Some(demo) = demo.filter(|_| self.rules.is_empty()) {
            println!(
                "This ends in a 429:\n\n    curl -w ' %{{http_code}}\\n' 'http://{address}{demo}'\n"
            );
        }
        Ok(listener)
    }

    /// Serves an axum app, which is given each connection's address for rules keyed by `ip`.
    pub async fn serve(&self, app: axum::Router, demo: Option<&str>) -> Result {
        let listener = tokio::net::TcpListener::from_std(self.bind(demo)?)?;
        Ok(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
    }
}

fn network(text: &str) -> std::result::Result<IpNet, RuleError> {
    text.parse::<Network>().map(IpNet::from)
}

/// The query of `/slow`.
#[derive(Debug, serde::Deserialize)]
pub struct Delay {
    #[serde(default)]
    ms: u64,
}

impl Delay {
    /// Waits as long as was asked, and says so.
    pub async fn elapse(&self) -> String {
        tokio::time::sleep(std::time::Duration::from_millis(self.ms)).await;
        format!("slept {} ms", self.ms)
    }
}

/// The handler of `/panic`, which shows that a panic counts as a failure and frees its slot.
pub async fn panic() -> &'static str {
    panic!("as /panic asks")
}

/// Runs an app with its log, and the error that ends it, on standard error.
#[tokio::main]
pub async fn run<F: Parser>(app: impl AsyncFnOnce(F) -> Result) -> ExitCode {
    // nacos-sdk logs each step, and an absent document as an error. The source reports what matters.
    let filter =
        Targets::new().with_default(LevelFilter::INFO).with_target("nacos_sdk", LevelFilter::OFF);
    tracing_subscriber::fmt().with_writer(std::io::stderr).finish().with(filter).init();
    match app(F::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
