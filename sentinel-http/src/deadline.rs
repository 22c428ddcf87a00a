use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use sentinel_core::{Entry, TimedOut};
use tokio::time::{Instant, Sleep, sleep};

/// The end of the time that a breaker's `timeout` gives a call.
#[derive(Debug)]
pub struct Deadline {
    timer: Pin<Box<Sleep>>,
    after: Duration,
}

impl Deadline {
    /// The deadline of a call that starts now, if it has one.
    #[inline]
    pub fn of(entry: &Entry) -> Option<Self> {
        entry.timeout().map(|after| Self { timer: Box::pin(sleep(after)), after })
    }

    /// Ready once the time is up.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<TimedOut> {
        // The timer does not fire in a task whose work spends tokio's whole budget at every poll.
        let is_up =
            self.timer.as_mut().poll(cx).is_ready() || self.timer.deadline() <= Instant::now();
        if is_up { Poll::Ready(TimedOut { after: self.after }) } else { Poll::Pending }
    }
}
