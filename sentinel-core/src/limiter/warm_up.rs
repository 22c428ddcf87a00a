//! Java's warm-up, in three parts so that it goes with any limiter: a [`WarmUp`] that knows how cold
//! the resource is, a [`WarmUpMeter`] that tells it of traffic, and [`Warming`], which limits.

use std::sync::Arc;
use std::time::Duration;

use super::{Ask, Buckets, Limiter, Verdict};
use crate::clock::{Nanos, SECOND};
use crate::rules::Rate;
use crate::sync::Mutex;

/// Idle time stores tokens and traffic drains them. The more are stored, the lower the rate.
#[derive(Clone)]
pub(crate) struct WarmUp {
    per_second: f64,
    /// From this many stored tokens up, the rate is below the full one.
    warning: u64,
    max: u64,
    slope: f64,
    /// Traffic below this lets a cool resource cool further.
    cooling_below: u64,
    coldness: Arc<Mutex<Coldness>>,
}

#[derive(Debug, Default)]
pub(crate) struct Coldness {
    stored: u64,
    /// The second in which `stored` was last brought up to date.
    second: Option<u64>,
}

impl WarmUp {
    pub(crate) fn new(
        per_second: f64,
        warm_up: Duration,
        cold_factor: u32,
        coldness: Arc<Mutex<Coldness>>,
    ) -> Self {
        let (seconds, factor) = (warm_up.as_secs_f64(), f64::from(cold_factor));
        let warning = (seconds * per_second) as u64 / u64::from(cold_factor - 1);
        let max = warning.saturating_add((2.0 * seconds * per_second / (1.0 + factor)) as u64);
        let slope = (factor - 1.0) / per_second / (max - warning) as f64;
        let cooling_below = per_second as u64 / u64::from(cold_factor);
        Self { per_second, warning, max, slope, cooling_below, coldness }
    }

    fn update(&self, now: Nanos, passed_last_second: u64) {
        let second = now / SECOND;
        let mut cold = self.coldness.lock();
        if cold.second.is_some_and(|updated| updated >= second) {
            return;
        }
        if cold.stored < self.warning
            || (cold.stored > self.warning && passed_last_second < self.cooling_below)
        {
            cold.stored = cold.second.map_or(self.max, |updated| {
                let idle_ms = ((second - updated) * 1000) as f64;
                (cold.stored as f64 + idle_ms * self.per_second / 1000.0) as u64
            });
        }
        cold.stored = cold.stored.min(self.max).saturating_sub(passed_last_second);
        cold.second = Some(second);
    }

    fn rate(&self) -> Rate {
        let above_warning = self.coldness.lock().stored.min(self.max).checked_sub(self.warning);
        let count = match above_warning {
            Some(above) if self.max > self.warning => {
                (1.0 / (above as f64 * self.slope + 1.0 / self.per_second)).next_up()
            }
            _ => self.per_second,
        };
        Rate::per_second(count)
    }
}

/// Counts passes by the second for a warm-up, and refuses nothing.
#[derive(Clone)]
pub(crate) struct WarmUpMeter(pub(crate) WarmUp);

impl Limiter for WarmUpMeter {
    type State = Buckets<u64, 2, SECOND>;

    fn capacity(&self) -> u64 {
        u64::MAX
    }

    fn spent(&self, passes: &mut Self::State, now: Nanos) -> u64 {
        passes.roll(now).iter().sum()
    }

    fn charge(&self, passes: &mut Self::State, at: Nanos, count: u64) {
        passes.add(at, count);
    }

    fn refund(&self, passes: &mut Self::State, at: Nanos, count: u64) {
        passes.remove(at, count);
    }

    fn frees_at(&self, _: &Self::State, _: Nanos, _: u64) -> Option<Nanos> {
        None
    }

    fn take(&self, passes: &mut Self::State, now: Nanos, ask: Ask) -> Verdict {
        let &[_, last_second] = passes.roll(now);
        self.0.update(now, last_second);
        passes.add(now, ask.count);
        Ok(now)
    }

    fn has_quota(&self) -> bool {
        false
    }
}

/// A limiter whose rate follows a warm-up.
#[derive(Clone)]
pub(crate) struct Warming<F> {
    pub(crate) warm_up: WarmUp,
    pub(crate) limiter_at: F,
}

impl<F: Fn(Rate) -> L, L> Warming<F> {
    fn current(&self) -> L {
        (self.limiter_at)(self.warm_up.rate())
    }
}

impl<F, L> Limiter for Warming<F>
where
    F: Fn(Rate) -> L + Clone + Send + Sync + 'static,
    L: Limiter,
{
    type State = L::State;

    fn capacity(&self) -> u64 {
        self.current().capacity()
    }

    fn spent(&self, state: &mut L::State, now: Nanos) -> u64 {
        self.current().spent(state, now)
    }

    fn charge(&self, state: &mut L::State, at: Nanos, count: u64) {
        self.current().charge(state, at, count);
    }

    fn refund(&self, state: &mut L::State, at: Nanos, count: u64) {
        self.current().refund(state, at, count);
    }

    fn frees_at(&self, state: &L::State, now: Nanos, count: u64) -> Option<Nanos> {
        self.current().frees_at(state, now, count)
    }

    fn take(&self, state: &mut L::State, now: Nanos, ask: Ask) -> Verdict {
        self.current().take(state, now, ask)
    }

    fn has_quota(&self) -> bool {
        self.current().has_quota()
    }
}
