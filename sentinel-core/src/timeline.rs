//! An engine on a clock of its own, for replaying calls.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Admission, Entry, ManualClock, Outcome, Sentinel};

/// Holds admitted calls, and ends each at its own moment as time moves on.
///
/// ```
/// use std::time::Duration;
/// use sentinel_core::{Outcome, Timeline};
///
/// let mut timeline = Timeline::starting_at(Duration::ZERO);
/// timeline.engine().load("resources: [{ match: db, limits: [{ concurrency: 1 }] }]".parse()?);
/// let db = timeline.engine().resource("db");
///
/// timeline.start(db.prepare().admit()?, Duration::from_secs(2), Outcome::Success);
/// assert!(db.try_enter().is_err());
/// timeline.run_until(Duration::from_secs(2));
/// assert!(db.try_enter().is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Timeline {
    engine: Sentinel,
    clock: ManualClock,
    /// By the time at which they end, then by admission.
    in_flight: BTreeMap<(Duration, u64), (Entry, Outcome)>,
    admitted: u64,
}

impl Timeline {
    /// An engine with no rules, at this time since the epoch.
    pub fn starting_at(time: Duration) -> Self {
        let clock = ManualClock::at(time);
        let engine = Sentinel::builder().clock(clock.clone()).build();
        Self { engine, clock, in_flight: BTreeMap::new(), admitted: 0 }
    }

    /// The engine to put calls to.
    pub fn engine(&self) -> &Sentinel {
        &self.engine
    }

    /// How many calls have yet to end.
    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// Starts a call after any wait. It ends as given or at its time-out, and this tells which.
    pub fn start(&mut self, admission: Admission, lasts: Duration, outcome: Outcome) -> Outcome {
        let (wait, entry) = match admission {
            Admission::Now(entry) => (Duration::ZERO, entry),
            Admission::Queued(queued) => (queued.wait(), queued.start()),
        };
        let (lasts, outcome) = match entry.timeout() {
            Some(timeout) if lasts > timeout => (timeout, Outcome::TimedOut),
            _ => (lasts, outcome),
        };
        self.admitted += 1;
        self.in_flight.insert((self.clock.now() + wait + lasts, self.admitted), (entry, outcome));
        outcome
    }

    /// Moves on to `time`, ending the calls that are due by then.
    pub fn run_until(&mut self, time: Duration) {
        while let Some(due) = self.in_flight.first_entry().filter(|call| call.key().0 <= time) {
            self.clock.set(due.key().0);
            let (mut entry, outcome) = due.remove();
            entry.record(outcome);
        }
        self.clock.set(time);
    }

    /// Moves on until the last call has ended.
    pub fn run_out(&mut self) {
        if let Some((&(last, _), _)) = self.in_flight.last_key_value() {
            self.run_until(last);
        }
    }
}
