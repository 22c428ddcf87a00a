//! Time-outs and fallbacks: one suite, compiled once for each adapter against the same app.

#![expect(clippy::duplicate_mod, reason = "that is the point")]

mod actix;
mod axum;
#[path = "../it/client.rs"]
#[expect(dead_code, reason = "other suites use the rest")]
mod client;
mod rig;
