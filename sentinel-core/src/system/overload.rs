//! Refuses inbound calls while the process shows a symptom of overload.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Probe, SystemUsage};
use crate::clock::{Clock, MILLISECOND, Nanos, SECOND, end_of_step};
use crate::gate::{Attempt, Completion, Gate, Hold, Receipt, Refusal};
use crate::limiter::Buckets;
use crate::plan::AnyState;

const BUCKET: Nanos = 500 * MILLISECOND;
/// Calls take the readings, so nothing samples unless a rule exists and traffic flows.
const SAMPLE_EVERY: Nanos = 250 * MILLISECOND;
/// After so long without a call, the last reading says nothing about the next.
const IDLE: Nanos = 5 * SECOND;
/// Some calls always pass, so that the process can show that it has recovered.
const SMALLEST_SHARE: f64 = 0.01;
/// Java's capacity for a service that has yet to finish a call.
const UNTRIED_CAPACITY: f64 = 10.0;

/// A symptom with its threshold.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Symptom {
    Latency(Nanos),
    Load(f64),
    Cpu(f64),
}

pub(crate) struct Overload {
    symptom: Symptom,
    vitals: Arc<Mutex<Vitals>>,
    probe: Probe,
    clock: Clock,
}

#[derive(Default)]
struct Vitals {
    finished: Buckets<Finished, 20, BUCKET>,
    in_flight: u64,
    sampled: Option<Nanos>,
    usage: SystemUsage,
    /// The share of calls to refuse, and the fraction of a call that is owed to it.
    shed: f64,
    owed: f64,
}

#[derive(Clone, Copy, Default)]
struct Finished {
    calls: u64,
    latency: Nanos,
}

impl Overload {
    pub(crate) fn new(symptom: Symptom, state: &AnyState, probe: Probe, clock: Clock) -> Self {
        Self { symptom, vitals: state.get(), probe, clock }
    }

    /// Takes a reading if one is due, and returns how long ago the one before was.
    fn sample(&self, vitals: &mut Vitals, now: Nanos) -> Option<Nanos> {
        let age = vitals.sampled.map_or(IDLE, |sampled| now.saturating_sub(sampled));
        (age >= SAMPLE_EVERY).then(|| {
            (vitals.sampled, vitals.usage) = (Some(now), (self.probe)());
            age
        })
    }
}

impl Vitals {
    fn slower_than(&mut self, limit: Nanos, now: Nanos) -> bool {
        let [current, previous, ..] = self.finished.roll(now);
        let calls = u128::from(current.calls + previous.calls);
        u128::from(current.latency) + u128::from(previous.latency) > u128::from(limit) * calls
    }

    /// How many calls fit in flight without queueing, by Little's law: the best throughput of the
    /// last 10 s times the best latency. Only means of busy half seconds count as a latency, or a
    /// few very fast replies would shrink the estimate to nothing.
    fn capacity(&mut self, now: Nanos) -> f64 {
        let buckets = self.finished.roll(now);
        let most = buckets.iter().map(|bucket| bucket.calls).max().unwrap_or(0);
        let busy = buckets.iter().filter(|bucket| bucket.calls > most / 2);
        let best = busy.map(|bucket| bucket.latency as f64 / bucket.calls as f64).reduce(f64::min);
        best.map_or(UNTRIED_CAPACITY, |latency| most as f64 * latency / BUCKET as f64)
    }

    /// Scales the admitted share by how far the CPU is from its target.
    fn steer(&mut self, target: f64) {
        let change = self.usage.cpu.map_or(2.0, |cpu| (target / cpu).min(2.0));
        self.shed = 1.0 - ((1.0 - self.shed) * change).clamp(SMALLEST_SHARE, 1.0);
    }

    fn sheds_this_call(&mut self) -> bool {
        self.owed += self.shed;
        let sheds = self.owed >= 1.0;
        self.owed = self.owed.fract();
        sheds
    }
}

impl Gate for Overload {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        let vitals = &mut *self.vitals.lock();
        let now = self.clock.now();
        match self.symptom {
            Symptom::Latency(limit) if vitals.slower_than(limit, now) => {
                return Err(Refusal::until(Some(end_of_step(now, BUCKET) + BUCKET), now));
            }
            Symptom::Latency(_) => {}
            Symptom::Load(limit) => {
                self.sample(vitals, now);
                if vitals.usage.load.is_some_and(|load| load > limit)
                    && vitals.in_flight as f64 > vitals.capacity(now).max(1.0)
                {
                    return Err(Refusal::after(None));
                }
            }
            Symptom::Cpu(target) => {
                if let Some(age) = self.sample(vitals, now) {
                    vitals.shed = if age >= IDLE { 0.0 } else { vitals.shed };
                    vitals.steer(target);
                }
                return if vitals.sheds_this_call() { Err(Refusal::after(None)) } else { Ok(()) };
            }
        }
        vitals.in_flight += 1;
        attempt.keep(Hold::Outcome, 0, now);
        Ok(())
    }

    fn refund(&self, _: &Receipt, _: u64) {
        self.vitals.lock().in_flight -= 1;
    }

    // A body that streams on is not work in progress, so the call ends here rather than at release.
    fn complete(&self, _: &Receipt, call: &Completion) {
        let mut vitals = self.vitals.lock();
        vitals.in_flight -= 1;
        vitals.finished.update(call.now, |bucket| {
            bucket.calls += call.count;
            bucket.latency = bucket.latency.saturating_add(call.latency);
        });
    }
}
