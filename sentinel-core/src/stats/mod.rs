//! Statistics, kept per thread and added up when read.

mod histogram;
mod lane;
pub(crate) mod sampler;
mod tally;

use std::time::Duration;

use parking_lot::Mutex;
use thread_local::ThreadLocal;

pub use self::histogram::Latencies;
pub(crate) use self::lane::{Count, Lane};
pub use self::sampler::KeySample;
pub(crate) use self::tally::Tally;
pub use self::tally::{Cohort, RuleStats};
use crate::Reason;

const MOST_ENTRANCES: usize = 16;

/// Counts of a resource's calls since it was first used. A batch is one call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
    /// Up to 16 [entrances](crate::Context::entrance) that its calls were made within, sorted. They
    /// are a sample: each thread notes that of its first call after each reading.
    pub entrances: Vec<String>,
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

    /// The counts since an earlier reading, with the calls that are in flight now.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            passed: self.passed.saturating_sub(earlier.passed),
            succeeded: self.succeeded.saturating_sub(earlier.succeeded),
            failed: self.failed.saturating_sub(earlier.failed),
            cancelled: self.cancelled.saturating_sub(earlier.cancelled),
            total_latency: self.total_latency.saturating_sub(earlier.total_latency),
            blocked: std::array::from_fn(|at| self.blocked[at].saturating_sub(earlier.blocked[at])),
            ..self.clone()
        }
    }

    /// Adds other calls to these.
    pub fn merge(&mut self, other: &Self) {
        self.passed += other.passed;
        self.in_flight += other.in_flight;
        self.succeeded += other.succeeded;
        self.failed += other.failed;
        self.cancelled += other.cancelled;
        self.total_latency += other.total_latency;
        self.blocked.iter_mut().zip(other.blocked).for_each(|(own, other)| *own += other);
        other.entrances.iter().for_each(|entrance| note(&mut self.entrances, entrance));
    }
}

fn note(entrances: &mut Vec<String>, entrance: &str) {
    if let Err(position) = entrances.binary_search_by(|known| known.as_str().cmp(entrance))
        && entrances.len() < MOST_ENTRANCES
    {
        entrances.insert(position, entrance.into());
    }
}

/// The lanes of one resource.
#[derive(Debug, Default)]
pub(crate) struct Meter {
    lanes: Mutex<Vec<&'static Lane>>,
    /// For a meter whose resources are too short-lived to remember their lanes.
    by_thread: Option<Box<ThreadLocal<&'static Lane>>>,
}

impl Meter {
    pub(crate) fn for_many() -> Self {
        Self { lanes: Mutex::default(), by_thread: Some(Box::default()) }
    }

    /// A lane for the calling thread to keep.
    pub(crate) fn lane(&self) -> &'static Lane {
        let new = || {
            let mut lanes = self.lanes.lock();
            lanes.reserve_exact(1);
            *lanes.push_mut(Lane::new())
        };
        self.by_thread.as_ref().map_or_else(new, |lanes| *lanes.get_or(new))
    }

    pub(crate) fn stats(&self) -> Stats {
        self.sum(Lane::add_stats)
    }

    pub(crate) fn latencies(&self) -> Latencies {
        self.sum(Lane::add_latencies)
    }

    pub(crate) fn rules(&self) -> Vec<RuleStats> {
        self.sum(Lane::add_rules)
    }

    fn sum<T: Default>(&self, add: impl Fn(&Lane, &mut T)) -> T {
        let mut total = T::default();
        self.lanes.lock().iter().for_each(|lane| add(lane, &mut total));
        total
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.lanes.get_mut().iter().for_each(|lane| lane.retire());
    }
}
