//! A bounded concurrent table of limiter states by key fingerprint.
//!
//! Keys hash to small sets with a lock each, so a call touches little more than one cache line and
//! two keys rarely contend. The table grows by splitting one set at a time (linear hashing), so no
//! call waits for a rehash. Whoever adds a key tidies its set, so nothing needs cleaning up.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use append_only_vec::AppendOnlyVec;
use crossbeam_utils::CachePadded;

use crate::sync::{Mutex, MutexGuard};

const KEYS_PER_SET: usize = 2;
/// A full table evicts from a set that has this many keys, so it holds at most four times its
/// nominal capacity.
const FULL_SET: usize = 8;
/// Below this many keys even idle ones stay: they are cheaper to find than to add again, and they
/// keep the table large enough for threads not to meet.
const FEW_KEYS: usize = 16_384;
/// The bit of a fingerprint that records whether the key has been refused.
const REFUSED: u64 = 1 << 63;

/// The tag of a slot that holds no key.
const VACANT: u64 = 0;
/// As many one-word states as fit a cache line beside their tags and the lock.
const INLINE: usize = 3;

pub(super) struct KeyTable<S> {
    sets: AppendOnlyVec<Line<S>>,
    keys: CachePadded<AtomicUsize>,
    splitting: Mutex<()>,
}

#[derive(Default)]
#[repr(align(64))]
struct Line<S>(Mutex<Set<S>>);

#[derive(Default)]
struct Set<S> {
    tags: [u64; INLINE],
    states: [S; INLINE],
    #[expect(clippy::box_collection, reason = "one word keeps the set in its cache line")]
    spilled: Option<Box<Vec<(u64, S)>>>,
}

impl<S: Default> Set<S> {
    #[inline]
    fn find(&mut self, fingerprint: u64) -> Option<(&mut u64, &mut S)> {
        // Which slot it is cannot be predicted, so the search has no branch.
        let hits = self.tags.iter().enumerate();
        let hit: usize =
            hits.map(|(at, tag)| (at + 1) * usize::from(tag & !REFUSED == fingerprint)).sum();
        if let Some(at) = hit.checked_sub(1).filter(|&at| at < INLINE) {
            return Some((&mut self.tags[at], &mut self.states[at]));
        }
        let mut spilled = self.spilled.as_mut()?.iter_mut();
        spilled.find(|(tag, _)| tag & !REFUSED == fingerprint).map(|(tag, state)| (tag, state))
    }

    fn len(&self) -> usize {
        let spilled = self.spilled.as_ref().map_or(0, |spilled| spilled.len());
        self.tags.iter().filter(|&&tag| tag != VACANT).count() + spilled
    }

    fn push(&mut self, tag: u64, state: S) {
        match self.tags.iter().position(|&tag| tag == VACANT) {
            Some(at) => (self.tags[at], self.states[at]) = (tag, state),
            None => {
                let spilled = self.spilled.get_or_insert_default();
                spilled.reserve_exact(1);
                spilled.push((tag, state));
            }
        }
    }

    /// Drops the keys that `keep` turns down. It may take their states.
    fn retain(&mut self, mut keep: impl FnMut(u64, &mut S) -> bool) {
        if let Some(spilled) = &mut self.spilled {
            spilled.retain_mut(|(tag, state)| keep(*tag, state));
        }
        for (tag, state) in self.tags.iter_mut().zip(&mut self.states) {
            if *tag != VACANT && !keep(*tag, state) {
                (*tag, *state) = Default::default();
            }
            if *tag == VACANT
                && let Some(next) = self.spilled.as_mut().and_then(|spilled| spilled.pop())
            {
                (*tag, *state) = next;
            }
        }
        self.spilled.take_if(|spilled| spilled.is_empty());
    }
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

impl<S: Default> Default for KeyTable<S> {
    fn default() -> Self {
        let sets = AppendOnlyVec::new();
        sets.push(Line::default());
        Self { sets, keys: CachePadded::default(), splitting: Mutex::default() }
    }
}

/// The set, among `sets` of them, that a fingerprint belongs to.
#[inline]
fn address(fingerprint: u64, sets: usize) -> usize {
    let mask = usize::MAX >> sets.leading_zeros();
    let index = fingerprint as usize & mask;
    std::hint::select_unpredictable(index < sets, index, index & (mask >> 1))
}

impl<S: Default> KeyTable<S> {
    #[inline]
    pub(super) fn lock(&self, fingerprint: u64) -> Locked<'_, S> {
        loop {
            let sets = self.sets.len();
            let set = self.sets[address(fingerprint, sets)].0.lock();
            // The set may have been split while this thread waited for it.
            if self.sets.len() == sets {
                return Locked { table: self, set, fingerprint };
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
        let mut old = self.sets[address(new as u64, new)].0.lock();
        let mut moved = Set::default();
        old.retain(|tag, state| {
            let moves = address(tag, new + 1) == new;
            if moves {
                moved.push(tag, std::mem::take(state));
            }
            !moves
        });
        self.sets.push(Line(Mutex::new(moved)));
    }

    #[cfg(all(test, not(sentinel_loom)))]
    fn len(&self) -> usize {
        self.sets.iter().map(|set| set.0.lock().len()).sum()
    }
}

impl<S: Default> Locked<'_, S> {
    #[inline]
    pub(super) fn get(&mut self) -> Option<&mut S> {
        self.set.find(self.fingerprint).map(|(_, state)| state)
    }

    /// Has `decide` work on the key's state, if there is one. A key that it refuses will outlast
    /// those that have spent as much.
    #[inline(always)]
    pub(super) fn decide<T, E>(
        &mut self,
        decide: impl FnOnce(&mut S) -> Result<T, E>,
    ) -> Option<Result<T, E>> {
        let (tag, state) = self.set.find(self.fingerprint)?;
        Some(decide(state).inspect_err(|_| *tag |= REFUSED))
    }

    /// Adds the key, dropping keys that are worth nothing and, if the table is full, the one that
    /// is worth least. `worth` gets fingerprints with the top bit clear.
    pub(super) fn insert(
        &mut self,
        state: S,
        max_keys: usize,
        worth: impl Fn(u64, &mut S) -> Worth,
    ) {
        let (before, keys) = (self.set.len(), self.table.keys.load(Relaxed));
        if keys >= max_keys.min(FEW_KEYS) {
            self.tidy(keys >= max_keys, worth);
        }
        self.set.push(self.fingerprint, state);
        if self.set.len() != before {
            self.table.keys.fetch_add(self.set.len().wrapping_sub(before), Relaxed);
        }
    }

    fn tidy(&mut self, is_full: bool, worth: impl Fn(u64, &mut S) -> Worth) {
        let mut cheapest = None;
        self.set.retain(|tag, state| {
            let rank = (worth(tag & !REFUSED, state), tag & REFUSED);
            if let Worth::Spent(_) = rank.0
                && cheapest.is_none_or(|(least, _)| rank < least)
            {
                cheapest = Some((rank, tag));
            }
            rank.0 != Worth::Nothing
        });
        if self.set.len() >= FULL_SET
            && is_full
            && let Some((_, evicted)) = cheapest
        {
            self.set.retain(|tag, _| tag != evicted);
        }
    }
}

/// A key's stand-in: 63 bits of a hash whose seed no one outside the process knows.
#[inline]
pub(super) fn fingerprint(hash: u64) -> u64 {
    (hash & !REFUSED).max(VACANT + 1)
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
    fn stays_small_while_keys_are_worth_nothing() {
        let table = KeyTable::default();
        fill(&table, 200_000, 100_000, Worth::Nothing);
        assert!(table.len() <= FEW_KEYS + 100, "{} keys", table.len());
    }
}
