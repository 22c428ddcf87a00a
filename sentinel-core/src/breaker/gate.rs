//! A circuit breaker under threads. While all is well, calls take no lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::machine::{Machine, NO_PROBE};
use super::settings::Settings;
use super::{BreakerEvent, BreakerState, Listeners};
use crate::blocked::Cause;
use crate::clock::{Clock, Nanos};
use crate::gate::{Attempt, Closed, Completion, Express, Gate, Hold, Receipt, Refusal};
use crate::plan::AnyState;
use crate::rules::{Breaker, Force};
use crate::stats::Count;
use crate::sync::{AtomicU64, Mutex};

/// The good calls of one thread, which the machine learns of only when they matter.
#[derive(Default)]
#[repr(align(64))]
struct Unreported {
    calls: Count,
    reported: AtomicU64,
}

impl Unreported {
    fn report(&self) -> u64 {
        let calls = self.calls.get();
        calls - self.reported.swap(calls, Relaxed)
    }

    fn is_empty(&self) -> bool {
        self.calls.get() == self.reported.load(Relaxed)
    }
}

/// A breaker's state, which outlives changes to its rule.
#[derive(Default)]
struct Circuit {
    /// Copies of the machine's, for reading without the lock.
    shut_until: Arc<AtomicU64>,
    calm_until: AtomicU64,
    locked: CachePadded<Mutex<(Machine, Vec<Arc<Unreported>>)>>,
}

#[derive(Clone)]
pub(crate) struct BreakerGate {
    settings: Settings,
    /// The rule's own `force`, which overrides the machine and leaves it alone.
    pinned: Option<Force>,
    enforced_timeout: Option<Nanos>,
    circuit: Arc<Circuit>,
    unreported: Option<Arc<Unreported>>,
    pub(super) cause: Arc<Cause>,
    clock: Clock,
    listeners: Arc<Listeners>,
}

impl BreakerGate {
    pub(crate) fn new(
        rule: &Breaker,
        state: &AnyState,
        cause: Arc<Cause>,
        clock: Clock,
        listeners: Arc<Listeners>,
    ) -> Self {
        let (settings, pinned) = (Settings::new(rule), rule.force);
        let enforced_timeout = settings.timeout.filter(|_| !rule.dry_run);
        Self {
            settings,
            pinned,
            enforced_timeout,
            circuit: state.get(),
            unreported: None,
            cause,
            clock,
            listeners,
        }
    }

    pub(super) fn state(&self) -> BreakerState {
        self.pinned.map_or_else(|| self.circuit.locked.lock().0.state(), BreakerState::Forced)
    }

    pub(super) fn force(&self, force: Option<Force>) {
        self.change(|machine, _| machine.force(force));
    }

    /// Works the machine under its lock, then publishes the result.
    #[inline(never)]
    fn change<T>(&self, work: impl FnOnce(&mut Machine, &dyn Fn() -> u64) -> T) -> T {
        let mut locked = self.circuit.locked.lock();
        let (machine, threads) = &mut *locked;
        let from = machine.state();
        let result = work(machine, &|| threads.iter().map(|calls| calls.report()).sum());
        let to = machine.state();
        self.circuit.shut_until.store(machine.shut_until(), Relaxed);
        self.circuit.calm_until.store(machine.calm_until(&self.settings), Relaxed);
        drop(locked);
        if from != to {
            let (resource, rule) = (&self.cause.resource, &self.cause.rule);
            self.listeners.tell(&BreakerEvent { resource, rule, from, to });
        }
        result
    }
}

impl Gate for BreakerGate {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        let ticket = match (self.pinned, self.circuit.shut_until.load(Relaxed)) {
            (Some(Force::Open), _) => return Err(Refusal::after(None)),
            (Some(Force::Closed), _) => return Ok(()),
            (None, 0) => NO_PROBE,
            (None, until) => {
                let now = self.clock.now();
                let verdict = match now < until {
                    true => Err(Some(until)),
                    false => self.change(|machine, _| machine.admit(&self.settings, now)),
                };
                verdict.map_err(|retry_at| Refusal::until(retry_at, now))?
            }
        };
        attempt.keep(Hold::Outcome, ticket, 0);
        Ok(())
    }

    fn refund(&self, receipt: &Receipt, _: u64) {
        if receipt.key != NO_PROBE {
            self.change(|machine, _| machine.end_probe(&self.settings, 0, receipt.key, None));
        }
    }

    fn complete(&self, receipt: &Receipt, call: &Completion) {
        match (receipt.key, self.settings.judge(call), &self.unreported) {
            (NO_PROBE, None, _) => {}
            (NO_PROBE, Some(false), Some(unreported))
                if call.now < self.circuit.calm_until.load(Relaxed) =>
            {
                unreported.calls.add(call.at_home, 1);
            }
            (NO_PROBE, Some(bad), _) => {
                self.change(|machine, late| {
                    machine.count(&self.settings, self.clock.now(), bad, late);
                });
            }
            (ticket, bad, _) => self.change(|machine, _| {
                machine.end_probe(&self.settings, self.clock.now(), ticket, bad);
            }),
        }
    }

    fn timeout(&self) -> Option<Nanos> {
        self.enforced_timeout
    }

    fn express(self: Arc<Self>) -> Option<Express> {
        self.pinned.is_none().then(|| Express::Breaker(Closed(self.circuit.shut_until.clone())))
    }

    fn for_thread(&self) -> Option<Arc<dyn Gate>> {
        let unreported = Arc::<Unreported>::default();
        let threads = &mut self.circuit.locked.lock().1;
        threads.retain(|calls| Arc::strong_count(calls) > 1 || !calls.is_empty());
        threads.push(unreported.clone());
        Some(Arc::new(Self { unreported: Some(unreported), ..self.clone() }))
    }
}
