use crate::clock::Nanos;

/// The last `N` epoch-aligned spans of `LENGTH`, newest first.
#[derive(Debug)]
pub(crate) struct Buckets<T, const N: usize, const LENGTH: Nanos> {
    newest: u64,
    buckets: [T; N],
}

impl<T: Copy + Default, const N: usize, const LENGTH: Nanos> Default for Buckets<T, N, LENGTH> {
    fn default() -> Self {
        Self { newest: 0, buckets: [T::default(); N] }
    }
}

impl<T: Copy + Default, const N: usize, const LENGTH: Nanos> Buckets<T, N, LENGTH> {
    /// Moves on, if need be, until the newest bucket holds `now`.
    pub(crate) fn roll(&mut self, now: Nanos) -> &[T; N] {
        let index = now / LENGTH;
        if index > self.newest {
            let fresh = (index - self.newest).min(N as u64) as usize;
            self.buckets.rotate_right(fresh);
            self.buckets[..fresh].fill(T::default());
            self.newest = index;
        }
        &self.buckets
    }

    /// The buckets as of the last roll.
    pub(crate) fn as_array(&self) -> &[T; N] {
        &self.buckets
    }

    /// Changes the bucket that holds `at`, unless it has dropped out.
    pub(crate) fn update(&mut self, at: Nanos, change: impl FnOnce(&mut T)) {
        self.roll(at);
        let age = (self.newest - at / LENGTH).min(N as u64) as usize;
        self.buckets.get_mut(age).map(change);
    }
}

impl<const N: usize, const LENGTH: Nanos> Buckets<u64, N, LENGTH> {
    pub(crate) fn add(&mut self, at: Nanos, count: u64) {
        self.update(at, |bucket| *bucket = bucket.saturating_add(count));
    }

    pub(crate) fn remove(&mut self, at: Nanos, count: u64) {
        self.update(at, |bucket| *bucket = bucket.saturating_sub(count));
    }
}
