use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use super::{Attempt, Balance, Gate, Hold, Receipt, Refusal};
use crate::key::Subject;
use crate::limiter::{InFlight, Limiter};
use crate::plan::AnyState;

/// One concurrency limit for every call that reaches the gate. Its state is a word, so threads
/// need no lock to share it.
pub(crate) struct Slots {
    limiter: InFlight,
    in_flight: Arc<CachePadded<AtomicU64>>,
}

impl Slots {
    pub(crate) fn new(limiter: InFlight, state: &AnyState) -> Self {
        Self { limiter, in_flight: state.get() }
    }
}

impl Gate for Slots {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        let take = |mut taken| self.limiter.take(&mut taken, 0, attempt.ask).ok().map(|_| taken);
        self.in_flight.try_update(Acquire, Relaxed, take).map_err(|_| Refusal::after(None))?;
        attempt.keep(Hold::Slot, 0, 0);
        Ok(())
    }

    fn refund(&self, receipt: &Receipt, _: u64) {
        self.release(receipt);
    }

    fn release(&self, _: &Receipt) {
        self.in_flight.fetch_sub(1, Release);
    }

    fn balance(&self, _: &Subject<'_>) -> Option<Balance> {
        Some(Balance::of(&self.limiter, &mut self.in_flight.load(Relaxed), 0, 0))
    }
}
