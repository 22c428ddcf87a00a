//! Follows each hot key from its first second until its limit is lifted.

use parking_lot::Mutex;
use sentinel_core::Sentinel;
use sentinel_core::rules::{
    Amount, KeySource, Limit, MissingKey, Policy, Rate, ResourcePolicy, Rules, Selector, Target,
    ValueFilter,
};

use super::Leader;
use crate::admin::millis;
use crate::events::Events;
use crate::report::HotKey;
use crate::report::HotKeyState::{self, Lifted, Limited, Rising, Suggested};
use crate::{Builder, EventKind};

/// The source of the automatic limits.
pub(crate) const SOURCE: &str = "hot-keys";
pub(super) const MOST_CASES: usize = 100;
/// For how long a key that was let off is not looked at again.
const RESPITE_MS: u64 = 300_000;
/// The engine cuts a value at the last whole character within 256 bytes.
const SURELY_WHOLE: usize = 252;

/// Keeps the hot keys, and their limits in the engine.
pub(crate) struct Guard {
    sentinel: Sentinel,
    cases: Mutex<Cases>,
}

#[derive(Default)]
struct Cases {
    open: Vec<HotKey>,
    last_id: u64,
    /// The cases whose limits the engine has.
    enforced: Vec<u64>,
}

impl Guard {
    pub(crate) fn new(sentinel: &Sentinel) -> Self {
        Self { sentinel: sentinel.clone(), cases: Mutex::default() }
    }

    pub(crate) fn report(&self) -> Vec<HotKey> {
        self.cases.lock().open.clone()
    }

    /// A surge begins in mid-second, so its rate is taken from the second after.
    pub(crate) fn review(&self, leaders: Vec<Leader>, settings: &Builder, events: &Events) {
        let Some(policy) = &settings.hot_keys else { return };
        let now_ms = millis(self.sentinel.now());
        let mut cases = self.cases.lock();
        let rising: Vec<_> = cases.open.extract_if(.., |hot| hot.state == Rising).collect();
        for ended in cases.open.extract_if(.., |hot| hot.until_ms <= now_ms) {
            if ended.state == Limited {
                events.push(EventKind::HotKey(HotKey { state: Lifted, ..ended }));
            }
        }
        let mut confirmed = Vec::new();
        for leader in leaders {
            let Leader { rate, baseline, .. } = leader;
            let limit = policy.limit_for(rate);
            if let Some(hot) = rising.iter().find(|hot| leader.is(hot)) {
                if policy.is_hot(rate, hot.baseline) {
                    let hot = HotKey { rate, limit, ..hot.clone() };
                    confirmed.push(cases.open.push_mut(hot).clone());
                }
            } else if policy.is_hot(rate, baseline)
                && !cases.open.iter().any(|hot| leader.is(hot))
                && cases.make_room()
            {
                cases.last_id += 1;
                let secret = settings.secrecy.is_secret(&leader.key);
                let hot = HotKey {
                    id: cases.last_id,
                    resource: leader.resource.into(),
                    value: settings.secrecy.value(&leader.value, secret),
                    key: leader.key,
                    rate,
                    baseline,
                    limit,
                    state: Rising,
                    until_ms: now_ms + 1000,
                };
                events.push(EventKind::HotKey(cases.open.push_mut(hot).clone()));
            }
        }
        self.enforce(&mut cases);
        // The app's hook may ask for a snapshot.
        drop(cases);
        for hot in confirmed {
            self.decide(hot.id, policy.verdict(&hot), settings, events);
        }
    }

    /// Puts a hot key in `state`, unless there is no such key or no rule can single it out.
    pub(crate) fn decide(
        &self,
        id: u64,
        state: HotKeyState,
        settings: &Builder,
        events: &Events,
    ) -> Option<HotKey> {
        let mut cases = self.cases.lock();
        let hot = cases.open.iter_mut().find(|hot| hot.id == id);
        let hot = hot.filter(|hot| state != Limited || entry(hot).is_some())?;
        let lasts_ms = match state {
            Limited | Suggested => millis(settings.hot_keys.as_ref()?.duration),
            _ => RESPITE_MS,
        };
        (hot.state, hot.until_ms) = (state, millis(self.sentinel.now()).saturating_add(lasts_ms));
        let hot = hot.clone();
        events.push(EventKind::HotKey(hot.clone()));
        self.enforce(&mut cases);
        Some(hot)
    }

    fn enforce(&self, cases: &mut Cases) {
        let limited = || cases.open.iter().filter(|hot| hot.state == Limited);
        let ids: Vec<_> = limited().map(|hot| hot.id).collect();
        if ids == cases.enforced {
            return;
        }
        match rules(limited().filter_map(entry).collect()) {
            Some(rules) if !rules.is_empty() => self.sentinel.load_from(SOURCE, rules),
            _ => self.sentinel.unload(SOURCE),
        }
        cases.enforced = ids;
    }
}

/// Nothing would lift the limits later.
impl Drop for Guard {
    fn drop(&mut self) {
        if !self.cases.get_mut().enforced.is_empty() {
            self.sentinel.unload(SOURCE);
        }
    }
}

impl Cases {
    /// Old suggestions must not keep a new surge from being seen.
    fn make_room(&mut self) -> bool {
        if self.open.len() < MOST_CASES {
            return true;
        }
        let idle = self.open.iter().position(|hot| !matches!(hot.state, Limited | Rising));
        idle.map(|position| self.open.remove(position)).is_some()
    }
}

impl Leader {
    fn is(&self, hot: &HotKey) -> bool {
        self.resource == hot.resource
            && self.key == hot.key
            && hot.value.value.as_deref() == Some(&self.value)
    }
}

fn rules(resources: Vec<ResourcePolicy>) -> Option<Rules> {
    Rules::new(Policy { resources, ..Policy::default() }).ok()
}

/// The rule that limits this hot key, if one can.
pub(super) fn entry(hot: &HotKey) -> Option<ResourcePolicy> {
    let limit = limit_for_value(&hot.key, hot.value.value.clone()?, hot.limit)?;
    let limits = Some(vec![Limit { name: Some("hot-key".into()), ..limit }]);
    let target = Target::Match(Selector::literal(&hot.resource).ok()?);
    let entry = ResourcePolicy { limits, ..ResourcePolicy::new(target) };
    rules(vec![entry.clone()]).map(|_| entry)
}

/// A limit on one reported value of a key and no other, unless the report cannot single it out.
#[doc(hidden)]
pub fn limit_for_value(key: &[KeySource], value: String, per_second: u64) -> Option<Limit> {
    let own = Rate::per_second(per_second as f64);
    let limit = Limit {
        rate: Some(own),
        key: key.into(),
        missing_key: MissingKey::Pass,
        ..Limit::default()
    };
    Some(match (key.len(), value.len()) {
        (1, ..=SURELY_WHOLE) => Limit { only: Some(ValueFilter::Equals(value)), ..limit },
        (1, _) => Limit { only: Some(ValueFilter::Prefix(value)), ..limit },
        // A key of several parts takes no filter.
        (_, ..=SURELY_WHOLE) => Limit {
            rate: Some(Rate::per_second(1e9)),
            overrides: [(value, Amount::Rate(own))].into(),
            ..limit
        },
        _ => return None,
    })
}
