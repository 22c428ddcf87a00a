//! When a circuit breaker opens, probes and closes.

use std::collections::VecDeque;

use super::BreakerState;
use super::settings::Settings;
use crate::clock::{Nanos, end_of_step};
use crate::rules::Force;

/// The ticket of a call that is no probe.
pub(super) const NO_PROBE: u64 = 0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub(super) calls: u64,
    pub(super) bad: u64,
}

#[derive(Clone, Copy, Debug, Default)]
enum Phase {
    #[default]
    Closed,
    Open {
        until: Nanos,
    },
    HalfOpen(Probing),
    Recovering(Trial),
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

#[derive(Clone, Copy, Debug)]
struct Trial {
    until: Nanos,
    /// The fraction of a call that the share has earned.
    credit: f64,
    ended: Counts,
}

#[derive(Debug, Default)]
pub(super) struct Machine {
    phase: Phase,
    /// Steps that had calls, by the time at which they end, oldest first.
    steps: VecDeque<(Nanos, Counts)>,
    total: Counts,
    newest_ticket: u64,
    /// Since when the counts have been over the threshold.
    tripping_since: Option<Nanos>,
    /// Openings since the last healthy window, and when the breaker last closed.
    openings: u32,
    closed_at: Nanos,
}

impl Machine {
    pub(super) fn state(&self) -> BreakerState {
        match self.phase {
            Phase::Closed => BreakerState::Closed,
            Phase::Open { .. } => BreakerState::Open,
            Phase::HalfOpen(_) => BreakerState::HalfOpen,
            Phase::Recovering(_) => BreakerState::Recovering,
            Phase::Forced(force) => BreakerState::Forced(force),
        }
    }

    /// When the breaker will first consider a call: 0 if it admits all.
    pub(super) fn shut_until(&self) -> Nanos {
        match self.phase {
            Phase::Closed | Phase::Forced(Force::Closed) => 0,
            Phase::Open { until } => until,
            Phase::HalfOpen(_) | Phase::Recovering(_) | Phase::Forced(Force::Open) => 1,
        }
    }

    /// Until when good calls cannot open the breaker, so that they can be reported late.
    pub(super) fn calm_until(&self, settings: &Settings) -> Nanos {
        match (self.phase, self.steps.back()) {
            _ if self.tripping_since.is_some() => 0,
            (Phase::Closed, Some(&(end, _))) if self.total.calls >= settings.min_calls => end,
            _ => 0,
        }
    }

    /// Gives the call a ticket, or the time at which to try again if that is known.
    pub(super) fn admit(&mut self, settings: &Settings, now: Nanos) -> Result<u64, Option<Nanos>> {
        self.end_trial(settings, now);
        let deadline = now + settings.probe_timeout;
        match &mut self.phase {
            Phase::Closed | Phase::Forced(Force::Closed) => return Ok(NO_PROBE),
            Phase::Forced(Force::Open) => return Err(None),
            Phase::Open { until } if now < *until => return Err(Some(*until)),
            Phase::Recovering(trial) => {
                // A little extra, or ten tenths would not make one.
                trial.credit += settings.recovery.map_or(1.0, |recovery| recovery.share) + 1e-9;
                if trial.credit < 1.0 {
                    return Err(None);
                }
                trial.credit -= 1.0;
            }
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
        if let (Phase::Recovering(trial), Some(bad)) = (&mut self.phase, bad)
            && ticket == self.newest_ticket
        {
            trial.ended =
                Counts { calls: trial.ended.calls + 1, bad: trial.ended.bad + u64::from(bad) };
            return self.end_trial(settings, now);
        }
        let Phase::HalfOpen(probing) = &mut self.phase else { return };
        if ticket < probing.first_ticket {
            return;
        }
        probing.out -= u32::from(ticket == self.newest_ticket);
        probing.succeeded += u32::from(bad == Some(false));
        match (bad, settings.recovery) {
            (Some(true), _) => self.open(settings, now),
            _ if probing.succeeded < settings.probes => {}
            (_, None) => self.close(now),
            (_, Some(recovery)) => {
                self.newest_ticket += 1;
                let (until, credit) = (now + recovery.lasts, 1.0 - recovery.share);
                self.enter(Phase::Recovering(Trial { until, credit, ended: Counts::default() }));
            }
        }
    }

    /// Judges a recovery whose time is up, once any of its calls has ended.
    fn end_trial(&mut self, settings: &Settings, now: Nanos) {
        let Phase::Recovering(trial) = self.phase else { return };
        match settings.recovery {
            Some(_) if now < trial.until || trial.ended.calls == 0 => {}
            Some(recovery) if !recovery.has_succeeded(trial.ended) => self.open(settings, now),
            _ => self.close(now),
        }
    }

    fn open(&mut self, settings: &Settings, now: Nanos) {
        if matches!(self.phase, Phase::Closed) && now >= self.closed_at + settings.window {
            self.openings = 0;
        }
        self.enter(Phase::Open { until: now + settings.open_for(self.openings) });
        self.openings = self.openings.saturating_add(1);
    }

    fn close(&mut self, now: Nanos) {
        self.closed_at = now;
        self.enter(Phase::Closed);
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
        self.tripping_since =
            settings.trips(self.total).then(|| self.tripping_since.unwrap_or(now));
        // Bad calls that only linger in the window do not show that the trouble has lasted.
        let is_fresh = bad || settings.held_for == 0;
        if is_fresh && self.tripping_since.is_some_and(|since| now >= since + settings.held_for) {
            self.open(settings, now);
        }
    }

    pub(super) fn force(&mut self, force: Option<Force>) {
        self.openings = 0;
        self.enter(force.map_or(Phase::Closed, Phase::Forced));
    }

    /// Every change of phase starts the count afresh.
    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.steps.clear();
        (self.total, self.tripping_since) = Default::default();
    }

    fn start_step(&mut self, settings: &Settings, now: Nanos) {
        let end = end_of_step(now, settings.step);
        while let Some((_, old)) = self.steps.pop_front_if(|(old, _)| *old + settings.window <= end)
        {
            self.total =
                Counts { calls: self.total.calls - old.calls, bad: self.total.bad - old.bad };
        }
        self.tripping_since.take_if(|_| self.steps.is_empty());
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
