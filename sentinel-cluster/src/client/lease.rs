//! Keeps a limit's stock a little ahead of the node's calls.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::allowance::Account;
use super::store::Outcome;
use crate::terms::SECOND;

/// The time between leases while the stock lasts.
pub(super) const TICK: Duration = Duration::from_millis(100);
/// The least time between leases.
const GAP: Duration = Duration::from_millis(5);
/// The stock is topped up to the demand of about this long.
const HORIZON: Duration = Duration::from_millis(200);
/// How long unspent tokens last.
const SHELF_LIFE: Duration = SECOND;
/// How much faster than before a node may lease while the limit is contended.
const HEADROOM: f64 = 1.25;
/// Requests in one refill, each for less than the last.
const TRIES: usize = 4;

/// Where calls that find no stock meet the task that refills it.
#[derive(Default)]
pub(super) struct Desk {
    missed: AtomicU64,
    borrowed: AtomicU64,
    supply: AtomicU8,
    ran_out: Notify,
}

/// How the last refill went.
#[derive(Clone, Copy, PartialEq)]
enum Supply {
    /// It brought all that was wanted, so the store probably has more.
    Ample,
    Short,
    /// The store did not decide.
    CutOff,
}

impl Desk {
    pub(super) fn miss(&self, count: u32) {
        self.missed.fetch_add(count.into(), Relaxed);
        if self.supply.load(Relaxed) == Supply::Ample as u8 {
            self.ran_out.notify_one();
        }
    }

    /// Notes tokens that were spent before they were granted. The next leases pay for them.
    pub(super) fn borrow(&self, count: u32) {
        self.borrowed.fetch_add(count.into(), Relaxed);
    }

    pub(super) fn is_short(&self) -> bool {
        self.supply.load(Relaxed) == Supply::Short as u8
    }

    pub(super) fn is_cut_off(&self) -> bool {
        self.supply.load(Relaxed) == Supply::CutOff as u8
    }
}

pub(super) async fn refill(account: Arc<Account>) {
    let (desk, time) = (&account.desk, &account.link.time);
    let (mut buyer, mut spent) = (Buyer::default(), 0);
    loop {
        let level = account.stock.level();
        let calls = level.spent.saturating_sub(spent) + desk.missed.swap(0, Relaxed);
        spent = level.spent;
        buyer.observe(time.now(), calls, desk.borrowed.swap(0, Relaxed));
        if !account.is_leased() {
            buyer = Buyer::default();
        }
        let wanted = buyer.wanted(level.remaining);
        let asked = buyer.allowed(wanted);
        let granted = lease(&account, asked).await;
        let share = account.terms.load().share_per_second(account.link.nodes());
        let supply = match granted {
            Some(granted) => {
                let for_stock = buyer.settle(wanted, granted);
                if for_stock > 0 {
                    account.stock.supply(for_stock, SHELF_LIFE);
                }
                if granted < asked {
                    buyer.hold_back(share);
                }
                if granted < wanted { Supply::Short } else { Supply::Ample }
            }
            None => {
                buyer.cut_off(share);
                Supply::CutOff
            }
        };
        desk.supply.store(supply as u8, Relaxed);
        sleep(GAP).await;
        match supply {
            // A call that came before the store above has not rung.
            Supply::Ample
                if buyer.is_idle() && desk.missed.load(Relaxed) == 0 && level.remaining == 0 =>
            {
                desk.ran_out.notified().await;
            }
            Supply::Ample => drop(timeout(TICK - GAP, desk.ran_out.notified()).await),
            // At random, so that no node always comes just after another.
            _ => sleep(Duration::from_millis(fastrand::u64(5..20))).await,
        }
    }
}

/// Gets up to `most` tokens from a store that grants all or none.
async fn lease(account: &Account, most: u64) -> Option<u64> {
    let mut count = most.min(i32::MAX as u64) as u32;
    for _ in 0..TRIES {
        if count == 0 {
            break;
        }
        count = match account.order(None, count, false).await? {
            Outcome::Granted(_) => return Some(count.into()),
            Outcome::Refused { remaining: 0, more_in: None } => count / 3,
            Outcome::Refused { remaining, .. } => remaining.min(count),
            Outcome::NoRule | Outcome::Overloaded => return None,
        };
    }
    Some(0)
}

/// Decides how many tokens to ask for. It is told the time.
#[derive(Default)]
struct Buyer {
    now: Duration,
    /// Calls, fading over the [`HORIZON`].
    demand: f64,
    debt: u64,
    /// The grants of the last second.
    grants: VecDeque<(Duration, u64)>,
    pace: Option<Pace>,
    cut_off_since: Option<Duration>,
}

/// Unpaced, busy nodes would empty each period in its first moments, and starve the others for the
/// rest of it.
struct Pace {
    per_second: f64,
    budget: f64,
    until: Duration,
}

impl Buyer {
    fn observe(&mut self, now: Duration, calls: u64, borrowed: u64) {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.now, now));
        self.demand = self.demand * (-elapsed.div_duration_f64(HORIZON)).exp() + calls as f64;
        self.debt += borrowed;
        while self.grants.pop_front_if(|&mut (at, _)| at + SECOND <= now).is_some() {}
        self.pace.take_if(|pace| pace.until <= now);
        if let Some(Pace { per_second, budget, .. }) = &mut self.pace {
            let earned = *per_second * elapsed.as_secs_f64();
            *budget = (*budget + earned).min(*per_second * TICK.as_secs_f64());
        }
    }

    fn is_idle(&self) -> bool {
        self.wanted(0) == 0
    }

    fn wanted(&self, in_stock: u64) -> u64 {
        self.debt + (self.demand.round() as u64).saturating_sub(in_stock)
    }

    fn allowed(&self, wanted: u64) -> u64 {
        self.pace.as_ref().map_or(wanted, |pace| wanted.min(pace.budget as u64))
    }

    /// Pays debts with their part of a grant, and returns the rest.
    fn settle(&mut self, wanted: u64, granted: u64) -> u64 {
        if granted == 0 {
            return 0;
        }
        self.cut_off_since = None;
        self.grants.push_back((self.now, granted));
        self.pace.iter_mut().for_each(|pace| pace.budget -= granted as f64);
        let repaid = (u128::from(granted) * u128::from(self.debt) / u128::from(wanted)) as u64;
        self.debt -= repaid;
        granted - repaid
    }

    /// The limit is used up, so what each node had in the last second is its part of the whole.
    fn hold_back(&mut self, share: f64) {
        let own: u64 = self.grants.iter().map(|&(_, granted)| granted).sum();
        self.set_pace(share.max(HEADROOM * own as f64), SECOND * 3 / 2);
    }

    /// A short outage is paid for afterwards. After a long one the store's count starts afresh, so
    /// the node must not rush it.
    fn cut_off(&mut self, share: f64) {
        if *self.cut_off_since.get_or_insert(self.now) + SECOND / 2 <= self.now {
            self.debt = 0;
        }
        let before = self.pace.as_ref().map_or(0.0, |pace| pace.per_second);
        self.set_pace(before.max(HEADROOM * share), SECOND);
    }

    fn set_pace(&mut self, per_second: f64, lasts: Duration) {
        let budget = self.pace.as_ref().map_or(0.0, |pace| pace.budget);
        self.pace = Some(Pace { per_second, budget, until: self.now + lasts });
    }
}
