use std::collections::VecDeque;

use super::Limiter;
use crate::clock::{MILLISECOND, Nanos, end_of_step};

const CAPACITY: u64 = u64::MAX / 4;

/// Permits that do not come back with time, but are handed in from outside.
#[derive(Clone, Debug)]
pub(crate) struct Supply;

#[derive(Debug, Default)]
pub(crate) struct Batches {
    /// When each lapses and what is left of it, the first to lapse first.
    batches: VecDeque<(Nanos, u64)>,
    pub(crate) spent: u64,
}

impl Batches {
    pub(crate) fn add(&mut self, count: u64, lapses: Nanos) {
        let place = self.batches.partition_point(|&(other, _)| other <= lapses);
        self.batches.insert(place, (lapses, count));
    }

    pub(crate) fn remaining(&mut self, now: Nanos) -> u64 {
        self.batches.retain(|&(lapses, _)| lapses > now);
        self.batches.iter().fold(0, |sum, &(_, left)| left.saturating_add(sum)).min(CAPACITY)
    }
}

impl Limiter for Supply {
    type State = Batches;

    fn capacity(&self) -> u64 {
        CAPACITY
    }

    fn spent(&self, batches: &mut Batches, now: Nanos) -> u64 {
        CAPACITY - batches.remaining(now)
    }

    fn charge(&self, batches: &mut Batches, _: Nanos, mut count: u64) {
        batches.spent += count;
        for (_, left) in &mut batches.batches {
            let taken = count.min(*left);
            (*left, count) = (*left - taken, count - taken);
        }
    }

    fn refund(&self, batches: &mut Batches, _: Nanos, count: u64) {
        batches.spent = batches.spent.saturating_sub(count);
        if let Some((_, left)) = batches.batches.front_mut() {
            *left = left.saturating_add(count);
        }
    }

    fn frees_at(&self, _: &Batches, _: Nanos, _: u64) -> Option<Nanos> {
        None
    }

    fn lease_until(&self, now: Nanos) -> Option<Nanos> {
        Some(end_of_step(now, 5 * MILLISECOND))
    }

    fn has_quota(&self) -> bool {
        false
    }
}
