//! Sentinel's rate limits, circuit breakers and system protection as a tower layer, for axum,
//! hyper and tonic.
//!
//! ```
//! use axum::{Router, routing::get};
//! use sentinel_core::Sentinel;
//! use sentinel_tower::SentinelLayer;
//!
//! let sentinel = Sentinel::new();
//! sentinel.load("resources: [{ match: '/users/{id}', limits: [{ rate: 100/s }] }]".parse()?);
//!
//! let app: Router = Router::new()
//!     .route("/users/{id}", get(|| async { "a user" }))
//!     .layer(SentinelLayer::new(&sentinel));
//! # Ok::<(), sentinel_core::rules::RuleError>(())
//! ```
//!
//! [`SentinelLayer`] guards an HTTP or gRPC server. [`ResourceLayer`] guards a client or any other
//! service.
//!
//! # Features
//!
//! - `axum` (default): names resources by axum's routes, reads the peer from `ConnectInfo` and
//!   makes `Blocked` a response.
//! - `access`: a layer for the API keys and roles of `sentinel-access`.
//! - `backup`: an HTTP client, for a fallback's `backup` and `refresh`.
//! - `tonic`: reads the peer from tonic's server.

#[cfg(feature = "access")]
pub mod access;
mod adapter;
mod body;
mod hooks;
mod layer;
pub mod resource;
mod service;
mod view;

pub use sentinel_http::{Ending, IpNet, Reply, Trouble};

pub use self::adapter::ResponseFuture;
pub use self::body::ResponseBody;
pub use self::hooks::{Failure, Fallback, NoFallback, OnFailure};
pub use self::layer::SentinelLayer;
pub use self::resource::ResourceLayer;
pub use self::service::SentinelService;
pub use self::view::Head;

/// How the layer reads requests and answers blocks. Closures get the request's head.
pub type Options = sentinel_http::Options<dyn Head>;
