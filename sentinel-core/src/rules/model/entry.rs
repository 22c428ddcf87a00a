//! A [`ResourcePolicy`] as a file spells it, with the target as one of three fields.

use serde::{Deserialize, Serialize};

use super::{
    Allow, Breaker, Fallback, KeySource, Limit, Place, Regex, ResourcePolicy, Selector, Target,
};
use crate::rules::spelling::{is_default, one_or_many, scalar};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an entry, such as `match: /hello`")]
pub(super) struct Entry {
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    selector: Option<Selector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    regex: Option<Regex>,
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    #[serde(deserialize_with = "scalar::required", skip_serializing_if = "is_default")]
    shared: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    allow: Option<Allow>,
    #[serde(deserialize_with = "scalar::list", skip_serializing_if = "Option::is_none")]
    deny: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limits: Option<Vec<Limit>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    breaker: Option<OneOrMany<Breaker>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fallback: Option<OneOrMany<Fallback>>,
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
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
