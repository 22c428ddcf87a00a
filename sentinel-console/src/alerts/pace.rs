//! When one alert is sent again, and when it escalates.

use serde::Serialize;

use super::Breach;

/// A value that stays over its threshold triggers again after this many seconds.
const TRIGGER_EVERY: i64 = 60;
const RESEND_AFTER: i64 = 300;
const ESCALATE_AT: usize = 3;
const ESCALATE_WITHIN: i64 = 600;
/// Three rounds of judging.
const FIRING_FOR: i64 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Level {
    Warning,
    Escalated,
}

#[derive(Default)]
pub(super) struct Pace {
    triggers: Vec<i64>,
    /// The latest, and when it was seen.
    breach: Option<Breach>,
    over_s: i64,
    sent: Option<(i64, Level)>,
}

impl Pace {
    /// Notes that the value is over its threshold.
    pub(super) fn trigger(&mut self, breach: Breach, now_s: i64) {
        (self.breach, self.over_s) = (Some(breach), now_s);
        self.triggers.retain(|&time_s| now_s - time_s < ESCALATE_WITHIN);
        if self.triggers.last().is_none_or(|&last_s| now_s - last_s >= TRIGGER_EVERY) {
            self.triggers.push(now_s);
        }
    }

    /// The level to send at, unless that would repeat what was said lately.
    pub(super) fn send(&mut self, now_s: i64) -> Option<Level> {
        let level = if self.triggers() >= ESCALATE_AT { Level::Escalated } else { Level::Warning };
        if self.sent.is_some_and(|(sent_s, sent)| now_s - sent_s < RESEND_AFTER && level <= sent) {
            return None;
        }
        self.sent = Some((now_s, level));
        Some(level)
    }

    pub(super) fn triggers(&self) -> usize {
        self.triggers.len()
    }

    pub(super) fn firing(&self, now_s: i64) -> Option<&Breach> {
        self.breach.as_ref().filter(|_| now_s - self.over_s < FIRING_FOR)
    }

    pub(super) fn is_forgotten(&self, now_s: i64) -> bool {
        now_s - self.over_s >= ESCALATE_WITHIN
    }
}
