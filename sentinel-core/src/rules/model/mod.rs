//! The rule model. The policy file is its serde form, field for field.

mod allow;
mod breaker;
mod cluster;
mod entry;
mod fallback;
mod key;
mod limit;
mod pattern;
mod ramp;
mod rate;
mod rollout;
mod schedule;
mod selector;
mod tier;
mod time;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::allow::Allow;
pub use self::breaker::{Breaker, ErrorKind, Force, Recovery};
pub use self::cluster::Cluster;
use self::entry::Entry;
pub use self::fallback::{
    Backup, BaseUrl, Cached, Fallback, FixedResponse, Occasion, Refresh, Size,
};
pub use self::key::{KeySource, MissingKey, ValueFilter};
pub use self::limit::{Algorithm, Limit, Origin};
pub(super) use self::pattern::PathKind;
pub use self::pattern::{PathPattern, Regex};
pub use self::ramp::Ramp;
pub use self::rate::{Amount, Rate};
pub use self::rollout::Canary;
pub(crate) use self::rollout::Rollout;
pub(crate) use self::schedule::Adjustment;
pub use self::schedule::Period;
pub use self::selector::Selector;
pub use self::tier::{Network, Regions, Tier};
pub use self::time::{Expiry, Moment, Zone};
#[cfg(feature = "schema")]
use super::schema;
use super::spelling::{one_or_many, scalar, share};

/// Everything that one document says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a policy")]
pub struct Policy {
    /// Rules for resources.
    pub resources: Vec<ResourcePolicy>,
    /// Limits on all inbound calls together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<SystemLimits>,
    /// Breakers for each resource that no entry, in any source, gives a `breaker`.
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<Breaker>"))]
    pub default_breaker: Vec<Breaker>,
    /// Named sets of request paths, for [`Target::Group`]. An empty one stands for a group that
    /// another source defines.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub groups: BTreeMap<String, Vec<PathPattern>>,
    /// How tiers find a call's region.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regions: Option<Regions>,
    /// The time zone of schedules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<Zone>,
    /// Named periods for schedules to use.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub templates: BTreeMap<String, Period>,
}

/// The rules for the resources that one target selects.
///
/// Among `match` entries, each of `allow`, `deny`, `limits`, `breaker` and `fallback` comes from
/// the most specific entry that sets it, so `allow: anyone`, or an empty list for the others, opts
/// out of a wider entry. Entries with the same target add up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(into = "Entry", try_from = "Entry")]
pub struct ResourcePolicy {
    /// Which resources: the file's `match`, `regex` or `group`.
    pub target: Target,
    /// The origins that may call.
    pub allow: Option<Allow>,
    /// Origins that may not call.
    pub deny: Option<Vec<String>>,
    /// Limits that a call must all pass.
    pub limits: Option<Vec<Limit>>,
    /// Circuit breakers. The file takes one or a list.
    pub breaker: Option<Vec<Breaker>>,
    /// What web requests get when blocked or failing. The file takes one or a list.
    pub fallback: Option<Vec<Fallback>>,
    /// Keys whose values are reported although no limit counts by them.
    pub observe: Vec<KeySource>,
    /// Whether all the resources that a pattern matches count together rather than each alone.
    pub shared: bool,
    /// Where the entry stands in its document.
    pub place: Place,
}

/// Selects resources.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A name, a route or a glob. The most specific match wins.
    Match(Selector),
    /// Every name that the expression matches whole. Applies on top of other entries.
    Regex(Regex),
    /// Every request whose path is in the named group, counted together. Applies on top.
    Group(String),
}

impl Target {
    /// The selector, expression or group name, as written.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Match(selector) => selector.as_str(),
            Self::Regex(regex) => regex.as_str(),
            Self::Group(name) => name,
        }
    }
}

impl ResourcePolicy {
    /// An entry that sets nothing yet.
    pub fn new(target: Target) -> Self {
        let place = Place::default();
        Self {
            target,
            allow: None,
            deny: None,
            limits: None,
            breaker: None,
            fallback: None,
            observe: Vec::new(),
            shared: false,
            place,
        }
    }

    /// The only origins that may call, if the entry has such a list.
    pub(crate) fn allowed(&self) -> Option<&[String]> {
        self.allow.as_ref()?.origins()
    }

    /// The origins that may not call, if there are any.
    pub(crate) fn denied(&self) -> Option<&[String]> {
        self.deny.as_deref().filter(|origins| !origins.is_empty())
    }

    pub(super) fn count_rules(&self) -> usize {
        let lists = [self.allowed(), self.denied()].into_iter().flatten().count();
        let sections = self.limits().len() + self.breakers().len() + self.fallbacks().len();
        lists + sections + self.observe.len()
    }

    pub(super) fn limits(&self) -> &[Limit] {
        self.limits.as_deref().unwrap_or_default()
    }

    pub(super) fn breakers(&self) -> &[Breaker] {
        self.breaker.as_deref().unwrap_or_default()
    }

    pub(super) fn fallbacks(&self) -> &[Fallback] {
        self.fallback.as_deref().unwrap_or_default()
    }
}

/// Limits on all inbound calls together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "system limits, such as `cpu: 0.8`")]
pub struct SystemLimits {
    /// Most calls per period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// How `rate` is enforced: a sliding window, or `java_window`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub algorithm: Option<Algorithm>,
    /// Most calls in flight.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub concurrency: Option<u64>,
    /// Refuses calls while their mean response time over the last second is above this.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub latency: Option<Duration>,
    /// Above this one-minute load average, admits only as many calls as the service has shown it
    /// can finish.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "f64"))]
    pub load: Option<f64>,
    /// Above this share of the available CPU, from 0 to 1, sheds a share of calls.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub cpu: Option<f64>,
    /// Where the limits stand in their document.
    #[serde(skip)]
    pub place: Place,
}

/// Where a rule stands in its document, such as `resources[0].limits[1]` or `flow[2]`.
///
/// It takes no part in equality: a rule that moves is the same rule.
#[derive(Clone, Debug, Default)]
pub struct Place(String);

impl Place {
    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The place at this path.
    pub fn new(path: String) -> Self {
        Self(path)
    }

    pub(super) fn fill(&mut self, path: impl FnOnce() -> String) {
        if self.0.is_empty() {
            self.0 = path();
        }
    }
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
