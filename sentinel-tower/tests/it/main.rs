//! The layers on plain tower services and hyper. What axum and actix share is in `adapter-tests`.

mod grpc;
mod outbound;
mod plain;

use std::time::Duration;

use sentinel_core::{ManualClock, Sentinel};

fn instance(rules: &str) -> Sentinel {
    let sentinel = Sentinel::builder().clock(ManualClock::at(Duration::from_hours(1))).build();
    sentinel.load(rules.parse().unwrap_or_else(|error| panic!("{error}")));
    sentinel
}
