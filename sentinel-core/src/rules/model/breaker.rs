//! Circuit breakers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Place;
use crate::rules::spelling::{keywords, scalar, share};

/// A circuit breaker. Exactly one of `error_ratio`, `error_count` and `slow_ratio` is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a breaker, such as `error_ratio: 0.5`")]
pub struct Breaker {
    /// What blocks and reports call this breaker; by default, its place.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Opens when more than this share of calls fail, or, at 1, when all do.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    pub error_ratio: Option<f64>,
    /// Opens when more than this many calls fail.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    pub error_count: Option<u64>,
    /// Opens when more than this share of calls are slow, or, at 1, when all are.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    pub slow_ratio: Option<f64>,
    /// A call that takes longer is slow. Goes with `slow_ratio`.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    pub slow_after: Option<Duration>,
    /// How far back calls count.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    pub window: Option<Duration>,
    /// How the window slides. Java's breakers have one step as long as the window.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    pub step: Option<Duration>,
    /// The fewest calls in the window that can open the breaker.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    pub min_calls: Option<u64>,
    /// How long the breaker stays open before it probes.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    pub open_for: Option<Duration>,
    /// How many probes must succeed to close it.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    pub probes: Option<u32>,
    /// How long a probe may go unanswered before another is sent.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    pub probe_timeout: Option<Duration>,
    /// Holds the breaker open or closed, whatever calls do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force: Option<Force>,
    /// Where the breaker stands in its document.
    #[serde(skip)]
    pub place: Place,
}

impl Breaker {
    /// The window in force: as written, or else 10 s.
    pub fn window(&self) -> Duration {
        self.window.unwrap_or(Duration::from_secs(10))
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

/// A position in which an operator holds a breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Force {
    /// Refuse every call.
    Open,
    /// Admit every call.
    Closed,
}

keywords!(Force { Open = "open", Closed = "closed" });
