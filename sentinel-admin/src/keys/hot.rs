//! Automatic limits for keys that surge.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use parking_lot::Mutex;
use sentinel_core::Sentinel;
use sentinel_core::rules::{
    Amount, Limit, MissingKey, Policy, Rate, ResourcePolicy, Rules, Target, ValueFilter,
};

use super::Leader;
use crate::admin::millis;
use crate::events::Events;
use crate::report::HotKey;
use crate::report::HotKeyState::{self, Lifted, Limited, Rising, Suggested, Vetoed};
use crate::{Builder, EventKind};

/// The source of the automatic limits.
pub(crate) const SOURCE: &str = "hot-keys";
const MOST_CASES: usize = 100;
/// For how long a key that was let off is not looked at again.
const RESPITE_MS: u64 = 300_000;
/// The engine cuts a value at the last whole character within 256 bytes.
const SURELY_WHOLE: usize = 252;

type Veto = Box<dyn Fn(&HotKey) -> bool + Send + Sync>;

/// When a key counts as hot, and what is done about it.
///
/// By default, a key that for two seconds running is among its resource's top 3, at 10 times its
/// baseline and at 50 calls a second, is held to 1.2 times its rate for an hour. The baseline is
/// its mean rate over the last five minutes.
///
/// ```
/// use sentinel_admin::{Admin, HotKeys};
///
/// # let sentinel = sentinel_core::Sentinel::new();
/// let on_sale = ["1001", "1002"];
/// let hot_keys = HotKeys::limit().veto(move |hot| on_sale.contains(&hot.value.label.as_str()));
/// let admin = Admin::builder(&sentinel).hot_keys(hot_keys).build();
/// ```
#[must_use]
pub struct HotKeys {
    acts: bool,
    top: usize,
    surge: f64,
    min_rate: f64,
    headroom: f64,
    duration: Duration,
    learning: Duration,
    veto: Option<Veto>,
}

impl HotKeys {
    /// Limits hot keys.
    pub fn limit() -> Self {
        Self {
            acts: true,
            top: 3,
            surge: 10.0,
            min_rate: 50.0,
            headroom: 1.2,
            duration: Duration::from_hours(1),
            learning: Duration::from_mins(1),
            veto: None,
        }
    }

    /// Only suggests each limit, for an operator to accept.
    pub fn suggest() -> Self {
        Self { acts: false, ..Self::limit() }
    }

    /// How many of the busiest keys are looked at; at most 100.
    pub fn top(self, top: usize) -> Self {
        Self { top: top.min(MOST_CASES), ..self }
    }

    /// How many times its baseline a key must reach.
    pub fn surge(self, surge: f64) -> Self {
        Self { surge, ..self }
    }

    /// The calls per second below which no key is hot.
    pub fn min_rate(self, min_rate: f64) -> Self {
        Self { min_rate, ..self }
    }

    /// The limit, as a multiple of the key's rate. It is never below one call a second.
    pub fn headroom(self, headroom: f64) -> Self {
        Self { headroom, ..self }
    }

    /// How long a limit or a suggestion lasts.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// For how long a resource must have had calls before it has a baseline: a minute by default,
    /// and at most five.
    pub fn learning(self, learning: Duration) -> Self {
        Self { learning, ..self }
    }

    /// Spares the keys for which `veto` returns true, or panics. It runs on the admin's thread,
    /// where it should not wait.
    pub fn veto(self, veto: impl Fn(&HotKey) -> bool + Send + Sync + 'static) -> Self {
        Self { veto: Some(Box::new(veto)), ..self }
    }

    /// How many leaders, after how many seconds.
    pub(super) fn needs(&self) -> (usize, u64) {
        (self.top, self.learning.as_secs().clamp(1, 300))
    }

    fn is_hot(&self, rate: f64, baseline: f64) -> bool {
        rate >= self.min_rate && rate >= self.surge * baseline
    }

    fn limit_for(&self, rate: f64) -> u64 {
        ((rate * self.headroom).round() as u64).max(1)
    }

    fn verdict(&self, hot: &HotKey) -> HotKeyState {
        let vetoes = |veto: &Veto| catch_unwind(AssertUnwindSafe(|| veto(hot))).unwrap_or(true);
        match self.veto.as_ref().is_some_and(vetoes) {
            true => Vetoed,
            false if self.acts && entry(hot).is_some() => Limited,
            false => Suggested,
        }
    }
}

impl fmt::Debug for HotKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HotKeys").field("acts", &self.acts).finish_non_exhaustive()
    }
}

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
                    confirmed
                        .push(cases.open.push_mut(HotKey { rate, limit, ..hot.clone() }).clone());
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

/// The rule that limits this value and no other, if there is one.
fn entry(hot: &HotKey) -> Option<ResourcePolicy> {
    let per_second = |count| Rate { count, period: Duration::from_secs(1) };
    let (value, rate) = (hot.value.value.clone()?, per_second(hot.limit as f64));
    let mut limit = Limit {
        name: Some("hot-key".into()),
        rate: Some(rate),
        key: hot.key.clone(),
        missing_key: MissingKey::Pass,
        ..Limit::default()
    };
    match (hot.key.len(), value.len()) {
        (1, ..=SURELY_WHOLE) => limit.only = Some(ValueFilter::Equals(value)),
        (1, _) => limit.only = Some(ValueFilter::Prefix(value)),
        // A key of several parts takes no filter.
        (_, ..=SURELY_WHOLE) => {
            limit.rate = Some(per_second(1e9));
            limit.overrides.insert(value, Amount::Rate(rate));
        }
        _ => return None,
    }
    let name = hot.resource.replace('\\', r"\\").replace('*', r"\*").replace(' ', r"\ ");
    let target = Target::Match(name.parse().ok()?);
    let entry = ResourcePolicy { limits: Some(vec![limit]), ..ResourcePolicy::new(target) };
    rules(vec![entry.clone()]).map(|_| entry)
}
