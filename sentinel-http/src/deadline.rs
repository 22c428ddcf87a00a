use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use sentinel_core::{Entry, TimedOut};
use tokio::time::{Instant, Sleep, sleep_until};

/// The end of the time that a breaker's `timeout` gives a call.
#[derive(Debug)]
pub struct Deadline {
    at: Instant,
    after: Duration,
    /// A call that never waits needs none.
    timer: Option<Pin<Box<Sleep>>>,
}

impl Deadline {
    /// The deadline of a call that starts now, if it has one.
    #[inline]
    pub fn of(entry: &Entry) -> Option<Self> {
        let after = entry.timeout()?;
        Some(Self { at: Instant::now().checked_add(after)?, after, timer: None })
    }

    /// Ready once the time is up.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<TimedOut> {
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(self.at)));
        // The timer does not fire in a task whose work spends tokio's whole budget at every poll.
        let is_up = timer.as_mut().poll(cx).is_ready() || self.at <= Instant::now();
        if is_up { Poll::Ready(TimedOut { after: self.after }) } else { Poll::Pending }
    }
}
