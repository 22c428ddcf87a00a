//! Java's system rules.

use std::time::Duration;

use super::fields::Fields;
use crate::rules::bounds::{MAX_COUNT, MAX_DURATION};
use crate::rules::error::ensure;
use crate::rules::{Algorithm, Rate, RuleError, SystemLimits};

/// Lowers each of `limits` to what the rule sets, and tells whether it sets any.
pub(super) fn merge(rule: Fields<'_>, limits: &mut SystemLimits) -> Result<bool, RuleError> {
    fn lower<T: PartialOrd>(limit: &mut Option<T>, other: Option<T>) {
        if limit.is_none() || (other.is_some() && other < *limit) {
            *limit = other;
        }
    }

    let get = |field| -> Result<_, RuleError> {
        Ok(rule.get::<f64>(field)?.filter(|it| *it >= 0.0).map(|it| it.min(MAX_COUNT as f64)))
    };
    let (qps, threads, latency) = (get("qps")?, get("maxThread")?, get("avgRt")?);
    let (load, cpu) = (get("highestSystemLoad")?, get("highestCpuUsage")?);
    ensure!(cpu.is_none_or(|cpu| cpu <= 1.0), "highestCpuUsage", "must be from 0 to 1");

    let mut count = limits.rate.map(|rate| rate.count);
    lower(&mut count, qps);
    limits.rate = count.map(Rate::per_second);
    limits.algorithm = count.map(|_| Algorithm::JavaWindow);
    lower(&mut limits.concurrency, threads.map(|it| it as u64));
    lower(
        &mut limits.latency,
        latency.map(|it| Duration::from_millis(it as u64).min(MAX_DURATION)),
    );
    lower(&mut limits.load, load);
    lower(&mut limits.cpu, cpu);
    Ok([qps, threads, latency, load, cpu].iter().any(Option::is_some))
}
