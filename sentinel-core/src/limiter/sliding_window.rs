use smallvec::SmallVec;

use super::{Limiter, time_for, whole_count};
use crate::clock::{Nanos, end_of_step};
use crate::rules::Rate;

/// Calls in one step are remembered together, as if all came with the last. That keeps the log
/// short and errs only towards refusing, by at most one part in this many.
const STEPS: u64 = 50;

/// Never more than the limit in any span of the period.
#[derive(Clone, Debug)]
pub(crate) struct SlidingWindow {
    limit: u64,
    period: Nanos,
    step: Nanos,
    /// Whether calls count as if they came at the very end of their step.
    is_stepped: bool,
}

/// The calls of the last period, oldest first.
#[derive(Debug, Default)]
pub(crate) struct Log {
    runs: SmallVec<[Run; 1]>,
    total: u64,
    /// Calls before this have been dropped from the log.
    kept_from: Nanos,
}

#[derive(Clone, Copy, Debug)]
struct Run {
    last: Nanos,
    count: u64,
}

impl SlidingWindow {
    /// A fractional count becomes a whole one at the same pace: 0.2/s is 1 in 5 s.
    pub(crate) fn new(rate: Rate, step: Option<Nanos>) -> Self {
        let limit = whole_count(rate);
        let period = time_for(limit, rate).round() as Nanos;
        // A small limit keeps its log short by itself, so it is exact to the nanosecond.
        let fine = if limit <= STEPS { 1 } else { (period / STEPS).max(1) };
        Self { limit, period, step: step.unwrap_or(fine), is_stepped: step.is_some() }
    }
}

impl Limiter for SlidingWindow {
    type State = Log;

    fn capacity(&self) -> u64 {
        self.limit
    }

    #[inline]
    fn spent(&self, log: &mut Log, now: Nanos) -> u64 {
        let expired = log.runs.iter().take_while(|run| run.last + self.period <= now).count();
        if expired > 0 {
            log.kept_from = log.kept_from.max(log.runs[expired - 1].last + 1);
            log.total -= log.runs.drain(..expired).map(|run| run.count).sum::<u64>();
        }
        log.total
    }

    #[inline]
    fn charge(&self, log: &mut Log, at: Nanos, count: u64) {
        if count == 0 {
            return;
        }
        let end = end_of_step(at, self.step);
        let at = if self.is_stepped { end - 1 } else { at };
        let after = log.runs.iter().rposition(|run| run.last < end).map_or(0, |index| index + 1);
        match log.runs[..after].last_mut() {
            Some(run) if run.last >= end - self.step => {
                *run = Run { last: run.last.max(at), count: run.count + count };
            }
            _ => log.runs.insert(after, Run { last: at, count }),
        }
        log.total += count;
    }

    fn refund(&self, log: &mut Log, at: Nanos, count: u64) {
        // If the call's own run has expired, the first one after it holds other calls.
        let own = log.runs.iter().position(|run| run.last >= at);
        let Some(index) = own.filter(|_| at >= log.kept_from) else { return };
        let count = count.min(log.runs[index].count);
        log.total -= count;
        log.runs[index].count -= count;
        if log.runs[index].count == 0 {
            log.runs.remove(index);
        }
    }

    fn frees_at(&self, log: &Log, _: Nanos, count: u64) -> Option<Nanos> {
        let mut freed = 0;
        let run = log.runs.iter().find(|run| {
            freed += run.count;
            freed >= count
        })?;
        Some(run.last + self.period)
    }

    fn lease_until(&self, now: Nanos) -> Option<Nanos> {
        Some(end_of_step(now, self.step))
    }
}
