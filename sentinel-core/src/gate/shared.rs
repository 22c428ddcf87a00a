use std::sync::Arc;

use super::lease::{Books, Ledger};
use super::{
    Attempt, Balance, Completion, Express, Gate, Hold, Lease, Receipt, Refusal, hold_of,
    time_to_decide,
};
use crate::clock::{Clock, Nanos};
use crate::key::Subject;
use crate::limiter::Limiter;
use crate::plan::AnyState;
use crate::sync::Mutex;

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
        if let Some(refusal) = lease.standing_refusal(attempt.recent, attempt.ask) {
            return Err(refusal);
        }
        let Some(until) = lease.closed_until(attempt.recent, attempt.ask) else { return Ok(()) };
        let now = self.clock.now();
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
            if verdict.is_err() && ask.overdraws {
                self.limiter.charge(&mut books.ledger.state, now, ask.count);
                attempt.keep(hold_of::<L>(), 0, now);
            }
            // What a prioritized call borrows stays booked, or every such call could borrow it.
            if self.role == Role::Check && verdict == Ok(now) {
                books.refund(now, ask.count);
            }
            (verdict, now)
        });
        let start = verdict.map_err(|retry_at| Refusal::until(retry_at, now))?;
        attempt.queue_for(start - now);
        if self.role != Role::Check || start > now {
            attempt.keep(hold_of::<L>(), 0, start);
        }
        Ok(())
    }
}

impl<L: Limiter> Gate for Shared<L> {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        if let Some(lease) = &self.lease {
            if lease.take(attempt.recent, attempt.ask.count) {
                attempt.keep(Hold::Nothing, Receipt::LEASED, attempt.recent);
                return Ok(());
            }
            self.still_closed(lease, attempt)?;
        }
        self.admit_locked(attempt)
    }

    fn refund(&self, receipt: &Receipt, count: u64) {
        self.books(|books| {
            if receipt.key == Receipt::LEASED {
                books.recall();
            }
            books.refund(receipt.at, count);
        });
    }

    fn undo(&self, receipt: &Receipt, count: u64) {
        match &self.lease {
            Some(lease) if receipt.key == Receipt::LEASED => {
                if !lease.put_back(count) {
                    self.books(|books| books.settle_own(lease));
                }
            }
            _ => self.refund(receipt, count),
        }
    }

    fn complete(&self, _: &Receipt, call: &Completion) {
        self.limiter.learn(&mut self.ledger.lock().state, call);
    }

    fn release(&self, receipt: &Receipt) {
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

    fn express(self: Arc<Self>) -> Option<Express> {
        self.lease.clone().map(Express::Lease)
    }
}

impl<L: Limiter> Drop for Shared<L> {
    fn drop(&mut self) {
        if let Some(lease) = &self.lease {
            self.books(|books| books.close_lease(lease));
        }
    }
}
