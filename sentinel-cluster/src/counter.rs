//! One limit, counted by an engine of its own.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use parking_lot::Mutex;
use sentinel_core::rules::{Limit, Policy, ResourcePolicy, RuleError, Rules, Target};
use sentinel_core::{Admission, Key, ManualClock, Quota, Resource, Sentinel, SystemUsage};
use tracing::error;

const NAME: &str = "limit";
/// No cluster has this many nodes.
const STALE: u32 = u32::MAX;

/// An engine that is used for its clock or its limiters only.
pub(crate) fn engine(clock: Option<&ManualClock>) -> Sentinel {
    let builder = Sentinel::builder().system_usage(SystemUsage::default);
    match clock {
        Some(clock) => builder.clock(clock.clone()).build(),
        None => builder.build(),
    }
}

/// A limit whose numbers depend on the node count. What is spent stays spent when they change.
pub(crate) struct Counter {
    engine: Sentinel,
    resource: Resource,
    sized_for: AtomicU32,
    sizing: Mutex<()>,
}

impl Counter {
    /// It admits everything until it is [`sized`](Self::sized).
    pub(crate) fn new(clock: Option<&ManualClock>) -> Self {
        let engine = engine(clock);
        let resource = engine.resource(NAME);
        Self { engine, resource, sized_for: STALE.into(), sizing: Mutex::new(()) }
    }

    /// Puts `limit` in force, unless the last one was for as many nodes.
    #[inline]
    pub(crate) fn sized(&self, nodes: u32, limit: impl FnOnce() -> Limit) -> &Self {
        if self.sized_for.load(Acquire) != nodes {
            let _one_at_a_time = self.sizing.lock();
            match rules(limit()) {
                Ok(rules) => self.engine.load(rules),
                Err(error) => error!("a cluster limit cannot be sized for {nodes} nodes: {error}"),
            }
            self.sized_for.store(nodes, Release);
        }
        self
    }

    /// Makes the next [`sized`](Self::sized) ask for its limit.
    pub(crate) fn invalidate(&self) {
        let _one_at_a_time = self.sizing.lock();
        self.sized_for.store(STALE, Release);
    }

    /// Spends for each value of `key`, or says when to retry. A paced call does not wait its turn.
    #[inline]
    pub(crate) fn take(&self, key: &dyn Key, count: u32) -> Result<(), Option<Duration>> {
        match self.resource.prepare().args(&[key]).batch(count).admit() {
            Ok(Admission::Now(entry)) => drop(entry),
            Ok(Admission::Queued(queued)) => drop(queued.start()),
            Err(blocked) => return Err(blocked.retry_after()),
        }
        Ok(())
    }

    /// What is left, for the value of `key` that has least.
    pub(crate) fn quota(&self, key: &dyn Key) -> Option<Quota> {
        self.resource.prepare().args(&[key]).quotas(None).pop()
    }
}

pub(crate) fn rules(limit: Limit) -> Result<Rules, RuleError> {
    let entry = ResourcePolicy::new(Target::Match(NAME.parse()?));
    let resources = vec![ResourcePolicy { limits: Some(vec![limit]), ..entry }];
    Rules::new(Policy { resources, ..Policy::default() })
}
