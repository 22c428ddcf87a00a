//! Time as the engine sees it: monotonic nanoseconds since the Unix epoch.

mod system;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub(crate) use self::system::{last_tick, recent, wall};

/// A moment since the epoch, or a span, in nanoseconds.
pub(crate) type Nanos = u64;

pub(crate) const MILLISECOND: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1_000 * MILLISECOND;

/// Converts a span, capped at some 290 years so that adding two cannot overflow.
pub(crate) fn nanos(span: Duration) -> Nanos {
    span.as_nanos().min(u128::from(Nanos::MAX / 2)) as Nanos
}

/// The end of the epoch-aligned span of length `step` that holds `now`.
pub(crate) fn end_of_step(now: Nanos, step: Nanos) -> Nanos {
    now - now % step + step
}

/// A clock that moves only when told to, for tests and simulations. Clones share one time.
///
/// ```
/// use std::time::Duration;
/// use sentinel_core::{ManualClock, Sentinel};
///
/// let clock = ManualClock::new();
/// let sentinel = Sentinel::builder().clock(clock.clone()).build();
/// sentinel.load("resources: [{ match: mail, limits: [{ rate: 1/day }] }]".parse()?);
///
/// assert!(sentinel.prepare("mail").try_enter().is_ok());
/// assert!(sentinel.prepare("mail").try_enter().is_err());
/// clock.advance(Duration::from_hours(24));
/// assert!(sentinel.prepare("mail").try_enter().is_ok());
/// # Ok::<(), sentinel_core::rules::RuleError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManualClock(Arc<AtomicU64>);

impl ManualClock {
    /// A clock that stands at the epoch.
    pub fn new() -> Self {
        Self::default()
    }

    /// A clock that stands at this time since the epoch.
    pub fn at(since_epoch: Duration) -> Self {
        Self(Arc::new(AtomicU64::new(nanos(since_epoch))))
    }

    /// The time since the epoch.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }

    /// Moves the clock on to this time since the epoch. It never goes back.
    pub fn set(&self, since_epoch: Duration) {
        self.0.fetch_max(nanos(since_epoch), Relaxed);
    }

    /// Moves the clock on.
    pub fn advance(&self, by: Duration) {
        self.0.update(Relaxed, Relaxed, |now| nanos(Duration::from_nanos(now + nanos(by))));
    }
}

/// The system's clock, unless a manual one replaces it.
#[derive(Clone, Debug)]
pub(crate) struct Clock(Option<ManualClock>);

impl Clock {
    pub(crate) fn new(manual: Option<ManualClock>) -> Self {
        if manual.is_none() {
            // Calibrates now rather than in the first call.
            system::now();
        }
        Self(manual)
    }

    pub(crate) fn is_manual(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        self.0.as_ref().map_or_else(system::now, |manual| manual.0.load(Relaxed))
    }

    /// The time since the epoch as people's clocks have it, which the system's can drift from.
    pub(crate) fn wall(&self) -> Duration {
        self.0.as_ref().map_or_else(system::wall, ManualClock::now)
    }

    /// When to look at the wall clock again, for a change that is this far off by it.
    pub(crate) fn after_wall_time(&self, wait: Duration) -> Nanos {
        // A wall clock can be set, and is then followed within this time.
        let longest = if self.is_manual() { wait } else { Duration::from_mins(1) };
        self.now() + nanos(wait.min(longest))
    }

    /// The latest that the true time can have been when [`recent`] gave `reading`.
    pub(crate) fn latest_for(&self, reading: Nanos, now: Nanos) -> Nanos {
        match self.0 {
            Some(_) => reading,
            None => reading.max(now.min(system::stale_until())),
        }
    }
}
