//! A limit as a Java flow, hot-parameter or gateway rule.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Output, Resource, cannot, int, millis, refuse_any, refuse_rollout, seconds};
use crate::rules::Algorithm::{
    JavaPacing, JavaParamBucket, JavaParamPacing, JavaWindow, Pacing, SlidingWindow, TokenBucket,
};
use crate::rules::java::param::Names;
use crate::rules::java::{gateway, param};
use crate::rules::{Amount, JavaKind, KeySource, Limit, MissingKey, Rate, RuleError, ValueFilter};

pub(super) const WINDOW_NOTE: &str =
    "Java counts in half seconds, so up to twice the rate can pass within one second";

pub(super) fn write(limit: &Limit, resource: &Resource, out: &Output) -> Result<(), RuleError> {
    let beyond = [
        ("all", !limit.all.is_empty()),
        ("adaptive", limit.adaptive),
        ("step", limit.step.is_some()),
        ("buffer", limit.buffer.is_some()),
        ("queue", limit.queue.is_some()),
        ("ramp", limit.ramp.is_some()),
        ("tiers", !limit.tiers.is_empty()),
        ("schedule", !limit.schedule.is_empty()),
    ];
    refuse_any(beyond, "this")?;
    refuse_rollout(limit.rollout())?;
    // A gateway's concurrency rule reads as a plain limit, and goes back to where it came from.
    let is_gateway = resource.group
        || limit.algorithm().is_java_param()
        || limit.place.as_str().starts_with(JavaKind::GatewayFlow.bundle_key());
    let (kind, rule) = match limit.key.as_slice() {
        [] if !is_gateway => (JavaKind::Flow, flow(limit, resource, out)?),
        [KeySource::Arg(index)] => (JavaKind::ParamFlow, param(limit, *index, resource, out)?),
        [] | [_] => (JavaKind::GatewayFlow, gateway(limit, resource, out)?),
        _ => return Err(cannot("key", "a key of several parts")),
    };
    if resource.regex {
        let shaping = [
            ("warm_up", limit.warm_up.is_some()),
            ("algorithm", is_paced(limit)),
            ("cluster", limit.cluster.is_some()),
        ];
        refuse_any(shaping, "warm-up, pacing or a cluster limit on a pattern")?;
    }
    out.note_if(limit.max_keys.is_some(), "Java chooses for itself how many keys it tracks");
    out.push(kind, rule);
    Ok(())
}

fn is_paced(limit: &Limit) -> bool {
    limit.algorithm().is_any_pacing()
}

fn flow(limit: &Limit, resource: &Resource, out: &Output) -> Result<Value, RuleError> {
    let mut rule = resource.rule("limits")?;
    rule["grade"] = json!(u8::from(limit.rate.is_some()));
    rule["count"] = json!(match limit.rate {
        Some(rate) => flow_count(limit, rate, out)?,
        None => limit.concurrency.unwrap_or_default() as f64,
    });
    rule["controlBehavior"] =
        json!(u8::from(limit.warm_up.is_some()) + 2 * u8::from(is_paced(limit)));
    let warm_up = limit.warm_up.unwrap_or(Duration::from_secs(10));
    rule["warmUpPeriodSec"] = json!(seconds("warm_up", warm_up)?);
    refuse_any([("max_wait", limit.max_wait().is_zero())], "pacing with no queue")?;
    rule["maxQueueingTimeMs"] = json!(millis("max_wait", limit.max_wait())?);
    if let Some(origin) = &limit.origin {
        rule["limitApp"] = json!(origin);
    }
    rule["strategy"] = json!(match (&limit.related, &limit.entrance) {
        (None, None) => 0,
        (Some(_), None) => 1,
        (None, Some(_)) => 2,
        (Some(_), Some(_)) => return Err(cannot("entrance", "this together with `related`")),
    });
    if let Some(other) = limit.related.as_ref().or(limit.entrance.as_ref()) {
        rule["refResource"] = json!(other);
    }
    add_cluster(limit, &mut rule);
    Ok(rule)
}

fn flow_count(limit: &Limit, rate: Rate, out: &Output) -> Result<f64, RuleError> {
    let count = rate.count / rate.period.as_secs_f64();
    let (is_fraction, warms_up) = (count > 0.0 && count < 1.0, limit.warm_up.is_some());
    match limit.algorithm() {
        TokenBucket => return Err(cannot("algorithm", "a token bucket without a key")),
        SlidingWindow => {
            let per_second = rate.period == Duration::from_secs(1);
            refuse_any([("rate", !per_second)], "a period other than 1s without a key")?;
            refuse_any([("rate", is_fraction && !warms_up)], "less than 1/s, except by pacing")?;
            out.note_if(!is_fraction, WINDOW_NOTE);
        }
        JavaWindow => refuse_any([("rate", is_fraction && warms_up)], "warm-up to less than 1/s")?,
        Pacing => out.note_if(true, "Java may round the gap between calls to whole milliseconds"),
        JavaPacing | JavaParamBucket | JavaParamPacing => {}
    }
    let is_cold_for_good = warms_up && !is_paced(limit) && count > 0.0 && count < 3.0;
    out.note_if(is_cold_for_good, "Java admits nothing when it warms up to less than 3/s");
    let is_too_slow = is_paced(limit) && !warms_up && count > 0.0 && count < 0.5;
    out.note_if(is_too_slow, "Java fails to load flow rules that pace below 0.5/s");
    Ok(count)
}

fn add_cluster(limit: &Limit, rule: &mut Value) {
    rule["clusterMode"] = json!(limit.cluster.is_some());
    if let Some(cluster) = &limit.cluster {
        let mut config = json!(cluster.java);
        config["flowId"] = json!(cluster.id);
        config["thresholdType"] = json!(u8::from(cluster.global));
        config["fallbackToLocalWhenFail"] = json!(cluster.local_fallback);
        rule["clusterConfig"] = config;
    }
}

/// Adds what hot-parameter and gateway rules have in common, and gives the period in seconds.
fn add_limiter(
    limit: &Limit,
    names: &Names,
    rule: &mut Value,
    out: &Output,
) -> Result<i32, RuleError> {
    let for_flow_rules = [
        ("origin", limit.origin.is_some()),
        ("entrance", limit.entrance.is_some()),
        ("related", limit.related.is_some()),
        ("warm_up", limit.warm_up.is_some()),
    ];
    refuse_any(for_flow_rules, "this in a hot-parameter or gateway rule")?;
    let rate = limit.rate.unwrap_or(Rate::per_second(limit.concurrency.unwrap_or_default() as f64));
    refuse_any([("rate", rate.count.fract() != 0.0)], "a fraction of a call here")?;
    let note = match limit.algorithm() {
        Pacing | JavaPacing => "Java rounds the gap between calls to whole milliseconds",
        _ => "Java's bucket refills once a period, so up to twice the rate can pass within one",
    };
    out.note_if(limit.rate.is_some() && !limit.algorithm().is_java_param(), note);
    rule["grade"] = json!(u8::from(limit.rate.is_some()));
    rule["count"] = json!(rate.count);
    rule["controlBehavior"] = json!(2 * u8::from(is_paced(limit)));
    rule[names.burst] = json!(int("burst", limit.burst.unwrap_or(0))?);
    rule[names.max_wait] = match is_paced(limit) {
        true => json!(millis("max_wait", limit.max_wait())?),
        false => json!(names.default_max_wait),
    };
    seconds("rate", rate.period)
}

fn param(limit: &Limit, index: i32, resource: &Resource, out: &Output) -> Result<Value, RuleError> {
    let beyond = [
        ("only", limit.only.is_some()),
        ("missing_key", limit.missing_key == MissingKey::Block),
        ("cluster", limit.cluster.is_some() && limit.rate.is_none()),
    ];
    refuse_any(beyond, "this in a hot-parameter rule")?;
    let mut rule = resource.rule("key")?;
    rule["durationInSec"] = json!(add_limiter(limit, &param::NAMES, &mut rule, out)?);
    out.note_if(
        limit.missing_key == MissingKey::Share,
        "Java lets a call without the argument pass",
    );
    rule["paramIdx"] = json!(index);
    let mut items = Vec::new();
    for (value, amount) in &limit.overrides {
        let field = &format!("overrides.{value}");
        let count = exception_count(field, *amount, limit)?;
        let item = |class| json!({ "object": value, "classType": class, "count": count });
        items.extend(classes_of(value).map(item));
    }
    rule["paramFlowItemList"] = items.into();
    add_cluster(limit, &mut rule);
    Ok(rule)
}

fn exception_count(field: &str, amount: Amount, limit: &Limit) -> Result<i32, RuleError> {
    let own = match amount {
        Amount::Count(count) => return int(field, count),
        Amount::Rate(own) => own,
    };
    let fits = own.count.fract() == 0.0 && limit.rate.is_some_and(|it| it.period == own.period);
    refuse_any([(field, !fits)], "an exception but as a count in the rule's period")?;
    int(field, own.count as u64)
}

/// Java tells 7, 7L and "7" apart, so a value gets an item for each usual type that prints as it.
fn classes_of(value: &str) -> impl Iterator<Item = &'static str> {
    let prints_as = move |class| param::reprint_as(class, value).is_some_and(|text| text == value);
    let is_usual = move |class: &&'static str| *class != "double" || value.contains('.');
    let classes = ["java.lang.String", "int", "long", "double", "boolean"];
    classes.into_iter().filter(is_usual).filter(move |class| prints_as(class))
}

fn gateway(limit: &Limit, resource: &Resource, out: &Output) -> Result<Value, RuleError> {
    let mut rule = json!({ "resource": resource.name, "resourceMode": u8::from(resource.group) });
    if let Some(key) = limit.key.first() {
        rule["paramItem"] = param_item(limit, key, out)?;
    }
    refuse_any([("key", resource.regex)], "a gateway rule on a pattern")?;
    let beyond = [("overrides", !limit.overrides.is_empty()), ("cluster", limit.cluster.is_some())];
    refuse_any(beyond, "this in a gateway rule")?;
    rule["intervalSec"] = json!(add_limiter(limit, &gateway::NAMES, &mut rule, out)?);
    Ok(rule)
}

fn param_item(limit: &Limit, key: &KeySource, out: &Output) -> Result<Value, RuleError> {
    let mut item = match key {
        KeySource::Ip => json!({ "parseStrategy": 0 }),
        KeySource::Host => json!({ "parseStrategy": 1 }),
        KeySource::Header(name) => json!({ "parseStrategy": 2, "fieldName": name }),
        KeySource::Query(name) => json!({ "parseStrategy": 3, "fieldName": name }),
        KeySource::Cookie(name) => json!({ "parseStrategy": 4, "fieldName": name }),
        other => return Err(cannot("key", &format!("the key `{other}`"))),
    };
    let what = "anything but `missing_key: pass` for a key from the request";
    refuse_any([("missing_key", limit.missing_key != MissingKey::Pass)], what)?;
    if let Some(only) = &limit.only {
        let (strategy, pattern) = match only {
            ValueFilter::Equals(text) => (0, text.as_str()),
            ValueFilter::Prefix(text) => (1, text.as_str()),
            ValueFilter::Regex(regex) => (2, regex.as_str()),
            ValueFilter::Contains(text) => (3, text.as_str()),
        };
        out.note_if(strategy == 1, "Java ignores a prefix and limits every value");
        item["matchStrategy"] = json!(strategy);
        item["pattern"] = json!(pattern);
    }
    Ok(item)
}
