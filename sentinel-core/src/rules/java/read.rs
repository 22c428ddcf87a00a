//! Gathers the rules of a Java document into a policy, with one entry for each resource.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::fields::{Fields, Remarks};
use super::{JavaKind, degrade, flow, gateway, param, system};
use crate::rules::bounds::check_rule_count;
use crate::rules::error::{ensure, invalid, unknown};
use crate::rules::{
    Allow, Breaker, Limit, Place, Policy, ResourcePolicy, RuleError, Rules, SystemLimits, Target,
    Warning,
};

const POLICY_KEYS: [&str; 6] =
    ["resources", "default_breaker", "groups", "regions", "time_zone", "templates"];

/// Both spellings have `system`: a list in Java's, a map in the policy's.
pub(in crate::rules) fn is_java(tree: &Value) -> bool {
    let has_policy_key = POLICY_KEYS.iter().any(|key| tree.get(key).is_some());
    let holds_list = |kind: &JavaKind| tree.get(kind.bundle_key()).is_some_and(Value::is_array);
    let has_java_key = |fields: &serde_json::Map<_, _>| {
        fields.keys().filter_map(|key| key.parse().ok()).any(|it: JavaKind| it != JavaKind::System)
    };
    let is_bundle =
        JavaKind::ALL.iter().any(holds_list) || tree.as_object().is_some_and(has_java_key);
    tree.is_array() || (is_bundle && !has_policy_key)
}

pub(in crate::rules) fn read(tree: Value, kind: Option<JavaKind>) -> Result<Rules, RuleError> {
    let lists = lists(&tree, kind)?;
    check_rule_count(lists.iter().map(|(_, rules)| rules.len()).sum())?;
    let mut reader = Reader::default();
    for (kind, rules) in lists {
        reader.list(kind, rules)?;
    }
    drop(tree);
    let mut rules = Rules::new(reader.policy).map_err(under_javas_name)?;
    rules.warnings.splice(..0, reader.warnings);
    Ok(rules)
}

/// Expressions are left to validation, which bounds the work for all of them together.
fn under_javas_name(mut error: RuleError) -> RuleError {
    error.finding.field = error.finding.field.take().map(|field| match field.as_str() {
        "regex" => "resource".into(),
        "only" => "paramItem.pattern".into(),
        _ => field,
    });
    error
}

fn lists(tree: &Value, kind: Option<JavaKind>) -> Result<Vec<(JavaKind, &[Value])>, RuleError> {
    match (tree, kind) {
        (Value::Array(rules), Some(kind)) => return Ok(vec![(kind, rules)]),
        (Value::Array(rules), None) if !rules.is_empty() => {
            return Err(invalid!(
                "a bare list does not say which Java rules it holds: give its type, such as \
                 `flow` or `param-flow`; a policy's entries go under `resources`"
            ));
        }
        _ => {}
    }
    let keys = JavaKind::ALL.map(JavaKind::bundle_key);
    for (key, rules) in tree.as_object().into_iter().flatten() {
        if !keys.contains(&key.as_str()) {
            return Err(unknown("kind of rule", key, keys).in_field(key));
        }
        ensure!(rules.is_array(), key, "must be a list; an empty one is written `[]`");
    }
    let list = |kind: JavaKind| Some((kind, tree.get(kind.bundle_key())?.as_array()?.as_slice()));
    Ok(JavaKind::ALL.into_iter().filter_map(list).collect())
}

#[derive(Default)]
struct Reader {
    policy: Policy,
    warnings: Vec<Warning>,
    entries: HashMap<Target, usize>,
    /// The limits read so far, by entry and as text.
    limits: HashSet<(usize, String)>,
    /// The resources that have their one authority rule. Java tells them apart by text alone.
    listed: HashSet<String>,
}

impl Reader {
    fn list(&mut self, kind: JavaKind, rules: &[Value]) -> Result<(), RuleError> {
        let remarks = Remarks::default();
        for (index, rule) in rules.iter().enumerate() {
            let place = Place::new(format!("{}[{index}]", kind.bundle_key()));
            let rule = Fields::rule(rule, &remarks).map_err(|error| error.in_rule(&place, None))?;
            let name = ["resource", "apiName"].iter().find_map(|field| rule.value(field)?.as_str());
            rule.warn_of_strays(kind);
            self.rule(kind, rule, &place).map_err(|error| error.in_rule(&place, name))?;
            let warning =
                |(field, message): (String, _)| Warning::new(&place, name, &field, message);
            self.warnings.extend(remarks.take().into_iter().map(warning));
        }
        if kind == JavaKind::System && !rules.is_empty() && self.policy.system.is_none() {
            let error = invalid!("no rule sets any of `{}`", kind.fields().join("`, `"));
            return Err(error.in_rule(&Place::new("system[0]".into()), None));
        }
        Ok(())
    }

    fn rule(&mut self, kind: JavaKind, rule: Fields<'_>, place: &Place) -> Result<(), RuleError> {
        let breaker = || Ok(Breaker { place: place.clone(), ..degrade::read(rule)? });
        match kind {
            JavaKind::Flow => self.limit(rule, rule.target()?, flow::read(rule)?, place),
            JavaKind::ParamFlow => self.limit(rule, rule.target()?, param::read(rule)?, place),
            JavaKind::GatewayFlow => {
                let target = gateway::target(rule)?;
                // Java keeps groups in a document of their own.
                if let Target::Group(name) = &target {
                    self.policy.groups.entry(name.clone()).or_default();
                }
                self.limit(rule, target, gateway::read(rule)?, place);
            }
            JavaKind::GatewayApi => self.group(rule)?,
            JavaKind::Degrade => {
                let entry = self.entry(rule.target()?, place);
                self.policy.resources[entry].breaker.get_or_insert_default().push(breaker()?);
            }
            JavaKind::DefaultDegrade => {
                ensure!(rule.name("resource")? == "*", "resource", "must be `*` in a default rule");
                self.policy.default_breaker.push(breaker()?);
            }
            JavaKind::System => {
                let first = || SystemLimits { place: place.clone(), ..SystemLimits::default() };
                let mut limits = self.policy.system.clone().unwrap_or_else(first);
                if system::merge(rule, &mut limits)? {
                    self.policy.system = Some(limits);
                } else {
                    rule.warn("", "sets no limit and is skipped");
                }
            }
            JavaKind::Authority => self.authority(rule, place)?,
        }
        Ok(())
    }

    fn entry(&mut self, target: Target, place: &Place) -> usize {
        let resources = &mut self.policy.resources;
        *self.entries.entry(target).or_insert_with_key(|target| {
            let place = place.clone();
            resources.push(ResourcePolicy { place, ..ResourcePolicy::new(target.clone()) });
            resources.len() - 1
        })
    }

    fn limit(&mut self, rule: Fields<'_>, target: Target, limit: Limit, place: &Place) {
        let entry = self.entry(target, place);
        let text = serde_json::to_string(&limit).expect("a limit's maps have text keys");
        if self.limits.insert((entry, text)) {
            let limits = &mut self.policy.resources[entry].limits;
            let limits = limits.get_or_insert_with(|| Vec::with_capacity(1));
            limits.push(Limit { place: place.clone(), ..limit });
        } else {
            rule.warn("", "repeats an earlier rule and is skipped, as in Java");
        }
    }

    fn authority(&mut self, rule: Fields<'_>, place: &Place) -> Result<(), RuleError> {
        let denies = rule.code("strategy", 0, &["allow list", "deny list"])? == 1;
        let list = rule.text("limitApp")?.unwrap_or_default();
        let origins = list.split(',').filter(|origin| !origin.trim().is_empty());
        let origins = Vec::from_iter(origins.map(String::from));
        ensure!(!origins.is_empty(), "limitApp", "must name at least one caller");
        origins.iter().for_each(|origin| rule.warn_if_padded("limitApp", origin));
        if self.listed.insert(rule.name("resource")?) {
            let entry = self.entry(rule.target()?, place);
            let entry = &mut self.policy.resources[entry];
            if denies {
                entry.deny = Some(origins);
            } else {
                entry.allow = Some(Allow::Only(origins));
            }
        } else {
            rule.warn("", "is skipped: only a resource's first authority rule counts, as in Java");
        }
        Ok(())
    }

    fn group(&mut self, rule: Fields<'_>) -> Result<(), RuleError> {
        let name = rule.name("apiName")?;
        ensure!(rule.value("predicateItems").is_some(), "predicateItems", "is missing");
        let paths = gateway::paths(rule, "predicateItems")?;
        if paths.is_empty() {
            rule.warn("predicateItems", "is empty, so the group matches no request");
        }
        if self.policy.groups.insert(name, paths).is_some() {
            rule.warn("apiName", "replaces the earlier group of this name");
        }
        Ok(())
    }
}
