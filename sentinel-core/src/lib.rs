//! Rate and concurrency limits, circuit breakers, per-key limits and system protection, on the
//! model of Alibaba Sentinel and with its rules.
//!
//! A [`Sentinel`] holds [rules] for named [`Resource`]s. Entering a resource gives an [`Entry`],
//! which ends the call when dropped, or says why the call is [`Blocked`].
//!
//! ```
//! use sentinel_core::{Reason, Sentinel};
//!
//! let sentinel = Sentinel::new();
//! sentinel.load("resources: [{ match: search, limits: [{ rate: 2/min }] }]".parse()?);
//!
//! let search = sentinel.resource("search");
//! assert!(search.try_enter().is_ok());
//! assert!(search.try_enter().is_ok());
//! assert_eq!(search.try_enter().unwrap_err().reason(), Reason::Flow);
//! # Ok::<(), sentinel_core::rules::RuleError>(())
//! ```
//!
//! The engine decides synchronously. Limits are exact under threads, and a refused call spends
//! nothing.
//!
//! # Features
//!
//! - `tokio` (default): async entry, which waits where a rule queues calls.
//! - `yaml` (default), `toml`: those formats for rules. JSON is always there.
//! - `macros`: the `#[sentinel_resource]` attribute, which guards a function.
//! - `schema`: the JSON Schema of a policy.
//! - `axum`, `actix`: make [`Blocked`] a response. The adapters switch these on.

#[cfg(feature = "macros")]
#[doc(hidden)]
#[path = "macro_support/mod.rs"]
pub mod __private;
mod admission;
mod blocked;
mod breaker;
mod call;
mod clock;
pub mod cluster;
mod context;
mod entry;
mod gate;
mod held;
mod key;
mod limiter;
mod listeners;
mod outcome;
mod plan;
#[doc(hidden)]
pub mod recycled;
mod registry;
mod resource;
pub mod rules;
mod sentinel;
mod stats;
mod sync;
mod system;
mod timeline;

#[cfg(feature = "macros")]
pub use sentinel_macros::sentinel_resource;

#[cfg(feature = "tokio")]
pub use self::admission::turn::Turn;
pub use self::admission::{Admission, Queued};
pub use self::blocked::{Blocked, CallError, ErrorBody, Quota, Reason, TimedOut};
pub use self::breaker::{BreakerEvent, BreakerState, CircuitBreaker};
pub use self::call::Call;
pub use self::clock::ManualClock;
pub use self::context::{Caller, Context, Scoped};
pub use self::entry::Entry;
pub use self::key::{Key, Request};
pub use self::outcome::Outcome;
pub use self::plan::{LoadedFallback, Patterns};
pub use self::resource::Resource;
pub use self::sentinel::{Builder, GlobalInUse, Sentinel};
pub use self::stats::{Cohort, KeySample, Latencies, RuleStats, Stats};
pub use self::system::SystemUsage;
pub use self::timeline::Timeline;
