//! The limiting algorithms: small state machines that are told the time.
//!
//! A limiter holds a rule's numbers and its state holds what has been spent, so a reload can put
//! new numbers over old state. Where the state lives and how it is locked is up to a gate.

mod adaptive;
mod buckets;
mod in_flight;
mod java_bucket;
mod java_window;
mod pacing;
mod ramping;
mod sliding_window;
mod supply;
mod token_bucket;
mod warm_up;

use std::time::Duration;

pub(crate) use self::adaptive::Adaptive;
pub(crate) use self::buckets::Buckets;
pub(crate) use self::in_flight::InFlight;
pub(crate) use self::java_bucket::JavaBucket;
pub(crate) use self::java_window::JavaWindow;
pub(crate) use self::pacing::{Pacing, Rounding};
pub(crate) use self::ramping::Ramping;
pub(crate) use self::sliding_window::SlidingWindow;
pub(crate) use self::supply::Supply;
pub(crate) use self::token_bucket::TokenBucket;
pub(crate) use self::warm_up::{WarmUp, WarmUpMeter, Warming};
use crate::clock::{Nanos, nanos};
use crate::gate::Completion;
use crate::rules::Rate;

/// What a call wants of a limiter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ask {
    pub(crate) count: u64,
    pub(crate) prioritized: bool,
    pub(crate) can_wait: bool,
    /// Whether a refused call is counted all the same, as another gate may yet admit it.
    pub(crate) overdraws: bool,
}

impl Ask {
    #[inline]
    pub(crate) fn at_once(count: u64) -> Self {
        Self { count, prioritized: false, can_wait: false, overdraws: false }
    }
}

/// When the call may start, or else when it is worth trying again, if that is known.
pub(crate) type Verdict = Result<Nanos, Option<Nanos>>;

pub(crate) trait Limiter: Clone + Send + Sync + 'static {
    type State: Default + Send + 'static;

    /// Whether permits come back when a call ends rather than with time.
    const HELD: bool = false;

    /// Whether it wants to [`learn`](Self::learn) how calls turn out.
    const LEARNS: bool = false;

    /// The most permits that can be spent at once.
    fn capacity(&self) -> u64;

    /// Permits spent and not yet back. At 0 the state is as good as new and can be dropped.
    fn spent(&self, state: &mut Self::State, now: Nanos) -> u64;

    /// Spends permits without checking. `at` may lie a little in the past.
    fn charge(&self, state: &mut Self::State, at: Nanos, count: u64);

    /// Gives back what a call that was to start `at` took.
    fn refund(&self, state: &mut Self::State, at: Nanos, count: u64);

    /// When `count` of the spent permits will be back.
    fn frees_at(&self, state: &Self::State, now: Nanos, count: u64) -> Option<Nanos>;

    /// Checks and spends in one step.
    #[inline]
    fn take(&self, state: &mut Self::State, now: Nanos, ask: Ask) -> Verdict {
        take_now(self, state, now, ask.count)
    }

    fn learn(&self, _state: &mut Self::State, _call: &Completion) {}

    /// Until when permits spent one by one can be charged together with the same result.
    fn lease_until(&self, _now: Nanos) -> Option<Nanos> {
        None
    }

    /// Whether "so many permits remain" describes this limiter.
    fn has_quota(&self) -> bool {
        true
    }
}

#[inline]
fn take_now<L: Limiter>(limiter: &L, state: &mut L::State, now: Nanos, count: u64) -> Verdict {
    let capacity = limiter.capacity();
    match limiter.spent(state, now).saturating_add(count).saturating_sub(capacity) {
        0 => {
            limiter.charge(state, now, count);
            Ok(now)
        }
        _ if count > capacity => Err(None),
        excess => Err(limiter.frees_at(state, now, excess)),
    }
}

/// The whole number of permits nearest below a rate's count, but at least 1 unless it is 0.
fn whole_count(rate: Rate) -> u64 {
    if rate.count > 0.0 { (rate.count as u64).max(1) } else { 0 }
}

/// How long `count` permits last at `rate`, in nanoseconds and at most a century.
fn time_for(count: u64, rate: Rate) -> f64 {
    const CENTURY: Duration = Duration::from_hours(24 * 36_500);
    (nanos(rate.period) as f64 * count as f64 / rate.count).min(CENTURY.as_nanos() as f64)
}
