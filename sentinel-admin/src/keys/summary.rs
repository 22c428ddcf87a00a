//! The frequent values of a stream, in fixed memory: Space-Saving, evicting in batches.

use foldhash::HashMap;
use smol_str::SmolStr;

/// What a table of 1,024 slots holds. No value with more than 1 in 448 calls is missing from it.
const CAPACITY: usize = 896;

#[derive(Default)]
pub(super) struct Summary {
    counters: HashMap<SmolStr, Counter>,
    /// The most calls that a value can have had and be missing from the table.
    floor: u64,
    /// The same for the summaries that were merged into this one, summed.
    merged_floors: u64,
    pub(super) total: u64,
}

#[derive(Clone, Copy)]
struct Counter {
    seen: u64,
    /// The floor when the value came in.
    missed: u64,
}

impl Counter {
    fn at_most(self) -> u64 {
        self.seen + self.missed
    }
}

impl Summary {
    pub(super) fn add(&mut self, value: &str, calls: u64) {
        self.total += calls;
        if let Some(counter) = self.counters.get_mut(value) {
            counter.seen += calls;
            return;
        }
        if self.counters.len() == CAPACITY {
            self.evict_to(CAPACITY / 2);
        }
        self.counters.insert(value.into(), Counter { seen: calls, missed: self.floor });
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let total = self.total + other.total;
        other.counts().for_each(|(value, calls)| self.add(value, calls));
        self.merged_floors += other.floor;
        self.total = total;
    }

    /// Frees all but the busiest values.
    pub(super) fn shrink_to(&mut self, values: usize) {
        if self.counters.len() > values {
            self.evict_to(values);
        }
        self.counters.shrink_to_fit();
    }

    /// The calls that each value is known to have had.
    pub(super) fn counts(&self) -> impl Iterator<Item = (&SmolStr, u64)> {
        self.counters.iter().map(|(value, counter)| (value, counter.seen))
    }

    pub(super) fn at_most(&self, value: &str) -> u64 {
        self.merged_floors + self.counters.get(value).map_or(self.floor, |it| it.at_most())
    }

    fn evict_to(&mut self, values: usize) {
        // Unlike `retain`, this leaves no tombstones that would make the table grow.
        let mut counters: Vec<_> = self.counters.drain().collect();
        let busiest_first = |(_, it): &(_, Counter)| std::cmp::Reverse(it.at_most());
        self.floor = counters.select_nth_unstable_by_key(values, busiest_first).1.1.at_most();
        self.counters.extend(counters.into_iter().filter(|(_, it)| it.at_most() > self.floor));
    }
}

/// The `count` busiest, in order.
pub(super) fn busiest<'a>(
    counts: impl IntoIterator<Item = (&'a SmolStr, u64)>,
    count: usize,
) -> Vec<(SmolStr, u64)> {
    let mut counts = Vec::from_iter(counts);
    let order = |&(value, calls): &(&'a SmolStr, u64)| (std::cmp::Reverse(calls), value);
    if counts.len() > count {
        counts.select_nth_unstable_by_key(count, order);
        counts.truncate(count);
    }
    counts.sort_unstable_by_key(order);
    counts.into_iter().map(|(value, calls)| (value.clone(), calls)).collect()
}
