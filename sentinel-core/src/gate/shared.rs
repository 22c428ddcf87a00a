use std::sync::Arc;

use super::lease::{Books, Ledger};
use super::{Attempt, Balance, Gate, Lease, Receipt, Refusal, time_to_decide};
use crate::clock::{Clock, MILLISECOND, Nanos};
use crate::key::Subject;
use crate::limiter::Limiter;
use crate::plan::AnyState;
use crate::sync::Mutex;

/// A refusal that stands for longer than this is repeated on the coarse clock's word alone.
const SURELY_CLOSED: Nanos = 20 * MILLISECOND;
/// Marks a receipt for permits that are part of a loan, which the state learns of only later.
const LEASED: u64 = 1;

/// One allowance for every call that reaches the gate.
pub(crate) struct Shared<L: Limiter> {
    limiter: L,
    ledger: Arc<Mutex<Ledger<L::State>>>,
    role: Role,
    clock: Clock,
    lease: Option<Arc<Lease>>,
}

/// What calls do to the allowance. A limit on another resource's traffic is two gates on one
/// state: one counts there and one checks here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Checks and spends, as the state's only gate.
    Sole,
    /// Checks and spends, beside a gate that counts.
    Enforce,
    Count,
    Check,
}

impl<L: Limiter> Shared<L> {
    pub(crate) fn new(limiter: L, state: &AnyState, role: Role, clock: Clock) -> Self {
        Self { limiter, ledger: state.get(), role, clock, lease: None }
    }

    #[inline]
    fn books<R>(&self, work: impl FnOnce(&mut Books<'_, L>) -> R) -> R {
        let ledger = &mut *self.ledger.lock();
        let now = time_to_decide::<L>(&self.clock);
        work(&mut Books { ledger, limiter: &self.limiter, clock: &self.clock, now })
    }

    /// Works on the state, given the time and the permits that are spent but not yet in it.
    pub(crate) fn inspect<R>(&self, work: impl FnOnce(&mut L::State, Nanos, u64) -> R) -> R {
        self.books(|books| {
            let unsettled = books.ledger.unsettled();
            work(&mut books.ledger.state, books.now, unsettled)
        })
    }

    /// Refuses without the lock while the last refusal stands: the path that runs under attack.
    #[inline]
    fn still_closed(&self, lease: &Lease, attempt: &Attempt<'_>) -> Result<(), Refusal> {
        let until = lease.closed_until();
        if attempt.recent >= until || attempt.ask.count != 1 || attempt.ask.prioritized {
            return Ok(());
        }
        let surely = until - attempt.recent > SURELY_CLOSED;
        let now = if surely { attempt.recent } else { self.clock.now() };
        if now < until { Err(Refusal::until(Some(until), now)) } else { Ok(()) }
    }

    #[inline(never)]
    fn admit_locked(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        let ask = attempt.ask;
        let (verdict, now) = self.books(|books| {
            let (state, now) = (&mut books.ledger.state, books.now);
            let verdict = match (self.role, &self.lease) {
                (_, Some(lease)) => books.take(lease, ask),
                (Role::Count, _) => {
                    self.limiter.spent(state, now);
                    self.limiter.charge(state, now, ask.count);
                    Ok(now)
                }
                _ => self.limiter.take(state, now, ask),
            };
            // What a prioritized call borrows stays booked, or every such call could borrow it.
            if self.role == Role::Check && verdict == Ok(now) {
                books.refund(now, ask.count);
            }
            (verdict, now)
        });
        let start = verdict.map_err(|retry_at| Refusal::until(retry_at, now))?;
        attempt.queue_for(start - now);
        if self.role != Role::Check || start > now {
            attempt.keep(L::HELD, 0, start);
        }
        Ok(())
    }
}

impl<L: Limiter> Gate for Shared<L> {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        if let Some(lease) = &self.lease {
            if lease.take(attempt.recent, attempt.ask.count) {
                attempt.keep(false, LEASED, attempt.recent);
                return Ok(());
            }
            self.still_closed(lease, attempt)?;
        }
        self.admit_locked(attempt)
    }

    fn refund(&self, receipt: Receipt, count: u64) {
        self.books(|books| {
            if receipt.key == LEASED {
                books.recall();
            }
            books.refund(receipt.at, count);
        });
    }

    fn undo(&self, receipt: Receipt, count: u64) {
        match &self.lease {
            Some(lease) if receipt.key == LEASED => {
                if !lease.put_back(count) {
                    self.books(|books| books.settle_own(lease));
                }
            }
            _ => self.refund(receipt, count),
        }
    }

    fn release(&self, receipt: Receipt) {
        self.refund(receipt, 1);
    }

    fn balance(&self, _: &Subject<'_>) -> Option<Balance> {
        (self.role != Role::Count && self.limiter.has_quota()).then(|| {
            self.inspect(|state, now, unsettled| Balance::of(&self.limiter, state, now, unsettled))
        })
    }

    fn for_thread(&self) -> Option<Arc<dyn Gate>> {
        self.limiter.lease_until(0).filter(|_| self.role == Role::Sole)?;
        Some(Arc::new(Self {
            limiter: self.limiter.clone(),
            ledger: self.ledger.clone(),
            role: self.role,
            clock: self.clock.clone(),
            lease: Some(self.ledger.lock().open_lease()),
        }))
    }

    fn lease(&self) -> Option<&Arc<Lease>> {
        self.lease.as_ref()
    }
}

impl<L: Limiter> Drop for Shared<L> {
    fn drop(&mut self) {
        if let Some(lease) = &self.lease {
            self.books(|books| books.close_lease(lease));
        }
    }
}
