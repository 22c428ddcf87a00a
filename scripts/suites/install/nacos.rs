use axum::{Router, routing::get};
use sentinel_core::Sentinel;
use sentinel_tower::SentinelLayer;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sentinel = Sentinel::new();
    // README 4
    let app = Router::new().route("/users/{id}", get(async || ())).layer(SentinelLayer::new(&sentinel));
    Ok(axum::serve(tokio::net::TcpListener::bind("127.0.0.1:8080").await?, app).await?)
}
