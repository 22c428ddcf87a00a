//! Other numbers at some times.

use serde::{Deserialize, Serialize};

use super::{Moment, Rate, Zone};
#[cfg(feature = "schema")]
use crate::rules::schema;
use crate::rules::spelling::{is_default, scalar, share};

/// A stretch of time in which a limit has other numbers. Without `from` and `to` it lasts for good,
/// and without any of `rate`, `concurrency`, `scale` and `exempt` it leaves the limit as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a period, such as `{ from: '10:00', to: '10:30', scale: 50% }`"
)]
pub struct Period {
    /// One of the policy's `templates`, which fills in what is not set here.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    pub template: Option<String>,
    /// When it begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Moment>,
    /// When it ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Moment>,
    /// Where the clock that tells these hangs, if not in the policy's `time_zone`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<Zone>,
    /// The rate meanwhile, in the limit's own period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// The calls in flight meanwhile.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub concurrency: Option<u64>,
    /// This share of every number of the limit, those of its tiers and overrides too.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub scale: Option<f64>,
    /// Whether the limit is lifted meanwhile.
    #[serde(deserialize_with = "scalar::required", skip_serializing_if = "is_default")]
    pub exempt: bool,
}

/// What a tier or a period does to a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Adjustment {
    pub(crate) rate: Option<Rate>,
    pub(crate) concurrency: Option<u64>,
    pub(crate) scale: Option<f64>,
    pub(crate) exempt: bool,
}

impl Period {
    pub(crate) fn adjustment(&self) -> Adjustment {
        let Self { rate, concurrency, scale, exempt, .. } = *self;
        Adjustment { rate, concurrency, scale, exempt }
    }

    /// This period with its template and the policy's time zone filled in.
    pub(crate) fn within(&self, policy: &super::Policy) -> Self {
        let template = self.template.as_ref().and_then(|name| policy.templates.get(name));
        let template = template.unwrap_or(self);
        let numbers = if self.adjustment() == Adjustment::default() { template } else { self };
        let mut zone =
            [&self.time_zone, &template.time_zone, &policy.time_zone].into_iter().flatten();
        Self {
            template: None,
            from: self.from.clone().or_else(|| template.from.clone()),
            to: self.to.clone().or_else(|| template.to.clone()),
            time_zone: zone.next().cloned(),
            ..*numbers
        }
    }
}
