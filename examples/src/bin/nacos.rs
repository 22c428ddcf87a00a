//! An axum app that follows all the rules that Nacos holds for the app `demo`.
//! `docs/sources.md` shows how to start a server and publish to it.

use axum::Router;
use axum::routing::get;
use clap::Parser;
use sentinel_core::Sentinel;
use sentinel_datasource::Sources;
use sentinel_examples::{Flags, Result};
use sentinel_tower::SentinelLayer;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// A web app under the rules that Nacos holds for the app `demo`
#[derive(Parser)]
struct NacosFlags {
    /// The Nacos servers, separated by commas
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8848")]
    nacos: String,
    #[command(flatten)]
    common: Flags,
}

#[tokio::main]
async fn main() -> Result {
    let NacosFlags { nacos, common: flags } = NacosFlags::parse();
    // nacos-sdk logs each step, and an absent document as an error. The source reports what matters.
    let filter =
        Targets::new().with_default(LevelFilter::INFO).with_target("nacos_sdk", LevelFilter::OFF);
    tracing_subscriber::fmt().with_writer(std::io::stderr).finish().with(filter).init();

    let sentinel = Sentinel::new();
    let sources = Sources::new(format!("nacos://{nacos}#app=demo")).and(flags.rules.clone());
    let _watch = sentinel_datasource::watch(&sentinel, sources).await?;

    let app = Router::new().route("/hello", get(async || "hello"));
    flags.serve(app.layer(SentinelLayer::new(&sentinel)), None).await
}
