//! Which keys may be shown.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use sentinel_core::rules::KeySource;

use crate::report::KeyValue;

#[derive(Default)]
pub(crate) struct Secrecy {
    chosen: HashMap<KeySource, bool>,
    /// Keyed, so that a fingerprint in a log cannot confirm a guessed password.
    hasher: RandomState,
}

impl Secrecy {
    pub(crate) fn set(&mut self, key: KeySource, secret: bool) {
        self.chosen.insert(key, secret);
    }

    pub(crate) fn is_secret(&self, key: &[KeySource]) -> bool {
        use KeySource::{Attribute, Host, Ip, Origin, Path};
        let by_default = |part| !matches!(part, &(Ip | Host | Origin | Path(_) | Attribute(_)));
        key.iter().any(|part| self.chosen.get(part).copied().unwrap_or_else(|| by_default(part)))
    }

    pub(crate) fn value(&self, value: &str, secret: bool) -> KeyValue {
        let label = match secret {
            true => format!("#{:08x}", self.hasher.hash_one(value) as u32),
            false => value.into(),
        };
        KeyValue { label, value: Some(value.into()) }
    }
}
