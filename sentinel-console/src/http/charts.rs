//! Traffic and gauges over time, in at most 360 steps.

use std::collections::BTreeMap;
use std::ops::Range;

use axum::extract::{Path, Query, State};
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::answer;
use crate::console::{Parts, Shared};
use crate::error::{Result, require};
use crate::fleet::LIVE_SECONDS;
use crate::point::Point;
use crate::store::GAUGE_STEP;

const MOST_STEPS: u64 = 360;

#[derive(Deserialize)]
#[serde(default)]
pub(super) struct Span {
    resource: String,
    seconds: i64,
}

impl Default for Span {
    fn default() -> Self {
        Self { resource: String::new(), seconds: LIVE_SECONDS }
    }
}

pub(super) fn require_span(seconds: i64) -> Result {
    require((10..=30 * 86_400).contains(&seconds), "`seconds` is from 10 to 2,592,000")
}

struct Axis {
    span: Range<i64>,
    step_s: i64,
    is_live: bool,
}

impl Axis {
    /// Ends with the last of the stored steps that has been saved.
    fn new(console: &Parts, seconds: i64, live_step: i64, stored_step: i64) -> Result<Self> {
        require_span(seconds)?;
        let is_live = seconds <= LIVE_SECONDS;
        let (unit, lag) = if is_live { (live_step, 0) } else { (stored_step, 5) };
        let end_s = (console.settled_s() - lag) / unit * unit;
        let step_s = seconds.unsigned_abs().div_ceil(MOST_STEPS * unit as u64) as i64 * unit;
        Ok(Self { span: end_s - (seconds / step_s).max(1) * step_s..end_s, step_s, is_live })
    }

    /// Sums readings by step.
    fn gather<T, S: Clone + Default>(
        &self,
        readings: Vec<(i64, T)>,
        add: impl Fn(&mut S, T),
    ) -> Vec<S> {
        let mut steps =
            vec![S::default(); ((self.span.end - self.span.start) / self.step_s) as usize];
        for (time_s, reading) in readings {
            add(&mut steps[((time_s - self.span.start) / self.step_s) as usize], reading);
        }
        steps
    }
}

pub(super) async fn traffic(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Query(Span { resource, seconds }): Query<Span>,
) -> Result<Response> {
    answer(&console, move |console| {
        let (live, axis) = (console.fleet.app(&app)?, Axis::new(console, seconds, 1, 60)?);
        let points = if axis.is_live {
            live.lock().traffic.seconds(&resource, axis.span.clone()).collect()
        } else {
            console.store.minutes(&app, &resource, axis.span.clone())?
        };
        let steps = axis.gather(points, |sum: &mut Point, point| *sum += point);
        let points: Vec<_> = steps.iter().map(|point| point.rates(axis.step_s)).collect();
        let mut versions = console.store.versions(&app, i64::MAX, 20)?;
        versions.retain(|version| version.time_ms >= axis.span.start * 1000);
        let (start_ms, step_ms) = (axis.span.start * 1000, axis.step_s * 1000);
        Ok(json!({
            "start_ms": start_ms, "step_ms": step_ms, "points": points, "versions": versions,
        }))
    })
    .await
}

pub(super) async fn gauges(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Query(Span { seconds, .. }): Query<Span>,
) -> Result<Response> {
    answer(&console, move |console| {
        let (live, axis) = (console.fleet.app(&app)?, Axis::new(console, seconds, 3, GAUGE_STEP)?);
        let gauges = if axis.is_live {
            live.lock().traffic.gauges(&axis.span)
        } else {
            console.store.gauges(&app, &axis.span)?
        };
        let means = |readings| {
            let steps = axis.gather(readings, |it: &mut (f64, f64), value: f64| {
                *it = (it.0 + value, it.1 + 1.0);
            });
            Vec::from_iter(steps.iter().map(|&(sum, count)| (count > 0.0).then(|| sum / count)))
        };
        let gauges: BTreeMap<_, _> =
            gauges.into_iter().map(|(name, it)| (name, means(it))).collect();
        let (start_ms, step_ms) = (axis.span.start * 1000, axis.step_s * 1000);
        Ok(json!({ "start_ms": start_ms, "step_ms": step_ms, "gauges": gauges }))
    })
    .await
}
