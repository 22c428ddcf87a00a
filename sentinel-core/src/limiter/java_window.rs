use super::{Ask, Buckets, Limiter, Verdict, take_now};
use crate::clock::{MILLISECOND, Nanos, end_of_step};

const BUCKET: Nanos = 500 * MILLISECOND;

/// Java's flow rule: the calls of this half second and the one before, unweighted.
#[derive(Clone, Debug)]
pub(crate) struct JavaWindow {
    pub(crate) limit: u64,
    /// Whether prioritized calls may borrow. Java's warm-up and system rules do not let them.
    pub(crate) lends: bool,
}

impl Limiter for JavaWindow {
    /// The next half second, which prioritized calls borrow from, this one and the one before.
    type State = Buckets<u64, 3, BUCKET>;

    fn capacity(&self) -> u64 {
        self.limit
    }

    fn spent(&self, passes: &mut Self::State, now: Nanos) -> u64 {
        let [_, current, previous] = passes.roll(now + BUCKET);
        current + previous
    }

    fn charge(&self, passes: &mut Self::State, at: Nanos, count: u64) {
        passes.add(at, count);
    }

    fn refund(&self, passes: &mut Self::State, at: Nanos, count: u64) {
        passes.remove(at, count);
    }

    fn frees_at(&self, passes: &Self::State, now: Nanos, count: u64) -> Option<Nanos> {
        let &[borrowed, current, previous] = passes.as_array();
        let room = (current + previous).checked_sub(count)?;
        let buckets_on = [borrowed + current, borrowed, 0].iter().position(|&left| left <= room)?;
        Some(end_of_step(now, BUCKET) + buckets_on as u64 * BUCKET)
    }

    fn take(&self, passes: &mut Self::State, now: Nanos, ask: Ask) -> Verdict {
        take_now(self, passes, now, ask.count).or_else(|retry_at| {
            let &[borrowed, current, _] = passes.as_array();
            let next = end_of_step(now, BUCKET);
            // Java waits for less than a bucket, so never from a bucket's first millisecond.
            let may_borrow =
                self.lends && ask.prioritized && ask.can_wait && now % BUCKET >= MILLISECOND;
            if !may_borrow || current + borrowed + ask.count > self.limit {
                return Err(retry_at);
            }
            passes.add(next, ask.count);
            Ok(next)
        })
    }

    fn lease_until(&self, now: Nanos) -> Option<Nanos> {
        Some(end_of_step(now, BUCKET))
    }
}
