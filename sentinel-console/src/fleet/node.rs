//! One process of an app, as it last described itself.

use std::collections::HashMap;
use std::mem::take;
use std::net::SocketAddr;

use sentinel_admin::report::{BreakerState, Resource, Snapshot, Source};

use super::traffic::{LIVE_SECONDS, MOST_RESOURCES, Round};
use crate::point::{Histogram, Point};

/// Six heartbeats.
const SILENT_AFTER_MS: i64 = 60_000;

/// How to reach a node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contact {
    pub(crate) address: SocketAddr,
    /// Whether it has only Java's commands, and none of the JSON endpoints.
    pub(crate) is_java: bool,
}

pub(crate) struct Node {
    pub(crate) contact: Contact,
    pub(crate) hostname: String,
    pub(crate) heartbeat_ms: i64,
    /// Why the last poll failed.
    pub(crate) error: Option<String>,
    pub(crate) sources: Vec<Source>,
    /// Of each source's policy.
    pub(crate) digests: Vec<String>,
    pub(crate) cpu: Option<f64>,
    pub(crate) memory_bytes: Option<u64>,
    /// Each with the time at which it was last reported.
    pub(super) resources: HashMap<String, (u64, Resource)>,
    pub(super) since_ms: Option<u64>,
    pub(super) started_ms: u64,
    pub(super) is_being_polled: bool,
}

impl Node {
    pub(super) fn new(contact: Contact) -> Self {
        Self {
            contact,
            hostname: String::new(),
            heartbeat_ms: 0,
            error: None,
            sources: Vec::new(),
            digests: Vec::new(),
            cpu: None,
            memory_bytes: None,
            resources: HashMap::new(),
            since_ms: None,
            started_ms: 0,
            is_being_polled: false,
        }
    }

    pub(crate) fn is_silent(&self, now_ms: i64) -> bool {
        now_ms - self.heartbeat_ms > SILENT_AFTER_MS
    }

    pub(crate) fn is_up(&self, now_ms: i64) -> bool {
        !self.is_silent(now_ms) && self.error.is_none()
    }

    /// Takes in a snapshot, and adds what is new in it to the round.
    pub(super) fn absorb(&mut self, snapshot: Snapshot, round: &mut Round) {
        if self.started_ms != snapshot.started_ms {
            self.resources.clear();
        }
        // The first totals reach back to before the console looked.
        let is_first = self.since_ms.replace(snapshot.until_ms).is_none();
        (self.started_ms, self.sources) = (snapshot.started_ms, snapshot.sources);
        self.cpu = snapshot.process.cpu;
        self.memory_bytes = Some(snapshot.process.memory_bytes).filter(|&bytes| bytes > 0);
        self.cpu.into_iter().for_each(|cpu| round.gauge("cpu", cpu));
        self.memory_bytes.into_iter().for_each(|it| round.gauge("memory_bytes", it as f64));
        for (name, value) in snapshot.gauges {
            round.gauge(&format!("app:{name}"), value);
        }

        self.assume_idle(snapshot.until_ms);
        for mut resource in snapshot.resources {
            for second in take(&mut resource.seconds) {
                let ended = second.ended() as i64;
                let point = Point {
                    passed: second.passed.into(),
                    blocked: second.blocked.into(),
                    errors: second.failed.into(),
                    ended,
                    latency_us: ended.saturating_mul(second.mean_us.into()),
                    p99_us: second.latency.p99_us.into(),
                };
                round.second(&resource.name, second.time_ms, point);
            }
            let before = self.resources.get(&resource.name);
            if !is_first {
                let before = before.map_or(&[][..], |(_, it)| &it.latency_buckets);
                round.latencies(
                    &resource.name,
                    &Histogram::between(before, &resource.latency_buckets),
                );
            }
            if before.is_some() || self.resources.len() < MOST_RESOURCES {
                self.resources.insert(resource.name.clone(), (snapshot.until_ms, resource));
            }
        }
    }

    /// A snapshot leaves out the resources that have no calls and no open breaker.
    fn assume_idle(&mut self, now_ms: u64) {
        for (seen_ms, resource) in self.resources.values_mut() {
            let refusing = resource.breakers.iter_mut().filter(|it| it.state.refuses());
            refusing.for_each(|breaker| breaker.state = BreakerState::Closed);
            if now_ms.saturating_sub(*seen_ms) > LIVE_SECONDS as u64 * 1000 {
                resource.keys.clear();
            }
        }
    }
}
