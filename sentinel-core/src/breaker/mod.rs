//! Circuit breakers.

mod gate;
mod machine;
mod settings;

use std::fmt;
use std::sync::Arc;

pub(crate) use self::gate::BreakerGate;
use crate::listeners;
use crate::rules::Force;

/// Where a circuit breaker stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakerState {
    /// Calls pass and are counted.
    Closed,
    /// Calls are refused until the open time is over.
    Open,
    /// Only probes pass.
    HalfOpen,
    /// The probes have succeeded, and a share of calls passes.
    Recovering,
    /// An operator holds it open or closed.
    Forced(Force),
}

/// A circuit breaker's change of state.
/// See [`Sentinel::on_breaker_change`](crate::Sentinel::on_breaker_change).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BreakerEvent<'a> {
    /// The resource that the breaker guards.
    pub resource: &'a str,
    /// The rule's name, or else its place in its document.
    pub rule: &'a str,
    /// The state before.
    pub from: BreakerState,
    /// The state now.
    pub to: BreakerState,
}

/// A handle to one circuit breaker of one resource.
///
/// ```
/// use sentinel_core::rules::Force;
///
/// # let sentinel = sentinel_core::Sentinel::new();
/// sentinel.load("resources: [{ match: db, breaker: { error_ratio: 0.5 } }]".parse()?);
/// let db = sentinel.resource("db");
///
/// db.breakers()[0].force(Force::Open);
/// assert!(db.try_enter().is_err());
/// db.breakers()[0].reset();
/// assert!(db.try_enter().is_ok());
/// # Ok::<(), sentinel_core::rules::RuleError>(())
/// ```
#[derive(Clone)]
pub struct CircuitBreaker(pub(crate) Arc<BreakerGate>);

impl CircuitBreaker {
    /// The rule's name, or else its place in its document.
    pub fn rule(&self) -> &str {
        &self.0.cause.rule
    }

    /// Where the breaker stands. It leaves `Open` with the first call after the open time.
    pub fn state(&self) -> BreakerState {
        self.0.state()
    }

    /// Holds the breaker open or closed until [`reset`](Self::reset), through reloads too.
    /// A `force` in the rule itself comes first.
    pub fn force(&self, force: Force) {
        self.0.force(Some(force));
    }

    /// Closes the breaker, forgets what it has counted and lets it work by itself again.
    pub fn reset(&self) {
        self.0.force(None);
    }
}

impl fmt::Debug for CircuitBreaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rule, state) = (self.rule(), self.state());
        f.debug_struct("CircuitBreaker").field("rule", &rule).field("state", &state).finish()
    }
}

pub(crate) type Listeners = listeners::Listeners<dyn Fn(&BreakerEvent<'_>) + Send + Sync>;

impl Listeners {
    fn tell(&self, event: &BreakerEvent<'_>) {
        let BreakerEvent { resource, rule, from, to } = *event;
        match to {
            BreakerState::Open => tracing::warn!(resource, rule, ?from, "circuit breaker opened"),
            _ => tracing::info!(resource, rule, ?from, ?to, "circuit breaker changed state"),
        }
        self.each(|listener| listener(event));
    }
}
