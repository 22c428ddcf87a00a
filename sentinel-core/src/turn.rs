//! Waiting for a queued call's turn.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tokio::time::{Sleep, sleep};

use crate::{Admission, Entry, Queued};

pin_project! {
    /// The future of awaiting a [`Queued`] call. Dropping it gives back all that the call took.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct Turn {
        #[pin]
        wait: Sleep,
        queued: Option<Queued>,
    }
}

impl IntoFuture for Queued {
    type Output = Entry;
    type IntoFuture = Turn;

    fn into_future(self) -> Turn {
        Turn { wait: sleep(self.wait()), queued: Some(self) }
    }
}

impl Future for Turn {
    type Output = Entry;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Entry> {
        let this = self.project();
        ready!(this.wait.poll(cx));
        Poll::Ready(this.queued.take().expect("polled after completion").start())
    }
}

impl Admission {
    /// Waits for the call's turn, if it has to.
    #[inline]
    pub async fn entry(self) -> Entry {
        match self {
            Self::Now(entry) => entry,
            Self::Queued(queued) => queued.await,
        }
    }
}
