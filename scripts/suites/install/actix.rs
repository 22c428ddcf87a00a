use actix_web::{App, HttpServer, web};
use sentinel_actix::SentinelMiddleware;
use sentinel_core::Sentinel;

async fn user() -> &'static str {
    "a user"
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sentinel = Sentinel::new();
    let _watch = sentinel_datasource::watch(&sentinel, "rules.yaml").await?;
    // README 2
    Ok(server.bind("127.0.0.1:8080")?.run().await?)
}
