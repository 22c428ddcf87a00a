//! What makes a breaker valid.

use std::time::Duration;

use super::{Checked, MILLISECOND, count, duration, share, text};
use crate::rules::Breaker;
use crate::rules::bounds::{MAX_PROBES, MAX_STEPS};
use crate::rules::error::{ensure, invalid};
use crate::rules::units::Span;

pub(super) fn check(breaker: &Breaker) -> Checked {
    let Breaker { error_ratio, error_count, slow_ratio, slow_after, .. } = *breaker;
    match (error_ratio, error_count, slow_ratio) {
        (Some(_), None, None) | (None, Some(_), None) => {
            ensure!(slow_after.is_none(), "slow_after", "goes only with `slow_ratio`");
        }
        (None, None, Some(_)) => {
            ensure!(slow_after.is_some(), "slow_ratio", "needs `slow_after`, such as `500ms`");
        }
        _ => {
            return Err(invalid!(
                "needs exactly one of `error_ratio`, `error_count` and `slow_ratio`"
            ));
        }
    }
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
