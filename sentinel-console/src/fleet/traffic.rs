//! An app's counts summed over its nodes: the last seconds, and what has yet to be saved.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::point::{Histogram, Point};
use crate::store::{GAUGE_STEP, GaugeRow, MinuteRow};

/// The name under which all of an app's resources are summed.
pub(crate) const TOTAL: &str = "";
/// For how long single seconds are kept.
pub(crate) const LIVE_SECONDS: i64 = 300;
pub(super) const MOST_RESOURCES: usize = 5000;
const MOST_GAUGES: usize = 32;
/// How long after its end a minute is saved.
const GRACE: i64 = 5;

#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        (self.sum, self.count) = (self.sum + value, self.count + 1.0);
    }

    fn value(self) -> f64 {
        self.sum / self.count
    }
}

/// What one poll of an app's nodes has found.
#[derive(Default)]
pub(super) struct Round {
    resources: HashMap<String, (BTreeMap<i64, Point>, Histogram)>,
    gauges: BTreeMap<String, Mean>,
}

impl Round {
    pub(super) fn second(&mut self, name: &str, time_ms: u64, point: Point) {
        for name in [name, TOTAL].into_iter().skip(usize::from(name == TOTAL)) {
            let (seconds, _) = self.resources.entry(name.into()).or_default();
            *seconds.entry((time_ms / 1000) as i64).or_default() += point;
        }
    }

    pub(super) fn latencies(&mut self, name: &str, latencies: &Histogram) {
        for name in [name, TOTAL].into_iter().skip(usize::from(name == TOTAL)) {
            self.resources.entry(name.into()).or_default().1.add(latencies);
        }
    }

    pub(super) fn gauge(&mut self, name: &str, value: f64) {
        self.gauges.entry(name.into()).or_default().add(value);
    }
}

#[derive(Default)]
struct Series {
    seconds: BTreeMap<i64, Point>,
    unsaved: BTreeMap<i64, (Point, Histogram)>,
}

#[derive(Default)]
struct Gauge {
    seconds: BTreeMap<i64, f64>,
    unsaved: BTreeMap<i64, Mean>,
}

#[derive(Default)]
pub(crate) struct Traffic {
    series: HashMap<String, Series>,
    gauges: BTreeMap<String, Gauge>,
}

impl Traffic {
    pub(super) fn add(&mut self, round: Round, now_s: i64) {
        for (name, (seconds, latencies)) in round.resources {
            let is_full = self.series.len() > MOST_RESOURCES;
            if is_full && name != TOTAL && !self.series.contains_key(&name) {
                continue;
            }
            let series = self.series.entry(name).or_default();
            // After an outage the histogram spans many seconds, and their own percentiles say more.
            let p99_us = latencies.p99_us().filter(|_| seconds.len() <= 2);
            let mut minute = now_s / 60 * 60;
            // A clock that is far ahead would fill memory with seconds that never get old.
            for (&time_s, &point) in seconds.range(..now_s + LIVE_SECONDS) {
                let point = Point { p99_us: p99_us.unwrap_or(point.p99_us), ..point };
                minute = time_s / 60 * 60;
                *series.seconds.entry(time_s).or_default() += point;
                series.unsaved.entry(minute).or_default().0 += point;
            }
            series.unsaved.entry(minute).or_default().1.add(&latencies);
        }
        for (name, mean) in round.gauges {
            if self.gauges.len() < MOST_GAUGES || self.gauges.contains_key(&name) {
                let gauge = self.gauges.entry(name).or_default();
                gauge.seconds.insert(now_s, mean.value());
                gauge.unsaved.entry(now_s / GAUGE_STEP * GAUGE_STEP).or_default().add(mean.value());
            }
        }
    }

    /// Forgets old seconds, and hands over the minutes and gauges that are complete.
    pub(super) fn drain(&mut self, now_s: i64) -> (Vec<MinuteRow>, Vec<GaugeRow>) {
        let (mut minutes, mut gauges) = (Vec::new(), Vec::new());
        let oldest = now_s - LIVE_SECONDS - GRACE;
        self.series.retain(|name, series| {
            let complete = series.unsaved.extract_if(..=now_s - 60 - GRACE, |_, _| true);
            for (time_s, (point, latencies)) in complete.filter(|it| it.1.0 != Point::default()) {
                let p99_us = latencies.p99_us().unwrap_or(point.p99_us);
                minutes.push((name.clone(), time_s, Point { p99_us, ..point }));
            }
            series.seconds.extract_if(..oldest, |_, _| true).for_each(drop);
            !series.seconds.is_empty() || !series.unsaved.is_empty()
        });
        self.gauges.retain(|name, gauge| {
            let complete = gauge.unsaved.extract_if(..=now_s - GAUGE_STEP, |_, _| true);
            gauges.extend(complete.map(|(time_s, mean)| (name.clone(), time_s, mean.value())));
            gauge.seconds.extract_if(..oldest, |_, _| true).for_each(drop);
            !gauge.seconds.is_empty()
        });
        (minutes, gauges)
    }

    /// The resources that have had calls lately.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.series.keys().map(String::as_str).filter(|&name| name != TOTAL)
    }

    pub(crate) fn seconds(
        &self,
        name: &str,
        span: Range<i64>,
    ) -> impl Iterator<Item = (i64, Point)> {
        let seconds = self.series.get(name).map(|series| series.seconds.range(span));
        seconds.into_iter().flatten().map(|(&time_s, &point)| (time_s, point))
    }

    pub(crate) fn sum(&self, name: &str, span: Range<i64>) -> Point {
        self.seconds(name, span).map(|(_, point)| point).sum()
    }

    pub(crate) fn gauges(&self, span: &Range<i64>) -> BTreeMap<String, Vec<(i64, f64)>> {
        let readings = |it: &Gauge| it.seconds.range(span.clone()).map(|(&t, &v)| (t, v)).collect();
        self.gauges.iter().map(|(name, gauge)| (name.clone(), readings(gauge))).collect()
    }
}
