//! The settings of automatic limits for keys that surge.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use super::guard::{MOST_CASES, entry};
use crate::report::HotKey;
use crate::report::HotKeyState::{self, Limited, Suggested, Vetoed};

type Veto = Box<dyn Fn(&HotKey) -> bool + Send + Sync>;

/// When a key counts as hot, and what is done about it.
///
/// By default, a key that for two seconds running is among its resource's top 3, at 10 times its
/// baseline and at 50 calls a second, is held to 1.2 times its rate for an hour. The baseline is
/// its mean rate over the last five minutes.
///
/// ```
/// use sentinel_admin::{Admin, HotKeys};
///
/// # let sentinel = sentinel_core::Sentinel::new();
/// let on_sale = ["1001", "1002"];
/// let hot_keys = HotKeys::limit().veto(move |hot| on_sale.contains(&hot.value.label.as_str()));
/// let admin = Admin::builder(&sentinel).hot_keys(hot_keys).build();
/// ```
#[must_use]
pub struct HotKeys {
    acts: bool,
    top: usize,
    surge: f64,
    min_rate: f64,
    headroom: f64,
    pub(super) duration: Duration,
    learning: Duration,
    veto: Option<Veto>,
}

impl HotKeys {
    /// Limits hot keys.
    pub fn limit() -> Self {
        Self {
            acts: true,
            top: 3,
            surge: 10.0,
            min_rate: 50.0,
            headroom: 1.2,
            duration: Duration::from_hours(1),
            learning: Duration::from_mins(1),
            veto: None,
        }
    }

    /// Only suggests each limit, for an operator to accept.
    pub fn suggest() -> Self {
        Self { acts: false, ..Self::limit() }
    }

    /// How many of the busiest keys are looked at; at most 100.
    pub fn top(self, top: usize) -> Self {
        Self { top: top.min(MOST_CASES), ..self }
    }

    /// How many times its baseline a key must reach.
    pub fn surge(self, surge: f64) -> Self {
        Self { surge, ..self }
    }

    /// The calls per second below which no key is hot.
    pub fn min_rate(self, min_rate: f64) -> Self {
        Self { min_rate, ..self }
    }

    /// The limit, as a multiple of the key's rate. It is never below one call a second.
    pub fn headroom(self, headroom: f64) -> Self {
        Self { headroom, ..self }
    }

    /// How long a limit or a suggestion lasts.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// For how long a resource must have had calls before it has a baseline: a minute by default,
    /// and at most five.
    pub fn learning(self, learning: Duration) -> Self {
        Self { learning, ..self }
    }

    /// Spares the keys for which `veto` returns true, or panics. It runs on the admin's thread,
    /// where it should not wait.
    pub fn veto(self, veto: impl Fn(&HotKey) -> bool + Send + Sync + 'static) -> Self {
        Self { veto: Some(Box::new(veto)), ..self }
    }

    /// How many leaders, after how many seconds.
    pub(super) fn needs(&self) -> (usize, u64) {
        (self.top, self.learning.as_secs().clamp(1, 300))
    }

    pub(super) fn is_hot(&self, rate: f64, baseline: f64) -> bool {
        rate >= self.min_rate && rate >= self.surge * baseline
    }

    pub(super) fn limit_for(&self, rate: f64) -> u64 {
        ((rate * self.headroom).round() as u64).max(1)
    }

    pub(super) fn verdict(&self, hot: &HotKey) -> HotKeyState {
        let vetoes = |veto: &Veto| catch_unwind(AssertUnwindSafe(|| veto(hot))).unwrap_or(true);
        match self.veto.as_ref().is_some_and(vetoes) {
            true => Vetoed,
            false if self.acts && entry(hot).is_some() => Limited,
            false => Suggested,
        }
    }
}

impl fmt::Debug for HotKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HotKeys").field("acts", &self.acts).finish_non_exhaustive()
    }
}
