//! Changes that the console makes to a policy for the operator.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use sentinel_admin::limit_for_value;
use sentinel_core::rules::{KeySource, Limit, Policy, ResourcePolicy, Selector, Target, reader};
use serde::Serialize;
use serde_json::{Value, json};

use super::Coverage;
use super::coverage::selector;
use crate::error::{Error, Result, require};

/// Puts entries in the place of those with the same targets.
pub(crate) fn replace(policy: &mut Policy, entries: Vec<ResourcePolicy>) {
    policy.resources.retain(|old| entries.iter().all(|new| new.target != old.target));
    policy.resources.extend(entries);
}

/// A limit on one value of a key, for a while.
pub(crate) struct KeyLimit<'a> {
    pub(crate) resource: &'a str,
    pub(crate) key: &'a [KeySource],
    pub(crate) value: &'a str,
    pub(crate) per_second: u64,
    pub(crate) until: Duration,
}

impl KeyLimit<'_> {
    pub(crate) fn add_to(&self, policy: &mut Policy) -> Result {
        let Self { resource, key, value, per_second, until } = *self;
        let limit = limit_for_value(key, value.into(), per_second)
            .ok_or(Error::invalid("the value is too long for a rule to single it out"))?;
        let expires = Some((UNIX_EPOCH + Duration::from_secs(until.as_secs())).into());

        // A `match` would replace a glob's limits and lose to a method's. An expression applies on top.
        let own = Selector::literal(resource)?;
        let is_rival = |entry: &ResourcePolicy| {
            entry.limits.is_some() && selector(entry).is_some_and(|it| *it != own)
        };
        let target = match Coverage::of_some(policy, is_rival).entries(resource).next() {
            Some(_) => Target::Regex(regex_syntax::escape(resource).parse()?),
            None => Target::Match(own),
        };
        let limits = Some(vec![Limit { expires, ..limit }]);
        policy.resources.push(ResourcePolicy { limits, ..ResourcePolicy::new(target) });
        Ok(())
    }
}

/// What became of one API when rules were copied to it.
#[derive(Serialize)]
pub(crate) struct Copied {
    api: String,
    /// The variables that were renamed.
    renamed: BTreeMap<String, String>,
    /// Why it was left as it was.
    skipped: Option<String>,
}

/// Gives each API the rules of the target `from`. A variable is renamed as `renames` says, and
/// otherwise a route's parameter becomes the one in the same position.
pub(crate) fn copy(
    policy: &mut Policy,
    from: &str,
    apis: &[String],
    renames: &BTreeMap<String, String>,
) -> Result<Vec<Copied>> {
    let originals = policy.resources.iter().filter(|entry| entry.target.as_str() == from);
    let originals: Vec<_> = originals.map(|entry| json!(entry)).collect();
    if originals.is_empty() {
        return Err(Error::Missing("entry to copy from"));
    }
    let (mut report, mut entries) = (Vec::new(), Vec::new());
    for api in apis.iter().filter(|api| Selector::escape(api) != from) {
        let mut renamer = Renamer { from, api, renames, renamed: BTreeMap::new(), lacks: None };
        let mut copies = originals.clone();
        for fields in copies.iter_mut().filter_map(Value::as_object_mut) {
            fields.retain(|field, _| {
                !["match", "regex", "group", "shared"].contains(&field.as_str())
            });
            fields.iter_mut().for_each(|(field, value)| renamer.visit(field, value));
            fields.insert("match".into(), Selector::escape(api).into());
        }
        let skipped = renamer.lacks.map(|name| format!("it has no parameter for `{name}`"));
        if skipped.is_none() {
            entries.extend(reader::read::<Vec<ResourcePolicy>>(&copies.into())?);
        }
        report.push(Copied { api: api.clone(), renamed: renamer.renamed, skipped });
    }
    require(!report.is_empty(), "no other API has this tag")?;
    replace(policy, entries);
    Ok(report)
}

struct Renamer<'a> {
    from: &'a str,
    api: &'a str,
    renames: &'a BTreeMap<String, String>,
    renamed: BTreeMap<String, String>,
    lacks: Option<String>,
}

impl Renamer<'_> {
    fn visit(&mut self, field: &str, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(field, it)| self.visit(field, it));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.visit(field, item)),
            Value::String(key) if matches!(field, "key" | "observe") => {
                if let Some((kind, name)) = key.split_once(':') {
                    *key = format!("{kind}:{}", self.rename(kind, name));
                }
            }
            _ => {}
        }
    }

    fn rename(&mut self, kind: &str, name: &str) -> String {
        // Header names have been put in lower case.
        let is_named =
            |old: &str| old == name || (kind == "header" && old.eq_ignore_ascii_case(name));
        let asked = self.renames.iter().find(|(old, _)| is_named(old)).map(|(_, new)| new.as_str());
        let new = if kind == "path" {
            let own = Vec::from_iter(Selector::parameters(self.api));
            let by_name = asked.into_iter().chain([name]).find(|it| own.contains(it));
            let place = Selector::parameters(self.from).position(|it| it == name);
            by_name.or_else(|| own.get(place?).copied())
        } else {
            asked.or(Some(name))
        };
        match new {
            None => self.lacks = Some(name.into()),
            Some(new) if new != name => _ = self.renamed.insert(name.into(), new.into()),
            Some(_) => {}
        }
        new.unwrap_or(name).into()
    }
}
