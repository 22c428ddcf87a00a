//! The counts of one stretch of time, and latency histograms.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::AddAssign;

use serde::Serialize;

/// What happened to one resource in a second, a minute or longer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Point {
    pub(crate) passed: i64,
    pub(crate) blocked: i64,
    pub(crate) errors: i64,
    pub(crate) ended: i64,
    /// Summed over the calls that ended.
    pub(crate) latency_us: i64,
    /// 0 if it is not known. Of a sum, the worst part's.
    pub(crate) p99_us: i64,
}

/// A [`Point`] as people read it: calls a second, and milliseconds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Rates {
    pub(crate) passed: f64,
    pub(crate) blocked: f64,
    pub(crate) errors: f64,
    pub(crate) mean_ms: Option<f64>,
    pub(crate) p99_ms: Option<f64>,
}

impl Point {
    pub(crate) fn calls(&self) -> i64 {
        self.passed.saturating_add(self.blocked)
    }

    pub(crate) fn mean_ms(&self) -> Option<f64> {
        (self.ended > 0).then(|| (self.latency_us / self.ended) as f64 / 1e3)
    }

    pub(crate) fn rates(&self, seconds: i64) -> Rates {
        let rate = |count: i64| (count as f64 / seconds as f64 * 1e3).round() / 1e3;
        Rates {
            passed: rate(self.passed),
            blocked: rate(self.blocked),
            errors: rate(self.errors),
            mean_ms: self.mean_ms(),
            p99_ms: (self.p99_us > 0).then(|| self.p99_us as f64 / 1e3),
        }
    }
}

impl AddAssign for Point {
    fn add_assign(&mut self, other: Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.blocked = self.blocked.saturating_add(other.blocked);
        self.errors = self.errors.saturating_add(other.errors);
        self.ended = self.ended.saturating_add(other.ended);
        self.latency_us = self.latency_us.saturating_add(other.latency_us);
        self.p99_us = self.p99_us.max(other.p99_us);
    }
}

impl Sum for Point {
    fn sum<I: Iterator<Item = Self>>(points: I) -> Self {
        let mut sum = Self::default();
        points.for_each(|point| sum += point);
        sum
    }
}

/// Calls by latency. Unlike percentiles, histograms add up over nodes and time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    /// The calls that ended between two readings of a node's totals, each from the fastest.
    pub(crate) fn between(before: &[(u64, u64)], after: &[(u64, u64)]) -> Self {
        let had = |bucket| before.binary_search_by_key(&bucket, |it| it.0).map(|at| before[at].1);
        let new = after.iter().map(|&(us, calls)| (us, calls.saturating_sub(had(us).unwrap_or(0))));
        Self(new.filter(|&(_, calls)| calls > 0).collect())
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (&us, &calls) in &other.0 {
            let sum = self.0.entry(us).or_default();
            *sum = sum.saturating_add(calls);
        }
    }

    pub(crate) fn p99_us(&self) -> Option<i64> {
        let mut spare = self.0.values().map(|&calls| i128::from(calls)).sum::<i128>() / 100;
        let (&us, _) = self.0.iter().rev().find(|&(_, &calls)| {
            spare -= i128::from(calls);
            spare < 0
        })?;
        us.try_into().ok()
    }
}
