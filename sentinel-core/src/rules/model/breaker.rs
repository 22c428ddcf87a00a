//! Circuit breakers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Canary, Expiry, Place, Rollout};
#[cfg(feature = "schema")]
use crate::rules::schema;
use crate::rules::spelling::{is_default, keywords, one_or_many, scalar, share};

/// A circuit breaker. Exactly one of `error_ratio`, `error_count`, `slow_ratio` and `percentile` is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a breaker, such as `error_ratio: 0.5`")]
pub struct Breaker {
    /// What blocks and reports call this breaker; by default, its place.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    pub name: Option<String>,
    /// Opens when more than this share of calls fail, or, at 1, when all do.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub error_ratio: Option<f64>,
    /// Opens when more than this many calls fail.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub error_count: Option<u64>,
    /// Opens when more than this share of calls are slow, or, at 1, when all are.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub slow_ratio: Option<f64>,
    /// Opens when this percentile of latency, such as 95, is above `slow_after`.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "f64"))]
    pub percentile: Option<f64>,
    /// The kinds of failure that count, if not all.
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<ErrorKind>"))]
    pub errors: Vec<ErrorKind>,
    /// Gives a call up after this long, as a failure.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub timeout: Option<Duration>,
    /// Opens only once the threshold has been exceeded for this long without a break.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub held_for: Option<Duration>,
    /// A call that takes longer is slow. Goes with `slow_ratio` or `percentile`.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub slow_after: Option<Duration>,
    /// How far back calls count.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub window: Option<Duration>,
    /// How the window slides. Java's breakers have one step as long as the window.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub step: Option<Duration>,
    /// The fewest calls in the window that can open the breaker.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub min_calls: Option<u64>,
    /// How long the breaker stays open before it probes.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub open_for: Option<Duration>,
    /// Doubles the open time, up to this, whenever it opens again without a healthy window between.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub max_open_for: Option<Duration>,
    /// A stage between the probes and closing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    /// How many probes must succeed to close it.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u32"))]
    pub probes: Option<u32>,
    /// How long a probe may go unanswered before another is sent.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub probe_timeout: Option<Duration>,
    /// Holds the breaker open or closed, whatever calls do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force: Option<Force>,
    /// Counts the calls that it would refuse, and lets them pass.
    #[serde(deserialize_with = "scalar::required", skip_serializing_if = "is_default")]
    pub dry_run: bool,
    /// Applies only to a share of users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
    /// When it stops applying.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Expiry>,
    /// Where the breaker stands in its document.
    #[serde(skip)]
    pub place: Place,
}

impl Breaker {
    pub(crate) fn rollout(&self) -> Rollout<'_> {
        Rollout {
            dry_run: self.dry_run,
            canary: self.canary.as_ref(),
            expires: self.expires.as_ref(),
        }
    }

    /// The share of calls that may be bad, unless it is a count that opens the breaker.
    pub(crate) fn ratio(&self) -> Option<f64> {
        self.error_ratio.or(self.slow_ratio).or(self.percentile.map(|it| (100.0 - it) / 100.0))
    }

    /// The window in force: as written, or else half of `held_for`, or else 10 s.
    pub fn window(&self) -> Duration {
        self.window.or(self.held_for.map(|it| it / 2)).unwrap_or(Duration::from_secs(10))
    }

    /// The step in force: as written, or else a tenth of the window.
    pub fn step(&self) -> Duration {
        self.step.unwrap_or(self.window() / 10)
    }

    /// The minimum in force: as written, or else 5.
    pub fn min_calls(&self) -> u64 {
        self.min_calls.unwrap_or(5)
    }

    /// The open time in force: as written, or else 5 s.
    pub fn open_for(&self) -> Duration {
        self.open_for.unwrap_or(Duration::from_secs(5))
    }

    /// The number of probes in force: as written, or else 1.
    pub fn probes(&self) -> u32 {
        self.probes.unwrap_or(1)
    }

    /// The probe deadline in force: as written, or else the open time but at least 5 s.
    pub fn probe_timeout(&self) -> Duration {
        self.probe_timeout.unwrap_or(self.open_for().max(Duration::from_secs(5)))
    }
}

/// A kind of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// [`Outcome::TimedOut`](crate::Outcome::TimedOut).
    Timeout,
    /// [`Outcome::Unreachable`](crate::Outcome::Unreachable).
    Connection,
}

keywords!(ErrorKind { Timeout = "timeout", Connection = "connection" | "connect" });

/// Lets a share of calls through for a while, and closes the breaker if enough of them succeed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a recovery, such as `{ share: 10%, for: 10s }`")]
pub struct Recovery {
    /// The share of calls that pass: 10% by default.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub share: Option<f64>,
    /// For how long: 10 s by default.
    #[serde(rename = "for", with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub lasts: Option<Duration>,
    /// More than this share of them must succeed or, at 1, all: 80% by default.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub success: Option<f64>,
}

/// A position in which an operator holds a breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Force {
    /// Refuse every call.
    Open,
    /// Admit every call.
    Closed,
}

keywords!(Force { Open = "open", Closed = "closed" });
