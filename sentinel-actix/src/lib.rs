//! Sentinel's rate limits, circuit breakers and system protection as actix-web middleware.
//!
//! ```no_run
//! use actix_web::{App, HttpServer, web};
//! use sentinel_actix::SentinelMiddleware;
//! use sentinel_core::Sentinel;
//!
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! let sentinel = Sentinel::new();
//! sentinel.load("resources: [{ match: '/users/{id}', limits: [{ rate: 100/s }] }]".parse()?);
//!
//! HttpServer::new(move || {
//!     App::new()
//!         .wrap(SentinelMiddleware::new(&sentinel))
//!         .route("/users/{id}", web::get().to(async || "a user"))
//! })
//! .bind("127.0.0.1:8080")?
//! .run()
//! .await?;
//! # Ok(()) }
//! ```
//!
//! The `access` feature adds middleware for the API keys and roles of `sentinel-access`. The
//! `backup` feature adds an HTTP client, for a fallback's `backup` and `refresh`.

#[cfg(feature = "access")]
pub mod access;
mod adapter;
mod body;
mod convert;
mod middleware;
mod service;
mod view;

pub use sentinel_http::{Ending, IpNet, Reply, Trouble};

pub use self::adapter::ResponseFuture;
pub use self::body::ResponseBody;
pub use self::middleware::{Failure, SentinelMiddleware};
pub use self::service::SentinelService;

/// How the middleware reads requests and answers blocks. Closures get the request.
pub type Options = sentinel_http::Options<actix_web::HttpRequest>;
