//! Picks the calls whose keys are reported: all of them, until a thread gets busy.

use std::cell::Cell;
use std::fmt;

use crate::clock::{MILLISECOND, Nanos};
use crate::rules::KeySource;

/// A thread aims at this many samples in a round.
const SAMPLES_PER_ROUND: u32 = 1_000;
const ROUND: Nanos = 50 * MILLISECOND;
const LONGEST_STRIDE: u32 = 1_024;

/// A key that a call carried. See [`Sentinel::on_key`](crate::Sentinel::on_key).
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct KeySample<'a> {
    /// The resource that was called.
    pub resource: &'a str,
    /// Where the key comes from.
    pub key: &'a [KeySource],
    /// Its value, cut to 256 bytes. It may be a credential.
    pub value: &'a str,
    /// How many calls this one stands for.
    pub weight: u32,
}

impl fmt::Debug for KeySample<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeySample").field("resource", &self.resource).finish_non_exhaustive()
    }
}

struct Sampler {
    skip: Cell<u32>,
    round_ends: Cell<Nanos>,
    stride: Cell<u32>,
    samples: Cell<u32>,
}

thread_local! {
    static SAMPLER: Sampler = const {
        let (skip, round_ends, samples) = (Cell::new(0), Cell::new(0), Cell::new(0));
        Sampler { skip, round_ends, stride: Cell::new(1), samples }
    };
}

/// Passes this call over, unless [`pick`] has to look at it.
#[inline]
pub(crate) fn skips(now: Nanos) -> bool {
    SAMPLER.with(|sampler| {
        let skips = sampler.skip.get() > 0 && now < sampler.round_ends.get();
        sampler.skip.set(sampler.skip.get() - u32::from(skips));
        skips
    })
}

/// The weight of this call, if it is picked.
#[inline]
pub(crate) fn pick(now: Nanos) -> Option<u32> {
    if skips(now) { None } else { SAMPLER.with(|sampler| sampler.consider(now)) }
}

impl Sampler {
    #[cold]
    fn consider(&self, now: Nanos) -> Option<u32> {
        let (mut stride, samples) = (self.stride.get(), self.samples.get());
        // Only another engine's manual clock can be a round behind, and its rate is its own.
        let overdue = match self.round_ends.get() {
            ends if ends > now + 2 * ROUND => Some(Nanos::MAX),
            ends => now.checked_sub(ends),
        };
        if overdue.is_some() || samples >= 2 * SAMPLES_PER_ROUND {
            let rounds = 1 + overdue.unwrap_or(0) / ROUND;
            let calls = u64::from(stride * samples) / rounds;
            stride = (calls as u32 / SAMPLES_PER_ROUND).clamp(1, LONGEST_STRIDE);
            self.stride.set(stride);
            self.samples.set(0);
            self.round_ends.set(now + ROUND);
            self.skip.set(fastrand::u32(..stride));
            return pick(now);
        }
        self.samples.set(samples + 1);
        // Gaps of random length cannot fall into step with a pattern in the traffic.
        self.skip.set(fastrand::u32(..2 * stride - 1));
        Some(stride)
    }
}
