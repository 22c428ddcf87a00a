//! One suite, compiled once for each adapter against an app with the same routes.

#![expect(clippy::duplicate_mod, reason = "that is the point")]

mod actix;
mod axum;
mod client;
mod rig;
