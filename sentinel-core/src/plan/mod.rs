//! A resource's plan: the gates that its calls pass, in order, with all patterns already matched.

mod condition;
mod limit;
mod patterns;
mod planner;
mod rulebook;
mod select;
mod state;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use self::condition::Condition;
pub use self::patterns::Patterns;
pub(crate) use self::planner::Planner;
pub(crate) use self::rulebook::Rulebook;
pub(crate) use self::state::AnyState;
use self::state::RuleState;
use crate::blocked::Cause;
use crate::clock::{Clock, Nanos};
use crate::entry::{Held, note_refusal};
use crate::gate::{Attempt, Gate, Lease, Receipt};
use crate::key::Subject;
use crate::limiter::Ask;
use crate::stats::Lane;
use crate::{Admission, Blocked, CircuitBreaker, Context, Entry, Queued, Quota};

pub(crate) struct Plan {
    pub(crate) generation: u64,
    steps: Vec<Step>,
    clock: Clock,
    /// Whether any step may need the origin or entrance that a call inherits.
    reads_context: bool,
    /// Whether any step judges latency, and so cannot do with the coarse clock.
    times_calls: bool,
    pub(crate) breakers: Vec<CircuitBreaker>,
    /// The limits that measure this resource's traffic.
    related: Vec<Arc<RuleState>>,
}

struct Step {
    gate: Arc<dyn Gate>,
    when: Box<[Condition]>,
    cause: Arc<Cause>,
}

impl Step {
    #[inline]
    fn applies_to(&self, subject: &Subject<'_>) -> bool {
        self.when.iter().all(|condition| condition.holds(subject))
    }
}

impl Plan {
    fn empty(generation: u64, clock: Clock) -> Self {
        Self {
            generation,
            steps: Vec::new(),
            clock,
            reads_context: false,
            times_calls: false,
            breakers: Vec::new(),
            related: Vec::new(),
        }
    }

    /// A copy whose leases and reference counts no other thread touches.
    pub(crate) fn for_thread(&self) -> Self {
        for state in &self.related {
            state.related_entered.store(true, Relaxed);
        }
        let steps = self.steps.iter().map(|step| Step {
            gate: step.gate.for_thread().unwrap_or_else(|| step.gate.clone()),
            when: step.when.clone(),
            cause: Arc::new(Cause::clone(&step.cause)),
        });
        let Self { reads_context, times_calls, .. } = *self;
        let empty = Self::empty(self.generation, self.clock.clone());
        Self { steps: steps.collect(), reads_context, times_calls, ..empty }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The lease of the only step, if it has one and applies to every call.
    pub(crate) fn only_lease(&self) -> Option<&Arc<Lease>> {
        match &self.steps[..] {
            [step] if step.when.is_empty() => step.gate.lease(),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn gate(&self, receipt: Receipt) -> &dyn Gate {
        &*self.steps[receipt.step as usize].gate
    }

    /// The time for measuring a call's latency.
    #[inline]
    pub(crate) fn time(&self) -> Nanos {
        if self.times_calls { self.clock.now() } else { self.clock.recent() }
    }

    /// Takes from every gate, or from none.
    #[inline]
    pub(crate) fn admit(
        self: &Arc<Self>,
        subject: Subject<'_>,
        ask: Ask,
        lane: &'static Lane,
    ) -> Result<Admission, Blocked> {
        let context = self.reads_context.then(Context::current);
        let subject = context.as_ref().map_or(subject, |context| subject.within(context));
        let mut attempt = Attempt::new(&subject, ask, self.time());
        for (index, step) in self.steps.iter().enumerate() {
            attempt.step = index as u32;
            if step.applies_to(&subject)
                && let Err(refusal) = step.gate.admit(&mut attempt)
            {
                attempt.receipts.iter().rev().for_each(|&it| self.gate(it).undo(it, ask.count));
                lane.block(step.cause.reason);
                note_refusal();
                return Err(Blocked::new(&step.cause, refusal));
            }
        }
        // A queued call keeps every receipt, as it may yet be cancelled.
        let kept = attempt.receipts.iter().copied().filter(|it| it.held || attempt.wait > 0);
        let held = kept.clone().next().map(|_| Held {
            plan: self.clone(),
            count: ask.count,
            receipts: kept.collect(),
        });
        let entry = Entry::new(lane, &self.clock, attempt.recent, held);
        Ok(match attempt.wait {
            0 => Admission::Now(entry),
            wait => Admission::Queued(Queued::new(entry, wait)),
        })
    }

    pub(crate) fn quotas(&self, subject: Subject<'_>) -> Vec<Quota> {
        let context = Context::current();
        let subject = subject.within(&context);
        let quota = |step: &Step| {
            let balance = step.gate.balance(&subject)?;
            Some(Quota {
                limit: balance.overridden.or(step.cause.limit)?,
                remaining: balance.remaining,
                reset: balance.reset.map(Duration::from_nanos),
                cause: step.cause.clone(),
            })
        };
        self.steps.iter().filter(|step| step.applies_to(&subject)).filter_map(quota).collect()
    }
}
