//! Latencies in buckets whose width grows with their value.

use std::time::Duration;

/// Buckets per doubling, as a power of two. The middle of a bucket is within 7% of its members.
const PRECISION: u32 = 3;
/// Enough for a little over two minutes, in microseconds.
pub(super) const BUCKETS: usize = 200;

pub(super) fn bucket_of(micros: u64) -> usize {
    let shift = (micros | 1).ilog2().saturating_sub(PRECISION);
    (((shift as usize) << PRECISION) + (micros >> shift) as usize).min(BUCKETS - 1)
}

fn start_of(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    ((bucket - (shift << PRECISION)) as u64) << shift
}

/// How long a resource's calls have taken.
///
/// ```
/// use std::time::Duration;
/// use sentinel_core::{ManualClock, Sentinel};
///
/// let clock = ManualClock::new();
/// let db = Sentinel::builder().clock(clock.clone()).build().resource("db");
/// for milliseconds in 1..=100 {
///     let _entry = db.try_enter()?;
///     clock.advance(Duration::from_millis(milliseconds));
/// }
/// assert!(db.latencies().quantile(0.95).unwrap().as_millis().abs_diff(95) <= 7);
/// # Ok::<(), sentinel_core::Blocked>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Latencies(pub(super) [u64; BUCKETS]);

impl Default for Latencies {
    fn default() -> Self {
        Self([0; BUCKETS])
    }
}

impl Latencies {
    /// The number of calls.
    pub fn count(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The calls that have ended since an earlier reading.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self(std::array::from_fn(|bucket| self.0[bucket].saturating_sub(earlier.0[bucket])))
    }

    /// Adds other calls to these.
    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own += other);
    }

    /// Each bucket that has calls, from the fastest: its middle and their number.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let middle =
            |bucket| Duration::from_micros(start_of(bucket).midpoint(start_of(bucket + 1)));
        let filled = self.0.iter().enumerate().filter(|&(_, &count)| count > 0);
        filled.map(move |(bucket, &count)| (middle(bucket), count))
    }

    /// The latency that this share of calls stayed within, to 7% and up to two minutes.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let (rank, mut seen) = ((share.min(1.0) * self.count() as f64).ceil() as u64, 0);
        self.buckets().find_map(|(latency, count)| {
            seen += count;
            (seen >= rank).then_some(latency)
        })
    }
}

#[cfg(all(test, not(sentinel_loom)))]
mod tests {
    use super::*;

    #[test]
    fn buckets_follow_each_other_without_a_gap() {
        for bucket in 0..BUCKETS {
            let (first, last) = (start_of(bucket), start_of(bucket + 1) - 1);
            assert_eq!([first, last].map(bucket_of), [bucket; 2]);
        }
        assert_eq!(bucket_of(u64::MAX), BUCKETS - 1);
    }
}
