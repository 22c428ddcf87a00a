//! What each rule has done to a resource's calls.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::Count;
use crate::Reason;
use crate::blocked::Cause;
use crate::gate::Completion;

/// From this many on, the counts of rules that are gone make room for new ones.
const MANY_RULES: usize = 32;

/// What one rule has done to one resource's calls. Its counts follow its name through reloads.
#[derive(Clone)]
#[non_exhaustive]
pub struct RuleStats {
    /// The kind of rule.
    pub reason: Reason,
    /// The rule's name, or else its place in its document.
    pub rule: String,
    /// The source that the rule was loaded from.
    pub source: String,
    /// Calls that it refused.
    pub blocked: u64,
    /// Calls that it would have refused, were it not a dry run.
    pub would_block: u64,
    /// A key that it refused since the last reading. It may be a credential.
    pub key: Option<String>,
    /// Under a canary, the calls that the rule applied to.
    pub canary: Cohort,
    /// Under a canary, the other calls.
    pub control: Cohort,
}

/// The admitted calls on one side of a canary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cohort {
    /// Calls that have ended.
    pub calls: u64,
    /// Those of them that failed.
    pub failed: u64,
    /// Their latencies, summed.
    pub total_latency: Duration,
}

impl std::fmt::Debug for RuleStats {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RuleStats")
            .field("rule", &self.rule)
            .field("blocked", &self.blocked)
            .field("would_block", &self.would_block)
            .finish_non_exhaustive()
    }
}

/// One lane's share of a [`RuleStats`].
#[derive(Debug)]
pub(crate) struct Tally {
    cause: Cause,
    pub(crate) blocked: Count,
    pub(crate) would_block: Count,
    /// One key per reading is kept, so a flood of blocks copies none.
    has_key: AtomicBool,
    key: Mutex<Option<String>>,
    /// Calls, failures and microseconds, outside the canary and in it.
    cohorts: [[Count; 3]; 2],
}

impl Tally {
    #[inline]
    pub(crate) fn note_key(&self, key: &str) {
        if !self.has_key.load(Relaxed) {
            *self.key.lock() = Some(key.into());
            self.has_key.store(true, Relaxed);
        }
    }

    pub(crate) fn complete(&self, in_canary: bool, call: &Completion) {
        let [calls, failed, micros] = &self.cohorts[usize::from(in_canary)];
        calls.add(call.at_home, 1);
        failed.add(call.at_home, call.outcome.is_failure().into());
        micros.add(call.at_home, (call.latency + 500) / 1000);
    }

    fn is_of(&self, reason: Reason, source: &str, rule: &str) -> bool {
        (self.cause.reason, &*self.cause.source, &*self.cause.rule) == (reason, source, rule)
    }

    fn add_to(&self, stats: &mut RuleStats) {
        stats.blocked += self.blocked.get();
        stats.would_block += self.would_block.get();
        if self.has_key.swap(false, Relaxed) {
            stats.key = self.key.lock().take();
        }
        let cohorts = [&mut stats.control, &mut stats.canary].into_iter().zip(&self.cohorts);
        for (cohort, [calls, failed, micros]) in cohorts {
            cohort.calls += calls.get();
            cohort.failed += failed.get();
            cohort.total_latency += Duration::from_micros(micros.get());
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tallies(Mutex<Vec<Arc<Tally>>>);

impl Tallies {
    #[cold]
    pub(crate) fn of(&self, cause: &Cause) -> Arc<Tally> {
        let mut tallies = self.0.lock();
        if let Some(known) =
            tallies.iter().find(|it| it.is_of(cause.reason, &cause.source, &cause.rule))
        {
            return known.clone();
        }
        if tallies.len() >= MANY_RULES {
            tallies.retain(|tally| Arc::strong_count(tally) > 1);
        }
        let tally = Tally {
            cause: cause.clone(),
            blocked: Count::default(),
            would_block: Count::default(),
            has_key: AtomicBool::new(false),
            key: Mutex::default(),
            cohorts: Default::default(),
        };
        tallies.push_mut(tally.into()).clone()
    }

    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    pub(super) fn add_to(&self, rules: &mut Vec<RuleStats>) {
        for tally in self.0.lock().iter() {
            match rules.iter_mut().find(|it| tally.is_of(it.reason, &it.source, &it.rule)) {
                Some(stats) => tally.add_to(stats),
                None => tally.add_to(rules.push_mut(RuleStats {
                    reason: tally.cause.reason,
                    rule: tally.cause.rule.to_string(),
                    source: tally.cause.source.to_string(),
                    blocked: 0,
                    would_block: 0,
                    key: None,
                    canary: Cohort::default(),
                    control: Cohort::default(),
                })),
            }
        }
    }
}
