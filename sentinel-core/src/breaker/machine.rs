//! When a circuit breaker opens, probes and closes.

use std::collections::VecDeque;

use super::BreakerState;
use crate::Outcome;
use crate::clock::{Nanos, end_of_step, nanos};
use crate::gate::Completion;
use crate::rules::{Breaker, Force};

/// The ticket of a call that is no probe.
pub(super) const NO_PROBE: u64 = 0;

/// A breaker's numbers.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    trip: Trip,
    slow_after: Option<Nanos>,
    window: Nanos,
    step: Nanos,
    min_calls: u64,
    open_for: Nanos,
    probes: u32,
    probe_timeout: Nanos,
}

#[derive(Clone, Copy, Debug)]
enum Trip {
    Ratio(f64),
    Count(u64),
}

impl Settings {
    pub(super) fn new(rule: &Breaker) -> Self {
        Self {
            trip: match rule.error_ratio.or(rule.slow_ratio) {
                Some(ratio) => Trip::Ratio(ratio),
                None => Trip::Count(rule.error_count.unwrap_or(0)),
            },
            slow_after: rule.slow_after.map(nanos),
            window: nanos(rule.window()),
            step: nanos(rule.step()).max(1),
            min_calls: rule.min_calls(),
            open_for: nanos(rule.open_for()),
            probes: rule.probes(),
            probe_timeout: nanos(rule.probe_timeout()),
        }
    }

    /// Whether a call was bad, if it says anything about the resource at all.
    #[inline]
    pub(super) fn judge(&self, call: &Completion) -> Option<bool> {
        let bad = match self.slow_after {
            Some(slow_after) => call.latency > slow_after,
            None => call.outcome == Outcome::Failure,
        };
        (bad || call.outcome != Outcome::Cancelled).then_some(bad)
    }

    fn trips(&self, Counts { calls, bad }: Counts) -> bool {
        calls >= self.min_calls
            && match self.trip {
                Trip::Ratio(ratio) => {
                    bad as f64 / calls as f64 > ratio || (bad == calls && bad > 0)
                }
                Trip::Count(count) => bad > count,
            }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    calls: u64,
    bad: u64,
}

#[derive(Clone, Copy, Debug, Default)]
enum Phase {
    #[default]
    Closed,
    Open {
        until: Nanos,
    },
    HalfOpen(Probing),
    Forced(Force),
}

#[derive(Clone, Copy, Debug)]
struct Probing {
    /// Tickets from this one on belong to this spell of probing, and any of them can decide it.
    first_ticket: u64,
    /// Probes under the newest ticket that are still out.
    out: u32,
    succeeded: u32,
    deadline: Nanos,
}

#[derive(Debug, Default)]
pub(super) struct Machine {
    phase: Phase,
    /// Steps that had calls, by the time at which they end, oldest first.
    steps: VecDeque<(Nanos, Counts)>,
    total: Counts,
    newest_ticket: u64,
}

impl Machine {
    pub(super) fn state(&self) -> BreakerState {
        match self.phase {
            Phase::Closed => BreakerState::Closed,
            Phase::Open { .. } => BreakerState::Open,
            Phase::HalfOpen(_) => BreakerState::HalfOpen,
            Phase::Forced(force) => BreakerState::Forced(force),
        }
    }

    /// When the breaker will first consider a call: 0 if it admits all.
    pub(super) fn shut_until(&self) -> Nanos {
        match self.phase {
            Phase::Closed | Phase::Forced(Force::Closed) => 0,
            Phase::Open { until } => until,
            Phase::HalfOpen(_) | Phase::Forced(Force::Open) => 1,
        }
    }

    /// Until when good calls cannot open the breaker, so that they can be reported late.
    pub(super) fn calm_until(&self, settings: &Settings) -> Nanos {
        match (self.phase, self.steps.back()) {
            (Phase::Closed, Some(&(end, _))) if self.total.calls >= settings.min_calls => end,
            _ => 0,
        }
    }

    /// Gives the call a ticket, or the time at which to try again if that is known.
    pub(super) fn admit(&mut self, settings: &Settings, now: Nanos) -> Result<u64, Option<Nanos>> {
        let deadline = now + settings.probe_timeout;
        match &mut self.phase {
            Phase::Closed | Phase::Forced(Force::Closed) => return Ok(NO_PROBE),
            Phase::Forced(Force::Open) => return Err(None),
            Phase::Open { until } if now < *until => return Err(Some(*until)),
            // The open time is over: this call is the first probe.
            Phase::Open { .. } => {
                self.newest_ticket += 1;
                let first_ticket = self.newest_ticket;
                self.phase =
                    Phase::HalfOpen(Probing { first_ticket, out: 1, succeeded: 0, deadline });
            }
            Phase::HalfOpen(probing) if probing.out + probing.succeeded < settings.probes => {
                *probing = Probing { out: probing.out + 1, deadline, ..*probing };
            }
            Phase::HalfOpen(probing) if now < probing.deadline => return Err(None),
            // The probes are overdue and lose their places, though not their say.
            Phase::HalfOpen(probing) => {
                self.newest_ticket += 1;
                *probing = Probing { out: 1, deadline, ..*probing };
            }
        }
        Ok(self.newest_ticket)
    }

    /// Takes a probe back, with its verdict if it reached one.
    pub(super) fn end_probe(
        &mut self,
        settings: &Settings,
        now: Nanos,
        ticket: u64,
        bad: Option<bool>,
    ) {
        let Phase::HalfOpen(probing) = &mut self.phase else { return };
        if ticket < probing.first_ticket {
            return;
        }
        probing.out -= u32::from(ticket == self.newest_ticket);
        probing.succeeded += u32::from(bad == Some(false));
        if bad == Some(true) {
            self.enter(Phase::Open { until: now + settings.open_for });
        } else if probing.succeeded >= settings.probes {
            self.enter(Phase::Closed);
        }
    }

    /// Counts a call. `late` gives the good calls of the newest step that are not yet counted; it
    /// is asked only when they matter.
    pub(super) fn count(
        &mut self,
        settings: &Settings,
        now: Nanos,
        bad: bool,
        late: impl Fn() -> u64,
    ) {
        if !matches!(self.phase, Phase::Closed) {
            return;
        }
        if self.steps.back().is_none_or(|&(end, _)| now >= end) {
            self.add(Counts { calls: late(), bad: 0 });
            self.start_step(settings, now);
        }
        self.add(Counts { calls: 1, bad: bad.into() });
        if settings.trips(self.total) {
            self.add(Counts { calls: late(), bad: 0 });
        }
        if settings.trips(self.total) {
            self.enter(Phase::Open { until: now + settings.open_for });
        }
    }

    pub(super) fn force(&mut self, force: Option<Force>) {
        self.enter(force.map_or(Phase::Closed, Phase::Forced));
    }

    /// Every change of phase starts the count afresh.
    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.steps.clear();
        self.total = Counts::default();
    }

    fn start_step(&mut self, settings: &Settings, now: Nanos) {
        let end = end_of_step(now, settings.step);
        while let Some((_, old)) = self.steps.pop_front_if(|(old, _)| *old + settings.window <= end)
        {
            self.total =
                Counts { calls: self.total.calls - old.calls, bad: self.total.bad - old.bad };
        }
        self.steps.push_back((end, Counts::default()));
    }

    fn add(&mut self, more: Counts) {
        if let Some((_, step)) = self.steps.back_mut() {
            for counts in [step, &mut self.total] {
                *counts = Counts { calls: counts.calls + more.calls, bad: counts.bad + more.bad };
            }
        }
    }
}
