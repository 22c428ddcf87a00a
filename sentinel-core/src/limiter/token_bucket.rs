use super::{Ask, Limiter, Verdict, time_for, whole_count};
use crate::clock::{MILLISECOND, Nanos, end_of_step};
use crate::rules::Rate;

/// A bucket that refills evenly. Its whole state is the time at which it is full again (GCRA).
#[derive(Clone, Debug)]
pub(crate) struct TokenBucket {
    capacity: u64,
    per_token: Nanos,
}

impl TokenBucket {
    pub(crate) fn new(rate: Rate, burst: u64) -> Self {
        let per_token = (time_for(1, rate).ceil() as Nanos).max(1);
        let capacity = match whole_count(rate) {
            0 => 0,
            // The time to refill an empty bucket must fit beside the time of day.
            count => count.saturating_add(burst).min(Nanos::MAX / 2 / per_token),
        };
        Self { capacity, per_token }
    }
}

impl Limiter for TokenBucket {
    type State = Nanos;

    fn capacity(&self) -> u64 {
        self.capacity
    }

    #[inline]
    fn spent(&self, full_at: &mut Nanos, now: Nanos) -> u64 {
        if *full_at <= now { 0 } else { (*full_at - now).div_ceil(self.per_token) }
    }

    #[inline]
    fn charge(&self, full_at: &mut Nanos, at: Nanos, count: u64) {
        *full_at = at.max(*full_at).saturating_add(count.saturating_mul(self.per_token));
    }

    fn refund(&self, full_at: &mut Nanos, _: Nanos, count: u64) {
        *full_at = full_at.saturating_sub(count.saturating_mul(self.per_token));
    }

    fn frees_at(&self, full_at: &Nanos, now: Nanos, count: u64) -> Option<Nanos> {
        let still_spent = self.spent(&mut { *full_at }, now).checked_sub(count)?;
        Some(full_at - still_spent * self.per_token)
    }

    /// The default's decision, without its divisions.
    #[inline]
    fn take(&self, full_at: &mut Nanos, now: Nanos, ask: Ask) -> Verdict {
        let room = self.capacity.checked_sub(ask.count).ok_or(None)? * self.per_token;
        if *full_at > now + room {
            return Err(Some(*full_at - room));
        }
        *full_at = now.max(*full_at) + ask.count * self.per_token;
        Ok(now)
    }

    fn lease_until(&self, now: Nanos) -> Option<Nanos> {
        Some(end_of_step(now, MILLISECOND))
    }
}
