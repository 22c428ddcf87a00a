//! A [`ResourcePolicy`] as a file spells it, with the target as one of three fields.

use serde::{Deserialize, Serialize};

use super::{
    Allow, Breaker, Fallback, KeySource, Limit, Place, Regex, ResourcePolicy, Selector, Target,
};
#[cfg(feature = "schema")]
use crate::rules::schema;
use crate::rules::spelling::{is_default, one_or_many, scalar};

#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "an entry, such as `match: /hello`")]
pub(super) struct Entry {
    /// A name, a route or a glob, optionally after a method. The most specific one wins.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    selector: Option<Selector>,
    /// Every name that this expression matches whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    regex: Option<Regex>,
    /// Every request whose path is in this group.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    group: Option<String>,
    /// Whether all the resources of a glob or an expression count together.
    #[serde(deserialize_with = "scalar::required", skip_serializing_if = "is_default")]
    shared: bool,
    /// The origins that may call, or `anyone`.
    #[serde(skip_serializing_if = "Option::is_none")]
    allow: Option<Allow>,
    /// Origins that may not call.
    #[serde(deserialize_with = "scalar::list", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<schema::Text>"))]
    deny: Option<Vec<String>>,
    /// Limits that a call must all pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    limits: Option<Vec<Limit>>,
    /// One circuit breaker, or a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<Breaker>"))]
    breaker: Option<OneOrMany<Breaker>>,
    /// What web requests get when they are blocked or fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<Fallback>"))]
    fallback: Option<OneOrMany<Fallback>>,
    /// Keys whose values are reported although no limit counts by them.
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<KeySource>"))]
    observe: Vec<KeySource>,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent, bound(serialize = "T: Serialize", deserialize = "T: Deserialize<'de>"))]
struct OneOrMany<T>(#[serde(with = "one_or_many")] Vec<T>);

impl TryFrom<Entry> for ResourcePolicy {
    type Error = &'static str;

    fn try_from(entry: Entry) -> Result<Self, Self::Error> {
        let Entry { shared, allow, deny, limits, breaker, fallback, observe, .. } = entry;
        let target = match (entry.selector, entry.regex, entry.group) {
            (Some(selector), None, None) => Target::Match(selector),
            (None, Some(regex), None) => Target::Regex(regex),
            (None, None, Some(group)) => Target::Group(group),
            _ => return Err("needs exactly one of `match`, `regex` and `group`"),
        };
        let (breaker, fallback) = (breaker.map(|it| it.0), fallback.map(|it| it.0));
        let place = Place::default();
        Ok(Self { target, allow, deny, limits, breaker, fallback, observe, shared, place })
    }
}

impl From<ResourcePolicy> for Entry {
    fn from(policy: ResourcePolicy) -> Self {
        let ResourcePolicy {
            target, allow, deny, limits, breaker, fallback, observe, shared, ..
        } = policy;
        let (breaker, fallback) = (breaker.map(OneOrMany), fallback.map(OneOrMany));
        let entry =
            Self { shared, allow, deny, limits, breaker, fallback, observe, ..Self::default() };
        match target {
            Target::Match(selector) => Self { selector: Some(selector), ..entry },
            Target::Regex(regex) => Self { regex: Some(regex), ..entry },
            Target::Group(group) => Self { group: Some(group), ..entry },
        }
    }
}
