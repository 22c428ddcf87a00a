//! Rates and their text.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::rules::RuleError;
use crate::rules::error::invalid;
use crate::rules::spelling::{Numeric, deserialize_text, serde_as_text};
use crate::rules::units::{self, Span};

/// So many calls per period, written `100/s`, `5/day` or `20/250ms`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// How many: finite and not negative.
    pub count: f64,
    /// In how long: at least a millisecond.
    pub period: Duration,
}

/// The limit for one value of a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    /// A bare number: calls in flight, or calls in the limit's own period.
    Count(u64),
    /// A rate with its own period.
    Rate(Rate),
}

impl Amount {
    /// What this means as an override of `rate`: a bare count is for that rate's period.
    pub fn in_place_of(self, rate: Rate) -> Rate {
        match self {
            Self::Count(count) => Rate { count: count as f64, ..rate },
            Self::Rate(own) => own,
        }
    }
}

impl Rate {
    /// So many calls a second.
    pub fn per_second(count: f64) -> Self {
        Self { count, period: Duration::from_secs(1) }
    }

    /// Rounded down to whole calls, unless that would leave none.
    pub(crate) fn scaled(self, share: f64) -> Self {
        // 0.29 × 100 is just under 29.
        let whole = (self.count * share * (1.0 + 1e-12)).floor();
        Self { count: if whole >= 1.0 { whole } else { self.count * share }, ..self }
    }
}

/// The count and the period, on either side of `/` or `per`.
fn split(text: &str) -> Option<(&str, &str)> {
    const PER: &str = " per ";
    let at_per = || text.to_ascii_lowercase().find(PER);
    text.split_once('/').or_else(|| at_per().map(|at| (&text[..at], &text[at + PER.len()..])))
}

impl FromStr for Rate {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let Some((count, period)) = split(text) else {
            return Err(invalid!(
                "`{text}` is not a rate: give a count and a period, as in `100/s`"
            ));
        };
        let (count, period) = (units::number(count)?, period.trim());
        let one = if period.starts_with(|c: char| c.is_ascii_alphabetic()) { "1" } else { "" };
        Ok(Self { count, period: units::duration(&format!("{one}{period}"))? })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Span(self.period).in_largest_unit() {
            (1, "d") => write!(f, "{}/day", self.count),
            (1, "m") => write!(f, "{}/min", self.count),
            (1, unit) => write!(f, "{}/{unit}", self.count),
            (periods, unit) => write!(f, "{}/{periods}{unit}", self.count),
        }
    }
}

serde_as_text!(Rate, Numeric);

impl FromStr for Amount {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        if split(text).is_some() {
            text.parse().map(Self::Rate)
        } else {
            units::whole(text).map(Self::Count)
        }
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => count.serialize(serializer),
            Self::Rate(rate) => rate.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_text::<Numeric, _, _>(deserializer)
    }
}
