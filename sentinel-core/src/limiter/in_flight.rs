use super::{Ask, Limiter, Verdict, take_now};
use crate::clock::Nanos;

/// Limits calls in flight. A batch is one call.
#[derive(Clone, Debug)]
pub(crate) struct InFlight {
    pub(crate) limit: u64,
    /// As in Java's flow rules, a batch needs room for its whole count although it takes one slot.
    pub(crate) batch_needs_room: bool,
}

impl Limiter for InFlight {
    type State = u64;

    const HELD: bool = true;

    fn capacity(&self) -> u64 {
        self.limit
    }

    fn spent(&self, in_flight: &mut u64, _: Nanos) -> u64 {
        *in_flight
    }

    fn charge(&self, in_flight: &mut u64, _: Nanos, _: u64) {
        *in_flight += 1;
    }

    fn refund(&self, in_flight: &mut u64, _: Nanos, _: u64) {
        *in_flight = in_flight.saturating_sub(1);
    }

    fn frees_at(&self, _: &u64, _: Nanos, _: u64) -> Option<Nanos> {
        None
    }

    fn take(&self, in_flight: &mut u64, now: Nanos, ask: Ask) -> Verdict {
        take_now(self, in_flight, now, if self.batch_needs_room { ask.count.max(1) } else { 1 })
    }
}
