//! What the gates of a plan's shortcut offer it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Hold, Lease, Receipt, Refusal};
use crate::key::{Subject, subscriber};
use crate::limiter::Ask;
use crate::sync::AtomicU64;

pub(crate) enum Express {
    Lease(Arc<Lease>),
    Keyed(KeyAt, Arc<dyn KeyedRate>),
    Breaker(Closed),
}

/// A key that can be had without a callback.
#[derive(Clone, Copy)]
pub(crate) enum KeyAt {
    Arg(usize),
    Address,
}

/// A limit per key that neither queues calls nor waits for their end.
pub(crate) trait KeyedRate: Send + Sync {
    fn take_text(&self, text: &str, count: u64) -> Result<(), Refusal>;
    fn take_address(&self, subscriber: u128, count: u64) -> Result<(), Refusal>;
}

impl KeyAt {
    /// Decides a call that has its key at hand and no claim to wait.
    #[inline(always)]
    pub(crate) fn take(
        self,
        gate: &dyn KeyedRate,
        (subject, ask): &(Subject<'_>, Ask),
    ) -> Option<Result<(), Refusal>> {
        Some(match self {
            _ if ask.prioritized => return None,
            Self::Arg(index) => gate.take_text(subject.args.get(index)?.as_text()?, ask.count),
            Self::Address => gate.take_address(subscriber(subject.address()?), ask.count),
        })
    }
}

/// A word that is 0 while a breaker admits every call.
pub(crate) struct Closed(pub(crate) Arc<AtomicU64>);

impl Closed {
    #[inline]
    pub(crate) fn holds(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    /// What such a breaker gives a call.
    #[inline]
    pub(crate) fn receipt(step: u32) -> Receipt {
        Receipt { step, hold: Hold::Outcome, key: 0, at: 0 }
    }
}
