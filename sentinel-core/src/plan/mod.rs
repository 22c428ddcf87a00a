//! A resource's plan: the gates that its calls pass, in order, with all patterns already matched.

mod condition;
mod limit;
mod patterns;
mod planner;
mod rulebook;
mod select;
mod shortcut;
mod state;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smol_str::SmolStr;

use self::condition::Condition;
pub use self::patterns::Patterns;
pub(crate) use self::planner::Planner;
pub(crate) use self::rulebook::Rulebook;
pub(crate) use self::shortcut::Needs;
use self::shortcut::Shortcut;
pub(crate) use self::state::AnyState;
use self::state::RuleState;
use crate::blocked::Cause;
use crate::clock::{self, Clock, Nanos};
use crate::entry::note_refusal;
use crate::gate::{Attempt, Gate, Receipt, Refusal, each_text};
use crate::held::Held;
use crate::key::{Subject, shortened};
use crate::limiter::Ask;
use crate::recycled::Recycled;
use crate::rules::KeySource;
use crate::sentinel::{Engine, KeyListeners};
use crate::stats::{Lane, Meter, Tally, sampler};
use crate::{Blocked, CircuitBreaker, Context, KeySample, Quota};

/// What the planner compiles, and each thread makes its own [`Plan`] from.
pub(crate) struct Blueprint {
    generation: u64,
    resource: SmolStr,
    steps: Vec<Step>,
    clock: Clock,
    /// Whether any step may need the origin or entrance that a call inherits.
    reads_context: bool,
    /// Whether calls cannot be timed by the coarse clock, as where a step judges latency.
    times_calls: bool,
    pub(crate) breakers: Vec<CircuitBreaker>,
    /// The limits that measure this resource's traffic.
    related: Vec<Arc<RuleState>>,
    /// The keys whose values are reported.
    watched: Vec<Vec<KeySource>>,
    key_listeners: Arc<KeyListeners>,
}

/// A copy whose leases, counters and reference counts no other thread touches.
pub(crate) struct Plan {
    steps: Box<[Step]>,
    shortcut: Option<Shortcut>,
    times_calls: bool,
    watches_keys: bool,
    blueprint: Arc<Blueprint>,
    lane: &'static Lane,
    /// Keeps the lane from being reused under a call that has yet to be counted.
    _meter: Arc<Meter>,
}

struct Step {
    gate: Arc<dyn Gate>,
    when: Box<[Condition]>,
    cause: Arc<Cause>,
    tally: OnceLock<Arc<Tally>>,
}

impl Step {
    #[inline]
    fn applies_to(&self, subject: &Subject<'_>) -> bool {
        self.when.iter().all(|condition| condition.holds(subject))
    }
}

impl Blueprint {
    fn empty(generation: u64, engine: &Engine, resource: &SmolStr) -> Self {
        Self {
            generation,
            resource: resource.clone(),
            steps: Vec::new(),
            clock: engine.clock.clone(),
            reads_context: false,
            times_calls: engine.clock.is_manual(),
            breakers: Vec::new(),
            related: Vec::new(),
            watched: Vec::new(),
            key_listeners: engine.key_listeners.clone(),
        }
    }

    pub(crate) fn for_thread(self: Arc<Self>, lane: &'static Lane, meter: Arc<Meter>) -> Plan {
        for state in &self.related {
            state.related_entered.store(true, Relaxed);
        }
        let steps = self.steps.iter().map(|step| Step {
            gate: step.gate.for_thread().unwrap_or_else(|| step.gate.clone()),
            when: step.when.clone(),
            cause: Arc::new(Cause::clone(&step.cause)),
            tally: OnceLock::new(),
        });
        let steps: Box<[_]> = steps.collect();
        Plan {
            shortcut: Shortcut::through(&steps),
            steps,
            times_calls: self.times_calls,
            watches_keys: !self.watched.is_empty(),
            blueprint: self,
            lane,
            _meter: meter,
        }
    }

    #[cold]
    fn report_keys(&self, subject: &Subject<'_>, weight: u32) {
        let resource = &self.resource;
        self.key_listeners.each(|listener| {
            for key in &self.watched {
                each_text(key, subject, &mut |value| {
                    listener(&KeySample { resource, key, value: shortened(value), weight });
                });
            }
        });
    }
}

impl Plan {
    pub(crate) fn generation(&self) -> u64 {
        self.blueprint.generation
    }

    pub(crate) fn needs(&self) -> Needs {
        let shortcut = self.shortcut.as_ref().filter(|_| !self.times_calls);
        shortcut.map_or(Needs::Plan, |shortcut| shortcut.needs(self.watches_keys))
    }

    #[inline]
    pub(crate) fn gate(&self, receipt: &Receipt) -> &dyn Gate {
        &*self.steps[receipt.step as usize].gate
    }

    /// The time for measuring a call's latency.
    #[inline]
    pub(crate) fn time(&self) -> Nanos {
        if self.times_calls { self.precise_time() } else { clock::recent() }
    }

    fn precise_time(&self) -> Nanos {
        self.blueprint.clock.now()
    }

    /// Takes from every gate, or from none.
    pub(crate) fn admit(
        self: &Arc<Self>,
        call: &(Subject<'_>, Ask),
        now: Nanos,
    ) -> Result<Recycled<Held>, Blocked> {
        let (subject, ask) = call;
        match &self.shortcut {
            Some(shortcut) if let Some(decision) = shortcut.admit(self, call, now) => decision,
            _ if self.blueprint.reads_context => self.walk_in_context(subject, ask, now),
            _ => self.walk(subject, ask, now),
        }
    }

    #[inline(never)]
    fn walk_in_context(
        self: &Arc<Self>,
        subject: &Subject<'_>,
        ask: &Ask,
        now: Nanos,
    ) -> Result<Recycled<Held>, Blocked> {
        Context::with_current(|context| self.walk(&subject.within(context), ask, now))
    }

    #[inline(never)]
    fn walk(
        self: &Arc<Self>,
        subject: &Subject<'_>,
        ask: &Ask,
        now: Nanos,
    ) -> Result<Recycled<Held>, Blocked> {
        if self.watches_keys
            && let Some(weight) = sampler::pick(now)
        {
            self.blueprint.report_keys(subject, weight);
        }
        let mut attempt = Attempt::new(subject, *ask, now);
        for step in &self.steps {
            attempt.may_undo = attempt.step as usize + 1 < self.steps.len();
            if step.applies_to(subject)
                && let Err(refusal) = step.gate.admit(&mut attempt)
            {
                attempt.held.get_mut().into_iter().for_each(|held| held.undo(self, ask.count));
                return Err(self.refuse(attempt.step, refusal));
            }
            attempt.step += 1;
        }
        if !attempt.must_hold && !self.times_calls {
            self.lane.pass();
            return Ok(Recycled::NONE);
        }
        let held = Held::open(&mut attempt.held);
        held.bind(self, ask.count, attempt.wait);
        if held.questions.get_mut().is_empty() {
            self.lane.pass();
        }
        Ok(attempt.held)
    }

    /// Counts a step's refusal.
    #[inline]
    pub(crate) fn refuse(&self, step: u32, refusal: Refusal) -> Blocked {
        let (step, at_home) = (&self.steps[step as usize], self.lane.is_home());
        let (blocked, tally) = (refusal.by(&step.cause), self.tally(step));
        self.lane.block(at_home, step.cause.reason);
        tally.blocked.add(at_home, 1);
        blocked.key().inspect(|key| tally.note_key(key));
        note_refusal();
        blocked
    }

    #[inline]
    fn tally<'a>(&self, step: &'a Step) -> &'a Tally {
        step.tally.get_or_init(|| self.lane.tallies.of(&step.cause))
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
