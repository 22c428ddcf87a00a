//! From a limit in the rule model to its gates.

use std::sync::Arc;

use super::state::{AnyState, RuleState};
use crate::Reason;
use crate::clock::nanos;
use crate::cluster::{ClusterLimit, Coordinator};
use crate::gate::{Gate, Keyed, Keying, Remote, Role, Shared};
use crate::limiter::{
    InFlight, JavaBucket, JavaWindow, Limiter, Pacing, Ramp, RampMeter, Rounding, SlidingWindow,
    TokenBucket, Warming,
};
use crate::rules::{Algorithm, Amount, KeySource, Limit, Origin, Rate};
use crate::sentinel::Engine;

pub(super) fn reason(limit: &Limit) -> Reason {
    let hot_parameter = [Algorithm::JavaParamBucket, Algorithm::JavaParamPacing];
    let per_key = !limit.key.is_empty() || hot_parameter.contains(&limit.algorithm());
    if per_key { Reason::ParamFlow } else { Reason::Flow }
}

pub(super) fn amount(limit: &Limit) -> Option<Amount> {
    limit.rate.map(Amount::Rate).or(limit.concurrency.map(Amount::Count))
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
            Algorithm::SlidingWindow => self.counting(rate, SlidingWindow::new),
            Algorithm::TokenBucket => {
                self.counting(rate, move |rate| TokenBucket::new(rate, burst))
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
                self.pacing(rate, move |rate| Pacing::new(rate, max_wait, Rounding::Nanoseconds))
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
        let in_flight = |limit| InFlight { limit, batch_needs_room };
        let limiter = in_flight(self.limit.concurrency.unwrap_or(u64::MAX));
        self.store(limiter, self.keying(true), self.role, &self.state.main, |amount| match amount {
            Amount::Count(limit) => Some((in_flight(limit), amount)),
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
            let overridden = |amount| {
                let own = match amount {
                    Amount::Count(count) => Rate { count: count as f64, ..rate },
                    Amount::Rate(own) => own,
                };
                Some((limiter_at(own), Amount::Rate(own)))
            };
            return Vec::from_iter(
                role.map(|role| self.store(limiter_at(rate), keying, role, state, overridden)),
            );
        };
        let ramp = Ramp::new(rate.count, warm_up, self.engine.cold_factor, self.state.ramp.get());
        let meter = RampMeter(ramp.clone());
        let meter = self.store(meter, self.keying(true), self.role, &self.state.meter, |_| None);
        let warming = Warming { ramp, limiter_at };
        let limiter = role.map(|role| self.store(warming, keying, role, state, |_| None));
        [meter].into_iter().chain(limiter).collect()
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
