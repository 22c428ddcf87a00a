//! Top keys and hot keys.

use std::fmt;

use sentinel_core::rules::KeySource;
use serde::{Deserialize, Serialize};

/// The busiest values of one key of one resource. Refused calls count too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TopKeys {
    /// The key's parts, such as `path:id`.
    pub key: Vec<KeySource>,
    /// Over the last second.
    pub now: Ranking,
    /// Over the last five minutes or so.
    pub recent: Ranking,
}

/// The busiest values over one span of time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ranking {
    /// The length of the span.
    pub seconds: u64,
    /// The calls with any value.
    pub calls: u64,
    /// From the busiest down.
    pub top: Vec<KeyCount>,
}

/// A value and how often it came.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeyCount {
    /// The value.
    #[serde(flatten)]
    pub key: KeyValue,
    /// Its calls; under load, an estimate from a sample.
    pub calls: u64,
}

/// The value of a key, which may be a credential. `Debug` shows only the label.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeyValue {
    /// Safe to log: the value if it is [no secret](crate::Builder::reveal), or else a fingerprint
    /// such as `#5f0c19a2` that stays the same until the app restarts.
    pub label: String,
    /// The value itself. Over HTTP only callers that may write get it, and events never have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

impl fmt::Debug for KeyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.label.fmt(f)
    }
}

/// A key that has surged. See [`HotKeys`](crate::HotKeys).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HotKey {
    /// Tells it from the app's other hot keys.
    pub id: u64,
    /// The resource that it calls.
    pub resource: String,
    /// The key's parts.
    pub key: Vec<KeySource>,
    /// The value that surged.
    #[serde(flatten)]
    pub value: KeyValue,
    /// Its calls per second when it was found.
    pub rate: f64,
    /// The most that they can have averaged before.
    pub baseline: f64,
    /// The calls per second that it is, or would be, limited to.
    pub limit: u64,
    /// What has been done.
    pub state: HotKeyState,
    /// When that ends.
    pub until_ms: u64,
}

/// What has been done about a hot key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HotKeyState {
    /// Nothing yet: it has been hot for one second, and the next decides.
    Rising,
    /// A limit is proposed to the operator.
    Suggested,
    /// The app's hook has refused a limit.
    Vetoed,
    /// The limit is in force.
    Limited,
    /// The limit has run out, or an operator has dismissed it.
    Lifted,
}
