//! Java's flow rules.

use super::fields::Fields;
use crate::rules::error::ensure;
use crate::rules::{Algorithm, Cluster, Limit, Origin, Rate, RuleError};

/// The numbers of `clusterConfig` that we only carry, with Java's defaults.
pub(in crate::rules) const CARRIED_CLUSTER_FIELDS: [(&str, i64); 7] = [
    ("strategy", 0),
    ("sampleCount", 10),
    ("windowIntervalMs", 1000),
    ("resourceTimeout", 2000),
    ("clientOfflineTime", 2000),
    ("resourceTimeoutStrategy", 0),
    ("acquireRefuseStrategy", 0),
];

pub(super) fn read(rule: Fields<'_>) -> Result<Limit, RuleError> {
    let mut limit =
        Limit { origin: origin(rule)?, cluster: cluster(rule, true)?, ..Limit::default() };
    let (is_rate, behavior) = grade_and_behavior(rule)?;
    let (warms_up, paces) = (matches!(behavior, 1 | 3), matches!(behavior, 2 | 3));
    if is_rate {
        let count = rule.count()?;
        limit.rate = Some(Rate::per_second(count));
        limit.algorithm = Some(match (paces, warms_up) {
            (true, _) => Algorithm::JavaPacing,
            // Java's window cannot hold a part of a call, and would never warm up.
            (false, true) if count > 0.0 && count < 1.0 => Algorithm::SlidingWindow,
            (false, _) => Algorithm::JavaWindow,
        });
        limit.warm_up = warms_up.then(|| rule.seconds("warmUpPeriodSec", Some(10))).transpose()?;
        limit.max_wait = paces.then(|| rule.millis("maxQueueingTimeMs", 500, 1)).transpose()?;
    } else {
        limit.concurrency = Some(rule.whole_count()?);
    }
    match rule.code("strategy", 0, &["direct", "relate", "chain"])? {
        1 => limit.related = Some(rule.exact_name("refResource")?),
        2 => limit.entrance = Some(rule.exact_name("refResource")?),
        _ => {}
    }
    Ok(limit)
}

/// Whether the rule limits a rate, and its `controlBehavior`.
pub(super) fn grade_and_behavior(rule: Fields<'_>) -> Result<(bool, u32), RuleError> {
    let is_rate = rule.code("grade", 1, &["concurrency", "QPS"])? == 1;
    let behavior = rule.get("controlBehavior")?.unwrap_or(0);
    if behavior > 3 {
        rule.warn("controlBehavior", format!("{behavior} is unknown and acts as 0, as in Java"));
    } else {
        let fits = is_rate || behavior == 0;
        ensure!(fits, "controlBehavior", "warm-up and pacing need `grade` 1 (QPS)");
    }
    if rule.flag("regex")? {
        ensure!(behavior == 0, "controlBehavior", "must be 0 with `regex`, or Java drops the rule");
        let is_local = !rule.flag("clusterMode")?;
        ensure!(is_local, "clusterMode", "must be false with `regex`, or Java drops the rule");
    }
    Ok((is_rate, behavior))
}

fn origin(rule: Fields<'_>) -> Result<Option<Origin>, RuleError> {
    Ok(match rule.text("limitApp")?.as_deref() {
        None | Some("default") => None,
        Some("other") => Some(Origin::Other),
        Some(name) => {
            let lower = name.trim().to_ascii_lowercase();
            let is_name = lower != "default" && lower != "other";
            ensure!(
                is_name,
                "limitApp",
                "Java takes `{name}` for a caller's name; write `{lower}`"
            );
            if name.contains(',') {
                rule.warn("limitApp", "is one caller's name here, not a list, as in Java");
            }
            Some(Origin::Named(rule.exact_name("limitApp")?))
        }
    })
}

pub(super) fn cluster(rule: Fields<'_>, falls_back: bool) -> Result<Option<Cluster>, RuleError> {
    if !rule.flag("clusterMode")? {
        return Ok(None);
    }
    let config = rule.value("clusterConfig");
    ensure!(config.is_some(), "clusterMode", "needs a `clusterConfig` with a `flowId`");
    let read = |config| {
        let config = rule.nested(config)?;
        let mut cluster = Cluster {
            id: config.within("flowId", None, 1..=i64::MAX.unsigned_abs())?,
            global: config.code("thresholdType", 0, &["per client", "global"])? == 1,
            local_fallback: config.get("fallbackToLocalWhenFail")?.unwrap_or(falls_back),
            java: Default::default(),
        };
        for (field, default) in CARRIED_CLUSTER_FIELDS {
            let number = config.get(field)?.filter(|number| *number != default);
            cluster.java.extend(number.map(|number| (field.to_owned(), number)));
        }
        Ok(cluster)
    };
    config.map(read).transpose().map_err(|error: RuleError| error.in_field("clusterConfig"))
}
