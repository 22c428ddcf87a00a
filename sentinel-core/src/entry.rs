//! An admitted call, from the decision to its end.

use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::thread::panicking;
use std::time::Duration;

use crate::Outcome;
use crate::clock::{self, Nanos};
use crate::gate::Completion;
use crate::held::Held;
use crate::recycled::Recycled;
use crate::stats::Lane;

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
    pub(crate) lane: &'static Lane,
    /// Without it, the call is timed by the system's coarse clock.
    pub(crate) held: Recycled<Held>,
    /// When the call started, or its latency if the clock has been stopped.
    time: Nanos,
    stopped: bool,
    /// What a drop will record, or nothing once an outcome has been.
    pending: Option<Outcome>,
    /// Whether the last step of the work ran into a nested call's refusal.
    excused: bool,
}

thread_local! {
    static REFUSALS: Cell<u32> = const { Cell::new(0) };
}

/// Lets the call whose work is running on this thread know that a nested call was refused.
#[inline]
pub(crate) fn note_refusal() {
    REFUSALS.set(REFUSALS.get().wrapping_add(1));
}

impl Entry {
    #[inline]
    pub(crate) fn new(lane: &'static Lane, started: Nanos, held: Recycled<Held>) -> Self {
        let pending = Some(Outcome::Success);
        Self { lane, held, time: started, stopped: false, pending, excused: false }
    }

    /// Ends a call that was never counted.
    pub(crate) fn erase(mut self) {
        drop(self.held.take());
        std::mem::forget(self);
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
        let outcome = self.excuse(outcome);
        if self.is_simple() && self.is_instant() {
            return self.lane.complete(true, outcome, 0);
        }
        self.complete_apart(outcome);
    }

    #[cold]
    fn record_panic(&mut self) {
        self.record(Outcome::Failure);
    }

    /// Whether the call owes nothing to any gate, and is still on the thread that admitted it.
    #[inline]
    fn is_simple(&self) -> bool {
        self.held.get().is_none() && self.lane.is_home()
    }

    #[inline]
    fn is_instant(&self) -> bool {
        self.time == clock::last_tick()
    }

    #[inline(never)]
    fn complete_apart(&self, outcome: Outcome) {
        self.complete(outcome, self.lane.is_home());
    }

    #[inline(always)]
    fn complete(&self, outcome: Outcome, at_home: bool) {
        let now = self.now();
        let latency = self.latency(now);
        if let Some(held) = self.held.get() {
            held.complete(&Completion { outcome, now, latency, count: held.count, at_home });
        }
        self.lane.complete(at_home, outcome, latency);
    }

    #[inline(never)]
    fn end(&mut self) {
        let at_home = self.lane.is_home();
        if let Some(outcome) = self.pending {
            let outcome = if panicking() { self.excuse(Outcome::Failure) } else { outcome };
            self.complete(outcome, at_home);
        }
        if let Some(held) = self.held.get() {
            held.release();
        }
        self.lane.release(at_home);
    }

    #[inline]
    fn excuse(&self, outcome: Outcome) -> Outcome {
        if self.excused && outcome.is_failure() { Outcome::Cancelled } else { outcome }
    }

    #[inline]
    fn now(&self) -> Nanos {
        self.held.get().map_or_else(clock::recent, |held| held.plan().time())
    }

    #[inline]
    fn latency(&self, now: Nanos) -> Nanos {
        if self.stopped { self.time } else { now.saturating_sub(self.time) }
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
    #[inline(always)]
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let _running = self.running();
        work()
    }

    /// Like [`run`](Self::run), for the work that is done until the result is dropped.
    #[inline]
    pub fn running(&mut self) -> impl Drop {
        struct Running<'a>(&'a mut Entry, u32);

        impl Drop for Running<'_> {
            #[inline]
            fn drop(&mut self) {
                let Self(entry, refusals) = self;
                if panicking() {
                    return entry.record_panic();
                }
                entry.excused |= REFUSALS.get() != *refusals;
            }
        }

        Running(self, REFUSALS.get())
    }

    /// Like [`run`](Self::run), for one poll.
    #[inline(always)]
    pub fn poll<T>(&mut self, work: impl FnOnce() -> Poll<T>) -> Poll<T> {
        let poll = self.run(work);
        if poll.is_pending() {
            self.carry_on();
        }
        poll
    }

    /// Forgets a nested call's refusal, as the work goes on after it.
    #[inline]
    pub fn carry_on(&mut self) {
        self.excused = false;
    }

    /// How long after its start the call should be given up, if a breaker sets a `timeout`.
    #[inline]
    pub fn timeout(&self) -> Option<Duration> {
        self.held.get()?.timeout().map(Duration::from_nanos)
    }

    /// Whether the work ended on a nested call's refusal.
    #[inline]
    pub fn met_refusal(&self) -> bool {
        self.excused
    }

    /// Fixes the latency now, for an outcome that will be known only later.
    pub fn stop_clock(&mut self) {
        (self.time, self.stopped) = (self.latency(self.now()), true);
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
    // Small enough to be inlined, which halves the cost of a short call.
    #[inline]
    fn drop(&mut self) {
        match self.pending {
            None if self.is_simple() => {}
            Some(Outcome::Success) if self.is_simple() && self.is_instant() && !panicking() => {
                self.lane.complete(true, Outcome::Success, 0);
            }
            _ => return self.end(),
        }
        self.lane.release(true);
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").field("on_drop", &self.pending).finish_non_exhaustive()
    }
}
