//! Changes that the console makes to a policy for the operator.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use sentinel_core::rules::{KeySource, Policy, ResourcePolicy, reader};
use serde::Serialize;
use serde_json::{Value, json};

use super::Coverage;
use super::coverage::selector;
use crate::error::{Error, Result, require};

/// A `match` for this name and no other.
pub(crate) fn literal(name: &str) -> String {
    name.replace('*', r"\*")
}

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
        let rate = format!("{}/s", self.per_second);
        let mut limit = match self.key {
            [_] => json!({ "rate": rate, "only": { "equals": self.value } }),
            // `only` takes a key of one part.
            _ => json!({ "rate": "1000000000/s", "overrides": { self.value: rate } }),
        };
        limit["key"] = json!(self.key);
        limit["missing_key"] = json!("pass");
        limit["expires"] =
            json!(humantime::format_rfc3339_seconds(UNIX_EPOCH + self.until).to_string());

        // A `match` would replace a glob's limits and lose to a method's. An expression applies on top.
        let is_rival = |entry: &ResourcePolicy| {
            entry.limits.is_some()
                && selector(entry).is_some_and(|it| it.as_str() != literal(self.resource))
        };
        let entry = if Coverage::of_some(policy, is_rival).entries(self.resource).next().is_some() {
            json!({ "regex": regex_syntax::escape(self.resource), "limits": [limit] })
        } else {
            json!({ "match": literal(self.resource), "limits": [limit] })
        };
        policy.resources.push(reader::read(&entry)?);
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
    for api in apis.iter().filter(|api| literal(api) != from) {
        let mut renamer = Renamer { from, api, renames, renamed: BTreeMap::new(), lacks: None };
        let mut copies = originals.clone();
        for fields in copies.iter_mut().filter_map(Value::as_object_mut) {
            fields.retain(|field, _| {
                !["match", "regex", "group", "shared"].contains(&field.as_str())
            });
            fields.iter_mut().for_each(|(field, value)| renamer.visit(field, value));
            fields.insert("match".into(), literal(api).into());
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
            let own = parameters(self.api);
            let by_name = asked.into_iter().chain([name]).find(|it| own.contains(it));
            let place = parameters(self.from).iter().position(|&it| it == name);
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

fn parameters(route: &str) -> Vec<&str> {
    let names = route.split('{').skip(1).filter_map(|rest| rest.split(['}', ':']).next());
    names.map(|name| name.trim_start_matches('*')).collect()
}
