//! Java's gateway flow rules and API groups.

use std::time::Duration;

use serde_json::Value;

use super::fields::Fields;
use super::param::{self, Names};
use crate::rules::bounds::MAX_DURATION;
use crate::rules::model::PathKind;
use crate::rules::{
    KeySource, Limit, MissingKey, PathPattern, RuleError, Target, ValueFilter, validate,
};

pub(super) const NAMES: Names =
    Names { burst: "burst", max_wait: "maxQueueingTimeoutMs", default_max_wait: 500 };

pub(super) fn target(rule: Fields<'_>) -> Result<Target, RuleError> {
    match rule.code("resourceMode", 0, &["route", "API group"])? {
        0 => rule.named_target(),
        _ => rule.name("resource").map(Target::Group),
    }
}

pub(super) fn read(rule: Fields<'_>) -> Result<Limit, RuleError> {
    let mut limit = param::limiter(rule, interval(rule)?, &NAMES)?;
    if let Some(item) = rule.value("paramItem") {
        let read = rule.nested(item).and_then(|item| Ok((key(item)?, filter(item)?)));
        let (key, only) = read.map_err(|error| error.in_field("paramItem"))?;
        limit = Limit { key: vec![key], only, missing_key: MissingKey::Pass, ..limit };
    }
    Ok(limit)
}

/// Dashboards store a number and a unit in place of `intervalSec`.
fn interval(rule: Fields<'_>) -> Result<Duration, RuleError> {
    if rule.value("intervalSec").is_some() {
        return rule.seconds("intervalSec", Some(1));
    }
    let unit = rule.code("intervalUnit", 0, &["seconds", "minutes", "hours", "days"])?;
    let unit = [1, 60, 3600, 86_400][unit];
    let units = rule.within("interval", Some(1), 1..=MAX_DURATION.as_secs() / unit)?;
    Ok(Duration::from_secs(units * unit))
}

fn key(item: Fields<'_>) -> Result<KeySource, RuleError> {
    let name = || item.name("fieldName").map(|name| name.trim().to_owned());
    let key = match item.code("parseStrategy", 0, &["IP", "host", "header", "query", "cookie"])? {
        0 => KeySource::Ip,
        1 => KeySource::Host,
        2 => KeySource::Header(name()?.to_ascii_lowercase()),
        3 => KeySource::Query(name()?),
        _ => KeySource::Cookie(name()?),
    };
    validate::key_part(&key).map_err(|error| error.in_field("fieldName"))?;
    Ok(key)
}

fn filter(item: Fields<'_>) -> Result<Option<ValueFilter>, RuleError> {
    let Some(pattern) = item.text("pattern")? else { return Ok(None) };
    Ok(Some(match item.code("matchStrategy", 0, &["exact", "prefix", "regex", "contains"])? {
        0 => ValueFilter::Equals(pattern),
        1 => ValueFilter::Prefix(pattern),
        2 => ValueFilter::Regex(item.name("pattern")?.parse()?),
        _ => ValueFilter::Contains(pattern),
    }))
}

/// The patterns in the list `field` of an API group, and in the lists nested in it.
pub(super) fn paths(owner: Fields<'_>, field: &str) -> Result<Vec<PathPattern>, RuleError> {
    let mut all = Vec::new();
    for (index, item) in owner.list(field)?.iter().enumerate() {
        let found = item_paths(owner, item);
        all.extend(found.map_err(|error| error.in_field(&format!("{field}[{index}]")))?);
    }
    Ok(all)
}

fn item_paths(owner: Fields<'_>, item: &Value) -> Result<Vec<PathPattern>, RuleError> {
    let item = owner.nested(item)?;
    let mut found = paths(item, "items")?;
    if let Some(pattern) = item.text("pattern")? {
        let kind = match item.get::<i32>("matchStrategy")? {
            Some(1) => PathKind::Ant,
            Some(2) => PathKind::Regex,
            _ => PathKind::Exact,
        };
        found.push(PathPattern::new(kind, &pattern).map_err(|error| error.in_field("pattern"))?);
    } else if found.is_empty() {
        owner.warn("", "an item with no pattern is skipped, as in Java");
    }
    Ok(found)
}
