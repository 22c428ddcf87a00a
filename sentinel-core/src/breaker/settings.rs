//! A breaker's numbers, and what they make of calls.

use super::machine::Counts;
use crate::Outcome;
use crate::clock::{Nanos, SECOND, nanos};
use crate::gate::Completion;
use crate::rules::{Breaker, ErrorKind};

#[derive(Clone, Debug)]
pub(super) struct Settings {
    trip: Trip,
    slow_after: Option<Nanos>,
    /// Whether time-outs, failures to connect and other failures count.
    counted: [bool; 3],
    pub(super) timeout: Option<Nanos>,
    pub(super) held_for: Nanos,
    pub(super) window: Nanos,
    pub(super) step: Nanos,
    pub(super) min_calls: u64,
    open_for: Nanos,
    max_open_for: Nanos,
    pub(super) probes: u32,
    pub(super) probe_timeout: Nanos,
    pub(super) recovery: Option<Recovery>,
}

#[derive(Clone, Copy, Debug)]
enum Trip {
    Ratio(f64),
    Count(u64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Recovery {
    pub(super) share: f64,
    pub(super) lasts: Nanos,
    success: f64,
}

impl Recovery {
    pub(super) fn has_succeeded(self, Counts { calls, bad }: Counts) -> bool {
        bad == 0 || (calls - bad) as f64 / calls as f64 > self.success
    }
}

impl Settings {
    pub(super) fn new(rule: &Breaker) -> Self {
        let all = rule.errors.is_empty();
        let counts = |kind| all || rule.errors.contains(&kind);
        Self {
            trip: rule.ratio().map_or(Trip::Count(rule.error_count.unwrap_or(0)), Trip::Ratio),
            slow_after: rule.slow_after.map(nanos),
            counted: [counts(ErrorKind::Timeout), counts(ErrorKind::Connection), all],
            timeout: rule.timeout.map(nanos),
            held_for: rule.held_for.map_or(0, nanos),
            window: nanos(rule.window()),
            step: nanos(rule.step()).max(1),
            min_calls: rule.min_calls(),
            open_for: nanos(rule.open_for()),
            max_open_for: nanos(rule.max_open_for.unwrap_or(rule.open_for())),
            probes: rule.probes(),
            probe_timeout: nanos(rule.probe_timeout()),
            recovery: rule.recovery.map(|it| Recovery {
                share: it.share.unwrap_or(0.1),
                lasts: it.lasts.map_or(10 * SECOND, nanos),
                success: it.success.unwrap_or(0.8),
            }),
        }
    }

    /// Whether a call was bad, if it says anything about the resource at all.
    #[inline]
    pub(super) fn judge(&self, call: &Completion) -> Option<bool> {
        // Work that could not be cut short has timed out all the same.
        let is_overdue = self.timeout.is_some_and(|timeout| call.latency > timeout);
        let [timeouts, connections, others] = self.counted;
        let bad = match (self.slow_after, call.outcome) {
            (Some(slow_after), _) => call.latency > slow_after,
            (None, _) if is_overdue => timeouts,
            (None, Outcome::Success | Outcome::Cancelled) => false,
            (None, Outcome::TimedOut) => timeouts,
            (None, Outcome::Unreachable) => connections,
            (None, Outcome::Failure) => others,
        };
        (bad || call.outcome != Outcome::Cancelled).then_some(bad)
    }

    pub(super) fn trips(&self, Counts { calls, bad }: Counts) -> bool {
        calls >= self.min_calls
            && match self.trip {
                Trip::Ratio(ratio) => {
                    bad as f64 / calls as f64 > ratio || (bad == calls && bad > 0)
                }
                Trip::Count(count) => bad > count,
            }
    }

    /// The open time after so many openings in a row.
    pub(super) fn open_for(&self, earlier: u32) -> Nanos {
        self.open_for.saturating_mul(2_u64.saturating_pow(earlier)).min(self.max_open_for)
    }
}
