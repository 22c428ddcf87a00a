//! Pauses between attempts.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(500);

/// Doubles up to a limit. Each pause is cut by up to half at random, so that a fleet that lost
/// its server at one moment does not return at one moment.
#[derive(Debug)]
pub(crate) struct Backoff {
    next: Duration,
    max: Duration,
}

impl Backoff {
    pub(crate) fn new(max: Duration) -> Self {
        Self { next: FIRST.min(max), max }
    }

    pub(crate) fn next_pause(&mut self) -> Duration {
        let pause = self.next;
        self.next = pause.saturating_mul(2).min(self.max);
        pause - (pause / 2).mul_f64(fastrand::f64())
    }

    pub(crate) fn reset(&mut self) {
        *self = Self::new(self.max);
    }
}
