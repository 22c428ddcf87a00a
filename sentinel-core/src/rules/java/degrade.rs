//! Java's circuit breakers.

use std::time::Duration;

use super::fields::Fields;
use crate::rules::bounds::{MAX_COUNT, MAX_DURATION};
use crate::rules::error::ensure;
use crate::rules::{Breaker, RuleError};

pub(super) fn read(rule: Fields<'_>) -> Result<Breaker, RuleError> {
    let count = rule.count()?;
    let window = Some(rule.millis("statIntervalMs", 1000, 1)?);
    let mut breaker = Breaker {
        window,
        step: window,
        min_calls: Some(rule.within("minRequestAmount", Some(5), 1..=MAX_COUNT)?),
        open_for: Some(rule.seconds("timeWindow", None)?),
        ..Breaker::default()
    };
    match rule.code("grade", 0, &["slow-call ratio", "error ratio", "error count"])? {
        0 => {
            let ratio = rule.get("slowRatioThreshold")?.unwrap_or(1.0);
            ensure!((0.0..=1.0).contains(&ratio), "slowRatioThreshold", "must be from 0 to 1");
            breaker.slow_ratio = Some(ratio);
            breaker.slow_after =
                Some(Duration::from_millis(count.round() as u64).min(MAX_DURATION));
        }
        1 => {
            ensure!(count <= 1.0, "count", "is an error ratio with `grade` 1: from 0 to 1");
            breaker.error_ratio = Some(count);
        }
        _ => {
            let is_count = count == 0.0 || count >= 1.0;
            ensure!(is_count, "count", "is a number of errors; a ratio needs `grade` 1");
            breaker.error_count = Some(count as u64);
        }
    }
    Ok(breaker)
}
