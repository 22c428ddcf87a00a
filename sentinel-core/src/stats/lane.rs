//! One thread's counters for one resource.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::histogram::{BUCKETS, bucket_of};
use super::tally::Tallies;
use super::{Latencies, RuleStats, Stats, Tally, note};
use crate::blocked::Cause;
use crate::clock::Nanos;
use crate::{Context, Outcome, Reason};

/// Lanes are reused but never freed, so an entry can point to its own without a reference count.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub(crate) struct Lane {
    owner: AtomicU64,
    at_home: Counters,
    rare: OnceLock<Box<Rare>>,
}

/// What many lanes never need.
#[derive(Debug, Default)]
struct Rare {
    /// For calls that end on another thread.
    abroad: Counters,
    tallies: Tallies,
    entrances: Mutex<Vec<String>>,
}

#[derive(Debug, Default)]
#[repr(C)]
struct Counters {
    passed: AtomicU64,
    outcomes: [AtomicU64; 3],
    released: AtomicU64,
    latency_micros: AtomicU64,
    blocked: [AtomicU64; Reason::ALL.len()],
    /// Calls that took no measurable time are left out.
    histogram: OnceLock<Box<[AtomicU64; BUCKETS]>>,
}

/// A count that the thread which owns a lane can raise more cheaply than others.
#[derive(Debug, Default)]
pub(crate) struct Count([AtomicU64; 2]);

impl Count {
    #[inline]
    pub(crate) fn add(&self, at_home: bool, by: u64) {
        add(&self.0[usize::from(at_home)], at_home, by);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.iter().map(|part| part.load(Acquire)).sum()
    }
}

/// The owner is the only writer of its counters, so it needs no atomic addition.
#[inline]
fn add(counter: &AtomicU64, at_home: bool, by: u64) {
    if at_home {
        counter.store(counter.load(Relaxed).wrapping_add(by), Release);
    } else {
        counter.fetch_add(by, Release);
    }
}

/// Lanes of resources that are gone. Each is free once its last call has ended.
static RETIRED: Mutex<VecDeque<&'static Lane>> = Mutex::new(VecDeque::new());

thread_local! {
    /// Tells this thread from all others, past and present, once it has owned a lane.
    static THREAD: Cell<u64> = const { Cell::new(u64::MAX) };
}

impl Lane {
    pub(super) fn new() -> &'static Self {
        let mut retired = RETIRED.lock();
        match retired.pop_front() {
            Some(lane) if lane.in_flight() == 0 => {
                lane.halves().flat_map(Counters::all).for_each(|it| it.store(0, Relaxed));
                lane
            }
            busy => {
                retired.extend(busy);
                Box::leak(Box::default())
            }
        }
    }

    pub(super) fn retire(&'static self) {
        if let Some(rare) = self.rare.get() {
            rare.tallies.clear();
            rare.entrances.lock().clear();
        }
        RETIRED.lock().push_back(self);
    }

    /// Only the thread that the meter gave the lane to may call this. A lane outlives its thread,
    /// and so passes to a new one.
    #[inline]
    pub(crate) fn occupy(&self) {
        if !self.is_home() {
            self.claim();
        }
    }

    /// Counts an admitted call, once this thread occupies the lane.
    #[inline]
    pub(crate) fn pass(&self) {
        add(&self.at_home.passed, true, 1);
    }

    pub(crate) fn pass_anywhere(&self) {
        add(&self.rare().abroad.passed, false, 1);
    }

    #[inline]
    pub(crate) fn block(&self, at_home: bool, reason: Reason) {
        add(&self.half(at_home).blocked[reason as usize], at_home, 1);
    }

    #[inline]
    pub(crate) fn complete(&self, at_home: bool, outcome: Outcome, latency: Nanos) {
        let counters = self.half(at_home);
        add(&counters.outcomes[outcome.class()], at_home, 1);
        if latency > 0 {
            counters.time(at_home, latency);
        }
    }

    #[inline]
    pub(crate) fn release(&self, at_home: bool) {
        add(&self.half(at_home).released, at_home, 1);
    }

    #[inline]
    pub(crate) fn is_home(&self) -> bool {
        self.owner.load(Relaxed) == THREAD.get()
    }

    #[cold]
    fn claim(&self) {
        static THREADS: AtomicU64 = AtomicU64::new(1);
        if THREAD.get() == u64::MAX {
            THREAD.set(THREADS.fetch_add(1, Relaxed));
        }
        self.owner.store(THREAD.get(), Relaxed);
        Context::with_current(|context| {
            context
                .entrance()
                .inspect(|entrance| note(&mut self.rare().entrances.lock(), entrance));
        });
    }

    #[inline]
    fn half(&self, at_home: bool) -> &Counters {
        if at_home { &self.at_home } else { &self.rare().abroad }
    }

    #[inline]
    fn rare(&self) -> &Rare {
        self.rare.get_or_init(Box::default)
    }

    pub(crate) fn tally(&self, cause: &Cause) -> Arc<Tally> {
        self.rare().tallies.of(cause)
    }

    pub(super) fn add_rules(&self, rules: &mut Vec<RuleStats>) {
        self.rare.get().inspect(|rare| rare.tallies.add_to(rules));
    }

    fn halves(&self) -> impl Iterator<Item = &Counters> {
        [&self.at_home].into_iter().chain(self.rare.get().map(|rare| &rare.abroad))
    }

    fn sum(&self, counter: impl Fn(&Counters) -> &AtomicU64) -> u64 {
        self.halves().map(|half| counter(half).load(Acquire)).sum()
    }

    fn in_flight(&self) -> u64 {
        let released = self.sum(|it| &it.released);
        self.sum(|it| &it.passed).saturating_sub(released)
    }

    pub(super) fn add_stats(&self, stats: &mut Stats) {
        let ended = |outcome: Outcome| self.sum(|it| &it.outcomes[outcome.class()]);
        stats.succeeded += ended(Outcome::Success);
        stats.failed += ended(Outcome::Failure);
        stats.cancelled += ended(Outcome::Cancelled);
        stats.total_latency += Duration::from_micros(self.sum(|it| &it.latency_micros));
        stats.in_flight += self.in_flight();
        stats.passed += self.sum(|it| &it.passed);
        for (reason, total) in stats.blocked.iter_mut().enumerate() {
            *total += self.sum(|it| &it.blocked[reason]);
        }
        if let Some(rare) = self.rare.get() {
            rare.entrances.lock().iter().for_each(|entrance| note(&mut stats.entrances, entrance));
        }
        // The next call claims the lane anew and notes its entrance, which costs the other calls
        // nothing. Until then its own thread counts as a stranger, which is always safe.
        self.owner.store(0, Relaxed);
    }

    pub(super) fn add_latencies(&self, latencies: &mut Latencies) {
        for half in self.halves() {
            let mut timed = 0;
            for (total, count) in latencies.0.iter_mut().zip(half.buckets()) {
                let count = count.load(Acquire);
                (*total, timed) = (*total + count, timed + count);
            }
            let ended: u64 = half.outcomes.iter().map(|count| count.load(Acquire)).sum();
            latencies.0[0] += ended.saturating_sub(timed);
        }
    }
}

impl Counters {
    #[inline(never)]
    fn time(&self, at_home: bool, latency: Nanos) {
        let micros = (latency + 500) / 1000;
        add(&self.latency_micros, at_home, micros);
        if micros > 0 {
            let buckets = self.histogram.get_or_init(|| Box::new([0; BUCKETS].map(AtomicU64::new)));
            add(&buckets[bucket_of(micros)], at_home, 1);
        }
    }

    fn buckets(&self) -> impl Iterator<Item = &AtomicU64> {
        self.histogram.get().into_iter().flat_map(|buckets| buckets.iter())
    }

    fn all(&self) -> impl Iterator<Item = &AtomicU64> {
        let single = [&self.passed, &self.released, &self.latency_micros];
        self.outcomes.iter().chain(single).chain(&self.blocked).chain(self.buckets())
    }
}
