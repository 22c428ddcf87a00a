//! A concurrency limit that finds a backend's capacity from its latency.
//!
//! Calls beyond the capacity only queue, so latency rises in step with them. The limit is steered
//! to hold latency a little above its baseline. The baseline is whatever latency a cut in the limit
//! does not lower, and a saturated limit is cut now and then to find that out.

use super::{Ask, Limiter, Verdict};
use crate::Outcome;
use crate::clock::{Nanos, SECOND};
use crate::gate::Completion;

const FIRST_LIMIT: f64 = 64.0;
/// One call to run and one to be ready.
const LEAST_LIMIT: f64 = 2.0;
/// The latency to aim at, as a multiple of the baseline. Some queue keeps the backend busy.
const TOLERANCE: f64 = 1.5;
/// A round has enough calls for a steady mean, unless they are too long in coming.
const FULL_ROUND: u32 = 50;
const SHORT_ROUND: u32 = 8;
const LONGEST_ROUND: Nanos = 2 * SECOND;
const ROUNDS_BETWEEN_PROBES: u32 = 30;
/// Latencies this short say more about scheduling than about a queue.
const NEGLIGIBLE: f64 = 1e6;

#[derive(Clone, Debug)]
pub(crate) struct Adaptive {
    pub(crate) ceiling: u64,
}

#[derive(Debug)]
pub(crate) struct Estimate {
    in_flight: u64,
    limit: f64,
    baseline: f64,
    round: Round,
    /// The limit and the latency before the last cut, until a round has shown its effect.
    before_cut: Option<(f64, f64)>,
    is_probing: bool,
    rounds_to_probe: u32,
}

/// The calls that were admitted under one limit.
#[derive(Debug, Default)]
struct Round {
    began: Nanos,
    calls: u32,
    given_up: u32,
    latency: f64,
    peak: u64,
    is_saturated: bool,
}

impl Default for Estimate {
    fn default() -> Self {
        Self {
            in_flight: 0,
            limit: FIRST_LIMIT,
            baseline: f64::INFINITY,
            round: Round::default(),
            before_cut: None,
            is_probing: false,
            rounds_to_probe: 0,
        }
    }
}

impl Estimate {
    fn next_limit(&mut self) -> f64 {
        let Round { calls, given_up, peak, is_saturated, .. } = self.round;
        let (limit, latency) =
            (self.limit, (self.round.latency / f64::from(calls)).max(NEGLIGIBLE));
        let (before_cut, was_probing) =
            (self.before_cut.take(), std::mem::take(&mut self.is_probing));
        // Calls that were cut short hide how long the queue is.
        if given_up * 2 > calls {
            self.rounds_to_probe = 0;
            return limit.min(peak as f64) / 2.0;
        }
        let is_confirmed = (latency / self.baseline - 1.0).abs() < 0.15;
        self.baseline = self.baseline.min(latency);
        if let Some((old_limit, old_latency)) = before_cut {
            let helped = 1.0 - latency / old_latency > (1.0 - limit / old_limit) / 2.0;
            if was_probing && helped && !is_confirmed && limit > LEAST_LIMIT {
                return self.probe(latency);
            }
            if was_probing || !helped {
                self.baseline = latency;
                return old_limit * (TOLERANCE * latency / old_latency).min(1.0);
            }
        }
        if (peak as f64) < limit / 2.0 {
            // The limit has no part in this latency, so the baseline may follow it.
            self.baseline += (latency - self.baseline) / 10.0;
            return limit;
        }
        self.rounds_to_probe = self.rounds_to_probe.saturating_sub(1);
        if is_saturated && self.rounds_to_probe == 0 {
            return self.probe(latency);
        }
        let change = (TOLERANCE * self.baseline / latency).clamp(0.5, TOLERANCE);
        if change < 0.8 || limit <= LEAST_LIMIT {
            self.before_cut = Some((limit, latency));
            return limit * change;
        }
        // Half a step at a time, as one round's mean is noisy, unless calls are refused for nothing.
        limit * if is_saturated && change > 1.35 { change } else { change.midpoint(1.0) }
    }

    fn probe(&mut self, latency: f64) -> f64 {
        self.before_cut = Some((self.limit, latency));
        (self.is_probing, self.rounds_to_probe) = (true, ROUNDS_BETWEEN_PROBES);
        self.limit / 2.0
    }
}

impl Limiter for Adaptive {
    type State = Estimate;

    const HELD: bool = true;
    const LEARNS: bool = true;

    fn capacity(&self) -> u64 {
        self.ceiling
    }

    fn spent(&self, estimate: &mut Estimate, _: Nanos) -> u64 {
        estimate.in_flight
    }

    fn charge(&self, estimate: &mut Estimate, _: Nanos, _: u64) {
        estimate.in_flight += 1;
        estimate.round.peak = estimate.round.peak.max(estimate.in_flight);
    }

    fn refund(&self, estimate: &mut Estimate, _: Nanos, _: u64) {
        estimate.in_flight = estimate.in_flight.saturating_sub(1);
    }

    fn frees_at(&self, _: &Estimate, _: Nanos, _: u64) -> Option<Nanos> {
        None
    }

    fn take(&self, estimate: &mut Estimate, now: Nanos, _: Ask) -> Verdict {
        if estimate.in_flight >= self.ceiling.min(estimate.limit.round() as u64) {
            estimate.round.is_saturated = true;
            return Err(None);
        }
        self.charge(estimate, now, 1);
        Ok(now)
    }

    fn learn(&self, estimate: &mut Estimate, call: &Completion) {
        let (round, latency) = (&mut estimate.round, call.latency as f64);
        let is_stale = call.now.saturating_sub(call.latency) < round.began;
        // A quick failure would pass for a fast backend.
        let is_quick = latency < TOLERANCE * estimate.baseline && estimate.baseline.is_finite();
        let failed_fast = match call.outcome {
            Outcome::Success | Outcome::TimedOut => false,
            Outcome::Cancelled => is_quick,
            _ => latency < TOLERANCE * estimate.baseline,
        };
        if is_stale || failed_fast {
            return;
        }
        round.calls += 1;
        round.given_up += u32::from(matches!(call.outcome, Outcome::TimedOut | Outcome::Cancelled));
        round.latency += latency;
        // A round that ended with its fastest calls would never see the slow ones.
        let full = FULL_ROUND.max(3 * round.peak.min(u32::MAX as u64 / 3) as u32);
        let is_overdue = round.calls >= SHORT_ROUND.max(round.peak as u32)
            && call.now - round.began >= LONGEST_ROUND;
        if round.calls >= full || is_overdue {
            estimate.limit = estimate.next_limit().min(self.ceiling as f64).max(LEAST_LIMIT);
            estimate.round = Round { began: call.now, ..Round::default() };
        }
    }

    fn has_quota(&self) -> bool {
        false
    }
}
