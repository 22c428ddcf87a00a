use std::time::Duration;

use super::{Ask, Limiter, Verdict};
use crate::clock::{Nanos, SECOND};
use crate::rules::{Ramp, Rate};

/// A limiter whose rate climbs from the first call on. Each key climbs by itself.
#[derive(Clone)]
pub(crate) struct Ramping<F, L> {
    ramp: Ramp,
    /// How long the climb takes, and how long a pause makes it start again.
    length: Nanos,
    rate: Rate,
    limiter_at: F,
    full: L,
}

#[derive(Default)]
pub(crate) struct Climb<S> {
    inner: S,
    started: Nanos,
    /// 0 before the first call.
    cold_from: Nanos,
}

impl<F: Fn(Rate) -> L, L> Ramping<F, L> {
    pub(crate) fn new(ramp: Ramp, rate: Rate, limiter_at: F) -> Self {
        let length = (ramp.seconds() * SECOND as f64) as Nanos;
        Self { ramp, length, rate, full: limiter_at(rate), limiter_at }
    }
}

impl<F, L> Limiter for Ramping<F, L>
where
    F: Fn(Rate) -> L + Clone + Send + Sync + 'static,
    L: Limiter,
{
    type State = Climb<L::State>;

    fn capacity(&self) -> u64 {
        self.full.capacity()
    }

    fn spent(&self, climb: &mut Self::State, now: Nanos) -> u64 {
        // A key that has climbed is worth keeping even when it has spent nothing.
        self.full.spent(&mut climb.inner, now).max((now < climb.cold_from).into())
    }

    fn charge(&self, climb: &mut Self::State, at: Nanos, count: u64) {
        self.full.charge(&mut climb.inner, at, count);
    }

    fn refund(&self, climb: &mut Self::State, at: Nanos, count: u64) {
        self.at(climb, at).refund(&mut climb.inner, at, count);
    }

    fn frees_at(&self, climb: &Self::State, now: Nanos, count: u64) -> Option<Nanos> {
        self.full.frees_at(&climb.inner, now, count)
    }

    fn take(&self, climb: &mut Self::State, now: Nanos, ask: Ask) -> Verdict {
        if now >= climb.cold_from {
            climb.started = now;
        }
        climb.cold_from = now + self.length.max(2 * crate::clock::nanos(self.rate.period));
        self.at(climb, now).take(&mut climb.inner, now, ask)
    }

    fn has_quota(&self) -> bool {
        false
    }
}

impl<F: Fn(Rate) -> L, L: Limiter> Ramping<F, L> {
    fn at(&self, climb: &Climb<L::State>, now: Nanos) -> L {
        match self.ramp.share(Duration::from_nanos(now.saturating_sub(climb.started))) {
            1.0 => self.full.clone(),
            share => (self.limiter_at)(self.rate.scaled(share)),
        }
    }
}
