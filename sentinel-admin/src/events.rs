//! Things that happened, at a bounded rate.

use std::collections::VecDeque;
use std::mem::{discriminant, take};
use std::ops::RangeBounds;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use tracing::{info, warn};

use crate::report::{BreakerState, HotKey};

/// Of each kind, so that a flood of one cannot hide another.
pub(crate) const MOST_PER_SECOND: usize = 10;
const KEPT: usize = 1024;

/// Something that an operator may want to know. See [`Admin::events`](crate::Admin::events).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The start of the second in which it was noticed, in milliseconds since the epoch.
    pub time_ms: u64,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// What an [`Event`] is about. No kind holds a key that may be a credential.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A rule has refused calls. It says so at once, and then every 10 seconds at most.
    Block {
        /// The resource that was called.
        resource: String,
        /// The rule's name, or else its place in its document.
        rule: String,
        /// The source that the rule was loaded from.
        source: String,
        /// The kind of rule, such as `flow`.
        reason: String,
        /// The [label](crate::report::KeyValue::label) of one key that it refused.
        key: Option<String>,
        /// The calls that it refused since it last said so.
        blocked: u64,
        /// The calls that it would have refused, were it not a dry run.
        would_block: u64,
    },
    /// A circuit breaker has changed state.
    Breaker {
        /// The resource that it guards.
        resource: String,
        /// The rule's name, or else its place in its document.
        rule: String,
        /// The state before.
        from: BreakerState,
        /// The state now.
        to: BreakerState,
    },
    /// A source's rules have changed.
    Reload {
        /// The source's name.
        source: String,
        /// How many of its rules are now in force.
        rules: usize,
    },
    /// A source has failed, and its last good rules stay.
    SourceError {
        /// The source's name.
        source: String,
        /// Why.
        error: String,
    },
    /// A caller has been shut out.
    Ban {
        /// Its address or name.
        key: String,
        /// Why.
        reason: String,
        /// For how long.
        seconds: u64,
    },
    /// A key has surged, or something has been done about it.
    HotKey(HotKey),
    /// More happened in one second than is reported.
    Dropped {
        /// How many events were left out.
        events: u64,
    },
}

pub(crate) struct Events {
    /// This second's events, and how many did not fit.
    pending: Mutex<(Vec<EventKind>, u64)>,
    kept: Mutex<VecDeque<Event>>,
    subscribers: broadcast::Sender<Event>,
}

impl Events {
    pub(crate) fn new() -> Self {
        let subscribers = broadcast::Sender::new(KEPT);
        Self { pending: Mutex::default(), kept: Mutex::default(), subscribers }
    }

    /// Cheap enough for a request's thread: nothing is written and nobody is called.
    pub(crate) fn push(&self, mut event: EventKind) {
        if let EventKind::HotKey(hot) = &mut event {
            hot.value.value = None;
        }
        let (pending, dropped) = &mut *self.pending.lock();
        let alike = pending.iter().filter(|it| discriminant(*it) == discriminant(&event));
        if alike.count() < MOST_PER_SECOND { pending.push(event) } else { *dropped += 1 }
    }

    pub(crate) fn flush(&self, time_ms: u64) {
        let (mut pending, events) = take(&mut *self.pending.lock());
        pending.extend((events > 0).then_some(EventKind::Dropped { events }));
        for kind in pending {
            log(&kind);
            let (event, mut kept) = (Event { time_ms, kind }, self.kept.lock());
            if kept.len() == KEPT {
                kept.pop_front();
            }
            kept.push_back(event.clone());
            // It fails only when nobody is subscribed.
            let _ = self.subscribers.send(event);
        }
    }

    pub(crate) fn within(&self, times_ms: impl RangeBounds<u64>) -> Vec<Event> {
        self.kept.lock().iter().filter(|event| times_ms.contains(&event.time_ms)).cloned().collect()
    }

    pub(crate) fn subscribe(&self) -> broadcast::Receiver<Event> {
        self.subscribers.subscribe()
    }
}

fn log(event: &EventKind) {
    match event {
        EventKind::Block { resource, rule, source, reason, key, blocked: 0, would_block } => {
            info!(resource, rule, source, reason, key, would_block, "a dry run would block calls");
        }
        EventKind::Block { resource, rule, source, reason, key, blocked, .. } => {
            warn!(resource, rule, source, reason, key, blocked, "calls blocked");
        }
        EventKind::Reload { source, rules } => info!(source, rules, "rules changed"),
        EventKind::Ban { key, reason, seconds } => warn!(key, reason, seconds, "banned"),
        EventKind::HotKey(HotKey { resource, value, rate, baseline, limit, state, .. }) => {
            warn!(resource, key = value.label, rate, baseline, limit, ?state, "hot key");
        }
        EventKind::Dropped { events } => warn!(events, "too many events to report"),
        // The engine and the sources log these themselves.
        EventKind::Breaker { .. } | EventKind::SourceError { .. } => {}
    }
}
