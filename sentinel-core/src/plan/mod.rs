//! A resource's plan: the gates that its calls pass, in order, with all patterns already matched.

mod canary;
mod condition;
mod fallback;
mod gates;
mod limits;
mod patterns;
mod planner;
mod rulebook;
mod select;
mod shortcut;
mod state;
mod tiers;
mod unit;
mod variants;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smol_str::SmolStr;

use self::condition::{Condition, LastTier};
pub use self::fallback::LoadedFallback;
pub use self::patterns::Patterns;
pub(crate) use self::planner::Planner;
pub(crate) use self::rulebook::Rulebook;
pub(crate) use self::shortcut::Needs;
use self::shortcut::Shortcut;
pub(crate) use self::state::AnyState;
use self::state::RuleState;
use self::unit::Unit;
use crate::blocked::Cause;
use crate::clock::{self, Clock, Nanos};
use crate::entry::note_refusal;
use crate::gate::{Attempt, Completion, Gate, Receipt, Refusal, each_text};
use crate::held::{Held, Mark};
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
    /// When a schedule or an expiry may change the plan.
    valid_until: Option<Nanos>,
    resource: SmolStr,
    steps: Vec<Step>,
    clock: Clock,
    /// Whether any step may need the origin or entrance that a call inherits.
    reads_context: bool,
    /// Whether calls cannot be timed by the coarse clock, as where a step judges latency.
    times_calls: bool,
    pub(crate) breakers: Vec<CircuitBreaker>,
    fallbacks: Vec<fallback::Choice>,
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
    unit: Option<Unit>,
    own: OnceLock<Box<Own>>,
}

/// What a thread needs of a step once it has something to count.
struct Own {
    /// A copy, so that blocks touch no shared reference count.
    cause: Arc<Cause>,
    tally: Arc<Tally>,
}

impl Step {
    #[inline]
    fn applies_to<'a>(&'a self, subject: &Subject<'_>, tier: &mut LastTier<'a>) -> bool {
        self.when.iter().all(|condition| condition.holds(subject, tier))
    }
}

/// Hands back whatever is left in the attempt, after a refusal or a panic in a key's closure.
struct Undoing<'a>(&'a Plan, Attempt<'a>);

impl Drop for Undoing<'_> {
    #[inline]
    fn drop(&mut self) {
        let Self(plan, attempt) = self;
        if let Some(held) = attempt.held.get_mut() {
            held.undo(Mark::default(), plan, attempt.ask.count);
        }
    }
}

impl Blueprint {
    fn empty(generation: u64, engine: &Engine, resource: &SmolStr) -> Self {
        Self {
            generation,
            valid_until: None,
            resource: resource.clone(),
            steps: Vec::new(),
            clock: engine.clock.clone(),
            reads_context: false,
            times_calls: engine.clock.is_manual(),
            breakers: Vec::new(),
            fallbacks: Vec::new(),
            related: Vec::new(),
            watched: Vec::new(),
            key_listeners: engine.key_listeners.clone(),
        }
    }

    #[inline]
    fn is_current(&self, generation: u64, now: Nanos) -> bool {
        self.generation == generation && self.valid_until.is_none_or(|until| now < until)
    }

    pub(crate) fn for_thread(self: Arc<Self>, lane: &'static Lane, meter: Arc<Meter>) -> Plan {
        for state in &self.related {
            state.related_entered.store(true, Relaxed);
        }
        let steps = self.steps.iter().map(|step| Step {
            gate: step.gate.for_thread().unwrap_or_else(|| step.gate.clone()),
            when: step.when.clone(),
            cause: step.cause.clone(),
            unit: step.unit,
            own: OnceLock::new(),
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
    /// The rules' generation, unless time can outdate the plan too.
    pub(crate) fn lasting_generation(&self) -> Option<u64> {
        self.blueprint.valid_until.is_none().then_some(self.blueprint.generation)
    }

    pub(crate) fn is_current(&self, generation: u64) -> bool {
        self.blueprint.is_current(generation, self.time())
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
        let Undoing(_, attempt) = &mut Undoing(self, Attempt::new(subject, *ask, now));
        let mut tier = None;
        while let Some(step) = self.steps.get(attempt.step as usize) {
            attempt.may_undo = attempt.step as usize + 1 < self.steps.len();
            let verdict = match step.unit {
                _ if !step.applies_to(subject, &mut tier) => Ok(()),
                None => step.gate.admit(attempt),
                Some(unit) => self.admit_unit(unit, attempt),
            };
            if let Err(refusal) = verdict {
                return Err(self.refuse(attempt.step, refusal));
            }
            attempt.step += 1;
        }
        let mut kept = attempt.held.take();
        if !attempt.must_hold && !self.times_calls {
            self.lane.pass();
            return Ok(Recycled::NONE);
        }
        let held = Held::open(&mut kept);
        held.bind(self, ask.count, attempt.wait);
        if held.questions.get_mut().is_empty() {
            self.lane.pass();
        }
        Ok(kept)
    }

    /// Counts a step's refusal.
    #[inline]
    pub(crate) fn refuse(&self, step: u32, refusal: Refusal) -> Blocked {
        let (step, at_home) = (&self.steps[step as usize], self.lane.is_home());
        let Own { cause, tally } = self.own(step);
        let blocked = refusal.by(cause);
        self.lane.block(at_home, cause.reason);
        tally.blocked.add(at_home, 1);
        blocked.key().inspect(|key| tally.note_key(key));
        note_refusal();
        blocked
    }

    pub(crate) fn count_in_cohort(&self, receipt: &Receipt, call: &Completion) {
        self.own(&self.steps[receipt.step as usize]).tally.complete(receipt.key == 1, call);
    }

    #[inline]
    fn own<'a>(&self, step: &'a Step) -> &'a Own {
        let cause = || Cause::clone(&step.cause).into();
        step.own.get_or_init(|| Own { cause: cause(), tally: self.lane.tally(&step.cause) }.into())
    }

    /// The running code's context, unless no rule could tell it from an empty one.
    fn context(&self) -> Context {
        if self.blueprint.reads_context { Context::current() } else { Context::new() }
    }

    pub(crate) fn quotas(&self, subject: Subject<'_>) -> Vec<Quota> {
        let context = self.context();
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
        // The steps of a unit refuse nothing by themselves.
        let (mut in_unit, mut tier) = (0, None);
        let alone = self.steps.iter().filter(|step| {
            in_unit = step.unit.map_or(in_unit.max(1) - 1, |unit| unit.steps);
            in_unit == 0
        });
        alone.filter(|step| step.applies_to(&subject, &mut tier)).filter_map(quota).collect()
    }
}
