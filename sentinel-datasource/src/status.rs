//! What is known about a source.

use std::time::SystemTime;

use crate::{Error, ErrorKind};

/// The state of one source, from [`Watch::status`](crate::Watch::status).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Status {
    /// The source's name.
    pub source: String,
    /// How many documents have been put in force. At 0 the source has given no rules yet.
    pub version: u64,
    /// What the source calls the document in force: an ETag, an MD5 or a release key.
    pub revision: Option<String>,
    /// How many rules, or other entries, the document in force holds.
    pub rules: usize,
    /// Whether the rules come from the snapshot, and the source has yet to confirm them.
    pub from_snapshot: bool,
    /// When the source last gave a good answer, changed or not.
    pub last_success: Option<SystemTime>,
    /// When an attempt last failed. It stays after the source recovers.
    pub last_failure: Option<SystemTime>,
    /// Why the latest attempt failed, or `None` if it succeeded.
    pub last_error: Option<Error>,
}

impl Status {
    pub(crate) fn is_attempted(&self) -> bool {
        self.last_success.is_some() || self.last_failure.is_some()
    }

    /// It has rules in force, or is optional and known to have none.
    pub(crate) fn is_ready(&self) -> bool {
        self.version > 0 || self.last_success.is_some()
    }

    /// Waiting longer is of no use. Refused credentials are worth waiting out: a server that has
    /// only just started may not know its users yet.
    pub(crate) fn is_settled(&self) -> bool {
        self.is_ready() || self.last_error.as_ref().is_some_and(|e| e.kind() == ErrorKind::Settings)
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "for people and other machines; nothing is timed by it"
)]
pub(crate) fn wall_clock() -> SystemTime {
    SystemTime::now()
}
