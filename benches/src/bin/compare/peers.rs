//! The peers, each set up as its documentation recommends.

use std::hint::black_box;
use std::num::NonZero;
use std::sync::{Arc, Once};

use governor::{Quota, RateLimiter};
use recloser::Recloser;
use sentinel_benches::{Contestant, pick, shared};
use sentinel_rust::{EntryBuilder, circuitbreaker, flow, hotspot};
use tokio::sync::Semaphore;

use crate::engine::KEYS;

/// More than any contestant can reach, so that every call is admitted.
pub(crate) const PLENTY: u32 = 1_000_000_000;

pub(crate) fn plenty() -> Quota {
    Quota::per_second(NonZero::new(PLENTY).expect("not zero"))
}

pub(crate) fn hourly() -> Quota {
    Quota::per_hour(NonZero::<u32>::MIN)
}

pub(crate) fn governor() -> (&'static str, Contestant<'static>) {
    let limiter = RateLimiter::direct(plenty());
    ("governor", shared(move |_| black_box(&limiter).check().is_ok()))
}

pub(crate) fn semaphore() -> (&'static str, Contestant<'static>) {
    let semaphore = Semaphore::new(50);
    ("tokio::Semaphore", shared(move |_| semaphore.try_acquire().is_ok()))
}

pub(crate) fn governor_keyed() -> (&'static str, Contestant<'static>) {
    let limiter = RateLimiter::keyed(plenty());
    ("governor", shared(move |random| limiter.check_key(pick(&KEYS, random)).is_ok()))
}

/// Not governor's default, but the fastest that it can be made.
pub(crate) fn governor_keyed_with_our_hash() -> (&'static str, Contestant<'static>) {
    let limiter =
        RateLimiter::dashmap_with_hasher(plenty(), foldhash::fast::RandomState::default());
    ("governor+foldhash", shared(move |random| limiter.check_key(pick(&KEYS, random)).is_ok()))
}

pub(crate) fn governor_and_recloser() -> (&'static str, Contestant<'static>) {
    let (rate, keyed) = (RateLimiter::direct(plenty()), RateLimiter::keyed(plenty()));
    let breaker = Recloser::custom().error_rate(0.5).build();
    let call = move |random| {
        keyed.check_key(pick(&KEYS, random)).is_ok()
            && rate.check().is_ok()
            && breaker.call(|| black_box(Ok::<_, ()>(()))).is_ok()
    };
    ("governor+recloser", shared(call))
}

pub(crate) fn sentinel_rust(full: bool) -> (&'static str, Contestant<'static>) {
    static RULES: Once = Once::new();
    RULES.call_once(load_sentinel_rust_rules);
    let call = move |random| {
        let builder = match full {
            true => {
                EntryBuilder::new("full".into()).with_args(Some(vec![pick(&KEYS, random).clone()]))
            }
            false => EntryBuilder::new("rate".into()),
        };
        builder.build().map(|entry| entry.exit()).is_ok()
    };
    ("sentinel-rust", shared(call))
}

// `init_default` is left out: it starts threads that would take time from every contestant.
fn load_sentinel_rust_rules() {
    let rate = |resource: &str| flow::Rule {
        resource: resource.into(),
        threshold: PLENTY.into(),
        ..Default::default()
    };
    flow::load_rules(vec![Arc::new(rate("rate")), Arc::new(rate("full"))]);
    hotspot::load_rules(vec![Arc::new(hotspot::Rule {
        resource: "full".into(),
        metric_type: hotspot::MetricType::QPS,
        threshold: PLENTY.into(),
        duration_in_sec: 1,
        params_max_capacity: 2 * KEYS.len(),
        ..Default::default()
    })]);
    circuitbreaker::load_rules(vec![Arc::new(circuitbreaker::Rule {
        resource: "full".into(),
        strategy: circuitbreaker::BreakerStrategy::ErrorRatio,
        retry_timeout_ms: 5_000,
        min_request_amount: 5,
        stat_interval_ms: 10_000,
        threshold: 0.5,
        ..Default::default()
    })]);
}
