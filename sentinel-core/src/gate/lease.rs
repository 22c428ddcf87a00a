//! Permits lent to one thread, which spends them with plain loads and stores.
//!
//! A loan counts as spent until it is settled, so no clock and no race can make it exceed the
//! limit. Before a call is refused every loan is recalled, so none makes the limit stricter.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Refusal;
use crate::clock::{Clock, MILLISECOND, Nanos};
use crate::limiter::{Ask, Limiter, Verdict};
use crate::sync::{AtomicU64, fence};

/// A refusal that stands for longer than this is repeated on the coarse clock's word alone.
const SURELY_CLOSED: Nanos = 20 * MILLISECOND;
/// Enough to make the lock's cost per call vanish.
const LARGEST_LOAN: u64 = 1024;
/// A loan is at most one part in this many of what is left, so a limit near its end lends nothing.
const SHARE_OF_SPARE: u64 = 64;

#[derive(Debug, Default)]
#[repr(align(64))]
pub(crate) struct Lease {
    // Written by the owner alone.
    used: AtomicU64,
    last_used: AtomicU64,
    // Written under the ledger's lock.
    granted: AtomicU64,
    until: AtomicU64,
    /// The loan's size until it is settled; `granted` drops to 0 a moment earlier.
    lent: AtomicU64,
    /// How many permits settling charged.
    charged: AtomicU64,
    /// The ledger's last word on when a single call could pass again.
    closed_until: AtomicU64,
}

impl Lease {
    /// Spends from the loan. Only the thread that owns the lease may call this.
    #[inline]
    pub(crate) fn take(&self, recent: Nanos, count: u64) -> bool {
        let before = self.used.load(Relaxed);
        let used = before + count;
        if used > self.granted.load(Relaxed) || recent >= self.until.load(Relaxed) {
            return false;
        }
        self.last_used.store(recent, Relaxed);
        self.used.store(used, Release);
        // Dekker's handshake with `recall`: it sees this spending, or this sees the recall.
        fence::light();
        if used <= self.granted.load(Relaxed) {
            return true;
        }
        self.used.store(before, Release);
        false
    }

    /// Undoes the owner's last `take`. False if a recall may have seen it: then settle.
    pub(super) fn put_back(&self, count: u64) -> bool {
        self.used.store(self.used.load(Relaxed).saturating_sub(count), Release);
        fence::light();
        self.granted.load(Relaxed) > 0
    }

    /// Until when the ledger's last refusal holds for such a call, unless that is surely past.
    #[inline]
    pub(super) fn closed_until(&self, recent: Nanos, ask: Ask) -> Option<Nanos> {
        let until = self.closed_until.load(Relaxed);
        (recent < until && ask.count == 1 && !ask.prioritized).then_some(until)
    }

    #[inline]
    pub(crate) fn standing_refusal(&self, recent: Nanos, ask: Ask) -> Option<Refusal> {
        let left = self.closed_until(recent, ask)? - recent;
        (left > SURELY_CLOSED).then(|| Refusal::after(Some(left)))
    }

    fn unsettled(&self) -> u64 {
        self.used.load(Acquire).min(self.lent.load(Relaxed))
    }
}

/// A limiter's state with the loans made from it. All of it is behind one lock.
#[derive(Debug, Default)]
pub(super) struct Ledger<S> {
    pub(super) state: S,
    leases: Vec<Arc<Lease>>,
    lent: u64,
    any_closed: bool,
}

/// A ledger, opened with the limiter and time to work it with.
pub(super) struct Books<'a, L: Limiter> {
    pub(super) ledger: &'a mut Ledger<L::State>,
    pub(super) limiter: &'a L,
    pub(super) clock: &'a Clock,
    pub(super) now: Nanos,
}

impl<S> Ledger<S> {
    pub(super) fn open_lease(&mut self) -> Arc<Lease> {
        let lease = Arc::<Lease>::default();
        self.leases.reserve_exact(1);
        self.leases.push(lease.clone());
        lease
    }

    pub(super) fn unsettled(&self) -> u64 {
        self.leases.iter().map(|lease| lease.unsettled()).sum()
    }
}

impl<L: Limiter> Books<'_, L> {
    /// Decides a call that its thread's lease could not cover, and makes a new loan if it pays.
    pub(super) fn take(&mut self, lease: &Lease, ask: Ask) -> Verdict {
        let in_same_step = self.now < lease.until.load(Relaxed);
        let used = self.settle_own(lease);
        if self.ledger.lent > 0 && self.spare() < ask.count {
            self.recall();
        }
        let verdict = self.limiter.take(&mut self.ledger.state, self.now, ask);
        match verdict {
            // Loans grow only while they are being used up, so slow traffic has none.
            Ok(_) if in_same_step => self.lend(lease, (used * 2).max(2)),
            Ok(_) => self.lend(lease, used),
            Err(Some(retry_at)) if ask.count == 1 => {
                lease.closed_until.store(retry_at, Relaxed);
                self.ledger.any_closed = true;
            }
            Err(_) => {}
        }
        verdict
    }

    pub(super) fn refund(&mut self, at: Nanos, count: u64) {
        self.limiter.refund(&mut self.ledger.state, at, count);
        if std::mem::take(&mut self.ledger.any_closed) {
            self.ledger.leases.iter().for_each(|lease| lease.closed_until.store(0, Relaxed));
        }
    }

    /// Settles every loan, while their owners may be spending from them.
    pub(super) fn recall(&mut self) {
        if self.ledger.lent == 0 {
            return;
        }
        let leases = std::mem::take(&mut self.ledger.leases);
        let loans = || leases.iter().filter(|lease| lease.lent.load(Relaxed) > 0);
        loans().for_each(|lease| lease.granted.store(0, Relaxed));
        let fenced = fence::heavy();
        for lease in loans() {
            self.settle(lease, if fenced { lease.unsettled() } else { lease.lent.load(Relaxed) });
        }
        self.ledger.leases = leases;
    }

    /// Settles the calling thread's loan and returns how much of it was used.
    pub(super) fn settle_own(&mut self, lease: &Lease) -> u64 {
        let used = lease.used.load(Relaxed);
        if lease.lent.load(Relaxed) > 0 {
            lease.granted.store(0, Relaxed);
            self.settle(lease, used);
        }
        // A recall can have counted permits that the owner then backed off from.
        let overcharged = lease.charged.load(Relaxed).saturating_sub(used);
        if overcharged > 0 {
            self.refund(lease.last_used.load(Relaxed), overcharged);
        }
        lease.used.store(0, Relaxed);
        lease.charged.store(0, Relaxed);
        used
    }

    pub(super) fn close_lease(&mut self, lease: &Arc<Lease>) {
        self.settle_own(lease);
        self.ledger.leases.retain(|other| !Arc::ptr_eq(other, lease));
    }

    fn settle(&mut self, lease: &Lease, used: u64) {
        // Charged too late, a permit only comes back late; too early, it would break the limit.
        let at = self.clock.latest_for(lease.last_used.load(Relaxed), self.now);
        self.limiter.charge(&mut self.ledger.state, at, used);
        self.ledger.lent -= lease.lent.load(Relaxed);
        lease.lent.store(0, Relaxed);
        lease.charged.store(used, Relaxed);
    }

    fn lend(&mut self, lease: &Lease, wanted: u64) {
        let size = wanted.min(LARGEST_LOAN).min(self.spare() / SHARE_OF_SPARE);
        lease.until.store(self.limiter.lease_until(self.now).unwrap_or(0), Relaxed);
        lease.last_used.store(self.now, Relaxed);
        lease.granted.store(size, Relaxed);
        lease.lent.store(size, Relaxed);
        self.ledger.lent += size;
    }

    fn spare(&mut self) -> u64 {
        let spent = self.limiter.spent(&mut self.ledger.state, self.now);
        self.limiter.capacity().saturating_sub(spent).saturating_sub(self.ledger.lent)
    }
}
