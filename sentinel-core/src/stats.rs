//! Statistics, kept per thread and added up when read.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use parking_lot::Mutex;
use thread_local::ThreadLocal;

use crate::clock::Nanos;
use crate::{Outcome, Reason};

/// Counts of a resource's calls since it was first used. A batch is one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Calls admitted.
    pub passed: u64,
    /// Admitted calls that are not over yet.
    pub in_flight: u64,
    /// Calls that ended well.
    pub succeeded: u64,
    /// Calls that failed or panicked.
    pub failed: u64,
    /// Calls that were given up before they had an outcome.
    pub cancelled: u64,
    /// The time from admission to outcome, summed. Under load each is right to about 1 ms.
    pub total_latency: Duration,
    blocked: [u64; Reason::ALL.len()],
}

impl Stats {
    /// Calls refused.
    pub fn blocked(&self) -> u64 {
        self.blocked.iter().sum()
    }

    /// Calls refused by one kind of rule.
    pub fn blocked_by(&self, reason: Reason) -> u64 {
        self.blocked[reason as usize]
    }

    /// The mean time from admission to outcome, once there has been an outcome.
    pub fn mean_latency(&self) -> Option<Duration> {
        let calls = self.succeeded + self.failed + self.cancelled;
        (calls > 0).then(|| self.total_latency.div_f64(calls as f64))
    }
}

/// One thread's counters for one resource.
///
/// Lanes are reused but never freed, so an entry can point to its own without a reference count.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Lane {
    owner: AtomicU64,
    passed: AtomicU64,
    /// The owner is the only writer, so it needs no atomic additions.
    at_home: Exits,
    blocked: [AtomicU64; Reason::ALL.len()],
    /// For calls that end on another thread.
    abroad: Exits,
}

#[derive(Debug, Default)]
struct Exits {
    outcomes: [AtomicU64; 3],
    latency_micros: AtomicU64,
    released: AtomicU64,
}

/// Lanes of resources that are gone. Each is free once its last call has ended.
static RETIRED: Mutex<VecDeque<&'static Lane>> = Mutex::new(VecDeque::new());

thread_local! {
    /// Tells this thread from all others, past and present, once it has owned a lane.
    static THREAD: Cell<u64> = const { Cell::new(u64::MAX) };
}

#[inline]
fn bump(counter: &AtomicU64, by: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(by), Release);
}

impl Lane {
    fn new() -> &'static Self {
        let mut retired = RETIRED.lock();
        match retired.pop_front() {
            Some(lane) if lane.in_flight() == 0 => {
                let exits = [&lane.at_home, &lane.abroad].into_iter().flat_map(Exits::counters);
                let counters = exits.chain(&lane.blocked).chain([&lane.passed]);
                counters.for_each(|counter| counter.store(0, Relaxed));
                lane
            }
            busy => {
                retired.extend(busy);
                Box::leak(Box::default())
            }
        }
    }

    /// Counts an admitted call. Only the thread that the meter gave the lane to may do this.
    #[inline]
    pub(crate) fn pass(&self) {
        // A lane outlives its thread and passes to a new one.
        if !self.is_home() {
            self.claim();
        }
        bump(&self.passed, 1);
    }

    /// Counts a refused call, under the same condition as [`pass`](Self::pass).
    #[inline]
    pub(crate) fn block(&self, reason: Reason) {
        bump(&self.blocked[reason as usize], 1);
    }

    #[inline]
    pub(crate) fn complete(&self, outcome: Outcome, latency: Nanos) {
        self.add(|exits| &exits.outcomes[outcome as usize], 1);
        if latency > 0 {
            self.add(|exits| &exits.latency_micros, (latency + 500) / 1000);
        }
    }

    #[inline]
    pub(crate) fn release(&self) {
        self.add(|exits| &exits.released, 1);
    }

    #[inline]
    fn add(&self, counter: impl FnOnce(&Exits) -> &AtomicU64, by: u64) {
        if self.is_home() {
            bump(counter(&self.at_home), by);
        } else {
            counter(&self.abroad).fetch_add(by, Release);
        }
    }

    #[inline]
    fn is_home(&self) -> bool {
        self.owner.load(Relaxed) == THREAD.get()
    }

    #[cold]
    fn claim(&self) {
        static THREADS: AtomicU64 = AtomicU64::new(1);
        if THREAD.get() == u64::MAX {
            THREAD.set(THREADS.fetch_add(1, Relaxed));
        }
        self.owner.store(THREAD.get(), Relaxed);
    }

    fn sum(&self, counter: impl Fn(&Exits) -> &AtomicU64) -> u64 {
        counter(&self.at_home).load(Acquire) + counter(&self.abroad).load(Acquire)
    }

    fn in_flight(&self) -> u64 {
        let released = self.sum(|exits| &exits.released);
        self.passed.load(Acquire).saturating_sub(released)
    }
}

impl Exits {
    fn counters(&self) -> impl Iterator<Item = &AtomicU64> {
        self.outcomes.iter().chain([&self.latency_micros, &self.released])
    }
}

/// The lanes of one resource.
#[derive(Debug, Default)]
pub(crate) struct Meter(ThreadLocal<&'static Lane>);

impl Meter {
    pub(crate) fn lane(&self) -> &'static Lane {
        self.0.get_or(Lane::new)
    }

    pub(crate) fn read(&self) -> Stats {
        let mut stats = Stats::default();
        for lane in &self.0 {
            let ended = |outcome: Outcome| lane.sum(|exits| &exits.outcomes[outcome as usize]);
            stats.succeeded += ended(Outcome::Success);
            stats.failed += ended(Outcome::Failure);
            stats.cancelled += ended(Outcome::Cancelled);
            stats.total_latency += Duration::from_micros(lane.sum(|exits| &exits.latency_micros));
            stats.in_flight += lane.in_flight();
            stats.passed += lane.passed.load(Acquire);
            for (total, count) in stats.blocked.iter_mut().zip(&lane.blocked) {
                *total += count.load(Acquire);
            }
        }
        stats
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        RETIRED.lock().extend(self.0.iter().copied());
    }
}
