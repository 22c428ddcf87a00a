//! From a limit in the rule model to its gates.

use std::sync::Arc;
use std::time::Duration;

use super::state::{AnyState, RuleState};
use crate::Reason;
use crate::clock::nanos;
use crate::cluster::{ClusterLimit, Coordinator};
use crate::gate::{Gate, Keyed, Keying, Remote, Role, Shared, Slots};
use crate::limiter::{
    Adaptive, InFlight, JavaBucket, JavaWindow, Limiter, Pacing, Ramping, Rounding, SlidingWindow,
    TokenBucket, WarmUp, WarmUpMeter, Warming,
};
use crate::rules::{Algorithm, Amount, KeySource, Limit, Origin, Rate};
use crate::sentinel::Engine;

pub(super) fn reason(limit: &Limit) -> Reason {
    let per_key = limit.all.iter().chain([limit]).any(|it| !it.key.is_empty())
        || limit.algorithm().is_java_param();
    if per_key { Reason::ParamFlow } else { Reason::Flow }
}

pub(super) fn amount(limit: &Limit) -> Option<Amount> {
    limit
        .rate
        .map(Amount::Rate)
        .or(limit.concurrency.filter(|_| !limit.adaptive).map(Amount::Count))
}

/// Makes the gates through which one limit is enforced, counted or checked.
pub(super) struct LimitGates<'a> {
    pub(super) engine: &'a Engine,
    pub(super) limit: &'a Limit,
    pub(super) reason: Reason,
    pub(super) state: &'a RuleState,
    pub(super) role: Role,
}

impl LimitGates<'_> {
    pub(super) fn build(&self) -> Vec<Arc<dyn Gate>> {
        let Some(rate) = self.limit.rate else {
            return vec![self.concurrency()];
        };
        let burst = self.limit.burst.unwrap_or(0);
        let max_wait = nanos(self.limit.max_wait());
        let warms_up = self.limit.warm_up.is_some();
        match self.limit.algorithm() {
            Algorithm::SlidingWindow => {
                let step = self.limit.step.map(nanos);
                self.counting(rate, move |rate| SlidingWindow::new(rate, step))
            }
            Algorithm::TokenBucket => {
                let buffer = self.limit.buffer.unwrap_or(0.0);
                self.counting(rate, move |rate| {
                    TokenBucket::new(rate, burst + rate.scaled(buffer).count as u64)
                })
            }
            Algorithm::JavaParamBucket => {
                self.counting(rate, move |rate| JavaBucket::new(rate, burst))
            }
            Algorithm::JavaWindow => {
                // A cold rate below 1 would admit nothing, and so never warm up.
                let least = u64::from(warms_up && rate.count > 0.0);
                let lends = !warms_up && self.reason != Reason::System;
                self.counting(rate, move |rate| JavaWindow {
                    limit: least.max(rate.count as u64),
                    lends,
                })
            }
            Algorithm::Pacing => {
                let queue = self.limit.queue.unwrap_or(u64::MAX);
                let is_bounded_by_queue =
                    self.limit.queue.is_some() && self.limit.max_wait.is_none();
                let max_wait = if is_bounded_by_queue { nanos(Duration::MAX) } else { max_wait };
                self.pacing(rate, move |rate| {
                    Pacing::new(rate, max_wait, Rounding::Nanoseconds).with_queue(queue)
                })
            }
            Algorithm::JavaPacing => self.pacing(rate, move |rate| match warms_up {
                true => Pacing::new(rate, max_wait, Rounding::Milliseconds),
                false => Pacing::new(rate, max_wait, Rounding::of_java_flow(rate.count)),
            }),
            // Here Java refuses a wait that equals the longest allowed.
            Algorithm::JavaParamPacing => self.pacing(rate, move |rate| {
                let rate = Rate { count: rate.count.floor(), ..rate };
                Pacing::new(rate, max_wait.saturating_sub(1), Rounding::Milliseconds)
            }),
        }
    }

    pub(super) fn remote(&self, cluster: &dyn Coordinator, resource: &str) -> Vec<Arc<dyn Gate>> {
        // A token server counts only what it is asked for.
        if self.role == Role::Count {
            return Vec::new();
        }
        let allowance = cluster.join(ClusterLimit { limit: self.limit, resource });
        vec![Arc::new(Remote::new(allowance, self.keying(false)))]
    }

    fn concurrency(&self) -> Arc<dyn Gate> {
        let batch_needs_room = self.reason == Reason::Flow;
        let up_to = |limit| InFlight { limit, batch_needs_room };
        let most = self.limit.concurrency.unwrap_or(u64::MAX);
        match (self.limit.adaptive, self.role, self.keying(true)) {
            (true, ..) => self.in_flight(most, |ceiling| Adaptive { ceiling }),
            (false, Role::Sole, None) => Arc::new(Slots::new(up_to(most), &self.state.main)),
            (false, ..) => self.in_flight(most, up_to),
        }
    }

    fn in_flight<L: Limiter>(&self, most: u64, up_to: impl Fn(u64) -> L) -> Arc<dyn Gate> {
        let limiter = up_to(most);
        self.store(limiter, self.keying(true), self.role, &self.state.main, |amount| match amount {
            Amount::Count(limit) => Some((up_to(limit), amount)),
            Amount::Rate(_) => None,
        })
    }

    fn counting<L: Limiter>(&self, rate: Rate, at: impl MakeLimiter<L>) -> Vec<Arc<dyn Gate>> {
        self.rate(rate, at, self.keying(true), Some(self.role))
    }

    /// As in Java, a queue measures no traffic but its own, and other origins share it.
    fn pacing(&self, rate: Rate, at: impl MakeLimiter<Pacing>) -> Vec<Arc<dyn Gate>> {
        let per_origin = self.limit.algorithm() != Algorithm::JavaPacing;
        let role = (self.role != Role::Count).then_some(Role::Enforce);
        self.rate(rate, at, self.keying(per_origin), role)
    }

    /// The limiter's gate in `role`, if any, behind a warm-up's meter, if any.
    fn rate<L: Limiter>(
        &self,
        rate: Rate,
        limiter_at: impl MakeLimiter<L>,
        keying: Option<Keying>,
        role: Option<Role>,
    ) -> Vec<Arc<dyn Gate>> {
        let state = &self.state.main;
        let Some(warm_up) = self.limit.warm_up else {
            let gate = |role| match self.limit.ramp {
                Some(ramp) => self.at_rate(rate, keying, role, |rate| {
                    Ramping::new(ramp, rate, limiter_at.clone())
                }),
                None => self.at_rate(rate, keying, role, &limiter_at),
            };
            return Vec::from_iter(role.map(gate));
        };
        let [coldness, passes] = ["coldness", "passes"].map(|it| self.state.part(it, self.limit));
        let warm_up =
            WarmUp::new(rate.count, warm_up, self.engine.cold_factor, coldness.main.get());
        let meter = WarmUpMeter(warm_up.clone());
        let meter = self.store(meter, self.keying(true), self.role, &passes.main, |_| None);
        let warming = Warming { warm_up, limiter_at };
        let limiter = role.map(|role| self.store(warming, keying, role, state, |_| None));
        [meter].into_iter().chain(limiter).collect()
    }

    fn at_rate<L: Limiter>(
        &self,
        rate: Rate,
        keying: Option<Keying>,
        role: Role,
        at: impl Fn(Rate) -> L,
    ) -> Arc<dyn Gate> {
        self.store(at(rate), keying, role, &self.state.main, |amount| {
            let own = amount.in_place_of(rate);
            Some((at(own), Amount::Rate(own)))
        })
    }

    fn store<L: Limiter>(
        &self,
        limiter: L,
        keying: Option<Keying>,
        role: Role,
        state: &AnyState,
        overridden: impl Fn(Amount) -> Option<(L, Amount)>,
    ) -> Arc<dyn Gate> {
        let clock = self.engine.clock.clone();
        let Some(keying) = keying else {
            return Arc::new(Shared::new(limiter, state, role, clock));
        };
        let overrides = self.limit.overrides.iter();
        let overrides =
            overrides.filter_map(|(value, &amount)| Some((value.as_str(), overridden(amount)?)));
        Arc::new(Keyed::new(limiter, overrides, keying, state, clock))
    }

    fn keying(&self, per_other_origin: bool) -> Option<Keying> {
        let limit = self.limit;
        // With an entrance or a related resource, that is what is counted, whoever calls.
        let counts_origins = limit.entrance.is_none() && limit.related.is_none();
        let parts = match limit.origin {
            _ if !limit.key.is_empty() => limit.key.clone(),
            Some(Origin::Other) if per_other_origin && counts_origins => vec![KeySource::Origin],
            _ => return None,
        };
        let (only, missing) = (limit.only.clone(), limit.missing_key);
        Some(Keying { parts, only, missing, max_keys: limit.max_keys() })
    }
}

trait MakeLimiter<L>: Fn(Rate) -> L + Clone + Send + Sync + 'static {}

impl<L, F: Fn(Rate) -> L + Clone + Send + Sync + 'static> MakeLimiter<L> for F {}
