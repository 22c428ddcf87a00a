use std::sync::Arc;

use arc_swap::ArcSwap;

/// Closures that are read without a lock.
pub(crate) struct Listeners<F: ?Sized>(ArcSwap<Vec<Arc<F>>>);

impl<F: ?Sized> Default for Listeners<F> {
    fn default() -> Self {
        Self(ArcSwap::default())
    }
}

impl<F: ?Sized> Listeners<F> {
    pub(crate) fn add(&self, listener: &Arc<F>) {
        self.0.rcu(|others| [others, std::slice::from_ref(listener)].concat());
    }

    pub(crate) fn each(&self, tell: impl Fn(&F)) {
        self.0.load().iter().for_each(|listener| tell(listener));
    }
}
