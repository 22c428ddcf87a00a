//! Breakers, origin lists, system limits and path groups as Java's rules.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Output, Resource, int, millis, refuse_any, refuse_rollout, seconds};
use crate::rules::model::PathKind;
use crate::rules::{
    Algorithm, Breaker, JavaKind, PathPattern, ResourcePolicy, RuleError, SystemLimits,
};

pub(super) fn breaker(it: &Breaker, resource: &Resource, out: &Output) -> Result<Value, RuleError> {
    let beyond = [
        ("errors", !it.errors.is_empty()),
        ("timeout", it.timeout.is_some()),
        ("held_for", it.held_for.is_some()),
        ("max_open_for", it.max_open_for.is_some()),
        ("recovery", it.recovery.is_some()),
    ];
    refuse_any(beyond, "this")?;
    refuse_rollout(it.rollout())?;
    refuse_any([("force", it.force.is_some())], "a forced breaker")?;
    refuse_any([("probes", it.probes() > 1)], "more than one probe")?;
    out.note_if(
        it.step() != it.window(),
        "Java's window starts afresh each time; it does not slide",
    );
    out.note_if(it.probe_timeout.is_some(), "Java waits for a probe without a deadline");
    out.note_if(it.error_ratio == Some(1.0), "Java never opens at an error ratio of 1");
    let (grade, count) = match (it.error_ratio, it.error_count) {
        (Some(ratio), _) => (1, ratio),
        (_, Some(errors)) => (2, errors as f64),
        _ => (0, millis("slow_after", it.slow_after.unwrap_or_default())?.into()),
    };
    let mut rule = resource.rule("breaker")?;
    rule["grade"] = json!(grade);
    rule["count"] = json!(count);
    rule["slowRatioThreshold"] = json!(it.slow_after.and(it.ratio()).unwrap_or(1.0));
    rule["statIntervalMs"] = json!(millis("window", it.window())?);
    rule["minRequestAmount"] = json!(int("min_calls", it.min_calls())?);
    rule["timeWindow"] = json!(seconds("open_for", it.open_for())?);
    Ok(rule)
}

/// `listed` holds the resources that have their one authority rule.
pub(super) fn authority(
    entry: &ResourcePolicy,
    resource: &Resource,
    listed: &mut HashSet<String>,
    out: &Output,
) -> Result<(), RuleError> {
    for (field, strategy, origins) in [("allow", 0, entry.allowed()), ("deny", 1, entry.denied())] {
        let Some(origins) = origins else { continue };
        refuse_any([(field, origins.is_empty())], "a list that admits nobody")?;
        let is_second = !listed.insert(resource.name.clone());
        refuse_any([(field, is_second)], "a second list of origins for one resource")?;
        refuse_any([(field, origins.iter().any(|it| it.contains(',')))], "an origin with a comma")?;
        out.note_if(strategy == 0, "Java's allow list lets a call with no origin pass");
        let mut rule = resource.rule(field)?;
        rule["strategy"] = json!(strategy);
        rule["limitApp"] = json!(origins.join(","));
        out.push(JavaKind::Authority, rule);
    }
    Ok(())
}

/// One rule for each limit, as Java's dashboard needs.
pub(super) fn system(system: &SystemLimits, out: &Output) -> Result<(), RuleError> {
    let per_second = system.rate.is_none_or(|rate| rate.period == Duration::from_secs(1));
    refuse_any([("rate", !per_second)], "a system rate that is not per second")?;
    let slides = system.rate.is_some() && system.algorithm != Some(Algorithm::JavaWindow);
    out.note_if(slides, super::limit::WINDOW_NOTE);
    out.note_if(system.concurrency.is_some(), "Java admits one call more than `maxThread`");
    let latency = system.latency.map(|latency| millis("latency", latency)).transpose()?;
    let limits = [
        ("qps", json!(system.rate.map(|rate| rate.count))),
        ("maxThread", json!(system.concurrency)),
        ("avgRt", json!(latency)),
        ("highestSystemLoad", json!(system.load)),
        ("highestCpuUsage", json!(system.cpu)),
    ];
    for (field, limit) in limits.into_iter().filter(|(_, limit)| !limit.is_null()) {
        let mut rule = Value::from_iter(JavaKind::System.fields().iter().map(|unset| (*unset, -1)));
        rule[field] = limit;
        out.push(JavaKind::System, rule);
    }
    Ok(())
}

pub(super) fn group(name: &str, paths: &[PathPattern]) -> Value {
    let items = paths.iter().map(|path| {
        let strategy = match path.kind {
            PathKind::Exact => 0,
            PathKind::Ant => 1,
            PathKind::Regex => 2,
        };
        json!({ "pattern": path.as_str(), "matchStrategy": strategy })
    });
    json!({ "apiName": name, "predicateItems": Value::from_iter(items) })
}
