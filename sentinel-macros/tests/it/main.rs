//! `#[sentinel_resource]` as its users write it.

#![expect(
    clippy::needless_pass_by_value,
    reason = "a hook takes the arguments as its function does"
)]

mod allocations;
mod hooks;
mod instances;
mod keys;
mod outcomes;
mod signatures;
mod waiting;

use sentinel_core::{Blocked, ManualClock, Reason, Sentinel};

#[derive(Debug, PartialEq)]
enum Error {
    Blocked(Reason),
    NotFound,
    Status(u16),
}

impl From<Blocked> for Error {
    fn from(blocked: Blocked) -> Self {
        Self::Blocked(blocked.reason())
    }
}

type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Gives a resource of the global instance one limit. Tests share that, so each has its own names.
fn limit(resource: &str, limit: &str) {
    let rules = format!("resources: [{{ match: {resource}, limits: [{{ {limit} }}] }}]");
    Sentinel::global().load_from(resource, rules.parse().unwrap());
}

/// An instance of its own, whose time stands still until the clock is advanced.
fn instance(rules: &str) -> (Sentinel, ManualClock) {
    let clock = ManualClock::new();
    let sentinel = Sentinel::builder().clock(clock.clone()).build();
    sentinel.load(rules.parse().unwrap());
    (sentinel, clock)
}

/// How many calls to a resource of the global instance succeeded, failed and were cancelled.
fn outcomes(resource: &str) -> (u64, u64, u64) {
    let stats = Sentinel::global().resource(resource).stats();
    assert_eq!(stats.in_flight, 0);
    (stats.succeeded, stats.failed, stats.cancelled)
}

fn send<F: Future + Send>(future: F) -> F {
    future
}

#[test]
fn each_misuse_is_reported_on_its_token_with_the_fix() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/ui/syntax/*.rs");
    // The compiler lays these errors out, and differently in each release.
    if rustversion::cfg!(stable(1.95)) {
        cases.compile_fail("tests/ui/types/*.rs");
    }
}
