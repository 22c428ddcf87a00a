use std::fmt;
use std::time::Duration;

use super::Blocked;

/// The error of guarded work: it was refused, or it ran and failed.
#[derive(Debug)]
pub enum CallError<E> {
    /// The work did not run.
    Blocked(Blocked),
    /// The work's own error.
    Failed(E),
    /// The work was given up.
    TimedOut(TimedOut),
}

impl<E> From<Blocked> for CallError<E> {
    fn from(blocked: Blocked) -> Self {
        Self::Blocked(blocked)
    }
}

impl<E: fmt::Display> fmt::Display for CallError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked(blocked) => blocked.fmt(f),
            Self::Failed(error) => error.fmt(f),
            Self::TimedOut(error) => error.fmt(f),
        }
    }
}

impl<E: std::error::Error> std::error::Error for CallError<E> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Blocked(_) | Self::TimedOut(_) => None,
            Self::Failed(error) => error.source(),
        }
    }
}

/// The error of work that was given up at a breaker's `timeout`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOut {
    /// The time that it had.
    pub after: Duration,
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the call was given up after {:?}", self.after)
    }
}

impl std::error::Error for TimedOut {}
