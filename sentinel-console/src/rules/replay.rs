//! Turns counts back into calls, and puts them to the real engine on a clock of its own.

use std::time::Duration;

use sentinel_core::rules::{KeySource, Rules};
use sentinel_core::{Outcome, Request, Timeline};

use crate::fleet::TopKeys;
use crate::point::Point;

/// One resource's recorded traffic.
pub(super) struct Recording {
    pub(super) name: String,
    pub(super) method: String,
    pub(super) keys: Vec<TopKeys>,
    /// By the start of each step, in order.
    pub(super) points: Vec<(i64, Point)>,
}

/// One call to one node.
pub(super) struct Call {
    pub(super) recording: usize,
    time: Duration,
    lasts: Duration,
    fails: bool,
    /// From 0 to 1. It picks the call's keys.
    draw: f64,
}

/// One node's share of the calls, spread evenly over each step, in order.
pub(super) fn calls(recordings: &[Recording], step_s: i64, nodes: usize) -> Vec<Call> {
    let (mut calls, mut random) = (Vec::new(), fastrand::Rng::with_seed(0));
    for (recording, recorded) in recordings.iter().enumerate() {
        let (mut owed, phase) = (0.5, random.f64());
        for (time_s, point) in &recorded.points {
            owed += point.calls() as f64 / nodes as f64;
            let count = owed as u64;
            owed -= count as f64;
            let lasts = Duration::from_secs_f64(point.mean_ms().unwrap_or_default() / 1e3);
            calls.extend((0..count).map(|nth| Call {
                recording,
                time: Duration::from_secs(time_s.unsigned_abs())
                    + Duration::from_secs_f64((nth as f64 + phase) / count as f64 * step_s as f64),
                lasts,
                fails: random.f64() * (point.ended as f64) < point.errors as f64,
                draw: random.f64(),
            }));
        }
    }
    calls.sort_by_key(|call| call.time);
    calls
}

/// How many of each recording's calls the rules refuse.
pub(super) fn blocked(rules: Rules, recordings: &[Recording], calls: &[Call]) -> Vec<u64> {
    let mut timeline = Timeline::starting_at(calls.first().map_or(Duration::ZERO, |it| it.time));
    timeline.engine().load(rules);
    let resources =
        Vec::from_iter(recordings.iter().map(|it| timeline.engine().resource(&it.name)));
    let mut blocked = vec![0; recordings.len()];
    for (nth, call) in calls.iter().enumerate() {
        timeline.run_until(call.time);
        let recording = &recordings[call.recording];
        let mut prepared = resources[call.recording].prepare();
        if recording.name.starts_with('/') {
            prepared = prepared.route(&recording.name);
        }
        let outcome = if call.fails { Outcome::Failure } else { Outcome::Success };
        match prepared.admit_request(&Replayed { recording, nth, draw: call.draw }) {
            Ok(admission) => _ = timeline.start(admission, call.lasts, outcome),
            Err(_) => blocked[call.recording] += 1,
        }
    }
    blocked
}

struct Replayed<'a> {
    recording: &'a Recording,
    nth: usize,
    draw: f64,
}

impl Replayed<'_> {
    /// Each top value comes as often as it did.
    fn top_value(&self, source: &KeySource) -> Option<&str> {
        let keys = self.recording.keys.iter().find(|keys| keys.key.contains(source))?;
        let mut left = self.draw * keys.rate;
        let top = keys.top.iter().find(|top| {
            left -= top.rate;
            left < 0.0
        })?;
        let part = keys.key.iter().position(|part| part == source)?;
        let value = top.value.as_ref().unwrap_or(&top.label);
        Some(value.splitn(keys.key.len(), ',').nth(part).unwrap_or(value))
    }
}

impl Request for Replayed<'_> {
    /// Any other call gets a value of its own.
    fn key(&self, source: &KeySource, found: &mut dyn FnMut(&str)) {
        match self.top_value(source) {
            Some(value) => found(value),
            None => found(&format!("other-{}", self.nth)),
        }
    }

    fn method(&self) -> Option<&str> {
        Some(&self.recording.method)
    }

    fn path(&self) -> Option<&str> {
        Some(&self.recording.name)
    }
}
