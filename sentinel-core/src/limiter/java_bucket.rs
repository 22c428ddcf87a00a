use super::{Limiter, time_for};
use crate::clock::{Nanos, nanos};
use crate::rules::Rate;

/// Java's hot-parameter bucket: it refills only once more than a period has gone by.
#[derive(Clone, Debug)]
pub(crate) struct JavaBucket {
    rate: Rate,
    period: Nanos,
    capacity: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Tokens {
    spent: u64,
    /// A period after the last refill, or 0 before the first call.
    dry_until: Nanos,
}

impl JavaBucket {
    pub(crate) fn new(rate: Rate, burst: u64) -> Self {
        let count = rate.count as u64;
        let capacity = if count == 0 { 0 } else { count.saturating_add(burst) };
        Self { rate: Rate { count: count as f64, ..rate }, period: nanos(rate.period), capacity }
    }

    /// What is still spent after a refill at `now`, if one is due.
    #[inline]
    fn refilled(&self, tokens: &Tokens, now: Nanos) -> Option<u64> {
        if tokens.dry_until == 0 {
            return Some(0);
        }
        (now > tokens.dry_until).then(|| {
            let elapsed = u128::from(now - tokens.dry_until + self.period);
            let earned = elapsed * u128::from(self.rate.count as u64) / u128::from(self.period);
            u128::from(tokens.spent).saturating_sub(earned) as u64
        })
    }
}

impl Limiter for JavaBucket {
    type State = Tokens;

    fn capacity(&self) -> u64 {
        self.capacity
    }

    #[inline]
    fn spent(&self, tokens: &mut Tokens, now: Nanos) -> u64 {
        self.refilled(tokens, now).unwrap_or(tokens.spent)
    }

    #[inline]
    fn charge(&self, tokens: &mut Tokens, at: Nanos, count: u64) {
        if let Some(spent) = self.refilled(tokens, at) {
            *tokens = Tokens { spent, dry_until: at + self.period };
        }
        tokens.spent = tokens.spent.saturating_add(count);
    }

    fn refund(&self, tokens: &mut Tokens, at: Nanos, count: u64) {
        // A refill since the call has already made up for it.
        if at + self.period >= tokens.dry_until {
            tokens.spent = tokens.spent.saturating_sub(count);
            if tokens.spent == 0 {
                *tokens = Tokens::default();
            }
        }
    }

    fn frees_at(&self, tokens: &Tokens, now: Nanos, count: u64) -> Option<Nanos> {
        let earned = tokens.spent - self.refilled(tokens, now).unwrap_or(tokens.spent);
        let earning = time_for(earned + count, self.rate).ceil() as Nanos;
        Some(tokens.dry_until + earning.saturating_sub(self.period).max(1))
    }
}
