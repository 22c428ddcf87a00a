//! Trying a rule out, and taking it away again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Expiry, KeySource};
#[cfg(feature = "schema")]
use crate::rules::schema;
use crate::rules::spelling::{one_or_many, share};

/// The stable share of a key's values that a rule applies to, the same on every node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a canary, such as `{ share: 10%, key: ip }`")]
pub struct Canary {
    /// How many of the values, from 0 to 1. A larger share keeps those of a smaller one.
    #[serde(with = "share")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub share: Option<f64>,
    /// What tells users apart. A call that lacks it is outside the canary.
    #[serde(with = "one_or_many")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<KeySource>"))]
    pub key: Vec<KeySource>,
}

/// The fields that limits and breakers have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rollout<'a> {
    pub(crate) dry_run: bool,
    pub(crate) canary: Option<&'a Canary>,
    pub(crate) expires: Option<&'a Expiry>,
}

impl Rollout<'_> {
    pub(crate) fn has_expired(self, now: Duration) -> bool {
        self.expires.is_some_and(|expiry| expiry.since_epoch <= now)
    }

    /// Whether the rule is only being tried, so that it must change nothing about other rules.
    pub(crate) fn is_trial(self) -> bool {
        self.dry_run || self.canary.is_some()
    }

    pub(crate) fn is_in_force(self, now: Duration) -> bool {
        !self.is_trial() && !self.has_expired(now)
    }
}
