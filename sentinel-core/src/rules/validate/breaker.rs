//! What makes a breaker valid.

use std::time::Duration;

use super::{Checked, MILLISECOND, count, duration, share, text, variants};
use crate::rules::Breaker;
use crate::rules::bounds::{MAX_PROBES, MAX_STEPS};
use crate::rules::error::{ensure, invalid};
use crate::rules::units::Span;

pub(super) fn check(breaker: &Breaker) -> Checked {
    let Breaker { error_ratio, error_count, slow_ratio, percentile, slow_after, .. } = *breaker;
    let latency_field = match (error_ratio, error_count, slow_ratio, percentile) {
        (Some(_), None, None, None) | (None, Some(_), None, None) => None,
        (None, None, Some(_), None) => Some("slow_ratio"),
        (None, None, None, Some(_)) => Some("percentile"),
        _ => {
            return Err(invalid!(
                "needs exactly one of `error_ratio`, `error_count`, `slow_ratio` and `percentile`"
            ));
        }
    };
    if let Some(field) = latency_field {
        ensure!(slow_after.is_some(), field, "needs `slow_after`, such as `500ms`");
        ensure!(breaker.errors.is_empty(), "errors", "goes with `error_ratio` or `error_count`");
        let is_reached = breaker.timeout.is_none() || breaker.timeout > slow_after;
        ensure!(is_reached, "timeout", "must be longer than `slow_after`, or no call is slow");
    } else {
        ensure!(slow_after.is_none(), "slow_after", "goes only with `slow_ratio` or `percentile`");
    }
    let is_percentile = percentile.is_none_or(|it| (1.0..=100.0).contains(&it));
    ensure!(is_percentile, "percentile", "must be from 1 to 100, as in `95`");
    duration("timeout", breaker.timeout, MILLISECOND)?;
    duration("held_for", breaker.held_for, 20 * MILLISECOND)?;
    duration("max_open_for", breaker.max_open_for, breaker.open_for())?;
    if let Some(recovery) = breaker.recovery {
        share("recovery.share", recovery.share)?;
        ensure!(recovery.share != Some(0.0), "recovery.share", "must be above 0");
        share("recovery.success", recovery.success)?;
        duration("recovery.for", recovery.lasts, MILLISECOND)?;
    }
    variants::rollout(breaker.rollout())?;
    text("name", breaker.name.as_ref())?;
    share("error_ratio", error_ratio)?;
    share("slow_ratio", slow_ratio)?;
    count("error_count", error_count)?;
    count("min_calls", breaker.min_calls)?;
    ensure!(breaker.min_calls() > 0, "min_calls", "must be at least 1");
    ensure!((1..=MAX_PROBES).contains(&breaker.probes()), "probes", "must be 1 to {MAX_PROBES}");
    duration("slow_after", slow_after, Duration::ZERO)?;
    duration("window", breaker.window, MILLISECOND)?;
    duration("step", breaker.step, MILLISECOND)?;
    duration("open_for", breaker.open_for, MILLISECOND)?;
    duration("probe_timeout", breaker.probe_timeout, MILLISECOND)?;
    if let Some(step) = breaker.step {
        let (window, step) = (breaker.window().as_nanos(), step.as_nanos());
        let written = Span(breaker.window());
        ensure!(window.is_multiple_of(step), "step", "must divide the window of {written}");
        ensure!(window / step <= MAX_STEPS, "step", "cuts {written} into over {MAX_STEPS} steps");
    }
    Ok(())
}
