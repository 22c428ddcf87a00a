//! The client and the server in one process, over loopback, on a fake clock.

mod addresses;
#[cfg(feature = "envoy")]
mod envoy;
mod fallback;
mod frames;
mod leases;
mod per_call;
mod rig;
mod server;
mod sources;
