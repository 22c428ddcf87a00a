//! Notices changes in the rules and their sources.

use std::sync::Arc;

use foldhash::HashMap;
use sentinel_core::rules::{KeySource, Rules};
use sentinel_core::{Reason, RuleStats};

use crate::events::Events;
use crate::{Builder, EventKind};

#[derive(Default)]
pub(super) struct Sources {
    loaded: HashMap<String, Loaded>,
    errors: HashMap<String, String>,
}

struct Loaded {
    rules: Arc<Rules>,
    /// Whether the key of the limits of each name is secret.
    secret: HashMap<String, bool>,
    /// A key from the last reading may then be one of the rules before, under the same name.
    just_replaced: bool,
}

impl Sources {
    pub(super) fn read(&mut self, settings: &Builder, events: &Events) {
        let mut before = std::mem::take(&mut self.loaded);
        for (source, rules) in settings.sentinel.rules() {
            let loaded = match before.remove(&source) {
                Some(old) if Arc::ptr_eq(&old.rules, &rules) => {
                    Loaded { just_replaced: false, ..old }
                }
                old => {
                    if old.as_ref().is_none_or(|old| old.rules != rules) {
                        let (source, rules) = (source.clone(), rules.len());
                        events.push(EventKind::Reload { source, rules });
                    }
                    Loaded {
                        secret: secrets(&rules, settings),
                        rules,
                        just_replaced: old.is_some(),
                    }
                }
            };
            self.loaded.insert(source, loaded);
        }
        before.into_keys().for_each(|source| events.push(EventKind::Reload { source, rules: 0 }));

        let before = std::mem::take(&mut self.errors);
        for status in settings.watches.iter().flat_map(|watch| watch.borrow().clone()) {
            let Some(error) = status.last_error.map(|error| error.to_string()) else { continue };
            if before.get(&status.source) != Some(&error) {
                let (source, error) = (status.source.clone(), error.clone());
                events.push(EventKind::SourceError { source, error });
            }
            self.errors.insert(status.source, error);
        }
    }

    /// Whether the key that this rule refused may be a credential. In doubt, it may.
    pub(super) fn is_secret(&self, rule: &RuleStats, settings: &Builder) -> bool {
        if rule.reason != Reason::ParamFlow {
            return settings.secrecy.is_secret(&[KeySource::Origin]);
        }
        let loaded = self.loaded.get(&rule.source).filter(|loaded| !loaded.just_replaced);
        // A tier is named `LIMIT for TIER`.
        let limits = rule.rule.match_indices(" for ").map(|(end, _)| &rule.rule[..end]);
        let known = limits.chain([&*rule.rule]).filter_map(|name| loaded?.secret.get(name));
        known.max().is_none_or(|&secret| secret)
    }
}

fn secrets(rules: &Rules, settings: &Builder) -> HashMap<String, bool> {
    let mut secret = HashMap::<String, bool>::default();
    let limits = rules.policy().resources.iter().flat_map(|entry| entry.limits.iter().flatten());
    for limit in limits {
        let name = limit.name.as_deref().unwrap_or(limit.place.as_str());
        let mut keys = limit.all.iter().chain([limit]).map(|limit| &limit.key);
        *secret.entry(name.into()).or_default() |= keys.any(|key| settings.secrecy.is_secret(key));
    }
    secret
}
