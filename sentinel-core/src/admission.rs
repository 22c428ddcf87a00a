//! The engine's yes, and the wait that can come with it.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::clock::nanos;
use crate::cluster::Answer;
use crate::gate::Refusal;
use crate::held::Held;
use crate::{Blocked, Entry};

/// The engine's yes. The engine never sleeps: where a call has to wait, it says so.
#[derive(Debug)]
#[must_use]
pub enum Admission {
    /// The call may start at once.
    Now(Entry),
    /// The call has a place in a queue, or awaits a token server's answer.
    Queued(Queued),
}

impl Admission {
    #[inline(always)]
    pub(crate) fn new(mut entry: Entry) -> Self {
        match entry.is_queued() {
            true => Self::Queued(Queued::new(entry)),
            false => Self::Now(entry),
        }
    }

    /// Waits for the call's turn, if it has to. Only a token server can still refuse it.
    #[cfg(feature = "tokio")]
    #[inline]
    pub async fn entry(self) -> Result<Entry, Blocked> {
        match self {
            Self::Now(entry) => Ok(entry),
            Self::Queued(queued) => queued.await,
        }
    }
}

impl Entry {
    /// Puts the thread to sleep if the call has to wait.
    #[inline(always)]
    pub(crate) fn after_sleeping(mut self) -> Result<Self, Blocked> {
        if self.is_queued() { Queued::new(self).sleep() } else { Ok(self) }
    }

    #[inline]
    fn is_queued(&mut self) -> bool {
        self.held.get_mut().is_some_and(Held::is_queued)
    }
}

/// A call that must wait for its turn. Dropping it gives back all that it took.
#[derive(Debug)]
#[must_use]
pub struct Queued {
    entry: Option<Entry>,
    /// A call that a token server may yet refuse has not been counted as passed.
    counted: bool,
}

impl Queued {
    #[cold]
    fn new(mut entry: Entry) -> Self {
        let counted = entry.held.fill().questions.get_mut().is_empty();
        Self { entry: Some(entry), counted }
    }

    /// How long to wait, counted from the decision.
    pub fn wait(&self) -> Duration {
        let held = self.entry.as_ref().and_then(|entry| entry.held.get());
        Duration::from_nanos(held.map_or(0, |held| held.wait))
    }

    /// Starts the call, for a caller that has waited by a clock of its own. It asks no token server.
    pub fn start(mut self) -> Entry {
        let mut entry = self.entry.take().expect("only `start` takes the entry");
        entry.held.fill().questions.get_mut().clear();
        if !self.counted {
            entry.lane.pass_anywhere();
        }
        entry
    }

    fn sleep(mut self) -> Result<Entry, Blocked> {
        pollster::block_on(poll_fn(|cx| self.poll_answers(cx)))?;
        std::thread::sleep(self.wait());
        Ok(self.start())
    }

    fn poll_answers(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Blocked>> {
        let entry = self.entry.as_mut().expect("only `start` takes the entry");
        let held = entry.held.fill();
        while let Some(question) = held.questions.get_mut().last_mut() {
            let answer = ready!(question.answer.as_mut().poll(cx));
            let (step, key) = (question.step, question.key.take());
            held.questions.get_mut().pop();
            match answer {
                Answer::Pass => {}
                Answer::Wait(wait) => held.wait = held.wait.max(nanos(wait)),
                Answer::Refuse(retry_after) => {
                    let refusal = Refusal::after(retry_after.map(nanos)).of_key(key.as_deref());
                    return Poll::Ready(Err(held.plan().refuse(step, refusal)));
                }
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        let Some(mut entry) = self.entry.take() else { return };
        entry.held.fill().refund();
        if self.counted { entry.cancel_on_drop() } else { entry.erase() }
    }
}

#[cfg(feature = "tokio")]
pub(crate) mod turn {
    use std::pin::Pin;

    use pin_project_lite::pin_project;
    use tokio::time::{Sleep, sleep};

    use super::*;

    pin_project! {
        /// The future of awaiting a [`Queued`] call. Dropping it gives back all that the call took.
        #[derive(Debug)]
        #[must_use = "futures do nothing unless awaited"]
        pub struct Turn {
            #[pin]
            sleep: Sleep,
            queued: Option<Queued>,
        }
    }

    impl IntoFuture for Queued {
        type Output = Result<Entry, Blocked>;
        type IntoFuture = Turn;

        fn into_future(self) -> Turn {
            Turn { sleep: sleep(self.wait()), queued: Some(self) }
        }
    }

    impl Future for Turn {
        type Output = Result<Entry, Blocked>;

        fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
            let mut this = self.project();
            let mut queued = this.queued.take().expect("polled after completion");
            let before = queued.wait();
            let answered = queued.poll_answers(cx)?;
            if queued.wait() > before {
                this.sleep.set(sleep(queued.wait()));
            }
            // A timer takes a millisecond even for no wait at all.
            if answered.is_ready() && (queued.wait().is_zero() || this.sleep.poll(cx).is_ready()) {
                return Poll::Ready(Ok(queued.start()));
            }
            *this.queued = Some(queued);
            Poll::Pending
        }
    }
}
