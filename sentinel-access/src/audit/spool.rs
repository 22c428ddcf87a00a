//! Holds records between the requests and the sink, and accounts for each.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::{error, info};

use super::{Counts, Record, Sink};

const MAX_BATCH: usize = 4096;
/// Records gather for this long, so that a request seldom has a thread to wake.
const LINGER: Duration = Duration::from_millis(20);
const RETRY_AFTER: Duration = Duration::from_millis(250);

pub(crate) struct Spool {
    state: Mutex<State>,
    changed: Condvar,
    capacity: u64,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Record>,
    /// `waiting` includes the batch that the sink has.
    counts: Counts,
    /// Whether the log says already that records are being lost.
    is_losing: bool,
    is_closed: bool,
}

impl Spool {
    pub(super) fn new(capacity: usize) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), capacity: capacity as u64 }
    }

    pub(super) fn counts(&self) -> Counts {
        self.state.lock().counts
    }

    /// Never waits for the sink. A full spool keeps its old records and loses the new one.
    pub(crate) fn push(&self, record: Record) {
        let mut state = self.state.lock();
        if state.is_closed || state.counts.waiting >= self.capacity {
            state.counts.lost += 1;
            let is_news = !std::mem::replace(&mut state.is_losing, true);
            let why = if state.is_closed { "closed" } else { "full" };
            drop(state);
            if is_news {
                error!("audit records are being lost: the spool is {why}");
            }
            return;
        }
        state.queue.push_back(record);
        state.counts.waiting += 1;
        if state.counts.waiting == 1 {
            self.changed.notify_all();
        }
    }

    /// Runs until the spool is closed.
    pub(super) fn drain_into(&self, mut sink: impl Sink) {
        let (mut batch, mut is_failing) = (Vec::new(), false);
        let mut state = self.state.lock();
        loop {
            self.changed.wait_while(&mut state, |it| it.counts.waiting == 0 && !it.is_closed);
            if is_failing || state.queue.len() < MAX_BATCH {
                self.changed.wait_for(&mut state, if is_failing { RETRY_AFTER } else { LINGER });
            }
            if state.is_closed {
                return;
            }
            let room = MAX_BATCH.saturating_sub(batch.len()).min(state.queue.len());
            batch.extend(state.queue.drain(..room));
            let offered = batch.len();
            is_failing =
                MutexGuard::unlocked(&mut state, || offer(&mut sink, &mut batch, is_failing));
            if state.is_closed {
                return;
            }
            let written = offered.saturating_sub(batch.len()) as u64;
            state.counts.written += written;
            state.counts.waiting -= written;
            self.changed.notify_all();
            if state.counts.waiting <= self.capacity / 2 && std::mem::take(&mut state.is_losing) {
                let lost = state.counts.lost;
                MutexGuard::unlocked(&mut state, || error!(lost, "the audit spool has room again"));
            }
        }
    }

    pub(super) fn close(&self, patience: Duration) -> Counts {
        let mut state = self.state.lock();
        self.changed.notify_all();
        self.changed.wait_while_for(&mut state, |state| state.counts.waiting > 0, patience);
        if state.is_closed {
            return state.counts;
        }
        let Counts { written, waiting, lost } = state.counts;
        let counts = Counts { written, waiting: 0, lost: lost + waiting };
        *state = State { counts, is_closed: true, ..State::default() };
        self.changed.notify_all();
        drop(state);
        if counts.lost > 0 {
            error!(written, lost = counts.lost, "the audit closed with records lost");
        }
        counts
    }
}

/// Tells whether the sink failed. An outage is two lines in the log, however long it lasts.
fn offer(sink: &mut impl Sink, batch: &mut Vec<Record>, was_failing: bool) -> bool {
    let outcome = sink.write(batch).inspect(|()| batch.clear());
    match (&outcome, was_failing) {
        (Err(error), false) => error!(%error, "the audit sink failed; records wait in the spool"),
        (Ok(()), true) => info!("the audit sink has recovered"),
        _ => {}
    }
    outcome.is_err()
}
