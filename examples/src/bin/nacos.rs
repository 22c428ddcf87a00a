//! An axum app that follows all the rules that Nacos holds for the app `demo`.
//! `docs/sources.md` shows how to start a server and publish to it.

use axum::Router;
use axum::routing::get;
use clap::Parser;
use sentinel_core::Sentinel;
use sentinel_datasource::Sources;
use sentinel_examples::{Flags, Result};
use sentinel_tower::SentinelLayer;

/// A web app under the rules that Nacos holds for the app `demo`
#[derive(Parser)]
struct NacosFlags {
    /// The Nacos servers, separated by commas
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8848")]
    nacos: String,
    #[command(flatten)]
    common: Flags,
}

fn main() -> std::process::ExitCode {
    sentinel_examples::run(app)
}

async fn app(NacosFlags { nacos, common: flags }: NacosFlags) -> Result {
    let sentinel = Sentinel::new();
    let sources = Sources::new(format!("nacos://{nacos}#app=demo")).and(flags.rules.clone());
    let watch = sentinel_datasource::watch(&sentinel, sources).await?;
    let cluster = flags.join(&sentinel).await?;
    let _admin = flags.admin.start(&sentinel, &watch, cluster.as_ref()).await?;

    let app = Router::new().route("/hello", get(async || "hello"));
    flags.serve(app.layer(SentinelLayer::new(&sentinel)), None).await
}
