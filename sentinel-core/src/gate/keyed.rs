use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use smallvec::SmallVec;

use super::key_table::{KeyTable, Worth, fingerprint};
use super::{Attempt, Balance, Gate, Receipt, Refusal, time_to_decide};
use crate::clock::Clock;
use crate::key::{Subject, shortened};
use crate::limiter::Limiter;
use crate::plan::AnyState;
use crate::rules::{Amount, KeySource, MissingKey, ValueFilter};

/// The fingerprint that calls without a key share.
const NO_KEY: u64 = 0;

/// An allowance for each value of a key.
pub(crate) struct Keyed<L: Limiter> {
    limiter: L,
    overrides: HashMap<u64, (L, Amount)>,
    keying: Keying,
    keys: Arc<Keys<L::State>>,
    clock: Clock,
}

/// How a call's key is found.
#[derive(Clone, Debug)]
pub(crate) struct Keying {
    pub(crate) parts: Vec<KeySource>,
    pub(crate) only: Option<ValueFilter>,
    pub(crate) missing: MissingKey,
    pub(crate) max_keys: usize,
}

#[derive(Default)]
struct Keys<S> {
    hasher: RandomState,
    table: KeyTable<S>,
}

impl<S> Keys<S> {
    #[inline]
    fn fingerprint(&self, value: Option<&str>) -> u64 {
        value.map_or(NO_KEY, |value| {
            let mut hasher = self.hasher.build_hasher();
            hasher.write(value.as_bytes());
            fingerprint(hasher.finish())
        })
    }
}

impl Keying {
    /// Calls `limited` with each value that the limit applies to, or with `None` if the key is
    /// missing and that matters.
    #[inline]
    fn values(&self, subject: &Subject<'_>, mut limited: impl FnMut(Option<&str>)) {
        let mut present = false;
        let mut found = |value: &str| {
            present = true;
            if self.only.as_ref().is_none_or(|only| only.matches(value)) {
                limited(Some(value));
            }
        };
        match self.parts.as_slice() {
            [part] => subject.values(part, &mut found),
            parts => combine(parts, subject, &mut found),
        }
        if !present && self.missing != MissingKey::Pass {
            limited(None);
        }
    }
}

/// Joins the first value of each part with commas, escaping so that no two keys read the same.
fn combine(parts: &[KeySource], subject: &Subject<'_>, found: &mut dyn FnMut(&str)) {
    let mut text = SmallVec::<[u8; 256]>::new();
    for part in parts {
        let mut present = false;
        subject.values(part, &mut |value| {
            if !std::mem::replace(&mut present, true) {
                for byte in value.bytes() {
                    text.extend(matches!(byte, b',' | b'\\').then_some(b'\\'));
                    text.push(byte);
                }
            }
        });
        if !present {
            return;
        }
        text.push(b',');
    }
    text.pop();
    found(&String::from_utf8_lossy(&text));
}

impl<L: Limiter> Keyed<L> {
    pub(crate) fn new(
        limiter: L,
        overrides: BTreeMap<String, (L, Amount)>,
        keying: Keying,
        state: &AnyState,
        clock: Clock,
    ) -> Self {
        let keys: Arc<Keys<L::State>> = state.get();
        let overrides = overrides
            .into_iter()
            .map(|(value, own)| (keys.fingerprint(Some(&value)), own))
            .collect();
        Self { limiter, overrides, keying, keys, clock }
    }

    #[inline]
    fn limiter_for(&self, fingerprint: u64) -> (&L, Option<Amount>) {
        match self.overrides.get(&fingerprint) {
            Some((limiter, amount)) => (limiter, Some(*amount)),
            None => (&self.limiter, None),
        }
    }

    #[inline]
    fn admit_value(&self, value: Option<&str>, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        if value.is_none() && self.keying.missing == MissingKey::Block {
            return Err(Refusal::default());
        }
        let fingerprint = self.keys.fingerprint(value);
        let (limiter, overridden) = self.limiter_for(fingerprint);
        let mut set = self.keys.table.lock(fingerprint);
        let now = time_to_decide::<L>(&self.clock);
        let verdict = if let Some(state) = set.get() {
            let verdict = limiter.take(state, now, attempt.ask).inspect_err(|_| set.mark_refused());
            drop(set);
            verdict
        } else {
            let mut state = L::State::default();
            let verdict = limiter.take(&mut state, now, attempt.ask);
            if verdict.is_ok() {
                set.insert(state, self.keying.max_keys, |key, state| self.worth(key, state, now));
            }
            drop(set);
            self.keys.table.grow(self.keying.max_keys);
            verdict
        };
        let start = verdict.map_err(|retry_at| Refusal {
            key: value.map(shortened),
            overridden,
            ..Refusal::until(retry_at, now)
        })?;
        attempt.wait = attempt.wait.max(start - now);
        attempt.keep(L::HELD, fingerprint, start);
        Ok(())
    }

    fn worth(&self, fingerprint: u64, state: &mut L::State, now: u64) -> Worth {
        let (limiter, _) = self.limiter_for(fingerprint);
        match limiter.spent(state, now) {
            0 => Worth::Nothing,
            _ if L::HELD => Worth::Irreplaceable,
            spent => Worth::Spent(spent as f64 / limiter.capacity() as f64),
        }
    }
}

impl<L: Limiter> Gate for Keyed<L> {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        let mut result = Ok(());
        self.keying.values(attempt.subject, |value| {
            if result.is_ok()
                && let Err(refusal) = self.admit_value(value, attempt)
            {
                result = Err(refusal);
            }
        });
        result
    }

    fn refund(&self, receipt: Receipt, count: u64) {
        if let Some(state) = self.keys.table.lock(receipt.key).get() {
            self.limiter_for(receipt.key).0.refund(state, receipt.at, count);
        }
    }

    fn release(&self, receipt: Receipt) {
        self.refund(receipt, 1);
    }

    fn balance(&self, subject: &Subject<'_>) -> Option<Balance> {
        let mut lowest = None::<Balance>;
        self.keying.values(subject, |value| {
            let fingerprint = self.keys.fingerprint(value);
            let (limiter, overridden) = self.limiter_for(fingerprint);
            let mut set = self.keys.table.lock(fingerprint);
            let now = time_to_decide::<L>(&self.clock);
            let balance =
                Balance::of(limiter, set.get().unwrap_or(&mut Default::default()), now, 0);
            if lowest.as_ref().is_none_or(|lowest| balance.remaining < lowest.remaining) {
                lowest = Some(Balance { overridden, ..balance });
            }
        });
        lowest.filter(|_| self.limiter.has_quota())
    }
}
