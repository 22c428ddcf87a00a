//! An admitted call, from the decision to its end.

use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use smallvec::SmallVec;

use crate::clock::{Clock, Nanos};
use crate::gate::{Completion, Receipt};
use crate::plan::Plan;
use crate::stats::Lane;

/// How an admitted call turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It worked.
    Success,
    /// It failed, which counts against circuit breakers.
    Failure,
    /// It was given up. Breakers ignore it, unless it had already taken long enough to be slow.
    Cancelled,
}

impl Outcome {
    /// Success for `Ok` and failure for `Err`.
    pub fn of<T, E>(result: &Result<T, E>) -> Self {
        if result.is_ok() { Self::Success } else { Self::Failure }
    }
}

/// A call in flight. Dropping it, on any thread, ends the call and frees whatever it holds.
///
/// A call that was told nothing else ends as a success, or as a failure if its thread is panicking.
///
/// ```
/// # let sentinel = sentinel_core::Sentinel::new();
/// # fn charge_card() -> Result<(), ()> { Err(()) }
/// let payments = sentinel.resource("payments");
/// let entry = payments.try_enter()?;
/// if charge_card().is_err() {
///     entry.fail();
/// }
/// assert_eq!(payments.stats().failed, 1);
/// # Ok::<(), sentinel_core::Blocked>(())
/// ```
pub struct Entry {
    lane: &'static Lane,
    clock: Clock,
    timing: Timing,
    /// What a drop will record, or nothing once an outcome has been.
    pending: Option<Outcome>,
    /// Whether the last step of the work ran into a nested call's refusal.
    excused: bool,
    held: Option<Held>,
}

#[derive(Clone, Copy)]
enum Timing {
    Since(Nanos),
    Took(Nanos),
}

impl Timing {
    #[inline]
    fn latency(self, now: Nanos) -> Nanos {
        match self {
            Self::Since(started) => now.saturating_sub(started),
            Self::Took(latency) => latency,
        }
    }
}

thread_local! {
    static REFUSALS: Cell<u32> = const { Cell::new(0) };
}

/// Lets the call whose work is running on this thread know that a nested call was refused.
#[inline]
pub(crate) fn note_refusal() {
    REFUSALS.set(REFUSALS.get().wrapping_add(1));
}

/// What a call owes to gates.
pub(crate) struct Held {
    pub(crate) plan: Arc<Plan>,
    pub(crate) count: u64,
    pub(crate) receipts: SmallVec<[Receipt; 3]>,
}

impl Entry {
    #[inline]
    pub(crate) fn new(
        lane: &'static Lane,
        clock: &Clock,
        started: Nanos,
        held: Option<Held>,
    ) -> Self {
        lane.pass();
        let pending = Some(Outcome::Success);
        Self {
            lane,
            clock: clock.clone(),
            timing: Timing::Since(started),
            pending,
            excused: false,
            held,
        }
    }

    /// Ends the call as a failure.
    #[inline]
    pub fn fail(mut self) {
        self.record(Outcome::Failure);
    }

    /// Records the outcome and latency now, but keeps the call in flight until the entry is
    /// dropped, as for a response whose body is still to come. Only the first outcome counts.
    #[inline]
    pub fn record(&mut self, outcome: Outcome) {
        if self.pending.take().is_none() {
            return;
        }
        let excused = self.excused && outcome == Outcome::Failure;
        let outcome = if excused { Outcome::Cancelled } else { outcome };
        let now = match &self.held {
            None => self.clock.recent(),
            Some(held) => held.complete(outcome, self.timing),
        };
        self.lane.complete(outcome, self.timing.latency(now));
    }

    /// Makes a drop without [`record`](Self::record) count as cancelled. Use it for an entry that
    /// is held across `.await`, where a drop means that the caller went away.
    #[inline]
    pub fn cancel_on_drop(&mut self) {
        self.pending = self.pending.and(Some(Outcome::Cancelled));
    }

    /// Runs the call's work.
    ///
    /// A panic is recorded as a failure. If the work meets a refusal of a nested call, a failure
    /// that is recorded next counts as cancelled: a limit inside must not open a breaker outside.
    #[inline]
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct Running<'a>(Option<&'a mut Entry>);

        impl Drop for Running<'_> {
            #[inline]
            fn drop(&mut self) {
                if let Some(panicked) = self.0.take() {
                    panicked.record(Outcome::Failure);
                }
            }
        }

        let refusals = REFUSALS.get();
        let mut running = Running(Some(self));
        let output = work();
        if let Some(entry) = running.0.take() {
            entry.excused |= REFUSALS.get() != refusals;
        }
        output
    }

    /// Like [`run`](Self::run), for one poll. A refusal that the work carries on from is forgotten.
    #[inline]
    pub fn poll<T>(&mut self, work: impl FnOnce() -> Poll<T>) -> Poll<T> {
        let poll = self.run(work);
        self.excused &= poll.is_ready();
        poll
    }

    /// Whether the work ended on a nested call's refusal.
    pub fn met_refusal(&self) -> bool {
        self.excused
    }

    /// Fixes the latency now, for an outcome that will be known only later.
    pub fn stop_clock(&mut self) {
        self.timing = Timing::Took(self.timing.latency(self.clock.now()));
    }

    /// Awaits the call's work as [`run`](Self::run) runs it. From here on a drop without
    /// [`record`](Self::record) counts as cancelled.
    #[inline]
    pub async fn observe<F: IntoFuture>(&mut self, work: F) -> F::Output {
        self.cancel_on_drop();
        let mut work = pin!(work.into_future());
        poll_fn(|cx| self.poll(|| work.as_mut().poll(cx))).await
    }
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        if let Some(outcome) = self.pending {
            self.record(if std::thread::panicking() { Outcome::Failure } else { outcome });
        }
        if let Some(held) = &self.held {
            held.release();
        }
        self.lane.release();
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").field("on_drop", &self.pending).finish_non_exhaustive()
    }
}

impl Held {
    /// Tells the gates, and returns the time that it read.
    fn complete(&self, outcome: Outcome, timing: Timing) -> Nanos {
        let now = self.plan.time();
        let latency = timing.latency(now);
        let completion = Completion { outcome, now, latency, count: self.count };
        self.held().for_each(|receipt| self.plan.gate(receipt).complete(receipt, &completion));
        now
    }

    fn release(&self) {
        self.held().for_each(|receipt| self.plan.gate(receipt).release(receipt));
    }

    fn held(&self) -> impl Iterator<Item = Receipt> {
        self.receipts.iter().copied().filter(|receipt| receipt.held)
    }
}

/// The engine's yes. The engine never sleeps: where a rule paces calls, it says how long to wait.
#[derive(Debug)]
#[must_use]
pub enum Admission {
    /// The call may start at once.
    Now(Entry),
    /// The call has a place in a queue.
    Queued(Queued),
}

/// An admitted call that must wait for its turn. Dropping it gives back all that it took.
#[derive(Debug)]
#[must_use]
pub struct Queued {
    entry: Option<Entry>,
    wait: Duration,
}

impl Queued {
    pub(crate) fn new(entry: Entry, wait: Nanos) -> Self {
        Self { entry: Some(entry), wait: Duration::from_nanos(wait) }
    }

    /// How long to wait, counted from the decision.
    pub fn wait(&self) -> Duration {
        self.wait
    }

    /// Starts the call. Wait first.
    pub fn start(mut self) -> Entry {
        self.entry.take().expect("only `start` takes the entry")
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        let Some(entry) = &mut self.entry else { return };
        entry.cancel_on_drop();
        if let Some(held) = entry.held.take() {
            for &receipt in held.receipts.iter().rev() {
                held.plan.gate(receipt).refund(receipt, held.count);
            }
        }
    }
}
