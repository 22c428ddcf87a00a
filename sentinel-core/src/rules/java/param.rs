//! Java's hot-parameter rules.

use std::str::FromStr;
use std::time::Duration;

use serde_json::Value;

use super::fields::Fields;
use super::flow;
use crate::rules::bounds::MAX_COUNT;
use crate::rules::error::invalid;
use crate::rules::spelling::{Numeric, Scalar};
use crate::rules::{Algorithm, Amount, KeySource, Limit, MissingKey, Rate, RuleError};

/// Hot-parameter and gateway rules have one limiter and two sets of names for its settings.
pub(super) struct Names {
    pub(super) burst: &'static str,
    pub(super) max_wait: &'static str,
    pub(super) default_max_wait: u64,
}

pub(super) const NAMES: Names =
    Names { burst: "burstCount", max_wait: "maxQueueingTimeMs", default_max_wait: 0 };

pub(super) fn read(rule: Fields<'_>) -> Result<Limit, RuleError> {
    let mut limit = limiter(rule, rule.seconds("durationInSec", Some(1))?, &NAMES)?;
    limit.key = vec![KeySource::Arg(rule.required("paramIdx")?)];
    limit.missing_key = MissingKey::Pass;
    if limit.rate.is_some() {
        limit.cluster = flow::cluster(rule, false)?;
    }
    for (index, item) in rule.list("paramFlowItemList")?.iter().enumerate() {
        match exception(rule, item) {
            Ok((value, count)) => drop(limit.overrides.insert(value, Amount::Count(count))),
            Err(error) => rule.warn(
                &format!("paramFlowItemList[{index}]"),
                format!("skipped, as in Java: {error}"),
            ),
        }
    }
    Ok(limit)
}

pub(super) fn limiter(
    rule: Fields<'_>,
    period: Duration,
    names: &Names,
) -> Result<Limit, RuleError> {
    let (is_rate, behavior) = flow::grade_and_behavior(rule)?;
    let count = rule.whole_count()?;
    let burst = Some(rule.within(names.burst, Some(0), 0..=MAX_COUNT)?).filter(|burst| *burst > 0);
    if burst.is_some() && (!is_rate || behavior == 2) {
        rule.warn(names.burst, "is ignored with pacing and concurrency, as in Java");
    }
    if matches!(behavior, 1 | 3) {
        rule.warn("controlBehavior", "this kind has no warm-up, so it acts as 0, as in Java");
    }
    let rate = Some(Rate { count: count as f64, period });
    Ok(if !is_rate {
        Limit { concurrency: Some(count), ..Limit::default() }
    } else if behavior == 2 {
        let max_wait = Some(rule.millis(names.max_wait, names.default_max_wait, 0)?);
        Limit { rate, algorithm: Some(Algorithm::JavaParamPacing), max_wait, ..Limit::default() }
    } else {
        Limit { rate, algorithm: Some(Algorithm::JavaParamBucket), burst, ..Limit::default() }
    })
}

/// An exception item's value and count.
fn exception(rule: Fields<'_>, item: &Value) -> Result<(String, u64), RuleError> {
    let item = rule.nested(item)?;
    let count = item.within("count", None, 0..=MAX_COUNT)?;
    let object = Numeric::read(item.value("object").unwrap_or(&Value::Null));
    let object = object.map_err(|error| error.in_field("object"))?;
    let (text, class) = (object.as_ref(), item.text("classType")?.unwrap_or_default());
    let value =
        reprint_as(&class, text).ok_or_else(|| invalid!("`{text}` is not of type {class}"))?;
    Ok((value, count))
}

/// Reads text as Java reads a value of `class`, and spells it as such an argument prints here.
pub(super) fn reprint_as(class: &str, text: &str) -> Option<String> {
    fn reprint<T: FromStr + ToString>(text: &str) -> Option<String> {
        text.parse::<T>().ok().map(|value| value.to_string())
    }

    let decimal = text.trim().trim_end_matches(['d', 'D', 'f', 'F']);
    match class {
        "int" | "java.lang.Integer" => reprint::<i32>(text),
        "long" | "java.lang.Long" => reprint::<i64>(text),
        "short" | "java.lang.Short" => reprint::<i16>(text),
        "byte" | "java.lang.Byte" => reprint::<i8>(text),
        "double" | "java.lang.Double" => reprint::<f64>(decimal),
        "float" | "java.lang.Float" => reprint::<f32>(decimal),
        "boolean" | "java.lang.Boolean" => Some(text.eq_ignore_ascii_case("true").to_string()),
        "char" => text.chars().next().map(String::from),
        _ => Some(text.to_owned()),
    }
}
