//! The busiest values of each key.

mod guard;
mod hot;
mod secrecy;
mod summary;

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use sentinel_core::KeySample;
use sentinel_core::rules::KeySource;
use smol_str::SmolStr;

pub use self::guard::limit_for_value;
pub(crate) use self::guard::{Guard, SOURCE as HOT_KEY_SOURCE};
pub use self::hot::HotKeys;
pub(crate) use self::secrecy::Secrecy;
use self::summary::{Summary, busiest};
use crate::Builder;
use crate::report::{KeyCount, Ranking, TopKeys};

/// A minute counts until it is this old.
const WINDOW_SECONDS: u64 = 360;
const VALUES_OF_PAST_MINUTE: usize = 112;
const KEYS_PER_RESOURCE: usize = 8;

pub(crate) struct Keys {
    trackers: RwLock<HashMap<SmolStr, Vec<Arc<Tracker>>>>,
    max_resources: usize,
}

/// One key of one resource.
struct Tracker {
    key: Vec<KeySource>,
    /// All that requests touch.
    running: Mutex<Summary>,
    past: Mutex<Past>,
}

#[derive(Default)]
struct Past {
    /// Each with the second at which it began. Those without calls are left out.
    minutes: VecDeque<(u64, Summary)>,
    until: u64,
    /// The length, calls and busiest values of the last span that was closed.
    last: (u64, u64, Vec<(SmolStr, u64)>),
}

/// One of the busiest values of the last second.
pub(crate) struct Leader {
    resource: SmolStr,
    key: Vec<KeySource>,
    value: SmolStr,
    rate: f64,
    baseline: f64,
}

impl Keys {
    pub(crate) fn new(max_resources: usize) -> Self {
        Self { trackers: RwLock::default(), max_resources }
    }

    /// Runs on the request's thread.
    pub(crate) fn count(&self, sample: &KeySample<'_>) {
        let add =
            |tracker: &Tracker| tracker.running.lock().add(sample.value, sample.weight.into());
        let is_own = |tracker: &&Arc<Tracker>| tracker.key == sample.key;
        let all = self.trackers.read();
        match all.get(sample.resource) {
            Some(own) if let Some(tracker) = own.iter().find(is_own) => return add(tracker),
            Some(own) if own.len() >= KEYS_PER_RESOURCE => return,
            None if all.len() >= self.max_resources => return,
            _ => drop(all),
        }
        let mut all = self.trackers.write();
        let own = all.entry(sample.resource.into()).or_default();
        if !own.iter().any(|tracker| is_own(&tracker)) {
            let key = sample.key.into();
            own.push(Arc::new(Tracker { key, running: Mutex::default(), past: Mutex::default() }));
        }
        own.iter().find(is_own).inspect(|tracker| add(tracker));
    }

    /// Closes the `elapsed` seconds before `second`, and names those that could be hot keys.
    pub(crate) fn close_second(
        &self,
        second: u64,
        elapsed: u64,
        settings: &Builder,
    ) -> Vec<Leader> {
        let (mut leaders, mut any_idle) = (Vec::new(), false);
        let (ranks, learning) = settings.hot_keys.as_ref().map_or((0, 0), HotKeys::needs);
        let all = self.trackers.read().clone();
        for (resource, tracker) in
            all.iter().flat_map(|(name, own)| own.iter().map(move |it| (name, it)))
        {
            let closed = std::mem::take(&mut *tracker.running.lock());
            let top = busiest(closed.counts(), settings.top_keys.max(ranks));
            let mut past = tracker.past.lock();
            if past.seconds() >= learning {
                leaders.extend(top.iter().take(ranks).map(|(value, calls)| Leader {
                    resource: resource.clone(),
                    key: tracker.key.clone(),
                    value: value.clone(),
                    rate: *calls as f64 / elapsed as f64,
                    baseline: past.rate_at_most(value),
                }));
            }
            past.last = (elapsed, closed.total, top);
            past.add(&closed, second - elapsed, second);
            any_idle |= past.minutes.is_empty();
        }
        if any_idle {
            self.trackers.write().retain(|_, own| {
                own.retain(|it| !it.past.lock().minutes.is_empty() || it.running.lock().total > 0);
                !own.is_empty()
            });
        }
        leaders
    }

    pub(crate) fn report(&self, resource: &str, settings: &Builder) -> Vec<TopKeys> {
        let own = self.trackers.read().get(resource).cloned().unwrap_or_default();
        own.iter().map(|tracker| tracker.report(settings)).collect()
    }
}

impl Tracker {
    fn report(&self, settings: &Builder) -> TopKeys {
        let secret = settings.secrecy.is_secret(&self.key);
        let ranking = |(seconds, calls, top): &(u64, u64, Vec<(SmolStr, u64)>)| {
            let top = top.iter().take(settings.top_keys).map(|(value, calls)| KeyCount {
                key: settings.secrecy.value(value, secret),
                calls: *calls,
            });
            Ranking { seconds: *seconds, calls: *calls, top: top.collect() }
        };
        let past = self.past.lock();
        let (mut counts, mut total) = (HashMap::default(), 0);
        for (_, minute) in &past.minutes {
            minute.counts().for_each(|(value, calls)| *counts.entry(value).or_default() += calls);
            total += minute.total;
        }
        let recent = (past.seconds(), total, busiest(counts, settings.top_keys));
        TopKeys { key: self.key.clone(), now: ranking(&past.last), recent: ranking(&recent) }
    }
}

impl Past {
    fn add(&mut self, closed: &Summary, from: u64, until: u64) {
        self.until = until;
        if closed.total > 0 {
            if self.minutes.back().is_none_or(|(began, _)| from - began >= 60) {
                if let Some((_, ended)) = self.minutes.back_mut() {
                    ended.shrink_to(VALUES_OF_PAST_MINUTE);
                }
                self.minutes.push_back((from, Summary::default()));
            }
            self.minutes.back_mut().into_iter().for_each(|(_, minute)| minute.merge(closed));
        }
        self.minutes.retain(|(began, _)| until - began < WINDOW_SECONDS);
    }

    fn seconds(&self) -> u64 {
        self.minutes.front().map_or(0, |(began, _)| self.until - began)
    }

    /// Erring high, so that a value which was merely too small to be tracked does not look new.
    fn rate_at_most(&self, value: &str) -> f64 {
        let calls: u64 = self.minutes.iter().map(|(_, minute)| minute.at_most(value)).sum();
        calls as f64 / self.seconds() as f64
    }
}
