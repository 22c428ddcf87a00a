//! A bounded concurrent table of limiter states by key fingerprint.
//!
//! Keys hash to small sets with a lock each, so a call touches little more than one cache line and
//! two keys rarely contend. The table grows by splitting one set at a time (linear hashing), so no
//! call waits for a rehash. Whoever adds a key tidies its set, so nothing needs cleaning up.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use append_only_vec::AppendOnlyVec;
use crossbeam_utils::CachePadded;
use smallvec::SmallVec;

use crate::sync::{Mutex, MutexGuard};

const KEYS_PER_SET: usize = 2;
/// A full table evicts from a set that has this many keys, so it holds at most four times its
/// nominal capacity.
const FULL_SET: usize = 8;
/// The bit of a fingerprint that records whether the key has been refused.
const REFUSED: u64 = 1 << 63;

pub(super) struct KeyTable<S> {
    sets: AppendOnlyVec<Mutex<Set<S>>>,
    keys: CachePadded<AtomicUsize>,
    splitting: Mutex<()>,
}

/// Slots from the least to the most recently added or refused.
type Set<S> = SmallVec<[Slot<S>; 3]>;

struct Slot<S> {
    tag: u64,
    state: S,
}

/// How much would be lost by forgetting a key.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Worth {
    Nothing,
    /// This share of the key's allowance is spent.
    Spent(f64),
    /// Calls in flight will come back to the state.
    Irreplaceable,
}

/// The locked set that a key belongs to.
pub(super) struct Locked<'a, S> {
    table: &'a KeyTable<S>,
    set: MutexGuard<'a, Set<S>>,
    fingerprint: u64,
}

impl<S> Default for KeyTable<S> {
    fn default() -> Self {
        let sets = AppendOnlyVec::new();
        sets.push(Mutex::default());
        Self { sets, keys: CachePadded::default(), splitting: Mutex::default() }
    }
}

/// The set, among `sets` of them, that a fingerprint belongs to.
#[inline]
fn address(fingerprint: u64, sets: usize) -> usize {
    let mask = usize::MAX >> sets.leading_zeros();
    let index = fingerprint as usize & mask;
    if index < sets { index } else { index & (mask >> 1) }
}

impl<S> KeyTable<S> {
    #[inline]
    pub(super) fn lock(&self, fingerprint: u64) -> Locked<'_, S> {
        loop {
            let sets = self.sets.len();
            let set = self.sets[address(fingerprint, sets)].lock();
            // The set may have been split while this thread waited for it.
            if self.sets.len() == sets {
                return Locked { table: self, set, fingerprint: fingerprint & !REFUSED };
            }
        }
    }

    /// Adds a set if the keys have outgrown the table. Call it with no set locked.
    pub(super) fn grow(&self, max_keys: usize) {
        let crowded = || self.keys.load(Relaxed).min(max_keys) > self.sets.len() * KEYS_PER_SET;
        if !crowded() {
            return;
        }
        let _splitting = self.splitting.lock();
        if !crowded() {
            return;
        }
        let new = self.sets.len();
        let mut old = self.sets[address(new as u64, new)].lock();
        let (moved, kept): (Set<S>, Set<S>) =
            old.drain(..).partition(|slot| address(slot.tag, new + 1) == new);
        *old = kept;
        self.sets.push(Mutex::new(moved));
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.sets.iter().map(|set| set.lock().len()).sum()
    }
}

impl<S> Locked<'_, S> {
    #[inline]
    fn position(&self) -> Option<usize> {
        self.set.iter().position(|slot| slot.tag & !REFUSED == self.fingerprint)
    }

    #[inline]
    pub(super) fn get(&mut self) -> Option<&mut S> {
        let index = self.position()?;
        Some(&mut self.set[index].state)
    }

    /// Makes the key the last in its set to be evicted.
    pub(super) fn mark_refused(&mut self) {
        if let Some(index) = self.position() {
            self.set[index].tag |= REFUSED;
            self.set[index..].rotate_left(1);
        }
    }

    /// Adds the key, dropping keys that are worth nothing and, if the table is full, the one that
    /// is worth least. `worth` gets fingerprints with the top bit clear.
    pub(super) fn insert(
        &mut self,
        state: S,
        max_keys: usize,
        worth: impl Fn(u64, &mut S) -> Worth,
    ) {
        let before = self.set.len();
        let mut cheapest = None;
        let mut index = 0;
        self.set.retain(|slot| {
            let rank = (worth(slot.tag & !REFUSED, &mut slot.state), slot.tag & REFUSED);
            if let Worth::Spent(_) = rank.0
                && cheapest.is_none_or(|(least, _)| rank < least)
            {
                cheapest = Some((rank, index));
            }
            index += usize::from(rank.0 != Worth::Nothing);
            rank.0 != Worth::Nothing
        });
        if self.set.len() >= FULL_SET
            && self.table.keys.load(Relaxed) >= max_keys
            && let Some((_, index)) = cheapest
        {
            self.set.remove(index);
        }
        self.set.push(Slot { tag: self.fingerprint, state });
        if self.set.len() != before {
            self.table.keys.fetch_add(self.set.len().wrapping_sub(before), Relaxed);
        }
    }
}

/// A key's stand-in: 63 bits of a hash whose seed no one outside the process knows.
#[inline]
pub(super) fn fingerprint(hash: u64) -> u64 {
    hash & !REFUSED
}

#[cfg(all(test, not(sentinel_loom)))]
mod tests {
    use super::*;

    fn fill(table: &KeyTable<u64>, keys: u64, max_keys: usize, worth: Worth) -> Vec<u64> {
        let scattered =
            |key: u64| fingerprint(key.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29));
        let fingerprints: Vec<_> = (0..keys).map(scattered).collect();
        for &fingerprint in &fingerprints {
            table.lock(fingerprint).insert(fingerprint, max_keys, |_, _| worth);
            table.grow(max_keys);
        }
        fingerprints
    }

    #[test]
    fn keeps_every_key_up_to_its_capacity() {
        let table = KeyTable::default();
        for mut fingerprint in fill(&table, 5_000, 5_000, Worth::Spent(0.5)) {
            assert_eq!(table.lock(fingerprint).get(), Some(&mut fingerprint));
        }
    }

    #[test]
    fn holds_at_most_four_times_its_capacity() {
        let table = KeyTable::default();
        fill(&table, 50_000, 1_000, Worth::Spent(1.0));
        assert!((1_000..=4_000).contains(&table.len()), "{} keys", table.len());
    }

    #[test]
    fn stays_tiny_while_keys_are_worth_nothing() {
        let table = KeyTable::default();
        fill(&table, 50_000, 1_000, Worth::Nothing);
        assert_eq!(table.len(), 1);
    }
}
