//! What a limit comes to at one time, and for each tier of callers.

use std::borrow::Cow;
use std::time::Duration;

use crate::rules::{Adjustment, Amount, Limit, Period, Policy, Rate, Rollout};

/// The wall clock's time when a plan is compiled, and the first time at which it would differ.
pub(super) struct Calendar {
    pub(super) now: Duration,
    pub(super) next_change: Option<Duration>,
}

impl Calendar {
    fn changes_at(&mut self, time: Option<Duration>) {
        self.next_change = self.next_change.into_iter().chain(time).min();
    }

    pub(super) fn has_expired(&mut self, rule: Rollout<'_>) -> bool {
        let has_expired = rule.has_expired(self.now);
        self.changes_at(rule.expires.filter(|_| !has_expired).map(|expiry| expiry.since_epoch));
        has_expired
    }

    /// What the first period that is on does to the limit.
    pub(super) fn adjustment(&mut self, limit: &Limit, policy: &Policy) -> Adjustment {
        let mut periods = limit.schedule.iter().map(|period| period.within(policy));
        periods
            .find(|period| self.is_on(period))
            .map(|period| period.adjustment())
            .unwrap_or_default()
    }

    fn is_on(&mut self, period: &Period) -> bool {
        let Period { from: Some(from), to: Some(to), time_zone: Some(zone), .. } = period else {
            return true;
        };
        let ([began, begins], [ended, ends]) =
            (from.around(self.now, zone), to.around(self.now, zone));
        self.changes_at(if began > ended { ends } else { begins });
        began > ended
    }
}

impl Limit {
    /// How many times its own number the limit's schedule allows at this time since the epoch: 1
    /// outside any period, and infinity while it is lifted. `policy` is the one that it stands in.
    pub fn scale_at(&self, policy: &Policy, now: Duration) -> f64 {
        let period = Calendar { now, next_change: None }.adjustment(self, policy);
        let rate = period.rate.zip(self.rate).map(|(new, own)| new.count / own.count);
        let slots =
            period.concurrency.zip(self.concurrency).map(|(new, own)| new as f64 / own as f64);
        let lifted = period.exempt.then_some(f64::INFINITY);
        lifted.or(period.scale).or(rate).or(slots).filter(|it| !it.is_nan()).unwrap_or(1.0)
    }
}

/// The limit for one tier, or for everyone else, in one period. `None` if it is lifted.
pub(super) fn adjusted(
    limit: &Limit,
    period: Adjustment,
    tier: Adjustment,
) -> Option<Cow<'_, Limit>> {
    if period.exempt || tier.exempt {
        return None;
    }
    if [period, tier] == [Adjustment::default(); 2] {
        return Some(Cow::Borrowed(limit));
    }
    let mut limit = Limit {
        rate: tier.rate.or(period.rate).or(limit.rate),
        concurrency: tier.concurrency.or(period.concurrency).or(limit.concurrency),
        ..limit.clone()
    };
    if let Some(share) = [period.scale, tier.scale].into_iter().flatten().reduce(|a, b| a * b) {
        scale(&mut limit, share);
    }
    Some(Cow::Owned(limit))
}

fn scale(limit: &mut Limit, share: f64) {
    let count = |count: u64| Rate::per_second(count as f64).scaled(share).count.ceil() as u64;
    limit.rate = limit.rate.map(|rate| rate.scaled(share));
    (limit.concurrency, limit.burst) = (limit.concurrency.map(count), limit.burst.map(count));
    for amount in limit.overrides.values_mut() {
        *amount = match *amount {
            Amount::Count(own) => Amount::Count(count(own)),
            Amount::Rate(own) => Amount::Rate(own.scaled(share)),
        };
    }
    limit.all.iter_mut().for_each(|member| scale(member, share));
}
