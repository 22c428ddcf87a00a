//! What an app says about itself. The JSON endpoints serve these types, field for field.
//!
//! Times are milliseconds since the epoch, and latencies are microseconds.

mod keys;

use std::collections::BTreeMap;
use std::ops::AddAssign;

use sentinel_core::rules::{Force, Policy};
use serde::{Deserialize, Serialize};

pub use self::keys::{HotKey, HotKeyState, KeyCount, KeyValue, Ranking, TopKeys};
use crate::Event;

/// Everything at once, from [`Admin::snapshot`](crate::Admin::snapshot) or `/api/snapshot`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Snapshot {
    /// The app's name.
    pub app: String,
    /// When counting began. If it changes, the app has restarted and its totals start from zero.
    pub started_ms: u64,
    /// The `since` of the next poll: the end of the last finished second, or earlier if there was
    /// more history than fits in one answer.
    pub until_ms: u64,
    /// CPU and memory.
    pub process: Process,
    /// The app's own [gauges](crate::Builder::gauge).
    pub gauges: BTreeMap<String, f64>,
    /// The [state of other parts](crate::Builder::status), such as a cluster client.
    pub status: BTreeMap<String, serde_json::Value>,
    /// Where the rules come from.
    pub sources: Vec<Source>,
    /// By name. With `since`, only those with calls since then or a breaker that is not closed.
    pub resources: Vec<Resource>,
    /// Keys that have surged.
    pub hot_keys: Vec<HotKey>,
    /// With `since`, the events since then.
    pub events: Vec<Event>,
}

/// What the process uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Process {
    /// The share of the available CPU in use over the last second, as system rules see it.
    pub cpu: Option<f64>,
    /// The one-minute load average.
    pub load: Option<f64>,
    /// The CPU time of this process alone.
    pub cpu_seconds: f64,
    /// Its resident memory.
    pub memory_bytes: u64,
}

/// One source of rules. All but `name`, `rules` and `edited` need [`sources`](crate::Builder::sources).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Source {
    /// The source's name.
    pub name: String,
    /// How many of its rules are in force.
    pub rules: usize,
    /// How many of its documents have been put in force.
    pub version: u64,
    /// What the source calls the last of them: an ETag, an MD5 or a release key.
    pub revision: Option<String>,
    /// Whether the rules in force were changed through the admin API since.
    pub edited: bool,
    /// Whether they come from a saved copy that the source has yet to confirm.
    pub from_snapshot: bool,
    /// When it last gave a good answer.
    pub last_success_ms: Option<u64>,
    /// Why the latest attempt failed, if it did.
    pub error: Option<String>,
}

/// One source's rules, from `/api/policies`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourcePolicy {
    /// The source's name.
    pub source: String,
    /// Its rules in force.
    pub policy: Policy,
}

/// One resource. Counts are totals since the start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Resource {
    /// The resource's name.
    pub name: String,
    /// Calls admitted.
    pub passed: u64,
    /// Calls refused.
    pub blocked: u64,
    /// The same by the kind of rule, such as `flow`. Zeros are left out.
    pub blocked_by: BTreeMap<String, u64>,
    /// Calls that ended well.
    pub succeeded: u64,
    /// Calls that failed.
    pub failed: u64,
    /// Calls that were given up.
    pub cancelled: u64,
    /// Admitted calls that are not over yet.
    pub in_flight: u64,
    /// The latencies of all ended calls, summed.
    pub latency_us: u64,
    /// The same as pairs of a bucket's middle and its calls, from the fastest. Every app has the
    /// same buckets, so they can be subtracted over time and added over nodes.
    pub latency_buckets: Vec<(u64, u64)>,
    /// Over the last 30 to 60 seconds, if a call ended in them.
    pub recent_latency: Option<Percentiles>,
    /// The rules that have refused a call, or have a dry run or a canary to report on.
    pub rules: Vec<Rule>,
    /// Its circuit breakers.
    pub breakers: Vec<Breaker>,
    /// The busiest values of each key that is limited or observed.
    pub keys: Vec<TopKeys>,
    /// With `since`, the seconds since then that had calls.
    pub seconds: Vec<Second>,
}

/// The latencies that half, 95% and 99% of calls stayed within, to 7%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50_us: u32,
    /// The 95th percentile.
    pub p95_us: u32,
    /// The 99th percentile.
    pub p99_us: u32,
}

/// One second of one resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Second {
    /// When the second began.
    pub time_ms: u64,
    /// Calls admitted.
    pub passed: u32,
    /// Calls refused.
    pub blocked: u32,
    /// Calls that ended well.
    pub succeeded: u32,
    /// Calls that failed.
    pub failed: u32,
    /// Calls that were given up.
    pub cancelled: u32,
    /// Calls in flight at its end.
    pub in_flight: u32,
    /// The mean latency of the calls that ended.
    pub mean_us: u32,
    /// Their percentiles.
    #[serde(flatten)]
    pub latency: Percentiles,
}

impl Second {
    /// Calls that ended, in whatever way.
    pub fn ended(&self) -> u64 {
        [self.succeeded, self.failed, self.cancelled].map(u64::from).iter().sum()
    }
}

/// What one rule has done to one resource.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Rule {
    /// The rule's name, or else its place in its document.
    pub rule: String,
    /// The source that it was loaded from.
    pub source: String,
    /// The kind of rule, such as `flow`.
    pub reason: String,
    /// Calls that it refused.
    pub blocked: u64,
    /// Calls that it would have refused, were it not a dry run.
    pub would_block: u64,
    /// A key that it refused lately.
    pub key: Option<KeyValue>,
    /// Under a canary, the calls that it applied to.
    pub canary: Cohort,
    /// Under a canary, the other calls.
    pub control: Cohort,
}

/// The admitted calls on one side of a canary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cohort {
    /// Calls that have ended.
    pub calls: u64,
    /// Those of them that failed.
    pub failed: u64,
    /// Their latencies, summed.
    pub latency_us: u64,
}

impl AddAssign for Cohort {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.failed = self.failed.saturating_add(other.failed);
        self.latency_us = self.latency_us.saturating_add(other.latency_us);
    }
}

/// One circuit breaker. Its times are right to a second.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Breaker {
    /// The rule's name, or else its place. A second breaker of that name ends in `#2`.
    pub rule: String,
    /// Where it stands.
    pub state: BreakerState,
    /// Since when it has been refusing calls.
    pub open_since_ms: Option<u64>,
    /// For how long it has done so, in all.
    pub open_ms: u64,
}

/// Where a circuit breaker stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BreakerState {
    /// Calls pass.
    #[default]
    Closed,
    /// Calls are refused.
    Open,
    /// Only probes pass.
    HalfOpen,
    /// An operator holds it open.
    ForcedOpen,
    /// An operator holds it closed.
    ForcedClosed,
    /// Only a share of calls pass.
    Recovering,
}

impl BreakerState {
    /// Whether any calls are refused.
    pub fn refuses(self) -> bool {
        !matches!(self, Self::Closed | Self::ForcedClosed)
    }
}

impl From<sentinel_core::BreakerState> for BreakerState {
    fn from(state: sentinel_core::BreakerState) -> Self {
        use sentinel_core::BreakerState as Engine;
        match state {
            Engine::Closed => Self::Closed,
            Engine::Open => Self::Open,
            Engine::HalfOpen => Self::HalfOpen,
            Engine::Recovering => Self::Recovering,
            Engine::Forced(Force::Open) => Self::ForcedOpen,
            Engine::Forced(Force::Closed) => Self::ForcedClosed,
        }
    }
}

impl Snapshot {
    /// Leaves only the labels of keys.
    pub(crate) fn conceal(&mut self) {
        for resource in &mut self.resources {
            let rankings = resource.keys.iter_mut().flat_map(|it| [&mut it.now, &mut it.recent]);
            let ranked = rankings.flat_map(|ranking| &mut ranking.top).map(|count| &mut count.key);
            let refused = resource.rules.iter_mut().flat_map(|rule| &mut rule.key);
            ranked.chain(refused).for_each(|key| key.value = None);
        }
        self.hot_keys.iter_mut().for_each(|hot| hot.value.value = None);
    }
}
