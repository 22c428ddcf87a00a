//! The primitives that admission is built on, swapped for loom's under `--cfg sentinel_loom`.

#[cfg(not(sentinel_loom))]
pub(crate) use {
    brief::Mutex, spin::mutex::SpinMutexGuard as MutexGuard, std::sync::atomic::AtomicU64,
};

#[cfg(sentinel_loom)]
pub(crate) use {loom::sync::MutexGuard, loom::sync::atomic::AtomicU64, modelled::Mutex};

#[cfg(not(sentinel_loom))]
mod brief {
    use std::time::Duration;

    use crossbeam_utils::Backoff;
    use spin::mutex::{SpinMutex, SpinMutexGuard};

    /// A lock for work of some nanoseconds. Nobody needs waking, so unlocking is a plain store,
    /// which halves its cost.
    #[derive(Default)]
    pub(crate) struct Mutex<T>(SpinMutex<T>);

    impl<T> Mutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(SpinMutex::new(value))
        }

        #[inline]
        pub(crate) fn lock(&self) -> SpinMutexGuard<'_, T> {
            self.0.try_lock().unwrap_or_else(|| self.wait())
        }

        /// Spins, yields and then sleeps, so that a holder which lost its core gets one back.
        #[cold]
        fn wait(&self) -> SpinMutexGuard<'_, T> {
            let backoff = Backoff::new();
            loop {
                if backoff.is_completed() {
                    std::thread::sleep(Duration::from_micros(20));
                } else {
                    backoff.snooze();
                }
                if let Some(guard) = (!self.0.is_locked()).then(|| self.0.try_lock()).flatten() {
                    return guard;
                }
            }
        }
    }
}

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
