//! A rule's state, held apart from the rule so that it survives reloads.

use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub(super) struct RuleState {
    pub(super) main: AnyState,
    /// The rest of a warm-up.
    pub(super) ramp: AnyState,
    pub(super) meter: AnyState,
    /// Whether the resource that the rule is `related` to has been entered.
    pub(super) related_entered: AtomicBool,
}

/// State of whatever type its first user needs.
#[derive(Default)]
pub(crate) struct AnyState(OnceLock<Arc<dyn Any + Send + Sync>>);

impl AnyState {
    /// Rules inherit state only from rules of the same shape, so the type is always the same.
    pub(crate) fn get<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let state = self.0.get_or_init(|| Arc::<T>::default()).clone().downcast();
        debug_assert!(state.is_ok(), "a rule's identity leaves out part of its shape");
        state.unwrap_or_default()
    }
}
