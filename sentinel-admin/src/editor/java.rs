//! The rules as Java's dashboard edits them: it reads a whole list, and sends it all back.
//!
//! Only the difference is applied. So a rule that the operator did not touch keeps what Java's
//! JSON cannot say, and one that Java cannot express at all is neither shown nor lost.

use std::collections::{BTreeMap, HashMap, HashSet};

use sentinel_core::Sentinel;
use sentinel_core::rules::{Format, JavaKind, Place, Policy, RuleError, Rules, Syntax};
use serde_json::Value;

use super::{Changes, EditError, SOURCE, editable, parts};
use crate::Builder;

/// The rules of one kind, from all sources.
pub(crate) fn java_rules(sentinel: &Sentinel, kind: JavaKind) -> Vec<Value> {
    let mut shown = Vec::new();
    for (_, rules) in editable(sentinel) {
        parts::for_each(rules.policy(), |part| shown.extend(to_java(part, kind)));
    }
    shown
}

/// The changes that make `json` the list of [`java_rules`].
pub(crate) fn replace_java_rules(
    settings: &Builder,
    kind: JavaKind,
    json: &str,
) -> Result<Changes, EditError> {
    // Read whole first, for errors that name the rule's place.
    parse(json, kind)?;
    let mut pushed: Vec<Value> = serde_json::from_str(json)
        .map_err(|error| EditError::Refused(format!("`data` must be a JSON list: {error}")))?;
    let shown = java_rules(&settings.sentinel, kind);
    restore_regex(&mut pushed, &shown);
    let meanings = |rules: &[Value]| Vec::from_iter(rules.iter().map(|rule| meaning(rule, kind)));
    let pushed_meanings = meanings(&pushed);
    let wanted: HashSet<_> = pushed_meanings.iter().cloned().collect();
    // A source has one set of system limits, so a new one cannot go beside the old ones.
    let replaces_all =
        kind == JavaKind::System && !wanted.is_subset(&meanings(&shown).into_iter().collect());

    let before = editable(&settings.sentinel);
    let (mut policies, mut kept, mut homes) = (BTreeMap::new(), HashSet::new(), HashMap::new());
    for (source, rules) in &before {
        let policy = policies.entry(source.as_str()).or_insert(rules.policy().clone());
        parts::retain(policy, |part| {
            let home = (source.as_str(), part.resources.first().map(|entry| entry.target.clone()));
            let shown = to_java(part, kind);
            let own = meanings(&shown);
            let stays = own.iter().all(|meaning| wanted.contains(meaning) && !replaces_all);
            match stays {
                true => kept.extend(own),
                false => homes.extend(shown.iter().map(|rule| (subject(rule, kind), home.clone()))),
            }
            stays
        });
    }

    let mut added = BTreeMap::<_, Vec<_>>::new();
    for (rule, _) in pushed.into_iter().zip(pushed_meanings).filter(|(_, it)| !kept.contains(it)) {
        added.entry(subject(&rule, kind)).or_default().push(rule);
    }
    for (subject, rules) in added {
        let mut more = parse(&Value::from(rules).to_string(), kind)?.policy().clone();
        // An edited rule goes back to its source and its target: unlike Java's expression for it,
        // a glob yields to narrower entries.
        let (source, target) = homes.remove(&subject).unwrap_or((new_home(settings, kind), None));
        more.resources.iter_mut().zip(target).for_each(|(entry, target)| entry.target = target);
        parts::add(policies.entry(source).or_default(), more);
    }
    for (source, rules) in &before {
        if policies.get(source.as_str()) == Some(rules.policy()) {
            policies.remove(source.as_str());
        }
    }
    policies.into_iter().map(|(source, policy)| Ok((source.into(), renumbered(policy)?))).collect()
}

fn new_home(settings: &Builder, kind: JavaKind) -> &str {
    let holding = |kind| settings.stores.iter().find(|store| store.syntax.kind == kind);
    holding(Some(kind)).or_else(|| holding(None)).map_or(SOURCE, |store| &store.name)
}

/// The dashboard drops the field, which would turn a pattern into a name that nothing has.
fn restore_regex(pushed: &mut [Value], shown: &[Value]) {
    let patterns = shown.iter().filter(|rule| rule["regex"] == true);
    let patterns: HashSet<_> = patterns.map(|rule| &rule["resource"]).collect();
    for rule in pushed.iter_mut().filter(|rule| patterns.contains(&rule["resource"])) {
        if let Some(fields) = rule.as_object_mut() {
            fields.entry("regex").or_insert(true.into());
        }
    }
}

/// What a rule is for: a name, and whether that is an expression or a group's.
fn subject(rule: &Value, kind: JavaKind) -> Option<(String, bool, bool)> {
    let name = ["resource", "apiName"].iter().find_map(|field| rule[field].as_str());
    let name = name.filter(|_| kind != JavaKind::System)?;
    Some((name.into(), rule["regex"] == true, rule["resourceMode"] == 1))
}

/// The same for rules that differ only in defaults, number formats or the dashboard's own fields.
fn meaning(rule: &Value, kind: JavaKind) -> Option<String> {
    serde_json::to_string(parse(&format!("[{rule}]"), kind).ok()?.policy()).ok()
}

fn to_java(part: Policy, kind: JavaKind) -> Vec<Value> {
    let java = Rules::new(part).and_then(|rules| rules.to_java()).ok();
    java.and_then(|java| serde_json::from_str(&java.array(kind)).ok()).unwrap_or_default()
}

fn parse(json: &str, kind: JavaKind) -> Result<Rules, RuleError> {
    Rules::parse(json, Syntax { format: Some(Format::Json), kind: Some(kind) })
}

/// Rules from two documents could claim one place, and so one name.
fn renumbered(mut policy: Policy) -> Result<Rules, RuleError> {
    for entry in &mut policy.resources {
        entry.place = Place::default();
        entry.breaker.iter_mut().flatten().for_each(|rule| rule.place = Place::default());
        for limit in entry.limits.iter_mut().flatten() {
            // Only its place tells a gateway's concurrency rule from a flow rule.
            let is_gateways = limit.place.as_str().starts_with(JavaKind::GatewayFlow.bundle_key());
            if !(is_gateways && limit.concurrency.is_some()) {
                limit.place = Place::default();
            }
        }
    }
    Rules::new(policy)
}
