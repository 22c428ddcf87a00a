//! Times as a calendar and a wall clock tell them.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use croner::Cron;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::rules::RuleError;
use crate::rules::bounds::check_text;
use crate::rules::error::invalid;
use crate::rules::spelling::serde_as_text;

/// A time on the wall clock: daily (`10:30`), once (`2030-11-11 00:00`) or by cron (`0 9 * * MON`).
#[derive(Clone, Debug)]
pub struct Moment {
    text: String,
    /// Parsed at each use, which is seldom, since a parsed year takes 5 KB.
    cron: String,
}

impl Moment {
    /// When it last came, up to and including `now`, and when it comes next, since the epoch.
    pub(crate) fn around(&self, now: Duration, zone: &Zone) -> [Option<Duration>; 2] {
        let Ok(now) = Timestamp::from_second(now.as_secs() as i64) else { return [None; 2] };
        let cron: Cron = self.cron.parse().expect("it was parsed when the moment was made");
        let now = now.to_zoned_datetime(zone.zone.clone());
        [cron.find_previous_occurrence(&now, true), cron.find_next_occurrence(&now, false)]
            .map(|time| time.ok()?.timestamp().as_duration().try_into().ok())
    }
}

impl FromStr for Moment {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        check_text(text)?;
        let text = text.trim();
        let daily =
            |time: civil::Time| format!("{} {} {}", time.second(), time.minute(), time.hour());
        let once = |at: civil::DateTime| {
            format!("{} {} {} * {}", daily(at.time()), at.day(), at.month(), at.year())
        };
        let times = ["%H:%M", "%H:%M:%S"].map(|form| civil::Time::strptime(form, text));
        let dates = ["%F %H:%M", "%F %H:%M:%S", "%FT%H:%M", "%FT%H:%M:%S"];
        let mut dates = dates.iter().filter_map(|form| civil::DateTime::strptime(form, text).ok());
        let pattern = match (times.into_iter().flatten().next(), dates.next()) {
            (Some(time), _) => format!("{} * * *", daily(time)),
            (None, Some(date)) => once(date),
            (None, None) if text == "24:00" => "0 0 * * *".into(),
            (None, None) => text.into(),
        };
        if civil::Date::strptime("%F", text).is_ok() {
            return Err(invalid!("`{text}` needs a time of day, as in `{text} 00:00`"));
        }
        pattern.parse::<Cron>().map_err(|error| {
            invalid!("`{text}` is not a time such as `10:30`, `2030-11-11 00:00` or the cron `0 9 * * MON`: {error}")
        })?;
        Ok(Self { text: text.into(), cron: pattern })
    }
}

/// A time zone by its IANA name, such as `Asia/Shanghai` or `UTC`.
#[derive(Clone, Debug)]
pub struct Zone {
    text: String,
    zone: TimeZone,
}

impl FromStr for Zone {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        check_text(text)?;
        let zone = TimeZone::get(text.trim()).map_err(|_| {
            invalid!("`{text}` is not a time zone such as `Asia/Shanghai` or `UTC`")
        })?;
        Ok(Self { text: text.trim().into(), zone })
    }
}

/// An instant with its offset, such as `2030-01-31T18:00:00+08:00`.
#[derive(Clone, Debug)]
pub struct Expiry {
    text: String,
    pub(crate) since_epoch: Duration,
}

impl FromStr for Expiry {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        check_text(text)?;
        let time: Timestamp = text.trim().parse().map_err(|_| {
            invalid!("`{text}` is not a time with its offset, such as `2030-01-31T18:00Z` or `2030-01-31T18:00+08:00`")
        })?;
        let since_epoch = time.as_duration().try_into().unwrap_or_default();
        Ok(Self { text: text.trim().into(), since_epoch })
    }
}

impl From<SystemTime> for Expiry {
    fn from(time: SystemTime) -> Self {
        let time = Timestamp::try_from(time).unwrap_or(Timestamp::MAX);
        Self {
            text: time.to_string(),
            since_epoch: time.as_duration().try_into().unwrap_or_default(),
        }
    }
}

/// Makes a type compare, print and serialize as it was written.
macro_rules! as_written {
    ($($type:ty),+) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.text)
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.text == other.text
            }
        }

        serde_as_text!($type, String);
    )+};
}

as_written!(Moment, Zone, Expiry);
