use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::key_table::{KeyTable, Locked, Worth, fingerprint};
use super::{
    Attempt, Balance, Completion, Express, Gate, KeyedRate, Keying, Receipt, Refusal, Value,
    hold_of, time_to_decide,
};
use crate::clock::{Clock, Nanos};
use crate::key::Subject;
use crate::limiter::{Ask, Limiter, Verdict};
use crate::plan::AnyState;
use crate::rules::Amount;

/// An allowance for each value of a key.
pub(crate) struct Keyed<L: Limiter> {
    limiter: L,
    overrides: HashMap<u64, (L, Amount)>,
    keying: Keying,
    keys: Arc<Keys<L::State>>,
    clock: Clock,
}

#[derive(Default)]
struct Keys<S: Default> {
    hasher: RandomState,
    table: KeyTable<S>,
}

impl<S: Default> Keys<S> {
    #[inline(always)]
    fn fingerprint(&self, value: Value<'_>) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        match value {
            Value::Text(text) => hasher.write(text.as_bytes()),
            Value::Address(subscriber) => hasher.write_u128(subscriber),
            Value::Missing => hasher.write_u8(0),
        }
        fingerprint(hasher.finish())
    }
}

impl<L: Limiter> Keyed<L> {
    pub(crate) fn new<'a>(
        limiter: L,
        overrides: impl Iterator<Item = (&'a str, (L, Amount))>,
        keying: Keying,
        state: &AnyState,
        clock: Clock,
    ) -> Self {
        let keys: Arc<Keys<L::State>> = state.get();
        let fingerprint = |written| keying.with_value(written, |value| keys.fingerprint(value));
        let overrides = overrides.map(|(value, own)| (fingerprint(value), own)).collect();
        Self { limiter, overrides, keying, keys, clock }
    }

    #[inline]
    fn limiter_for(&self, fingerprint: u64) -> &L {
        self.overrides.get(&fingerprint).map_or(&self.limiter, |(own, _)| own)
    }

    fn overridden(&self, fingerprint: u64) -> Option<Amount> {
        self.overrides.get(&fingerprint).map(|&(_, amount)| amount)
    }

    /// Gives the key's fingerprint, the time of the decision and the time at which the call may start.
    #[inline(always)]
    fn decide(&self, value: Value<'_>, ask: Ask) -> Result<(u64, Nanos, Nanos), Refusal> {
        let fingerprint = self.keys.fingerprint(value);
        let limiter = self.limiter_for(fingerprint);
        let mut set = self.keys.table.lock(fingerprint);
        let now = time_to_decide::<L>(&self.clock);
        let retry_at = match set.decide(|state| limiter.take(state, now, ask)) {
            Some(Ok(start)) => return Ok((fingerprint, now, start)),
            Some(Err(retry_at)) => {
                drop(set);
                retry_at
            }
            None => match self.admit_new(set, limiter, now, ask) {
                Ok(start) => return Ok((fingerprint, now, start)),
                Err(retry_at) => retry_at,
            },
        };
        Err(self.refusal(value, fingerprint, retry_at, now))
    }

    #[inline(never)]
    fn admit_new(
        &self,
        mut set: Locked<'_, L::State>,
        limiter: &L,
        now: Nanos,
        ask: Ask,
    ) -> Verdict {
        let mut state = L::State::default();
        let start = limiter.take(&mut state, now, ask)?;
        set.insert(state, self.keying.max_keys, |key, state| self.worth(key, state, now));
        drop(set);
        self.keys.table.grow(self.keying.max_keys);
        Ok(start)
    }

    #[inline(never)]
    fn refusal(&self, value: Value<'_>, key: u64, retry_at: Option<Nanos>, now: Nanos) -> Refusal {
        let refusal = Refusal::until(retry_at, now).overridden(self.overridden(key));
        value.with_text(|text| refusal.of_key(text))
    }

    fn overdraw(&self, value: Value<'_>, attempt: &mut Attempt<'_>) {
        let fingerprint = self.keys.fingerprint(value);
        if let Some(state) = self.keys.table.lock(fingerprint).get() {
            let now = time_to_decide::<L>(&self.clock);
            self.limiter_for(fingerprint).charge(state, now, attempt.ask.count);
            attempt.keep(hold_of::<L>(), fingerprint, now);
        }
    }

    fn worth(&self, fingerprint: u64, state: &mut L::State, now: u64) -> Worth {
        let limiter = self.limiter_for(fingerprint);
        match limiter.spent(state, now) {
            0 => Worth::Nothing,
            _ if L::HELD => Worth::Irreplaceable,
            spent => Worth::Spent(spent as f64 / limiter.capacity() as f64),
        }
    }
}

impl<L: Limiter> KeyedRate for Keyed<L> {
    fn take_text(&self, text: &str, count: u64) -> Result<(), Refusal> {
        self.decide(Value::Text(text), Ask::at_once(count)).map(drop)
    }

    fn take_address(&self, subscriber: u128, count: u64) -> Result<(), Refusal> {
        self.decide(Value::Address(subscriber), Ask::at_once(count)).map(drop)
    }
}

impl<L: Limiter> Gate for Keyed<L> {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        self.keying.admit_each(attempt, |value, attempt| {
            let (fingerprint, now, start) = self.decide(value, attempt.ask).inspect_err(|_| {
                if attempt.ask.overdraws {
                    self.overdraw(value, attempt);
                }
            })?;
            attempt.queue_for(start - now);
            attempt.keep(hold_of::<L>(), fingerprint, start);
            Ok(())
        })
    }

    fn express(self: Arc<Self>) -> Option<Express> {
        let at = self.keying.at_hand().filter(|_| !L::HELD && self.limiter.has_quota())?;
        Some(Express::Keyed(at, self))
    }

    fn refund(&self, receipt: &Receipt, count: u64) {
        if let Some(state) = self.keys.table.lock(receipt.key).get() {
            self.limiter_for(receipt.key).refund(state, receipt.at, count);
        }
    }

    fn complete(&self, receipt: &Receipt, call: &Completion) {
        if let Some(state) = self.keys.table.lock(receipt.key).get() {
            self.limiter_for(receipt.key).learn(state, call);
        }
    }

    fn release(&self, receipt: &Receipt) {
        self.refund(receipt, 1);
    }

    fn balance(&self, subject: &Subject<'_>) -> Option<Balance> {
        let mut lowest = None::<Balance>;
        self.keying.values(subject, |value| {
            let fingerprint = self.keys.fingerprint(value);
            let limiter = self.limiter_for(fingerprint);
            let mut set = self.keys.table.lock(fingerprint);
            let now = time_to_decide::<L>(&self.clock);
            let balance =
                Balance::of(limiter, set.get().unwrap_or(&mut Default::default()), now, 0);
            if lowest.as_ref().is_none_or(|lowest| balance.remaining < lowest.remaining) {
                lowest = Some(Balance { overridden: self.overridden(fingerprint), ..balance });
            }
        });
        lowest.filter(|_| self.limiter.has_quota())
    }
}
