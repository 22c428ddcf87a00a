//! Rate and concurrency limits.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{
    Amount, Canary, Cluster, Expiry, KeySource, MissingKey, Period, Place, Ramp, Rate, Rollout,
    Tier, ValueFilter,
};
use crate::rules::RuleError;
use crate::rules::bounds::MAX_MEMBERS;
#[cfg(feature = "schema")]
use crate::rules::schema;
use crate::rules::spelling::{is_default, keywords, one_or_many, scalar, serde_as_text, share};

/// A limiter, a key and a condition. It is on a `rate`, on calls in flight, or on `all` of several.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a limit, such as `rate: 100/s`")]
pub struct Limit {
    /// What blocks and reports call this limit; by default, its place.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    pub name: Option<String>,
    /// Most calls per period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// Most calls in flight.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub concurrency: Option<u64>,
    /// Finds the most calls in flight from their latency, up to `concurrency` if that is set.
    #[serde(deserialize_with = "scalar::required", skip_serializing_if = "is_default")]
    pub adaptive: bool,
    /// Thresholds that refuse a call only when it is over all of them.
    #[serde(deserialize_with = "members", skip_serializing_if = "Vec::is_empty")]
    pub all: Vec<Limit>,
    /// How `rate` is enforced. See [`Limit::algorithm`] for the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<Algorithm>,
    /// Makes a sliding window count in steps of this length.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub step: Option<Duration>,
    /// Like `burst`, as a share of one period's worth.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub buffer: Option<f64>,
    /// Tokens that a bucket holds on top of one period's worth.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub burst: Option<u64>,
    /// The longest that a paced call queues. See [`Limit::max_wait`] for the default.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub max_wait: Option<Duration>,
    /// The most paced calls that queue at once.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub queue: Option<u64>,
    /// Raises the rate with time, for each key by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ramp: Option<Ramp>,
    /// How long a cold resource takes to reach its rate. Needs a rate per second and no `key`.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub warm_up: Option<Duration>,
    /// Gives each value its own limit. Several parts form one key.
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<KeySource>"))]
    pub key: Vec<KeySource>,
    /// Other limits for single values, of the same kind as the limit; 0 bans the value.
    /// The parts of a combined key are joined by `,`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub overrides: BTreeMap<String, Amount>,
    /// Limits only the values that fit; the rest pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<ValueFilter>,
    /// What happens to a call that lacks the key.
    #[serde(skip_serializing_if = "is_default")]
    pub missing_key: MissingKey,
    /// How many values are tracked at once.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "usize"))]
    pub max_keys: Option<usize>,
    /// Applies only to these callers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Applies only to calls that came in through this entrance.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    pub entrance: Option<String>,
    /// Measures this other resource's traffic instead of the resource's own. Takes no `key`.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    pub related: Option<String>,
    /// Makes the rate one limit for many nodes.
    #[serde(deserialize_with = "Cluster::read", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::FlagOr<Cluster>"))]
    pub cluster: Option<Cluster>,
    /// Callers with other numbers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<Tier>,
    /// Times with other numbers. The first period that is on applies.
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<Period>"))]
    pub schedule: Vec<Period>,
    /// Counts the calls that it would refuse, and lets them pass.
    #[serde(deserialize_with = "scalar::required", skip_serializing_if = "is_default")]
    pub dry_run: bool,
    /// Applies only to a share of users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
    /// When it stops applying.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Expiry>,
    /// Where the limit stands in its document.
    #[serde(skip)]
    pub place: Place,
}

/// Members count as no rules, so nothing else would stop a document of them before validation.
fn members<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Limit>, D::Error> {
    let members = Some(Vec::deserialize(from)?).filter(|all| all.len() <= MAX_MEMBERS);
    members.ok_or_else(|| de::Error::custom(format!("needs 2 to {MAX_MEMBERS} limits")))
}

impl Limit {
    /// The algorithm in force: as written, or else a token bucket if there is a `burst` or a
    /// `buffer`, pacing if there is a `max_wait` or a `queue`, and otherwise a sliding window.
    pub fn algorithm(&self) -> Algorithm {
        match self.algorithm {
            Some(algorithm) => algorithm,
            None if self.burst.is_some() || self.buffer.is_some() => Algorithm::TokenBucket,
            None if self.max_wait.is_some() || self.queue.is_some() => Algorithm::Pacing,
            None => Algorithm::SlidingWindow,
        }
    }

    /// The longest queueing time in force: as written, or else 500 ms. A `queue` replaces that default.
    pub fn max_wait(&self) -> Duration {
        self.max_wait.unwrap_or(Duration::from_millis(500))
    }

    pub(crate) fn rollout(&self) -> Rollout<'_> {
        Rollout {
            dry_run: self.dry_run,
            canary: self.canary.as_ref(),
            expires: self.expires.as_ref(),
        }
    }

    /// Whether it has the same numbers for every caller at every time, and always enforces them.
    pub(crate) fn is_steady(&self) -> bool {
        let is_plain = self.all.is_empty() && !self.adaptive && self.ramp.is_none();
        is_plain
            && self.tiers.is_empty()
            && self.schedule.is_empty()
            && self.rollout() == Rollout::default()
    }

    /// The key capacity in force: as written, or else 100,000.
    pub fn max_keys(&self) -> usize {
        self.max_keys.unwrap_or(100_000)
    }
}

/// How a rate is enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// Never more than the count in any span of the period.
    SlidingWindow,
    /// Holds the count plus `burst`, and refills evenly.
    TokenBucket,
    /// Spaces calls evenly, queueing each for up to `max_wait`.
    Pacing,
    /// Java's flow rule: two half-second buckets. Needs a rate per second.
    JavaWindow,
    /// Java's flow pacing, with its rounding. Needs a rate per second.
    JavaPacing,
    /// Java's hot-parameter and gateway bucket, which refills once a period.
    JavaParamBucket,
    /// Java's hot-parameter and gateway pacing, with its rounding.
    JavaParamPacing,
}

impl Algorithm {
    pub(in crate::rules) fn is_any_pacing(self) -> bool {
        matches!(self, Self::Pacing | Self::JavaPacing | Self::JavaParamPacing)
    }

    /// Whether it is one of those of Java's hot-parameter and gateway rules.
    pub(crate) fn is_java_param(self) -> bool {
        matches!(self, Self::JavaParamBucket | Self::JavaParamPacing)
    }
}

/// The callers that a limit applies to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// One application.
    Named(String),
    /// `other`: each application that no limit of the resource names, with an allowance each.
    Other,
}

keywords!(Algorithm {
    SlidingWindow = "sliding_window",
    TokenBucket = "token_bucket",
    Pacing = "pacing" | "leaky_bucket",
    JavaWindow = "java_window",
    JavaPacing = "java_pacing",
    JavaParamBucket = "java_param_bucket",
    JavaParamPacing = "java_param_pacing",
});

impl FromStr for Origin {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        Ok(if text.eq_ignore_ascii_case("other") { Self::Other } else { Self::Named(text.into()) })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Named(name) => name,
            Self::Other => "other",
        })
    }
}

serde_as_text!(Origin, String);
