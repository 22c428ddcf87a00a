//! Limits that hold across nodes, counted by a token server or in Redis.
//!
//! Mark a rate with `cluster: true`, and [`join`] each node:
//!
//! ```no_run
//! # async fn run(sentinel: sentinel_core::Sentinel) -> Result<(), sentinel_cluster::Error> {
//! let _cluster = sentinel_cluster::join(&sentinel, "redis://10.0.0.7").await?;
//! # Ok(()) }
//! ```
//!
//! A node leases tokens ahead of its calls. While the store is slow, down or overloaded, it
//! enforces its share of each limit by itself. [`Server`] is the token server, which speaks Java
//! Sentinel's [protocol].
//!
//! # Features
//!
//! - `redis`: Redis, Valkey and Redis Cluster as the store.
//! - `zookeeper`: `Election`, for several token servers.
//! - `envoy`: Envoy's rate-limit service on the token server.
//!
//! The kinds of source for rules and cluster maps are features of [`sentinel_datasource`].

mod client;
mod counter;
mod error;
mod json;
mod map;
pub mod protocol;
mod server;
mod terms;

pub use ipnet::IpNet;

pub use self::client::{Client, ClientOptions, Counters, Mode, Status, join};
pub use self::error::Error;
pub use self::map::Endpoint;
#[cfg(feature = "zookeeper")]
pub use self::server::Election;
pub use self::server::{ApolloLayout, NamespaceWatch, Server, ServerOptions};

/// The namespace of nodes and rules that name no other.
pub const DEFAULT_NAMESPACE: &str = "default";
