//! Admission for the commonest plans, without the bookkeeping of a walk.
//!
//! A walk keeps receipts because any gate can refuse. Here the one gate that can goes last, and at
//! any doubt the call is left to the walk, so both always decide alike.

use std::sync::Arc;

use super::{Plan, Step};
use crate::Blocked;
use crate::clock::Nanos;
use crate::gate::{Closed, Express, KeyAt, KeyedRate, Lease, Receipt};
use crate::held::Held;
use crate::key::Subject;
use crate::limiter::Ask;
use crate::recycled::Recycled;
use crate::stats::sampler;

/// What it takes to admit a call, as far as the caller's own code can see to it.
pub(crate) enum Needs {
    Nothing,
    /// A permit from this thread's loan, while that lasts.
    Lease(Arc<Lease>),
    /// A permit from the only step.
    Key(KeyAt, Arc<dyn KeyedRate>),
    Plan,
}

/// At most one gate of each kind, with its step.
#[derive(Default)]
pub(super) struct Shortcut {
    keyed: Option<(u32, KeyAt, Arc<dyn KeyedRate>)>,
    lease: Option<(u32, Arc<Lease>)>,
    breaker: Option<(u32, Closed)>,
}

impl Shortcut {
    pub(super) fn through(steps: &[Step]) -> Option<Self> {
        let mut shortcut = Self::default();
        for (index, step) in (0..).zip(steps) {
            let is_second = match step
                .gate
                .clone()
                .express()
                .filter(|_| step.when.is_empty() && step.unit.is_none())?
            {
                Express::Keyed(at, gate) => shortcut.keyed.replace((index, at, gate)).is_some(),
                Express::Lease(lease) => shortcut.lease.replace((index, lease)).is_some(),
                Express::Breaker(closed) => shortcut.breaker.replace((index, closed)).is_some(),
            };
            if is_second {
                return None;
            }
        }
        Some(shortcut)
    }

    pub(super) fn needs(&self, watches_keys: bool) -> Needs {
        match (&self.keyed, &self.lease, &self.breaker) {
            (None, None, None) if !watches_keys => Needs::Nothing,
            (None, Some((_, lease)), None) if !watches_keys => Needs::Lease(lease.clone()),
            (Some((_, at, gate)), None, None) => Needs::Key(*at, gate.clone()),
            _ => Needs::Plan,
        }
    }

    #[inline(always)]
    pub(super) fn admit(
        &self,
        plan: &Arc<Plan>,
        call @ (_, ask): &(Subject<'_>, Ask),
        now: Nanos,
    ) -> Option<Result<Recycled<Held>, Blocked>> {
        if self.breaker.as_ref().is_some_and(|(_, closed)| !closed.holds())
            || (plan.watches_keys && !sampler::skips(now))
        {
            return None;
        }
        if let Some((step, lease)) = &self.lease
            && !lease.take(now, ask.count)
        {
            let refusal = lease.standing_refusal(now, *ask).filter(|_| self.keyed.is_none())?;
            return Some(Err(plan.refuse(*step, refusal)));
        }
        if let Some((step, at, gate)) = &self.keyed {
            let verdict = at.take(&**gate, call);
            if !matches!(verdict, Some(Ok(()))) {
                if let Some((step, _)) = self.lease {
                    let receipt = &Receipt::of_loan(step, now);
                    plan.gate(receipt).undo(receipt, ask.count);
                }
                return Some(Err(plan.refuse(*step, verdict?.err()?)));
            }
        }
        plan.lane.pass();
        let mut held = Recycled::NONE;
        if let Some((step, _)) = self.breaker {
            Held::open(&mut held).receipts.push(Closed::receipt(step));
        }
        if self.breaker.is_some() || plan.times_calls {
            Held::open(&mut held).bind(plan, ask.count, 0);
        }
        Some(Ok(held))
    }
}
