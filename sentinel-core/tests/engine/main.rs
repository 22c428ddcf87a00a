//! The engine's behaviour through its public API, on a manual clock.

mod adaptive;
mod allocation;
mod breakers;
mod concurrency;
mod context;
mod fallbacks;
mod java;
mod keys;
mod matching;
mod models;
mod pacing;
mod rates;
mod recovery;
mod reloads;
mod rollout;
mod schedules;
mod shaping;
mod system;
mod threads;
mod tiers;

use std::time::Duration;

use sentinel_core::{Admission, Builder, Entry, Key, ManualClock, Reason, Sentinel};

/// A whole day since the epoch, so that every window starts here.
const START: Duration = Duration::from_hours(24 * 20_000);

struct Rig {
    sentinel: Sentinel,
    clock: ManualClock,
}

/// An engine with these rules, in either spelling.
fn rig(rules: &str) -> Rig {
    rig_from(Sentinel::builder(), rules)
}

/// An engine in which resource `a` has these limits.
fn limited(limits: &str) -> Rig {
    rig(&policy(limits))
}

fn policy(limits: &str) -> String {
    format!("resources: [{{ match: a, limits: [{limits}] }}]")
}

fn rig_from(builder: Builder, rules: &str) -> Rig {
    let clock = ManualClock::at(START);
    let rig = Rig { sentinel: builder.clock(clock.clone()).build(), clock };
    rig.load(rules);
    rig
}

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

impl Rig {
    fn load(&self, rules: &str) {
        self.sentinel.load(rules.parse().unwrap_or_else(|error| panic!("{error}")));
    }

    fn advance(&self, milliseconds: u64) {
        self.clock.advance(ms(milliseconds));
    }

    #[track_caller]
    fn enter(&self, resource: &str) -> Entry {
        self.sentinel.prepare(resource).try_enter().unwrap()
    }

    fn refusal(&self, resource: &str) -> Option<Reason> {
        self.sentinel.prepare(resource).try_enter().err().map(|blocked| blocked.reason())
    }

    /// How many of so many calls pass.
    fn passes(&self, resource: &str, calls: usize) -> usize {
        (0..calls).filter(|_| self.refusal(resource).is_none()).count()
    }

    /// The same for calls to `a` with one argument.
    fn passes_with(&self, key: &dyn Key, calls: usize) -> usize {
        (0..calls).filter(|_| self.sentinel.prepare("a").args(&[key]).try_enter().is_ok()).count()
    }

    /// How long a call to `a` has to wait, if it is admitted.
    fn wait(&self) -> Option<Duration> {
        self.sentinel.prepare("a").admit().ok().map(started)
    }
}

/// Lets an admitted call run, and returns its wait.
fn started(admission: Admission) -> Duration {
    let Admission::Queued(queued) = admission else { return Duration::ZERO };
    let wait = queued.wait();
    queued.start();
    wait
}
