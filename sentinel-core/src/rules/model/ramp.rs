//! A rate that climbs with time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[cfg(feature = "schema")]
use crate::rules::schema;
use crate::rules::spelling::{scalar, share};

/// Raises a rate from a share of itself to all of it, from the first call on: evenly with `over`,
/// or in steps with `step` and `every`. It starts again after as long a time without calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a ramp, such as `{ over: 5m }`")]
pub struct Ramp {
    /// The share to start at: by default one `step`, or else a third.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub from: Option<f64>,
    /// How long an even climb takes.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub over: Option<Duration>,
    /// The share of the full rate that each step adds.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub step: Option<f64>,
    /// The time between steps.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub every: Option<Duration>,
}

impl Ramp {
    fn start(&self) -> f64 {
        self.from.or(self.step).unwrap_or(1.0 / 3.0)
    }

    /// The share of the rate after this long.
    pub(crate) fn share(&self, age: Duration) -> f64 {
        let gained = match (self.step, self.every, self.over) {
            (Some(step), Some(every), _) => step * age.div_duration_f64(every).floor(),
            (.., over) => (1.0 - self.start()) * age.div_duration_f64(over.unwrap_or_default()),
        };
        (self.start() + gained).min(1.0)
    }

    /// How long the whole climb takes, in seconds.
    pub(crate) fn seconds(&self) -> f64 {
        match (self.step, self.every) {
            (Some(step), Some(every)) => {
                ((1.0 - self.start()) / step).round().max(1.0) * every.as_secs_f64()
            }
            _ => self.over.unwrap_or_default().as_secs_f64(),
        }
    }
}
