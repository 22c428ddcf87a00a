//! Live rules for a [`Sentinel`](sentinel_core::Sentinel), from files and configuration servers.
//!
//! ```no_run
//! # async fn run() -> Result<(), sentinel_datasource::Error> {
//! let sentinel = sentinel_core::Sentinel::new();
//! let _watch = sentinel_datasource::watch(&sentinel, "rules.yaml").await?;
//! # Ok(()) }
//! ```
//!
//! | Address | Feature | Builder |
//! |---|---|---|
//! | `rules.yaml` | | [`File`] |
//! | `https://host/rules.json#type=flow&interval=5s` | `http` | `Http` |
//! | `nacos://host:8848/DATA_ID#group=SENTINEL_GROUP&type=flow` | `nacos` | `Nacos` |
//! | `apollo://host:8080/APP_ID/NAMESPACE/KEY#type=flow` | `apollo` | `Apollo` |
//!
//! A bad, empty or deleted document keeps the last good rules, as does an outage. Implement
//! [`Source`] to read from anywhere else, and call [`watch_with`] to follow a document that is
//! not rules.

mod address;
#[cfg(feature = "apollo")]
mod apollo;
mod backoff;
#[cfg(any(feature = "nacos", feature = "apollo"))]
mod config_server;
mod disk;
mod error;
mod file;
mod follow;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "nacos")]
mod nacos;
#[cfg(any(feature = "http", feature = "nacos", feature = "apollo"))]
mod net;
mod once;
mod rules;
mod snapshot;
mod source;
mod sources;
mod status;
mod update;
mod watch;

#[cfg(feature = "apollo")]
pub use self::apollo::{Apollo, ApolloPortal, ApolloSource};
#[cfg(feature = "http")]
pub use self::http::Http;
#[cfg(feature = "nacos")]
pub use self::nacos::{Nacos, NacosSource};
pub use self::{
    error::{Error, ErrorKind},
    file::File,
    once::{fetch, publish, publish_unchecked},
    rules::watch,
    source::{Document, Source},
    sources::Sources,
    status::Status,
    update::{Refusal, Update},
    watch::{Watch, watch_with},
};
