use axum::{Router, routing::get};
use sentinel_core::Sentinel;
use sentinel_tower::SentinelLayer;

async fn user() {}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // README 1
    Ok(axum::serve(tokio::net::TcpListener::bind("127.0.0.1:8080").await?, app).await?)
}
