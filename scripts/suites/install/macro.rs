use axum::{Router, routing::get};
use sentinel_core::{Blocked, Sentinel, sentinel_resource};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // README 3
    let app = Router::new().route("/users/{id}", get(async || get_user(7).await));
    Ok(axum::serve(tokio::net::TcpListener::bind("127.0.0.1:8080").await?, app).await?)
}
