//! The primitives that admission is built on, swapped for loom's under `--cfg sentinel_loom`.

#[cfg(not(sentinel_loom))]
pub(crate) use {parking_lot::Mutex, parking_lot::MutexGuard, std::sync::atomic::AtomicU64};

#[cfg(sentinel_loom)]
pub(crate) use {loom::sync::MutexGuard, loom::sync::atomic::AtomicU64, modelled::Mutex};

#[cfg(sentinel_loom)]
mod modelled {
    #[derive(Default)]
    pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub(crate) fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }
}

/// A pair of fences that together act as two `SeqCst` fences, with all the cost on the rare side.
#[cfg(all(target_os = "linux", not(sentinel_loom)))]
pub(crate) mod fence {
    use std::sync::atomic::Ordering::{Acquire, SeqCst};
    use std::sync::atomic::{AtomicBool, compiler_fence, fence};

    use rustix::thread::{MembarrierCommand, membarrier};

    static ASYMMETRIC: AtomicBool = AtomicBool::new(false);

    /// Makes [`light`] free from now on, if the kernel allows. Takes some milliseconds.
    pub(crate) fn prepare() {
        ASYMMETRIC.store(membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok(), SeqCst);
    }

    #[inline]
    pub(crate) fn light() {
        if ASYMMETRIC.load(Acquire) { compiler_fence(SeqCst) } else { fence(SeqCst) }
    }

    /// Returns false if the other threads could not be fenced.
    pub(crate) fn heavy() -> bool {
        fence(SeqCst);
        !ASYMMETRIC.load(SeqCst) || membarrier(MembarrierCommand::PrivateExpedited).is_ok()
    }
}

#[cfg(not(all(target_os = "linux", not(sentinel_loom))))]
pub(crate) mod fence {
    #[cfg(sentinel_loom)]
    use loom::sync::atomic::fence;
    use std::sync::atomic::Ordering::SeqCst;
    #[cfg(not(sentinel_loom))]
    use std::sync::atomic::fence;

    pub(crate) fn prepare() {}

    #[inline]
    pub(crate) fn light() {
        fence(SeqCst);
    }

    pub(crate) fn heavy() -> bool {
        fence(SeqCst);
        true
    }
}
