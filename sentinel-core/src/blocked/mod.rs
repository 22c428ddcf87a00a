//! Why a call was refused.

mod call_error;
mod refusal;
mod response;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use smol_str::SmolStr;

pub use self::call_error::{CallError, TimedOut};
use self::refusal::Details;
pub(crate) use self::refusal::Refusal;
pub use self::response::ErrorBody;
use crate::recycled::Recycled;
use crate::rules::Amount;

/// The kind of rule that refused a call, in the order in which rules are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    /// An allow list or a deny list.
    Authority,
    /// A limit on all inbound calls.
    System,
    /// A limit per key.
    ParamFlow,
    /// A rate or concurrency limit.
    Flow,
    /// An open circuit breaker.
    Degrade,
}

impl Reason {
    /// Every reason. `reason as usize` is its position here.
    pub const ALL: [Self; 5] =
        [Self::Authority, Self::System, Self::ParamFlow, Self::Flow, Self::Degrade];

    /// Java Sentinel's name for this kind of rule.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Authority => "authority",
            Self::System => "system",
            Self::ParamFlow => "paramFlow",
            Self::Flow => "flow",
            Self::Degrade => "degrade",
        }
    }

    /// A sentence for the caller that gives nothing away.
    pub const fn message(self) -> &'static str {
        match self {
            Self::Authority => "This caller is not allowed",
            Self::System => "The service is overloaded",
            Self::ParamFlow => "Too many requests for this key",
            Self::Flow => "Too many requests",
            Self::Degrade => "The service is failing; its circuit breaker is open",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One rule as it applies to one resource.
#[derive(Clone, Debug)]
pub(crate) struct Cause {
    pub(crate) reason: Reason,
    pub(crate) resource: SmolStr,
    pub(crate) source: SmolStr,
    pub(crate) rule: SmolStr,
    pub(crate) limit: Option<Amount>,
}

/// A refused call: which rule refused it and when to try again.
///
/// ```
/// use sentinel_core::{Reason, Sentinel};
///
/// let sentinel = Sentinel::new();
/// sentinel.load("resources: [{ match: mail, limits: [{ name: daily, rate: 1/day }] }]".parse()?);
/// let mail = sentinel.resource("mail");
///
/// mail.try_enter()?;
/// let blocked = mail.try_enter().unwrap_err();
/// assert_eq!((blocked.reason(), blocked.rule()), (Reason::Flow, "daily"));
/// assert!(blocked.retry_after().is_some_and(|wait| wait.as_secs() > 86_000));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Blocked(Recycled<Details>);

impl Blocked {
    #[inline]
    fn details(&self) -> &Details {
        self.0.get().expect("a block is made with its details")
    }

    #[inline]
    fn cause(&self) -> &Arc<Cause> {
        self.details().cause.as_ref().expect("a block is made with its cause")
    }

    /// The kind of rule.
    #[inline]
    pub fn reason(&self) -> Reason {
        self.cause().reason
    }

    /// The resource that was called.
    #[inline]
    pub fn resource(&self) -> &str {
        &self.cause().resource
    }

    /// The rule's name, or else its place in its document, such as `resources[0].limits[1]`.
    #[inline]
    pub fn rule(&self) -> &str {
        &self.cause().rule
    }

    /// The source that the rule was loaded from.
    #[inline]
    pub fn rule_source(&self) -> &str {
        &self.cause().source
    }

    /// The key or origin that was refused, cut to 256 bytes. It may be a credential, so `Display`
    /// and `Debug` leave it out.
    #[inline]
    pub fn key(&self) -> Option<&str> {
        self.details().key()
    }

    /// The limit that was reached: a rate, or a count of calls in flight.
    #[inline]
    pub fn limit(&self) -> Option<Amount> {
        self.details().overridden.or(self.cause().limit)
    }

    /// How long until this rule would let the call pass, if time alone decides that.
    #[inline]
    pub fn retry_after(&self) -> Option<Duration> {
        self.details().retry_after.map(Duration::from_nanos)
    }
}

impl Clone for Blocked {
    fn clone(&self) -> Self {
        let details = self.details();
        let refusal = Refusal::after(details.retry_after).of_key(details.key());
        refusal.overridden(details.overridden).by(self.cause())
    }
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is blocked by {} rule {:?}", self.resource(), self.reason(), self.rule())
    }
}

impl fmt::Debug for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blocked")
            .field("reason", &self.reason())
            .field("resource", &self.resource())
            .field("rule", &self.rule())
            .field("limit", &self.limit())
            .field("retry_after", &self.retry_after())
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Blocked {}

/// What one limit has left for calls like a given one. See [`Call::quotas`](crate::Call::quotas).
#[derive(Clone, Debug)]
pub struct Quota {
    pub(crate) cause: Arc<Cause>,
    /// The rate, or the count of calls in flight.
    pub limit: Amount,
    /// How many more calls would pass now.
    pub remaining: u64,
    /// How long until more would, if time alone decides that.
    pub reset: Option<Duration>,
}

impl Quota {
    /// The kind of rule.
    pub fn reason(&self) -> Reason {
        self.cause.reason
    }

    /// The rule's name, or else its place in its document.
    pub fn rule(&self) -> &str {
        &self.cause.rule
    }
}
