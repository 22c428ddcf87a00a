use std::collections::BTreeMap;

use super::{Ask, Limiter, Verdict, time_for};
use crate::clock::{MILLISECOND, Nanos, nanos};
use crate::rules::Rate;

/// Spaces calls evenly. Each gets a slot, its cost after the one before, and waits for it.
#[derive(Clone, Debug)]
pub(crate) struct Pacing {
    rate: Rate,
    max_wait: Nanos,
    rounding: Rounding,
    cost_of_one: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rounding {
    Nanoseconds,
    /// As Java does, except where a call would then cost nothing.
    Milliseconds,
}

impl Rounding {
    /// Java's flow rules use whole milliseconds when the rate divides a second.
    pub(crate) fn of_java_flow(per_second: f64) -> Self {
        let divides = per_second <= 1000.0 && 1000_u64.is_multiple_of(per_second.round() as u64);
        if divides { Self::Milliseconds } else { Self::Nanoseconds }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    last_slot: Option<Nanos>,
    /// What `last_slot` was before the newest call took it, until that is undone.
    slot_before: Option<Option<Nanos>>,
    /// Slots that cancelled waiters gave up, with their costs. Later calls move into them.
    vacant: BTreeMap<Nanos, Nanos>,
}

impl Pacing {
    pub(crate) fn new(rate: Rate, max_wait: Nanos, rounding: Rounding) -> Self {
        let pacing = Self { rate, max_wait, rounding, cost_of_one: 0 };
        Self { cost_of_one: pacing.price(1), ..pacing }
    }

    /// Lets no more than so many calls wait.
    pub(crate) fn with_queue(self, queue: u64) -> Self {
        Self { max_wait: self.max_wait.min(self.cost_of_one.saturating_mul(queue)), ..self }
    }

    #[inline]
    fn cost(&self, count: u64) -> Nanos {
        if count == 1 { self.cost_of_one } else { self.price(count) }
    }

    fn price(&self, count: u64) -> Nanos {
        let exact = time_for(count, self.rate);
        let milliseconds = (exact / MILLISECOND as f64).round() as Nanos;
        match self.rounding {
            Rounding::Milliseconds if milliseconds > 0 => milliseconds * MILLISECOND,
            _ => (exact.round() as Nanos).max(1),
        }
    }
}

impl Queue {
    fn vacancy(&mut self, now: Nanos, cost: Nanos) -> Option<Nanos> {
        while let Some(missed) = self.vacant.first_entry().filter(|slot| *slot.key() < now) {
            missed.remove();
        }
        self.vacant.iter().find(|&(_, &room)| room >= cost).map(|(&slot, _)| slot)
    }

    fn next_slot(&self, now: Nanos, cost: Nanos) -> Nanos {
        self.last_slot.map_or(now, |last| now.max(last + cost))
    }
}

impl Limiter for Pacing {
    type State = Queue;

    fn capacity(&self) -> u64 {
        1
    }

    fn spent(&self, queue: &mut Queue, now: Nanos) -> u64 {
        // The last slot matters for as long as a batch could have to wait because of it.
        u64::from(queue.next_slot(now, self.cost(1).max(nanos(self.rate.period))) > now)
    }

    fn charge(&self, queue: &mut Queue, at: Nanos, count: u64) {
        queue.slot_before = Some(queue.last_slot.replace(queue.next_slot(at, self.cost(count))));
    }

    fn refund(&self, queue: &mut Queue, slot: Nanos, count: u64) {
        if count == 0 {
            return;
        }
        let mut cost = self.cost(count);
        if queue.last_slot != Some(slot) {
            queue.vacant.insert(slot, cost);
            return;
        }
        loop {
            let a_cost_earlier = queue.last_slot.and_then(|last| last.checked_sub(cost));
            queue.last_slot = queue.slot_before.take().unwrap_or(a_cost_earlier);
            match queue.last_slot.and_then(|last| queue.vacant.remove(&last)) {
                Some(vacant_cost) => cost = vacant_cost,
                None => break,
            }
        }
    }

    fn frees_at(&self, _: &Queue, _: Nanos, _: u64) -> Option<Nanos> {
        None
    }

    fn take(&self, queue: &mut Queue, now: Nanos, ask: Ask) -> Verdict {
        if ask.count == 0 {
            return Ok(now);
        }
        if self.rate.count <= 0.0 {
            return Err(None);
        }
        let cost = self.cost(ask.count);
        let vacancy = if queue.vacant.is_empty() { None } else { queue.vacancy(now, cost) };
        let slot = vacancy.unwrap_or_else(|| queue.next_slot(now, cost));
        let max_wait = if ask.can_wait { self.max_wait } else { 0 };
        if slot - now > max_wait {
            return Err(Some(slot - max_wait));
        }
        match vacancy {
            Some(slot) => drop(queue.vacant.remove(&slot)),
            None => queue.slot_before = Some(queue.last_slot.replace(slot)),
        }
        Ok(slot)
    }

    fn has_quota(&self) -> bool {
        false
    }
}
