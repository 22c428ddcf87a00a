//! What is measured, and what history says is too much of it.

use std::collections::HashMap;

use parking_lot::Mutex;
use sentinel_core::rules::Policy;
use serde::{Deserialize, Serialize};

use super::WINDOW;
use crate::console::Parts;
use crate::error::Result;
use crate::point::Point;
use crate::rules::{self, Coverage, Current};

/// Fewer calls than this say nothing about errors or latency.
const LEAST_CALLS: i64 = 10;
const LEAST_MINUTES: usize = 30;
const LEARN_FROM: i64 = 86_400;
/// How often a baseline is learned anew. The newest minutes are left out for as long, so that an
/// incident does not raise its own threshold at once.
const RELEARN_AFTER: i64 = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Metric {
    Calls,
    Blocked,
    ErrorPercent,
    P99Ms,
}

impl Metric {
    fn of(self, point: Point, seconds: i64) -> Option<f64> {
        let is_telling = point.ended >= LEAST_CALLS;
        match self {
            Self::Calls => Some(point.calls() as f64 / seconds as f64),
            Self::Blocked => Some(point.blocked as f64 / seconds as f64),
            Self::ErrorPercent => {
                is_telling.then(|| point.errors as f64 * 100.0 / point.ended as f64)
            }
            Self::P99Ms => point.rates(seconds).p99_ms.filter(|_| is_telling),
        }
    }

    /// Over the window. Its P99 is the median second's, so one slow call raises no alert.
    pub(super) fn of_seconds(self, seconds: impl Iterator<Item = (i64, Point)>) -> Option<f64> {
        let mut points: Vec<_> = seconds.map(|(_, point)| point).collect();
        points.sort_by_key(|point| point.p99_us);
        let p99_us = points.get(points.len() / 2)?.p99_us;
        self.of(Point { p99_us, ..points.into_iter().sum() }, WINDOW)
    }

    /// The least that a learned threshold can be, so that a quiet past does not make it a hair trigger.
    fn floor(self) -> f64 {
        match self {
            Self::Calls | Self::Blocked => 1.0,
            Self::ErrorPercent | Self::P99Ms => 5.0,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Calls => "calls",
            Self::Blocked => "blocked",
            Self::ErrorPercent => "errors",
            Self::P99Ms => "P99",
        }
    }

    pub(super) fn spell(self, value: f64) -> String {
        let unit = match self {
            Self::Calls | Self::Blocked => "/s",
            Self::ErrorPercent => "%",
            Self::P99Ms => " ms",
        };
        format!("{}{unit}", (value * 10.0).round() / 10.0)
    }
}

/// By app, resource and metric.
#[derive(Default)]
pub(super) struct Baselines(Mutex<HashMap<(String, String, Metric), Learned>>);

#[derive(Clone, Copy)]
struct Learned {
    time_s: i64,
    threshold: Option<f64>,
}

impl Baselines {
    /// `None` while there is too little history. `policy` keeps the app's rules between calls.
    pub(super) fn threshold(
        &self,
        console: &Parts,
        app: &str,
        resource: &str,
        metric: Metric,
        policy: &mut Option<Policy>,
    ) -> Result<Option<f64>> {
        let (key, now_s) = ((app.into(), resource.into(), metric), console.now_s());
        let is_fresh = |learned: &Learned| now_s - learned.time_s < RELEARN_AFTER;
        let known = self.0.lock().get(&key).copied().filter(is_fresh);
        let threshold = if let Some(known) = known {
            known.threshold
        } else {
            let minutes =
                console.store.minutes(app, resource, now_s - LEARN_FROM..now_s - RELEARN_AFTER)?;
            let values: Vec<_> = minutes.into_iter().filter_map(|it| metric.of(it.1, 60)).collect();
            let (threshold, mut all) = (learn(&values), self.0.lock());
            all.retain(|_, learned| is_fresh(learned));
            all.insert(key, Learned { time_s: now_s, threshold });
            threshold
        };
        let Some(mut threshold) = threshold else { return Ok(None) };
        if metric == Metric::Calls {
            let policy = match policy {
                Some(policy) => policy,
                None => policy.insert(rules::parse(&Current::of(console, app)?.text)?),
            };
            threshold *= scale(console, policy, resource);
        }
        Ok(Some(threshold.max(metric.floor())))
    }
}

/// Three standard deviations above the mean, and at least half as much again as the mean.
fn learn(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    (values.len() >= LEAST_MINUTES).then(|| (mean + 3.0 * variance.sqrt()).max(1.5 * mean))
}

/// How many times its usual traffic the resource's schedule expects now.
fn scale(console: &Parts, policy: &Policy, resource: &str) -> f64 {
    let coverage = Coverage::of_some(policy, |entry| {
        entry.limits.iter().flatten().any(|limit| !limit.schedule.is_empty())
    });
    let mut limits = coverage.entries(resource).flat_map(|entry| entry.limits.iter().flatten());
    let scheduled = limits.find(|limit| !limit.schedule.is_empty());
    scheduled.map_or(1.0, |limit| limit.scale_at(policy, console.engine.now()))
}
