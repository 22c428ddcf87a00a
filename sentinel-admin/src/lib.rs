//! Shows what a [`Sentinel`](sentinel_core::Sentinel) is doing: what is blocked, by which rule,
//! and which key is to blame.
//!
//! ```no_run
//! # async fn run() -> std::io::Result<()> {
//! let sentinel = sentinel_core::Sentinel::new();
//! let admin = sentinel_admin::Admin::new(&sentinel);
//! let _server = admin.serve("127.0.0.1:8719").await?;
//! # Ok(()) }
//! ```
//!
//! | Path | Serves |
//! |---|---|
//! | `/metrics` | Prometheus |
//! | `/api/…` | The [`report`] types as JSON, policies and breakers |
//! | `/getRules`, `/metric`, … | Java Sentinel's command API, for its dashboard |
//!
//! By default only this machine may read, and nobody may write: see [`Builder::token`] and
//! [`Builder::allow`].
//!
//! # Features
//!
//! - `heartbeat` (default): registers the app with a dashboard or the console.
//! - `access`: reports the bans of `sentinel-access`.
//! - `cluster`: reports the status of a `sentinel-cluster` node.

mod admin;
#[cfg(feature = "access")]
mod bans;
mod builder;
#[cfg(feature = "cluster")]
mod cluster;
mod editor;
mod events;
#[cfg(feature = "heartbeat")]
mod heartbeat;
mod http;
mod keys;
mod monitor;
mod process;
pub mod report;

pub use ipnet::IpNet;

pub use self::admin::Admin;
pub use self::builder::Builder;
pub use self::events::{Event, EventKind};
#[cfg(feature = "heartbeat")]
pub use self::heartbeat::{Dashboard, Heartbeat};
pub use self::http::Server;
pub use self::keys::{HotKeys, limit_for_value};
