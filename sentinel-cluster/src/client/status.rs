//! What is known about a node's cluster.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tracing::{info, warn};

/// How a node stands, from [`Client::status`](crate::Client::status).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Who decides.
    pub mode: Mode,
    /// The token server or Redis that the node uses or is trying, without credentials. It is
    /// `None` while a cluster map names no server.
    pub leader: Option<String>,
    /// The number that shares are worked out from: the most nodes seen in the last 5 s of contact.
    pub nodes: u32,
    /// When the present [`Mode::Fallback`] began.
    pub fallback_since: Option<SystemTime>,
    /// Why it began, or why it has not ended.
    pub last_error: Option<String>,
    /// Limits that the token server does not know, and limits that have one id between them.
    pub problems: Vec<String>,
    /// Totals since the node joined.
    pub counters: Counters,
}

/// Who decides on a node's cluster limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The token store.
    Coordinated,
    /// The node, which enforces its share.
    #[default]
    Fallback,
}

impl Mode {
    /// `coordinated` or `fallback`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Coordinated => "coordinated",
            Self::Fallback => "fallback",
        }
    }
}

/// A node's totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Requests for tokens, whether a lease or one call's.
    pub requests: u64,
    /// Those that the store refused.
    pub refused: u64,
    /// Those that it did not decide, or not in time.
    pub failed: u64,
    /// Tokens that it granted.
    pub tokens: u64,
    /// Times that the node lost the store.
    pub fallbacks: u64,
    /// Calls that the node admitted in the store's place.
    pub fallback_passed: u64,
    /// Calls that it refused in the store's place.
    pub fallback_blocked: u64,
}

/// The live form of a [`Status`].
#[derive(Default)]
pub(super) struct Board {
    is_up: AtomicBool,
    pub(super) nodes: AtomicU32,
    pub(super) requests: AtomicU64,
    pub(super) refused: AtomicU64,
    pub(super) failed: AtomicU64,
    pub(super) tokens: AtomicU64,
    pub(super) fallback_passed: AtomicU64,
    pub(super) fallback_blocked: AtomicU64,
    /// All that calls neither read nor write.
    pub(super) rest: Mutex<Status>,
}

impl Board {
    pub(super) fn is_up(&self) -> bool {
        self.is_up.load(Relaxed)
    }

    pub(super) fn up(&self) {
        let status = &mut *self.rest.lock();
        if !self.is_up.swap(true, Relaxed) {
            info!(store = status.leader, "cluster limits are coordinated");
            (status.mode, status.fallback_since, status.last_error) =
                (Mode::Coordinated, None, None);
        }
    }

    /// Logs once for each outage. `now` is the time since the epoch.
    pub(super) fn down(&self, why: &str, now: Duration) {
        let status = &mut *self.rest.lock();
        status.counters.fallbacks += u64::from(self.is_up.swap(false, Relaxed));
        (status.mode, status.last_error) = (Mode::Fallback, Some(why.into()));
        status.fallback_since.get_or_insert_with(|| {
            let (store, nodes) = (&status.leader, self.nodes.load(Relaxed));
            warn!(store, nodes, "enforcing this node's share of cluster limits: {why}");
            SystemTime::UNIX_EPOCH + now
        });
    }

    /// Leaving is no outage, and nobody is left to read the status.
    pub(super) fn close(&self) {
        self.is_up.store(false, Relaxed);
    }

    pub(super) fn status(&self) -> Status {
        let rest = self.rest.lock().clone();
        let counters = Counters {
            requests: self.requests.load(Relaxed),
            refused: self.refused.load(Relaxed),
            failed: self.failed.load(Relaxed),
            tokens: self.tokens.load(Relaxed),
            fallback_passed: self.fallback_passed.load(Relaxed),
            fallback_blocked: self.fallback_blocked.load(Relaxed),
            ..rest.counters
        };
        Status { nodes: self.nodes.load(Relaxed), counters, ..rest }
    }
}
