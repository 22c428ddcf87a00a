//! The admin crate from the outside, on a manual clock.

mod access;
#[cfg(feature = "cluster")]
mod cluster;
mod counts;
mod dashboard;
mod editing;
mod events;
#[cfg(feature = "heartbeat")]
mod heartbeat;
mod hot_keys;
mod metrics;
mod rig;
mod rollout;
mod top_keys;
