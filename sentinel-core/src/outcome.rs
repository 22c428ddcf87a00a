//! How an admitted call turned out.

use std::error::Error;
use std::io;

/// How an admitted call turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It worked.
    Success,
    /// It failed, which counts against circuit breakers.
    Failure,
    /// It was given up. Breakers ignore it, unless it had already taken long enough to be slow.
    Cancelled,
    /// It failed by taking too long.
    TimedOut,
    /// It failed for want of a connection.
    Unreachable,
}

impl Outcome {
    /// Success for `Ok` and failure for `Err`.
    #[inline]
    pub fn of<T, E>(result: &Result<T, E>) -> Self {
        if result.is_ok() { Self::Success } else { Self::Failure }
    }

    /// The kind of failure that an error, or the first I/O error among its sources, tells of.
    ///
    /// ```
    /// use std::io::{Error, ErrorKind};
    /// use sentinel_core::Outcome;
    ///
    /// let refused = Error::from(ErrorKind::ConnectionRefused);
    /// assert_eq!(Outcome::of_error(&refused), Outcome::Unreachable);
    /// ```
    pub fn of_error(error: &(dyn Error + 'static)) -> Self {
        use io::ErrorKind::*;
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        let kind = causes.find_map(|cause| {
            #[cfg(feature = "tokio")]
            if cause.is::<tokio::time::error::Elapsed>() {
                return Some(TimedOut);
            }
            cause
                .downcast_ref()
                .map(io::Error::kind)
                .or(cause.is::<crate::TimedOut>().then_some(TimedOut))
        });
        match kind {
            Some(TimedOut) => Self::TimedOut,
            Some(
                ConnectionRefused | ConnectionReset | ConnectionAborted | HostUnreachable
                | NetworkUnreachable | NetworkDown | NotConnected | BrokenPipe,
            ) => Self::Unreachable,
            _ => Self::Failure,
        }
    }

    /// Whether it is a failure of any kind.
    #[inline]
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Success | Self::Cancelled)
    }

    /// Which of the three counts of [`Stats`](crate::Stats) it goes to.
    #[inline]
    pub(crate) fn class(self) -> usize {
        (if self.is_failure() { Self::Failure } else { self }) as usize
    }
}
