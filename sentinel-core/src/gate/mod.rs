//! Gates: what a call passes through. Each joins one rule's logic to its state, safely under threads.

mod authority;
mod express;
mod key_table;
mod keyed;
mod keying;
mod lease;
#[cfg(all(test, sentinel_loom))]
mod loom_tests;
mod remote;
mod shared;
mod slots;

use std::sync::Arc;

pub(crate) use self::authority::Authority;
pub(crate) use self::express::{Closed, Express, KeyAt, KeyedRate};
pub(crate) use self::keyed::Keyed;
pub(crate) use self::keying::{Keying, Value, each_text};
pub(crate) use self::lease::Lease;
pub(crate) use self::remote::{Question, Remote};
pub(crate) use self::shared::{Role, Shared};
pub(crate) use self::slots::Slots;
use crate::Outcome;
pub(crate) use crate::blocked::Refusal;
use crate::clock::{Clock, Nanos};
use crate::held::Held;
use crate::key::Subject;
use crate::limiter::{Ask, Limiter};
use crate::recycled::Recycled;
use crate::rules::Amount;

pub(crate) trait Gate: Send + Sync {
    /// Lets the call through, leaving a receipt for whatever it took, or refuses it.
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal>;

    /// Undoes a receipt of a call that will not run.
    fn refund(&self, _receipt: &Receipt, _count: u64) {}

    /// A refund by the thread that was just given the receipt, which can be cheaper.
    fn undo(&self, receipt: &Receipt, count: u64) {
        self.refund(receipt, count);
    }

    /// Learns how a call with a held receipt turned out.
    fn complete(&self, _receipt: &Receipt, _completion: &Completion) {}

    /// Takes back a held receipt when its call is over.
    fn release(&self, _receipt: &Receipt) {}

    /// When a call with a receipt should be given up.
    fn timeout(&self) -> Option<Nanos> {
        None
    }

    /// What is left for calls like this one.
    fn balance(&self, _subject: &Subject<'_>) -> Option<Balance> {
        None
    }

    /// A copy for one thread's own use, if the gate keeps anything per thread.
    fn for_thread(&self) -> Option<Arc<dyn Gate>> {
        None
    }

    /// How such a copy can be passed without [`admit`](Self::admit), if it can.
    fn express(self: Arc<Self>) -> Option<Express> {
        None
    }
}

/// A call on its way through the gates.
pub(crate) struct Attempt<'a> {
    pub(crate) subject: &'a Subject<'a>,
    pub(crate) ask: Ask,
    /// When the call came, by the coarse clock. Limiters read the precise one under their lock.
    pub(crate) recent: Nanos,
    /// The plan's step that is deciding.
    pub(crate) step: u32,
    /// The longest wait that a gate has asked for.
    pub(crate) wait: Nanos,
    /// Whether the entry needs its receipts, because one is held or the call has to wait.
    pub(crate) must_hold: bool,
    /// Whether a refusal can still follow what is taken next.
    pub(crate) may_undo: bool,
    pub(crate) held: Recycled<Held>,
}

impl<'a> Attempt<'a> {
    #[inline]
    pub(crate) fn new(subject: &'a Subject<'a>, ask: Ask, recent: Nanos) -> Self {
        let held = Recycled::NONE;
        Self { subject, ask, recent, step: 0, wait: 0, must_hold: false, may_undo: true, held }
    }

    #[inline]
    pub(crate) fn queue_for(&mut self, wait: Nanos) {
        if wait > self.wait {
            (self.wait, self.must_hold) = (wait, true);
        }
    }

    #[inline]
    pub(crate) fn keep(&mut self, hold: Hold, key: u64, at: Nanos) {
        self.must_hold |= hold != Hold::Nothing;
        if self.must_hold || self.may_undo {
            Held::open(&mut self.held).receipts.push(Receipt { step: self.step, hold, key, at });
        }
    }

    pub(crate) fn ask(&mut self, question: Question) {
        self.must_hold = true;
        Held::open(&mut self.held).questions.get_mut().push(question);
    }
}

/// What a call took from a gate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Receipt {
    pub(crate) step: u32,
    pub(crate) hold: Hold,
    /// A key's fingerprint or a probe's ticket.
    pub(crate) key: u64,
    pub(crate) at: Nanos,
}

/// What a gate wants to hear of a call's end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Hold {
    Nothing,
    /// [`Gate::complete`].
    Outcome,
    /// [`Gate::release`].
    Slot,
    Both,
    /// Nothing, but the outcome counts for one side of a canary.
    Cohort,
}

impl Receipt {
    /// Marks permits that are part of a loan, which the state learns of only later.
    const LEASED: u64 = 1;

    pub(crate) fn of_loan(step: u32, at: Nanos) -> Self {
        Self { step, hold: Hold::Nothing, key: Self::LEASED, at }
    }
}

#[derive(Debug)]
pub(crate) struct Completion {
    pub(crate) outcome: Outcome,
    pub(crate) now: Nanos,
    pub(crate) latency: Nanos,
    pub(crate) count: u64,
    /// Whether the call ends on the thread that its copy of the plan belongs to.
    pub(crate) at_home: bool,
}

#[derive(Debug)]
pub(crate) struct Balance {
    pub(crate) remaining: u64,
    /// How long until there is more.
    pub(crate) reset: Option<Nanos>,
    pub(crate) overridden: Option<Amount>,
}

impl Balance {
    /// `unsettled` permits are spent but not yet in the state.
    fn of<L: Limiter>(limiter: &L, state: &mut L::State, now: Nanos, unsettled: u64) -> Self {
        let spent = limiter.spent(state, now).saturating_add(unsettled);
        let grows_at = limiter.frees_at(state, now, spent.saturating_sub(limiter.capacity()) + 1);
        Self {
            remaining: limiter.capacity().saturating_sub(spent),
            reset: grows_at.map(|at| at.saturating_sub(now)),
            overridden: None,
        }
    }
}

#[inline]
fn hold_of<L: Limiter>() -> Hold {
    match (L::HELD, L::LEARNS) {
        (false, _) => Hold::Nothing,
        (true, false) => Hold::Slot,
        (true, true) => Hold::Both,
    }
}

/// The time to decide at. It is read under the state's lock, so that a state never sees time go
/// back, and not at all for a limiter that takes no notice of it.
#[inline]
fn time_to_decide<L: Limiter>(clock: &Clock) -> Nanos {
    if L::HELD { 0 } else { clock.now() }
}
