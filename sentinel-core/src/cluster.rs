//! Where limits that hold across nodes plug into the engine. `sentinel-cluster` implements this.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use crate::Sentinel;
use crate::clock::nanos;
use crate::gate::{Role, Shared};
use crate::limiter::Supply;
use crate::plan::AnyState;
use crate::rules::Limit;

/// Takes over the limits that have `cluster` settings. See [`Sentinel::coordinate`].
pub trait Coordinator: Send + Sync + 'static {
    /// The allowance for a limit. It is asked again, by a calling thread, whenever a resource is
    /// first called after rules have changed, so it must be quick and keep its state by the id.
    fn join(&self, limit: ClusterLimit<'_>) -> Arc<dyn Allowance>;
}

/// A cluster limit as it applies to one resource now.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ClusterLimit<'a> {
    /// The rule.
    pub limit: &'a Limit,
    /// The resource that is called.
    pub resource: &'a str,
}

/// One cluster limit on one node.
pub trait Allowance: Send + Sync + 'static {
    /// Tokens that calls without a key spend first, at the speed of a local limit.
    fn stock(&self) -> Option<&Stock> {
        None
    }

    /// Decides a call that the stock does not cover. It must not block.
    fn take(&self, demand: Demand<'_>) -> Grant;
}

/// What a call wants of a cluster limit.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Demand<'a> {
    /// How many tokens.
    pub count: u64,
    /// The key, for a limit that has one. Calls that share for lack of it have the empty key.
    pub key: Option<&'a str>,
    /// Whether the call is prioritized.
    pub prioritized: bool,
    /// If not, [`Grant::Later`] and [`Answer::Wait`] refuse the call.
    pub can_wait: bool,
}

impl fmt::Debug for Demand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Demand").field("count", &self.count).finish_non_exhaustive()
    }
}

/// An [`Answer`], now or later.
pub enum Grant {
    /// It is known.
    Now(Answer),
    /// It is awaited once all local rules have admitted the call, and dropped unpolled otherwise.
    /// The future must end in bounded time, also when it is polled outside any runtime.
    Later(Pin<Box<dyn Future<Output = Answer> + Send>>),
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Now(answer) => answer.fmt(f),
            Self::Later(_) => f.write_str("Later"),
        }
    }
}

/// A cluster limit's decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The call may start.
    Pass,
    /// It may start after this long.
    Wait(Duration),
    /// It is refused, with the time until a retry is worthwhile if that is known.
    Refuse(Option<Duration>),
}

/// Tokens that a node has been granted ahead of its calls.
pub struct Stock(pub(crate) Arc<Shared<Supply>>);

/// A reading of a [`Stock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StockLevel {
    /// Tokens that can still be spent.
    pub remaining: u64,
    /// Tokens that calls have spent since the stock was made.
    pub spent: u64,
}

impl Stock {
    /// An empty stock on this instance's clock.
    pub fn new(sentinel: &Sentinel) -> Self {
        let clock = sentinel.engine().clock.clone();
        Self(Arc::new(Shared::new(Supply, &AnyState::default(), Role::Sole, clock)))
    }

    /// Adds tokens that lapse after `lasts`. The oldest are spent first.
    pub fn supply(&self, count: u64, lasts: Duration) {
        self.0.inspect(|batches, now, _| batches.add(count, now + nanos(lasts)));
    }

    /// What is left and what has gone.
    pub fn level(&self) -> StockLevel {
        self.0.inspect(|batches, now, unsettled| StockLevel {
            remaining: batches.remaining(now).saturating_sub(unsettled),
            spent: batches.spent + unsettled,
        })
    }
}

impl fmt::Debug for Stock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stock").field(&self.level()).finish()
    }
}
