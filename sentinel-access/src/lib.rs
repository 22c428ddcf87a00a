//! Access control in front of Sentinel's limits: API keys, roles, data scopes, address lists,
//! automatic bans and an audit trail.
//!
//! An [`Access`] holds a document that says who may call what. The `access` modules of
//! `sentinel-tower` and `sentinel-actix` put it in front of a server, where the checked app
//! becomes the origin of the call.
//!
//! ```
//! use sentinel_access::{Access, ApiKey};
//! use sentinel_core::Sentinel;
//!
//! let key = ApiKey::generate()?;
//! let access = Access::new(&Sentinel::new());
//! access.load(&format!(
//!     r#"
//!     apps: [{{ id: shop, key_sha256: "{}", roles: [reader] }}]
//!     roles: {{ reader: ["GET /users/{{id}}"] }}
//!     public: ["GET /hello"]
//!     "#,
//!     key.hash(),
//! ))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! - `watch` (default): follows the document in any source of `sentinel-datasource`.
//! - `yaml` (default), `toml`: those formats. JSON is always there.
//! - `kafka`: an audit sink. It builds librdkafka, which needs a C compiler and make.

mod access;
mod addresses;
pub mod audit;
mod bans;
mod check;
mod directory;
mod document;
mod key;
mod operation;
mod permit;
mod refusal;
mod routes;
mod scope;
mod table;
#[cfg(feature = "watch")]
mod watch;

pub use sentinel_http::{IpNet, RequestId};

pub use self::access::{Access, Builder};
pub use self::bans::{Ban, BanEvent};
// For the adapters.
#[doc(hidden)]
pub use self::check::{Answer, Assumption, Decision, LookUp, Pass};
pub use self::directory::{App, CacheOptions, Directory, Stale};
pub use self::key::{ApiKey, KeyHash, NotAHash};
pub use self::permit::Permit;
pub use self::refusal::{Cause, Refusal};
pub use self::scope::{Scope, UnboundField, Value};
#[cfg(feature = "watch")]
pub use self::watch::Watch;

/// The error of a [`Directory`] or an [audit sink](audit::Sink). It is logged, so it must not
/// quote a secret.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
