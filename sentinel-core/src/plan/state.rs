//! A rule's state, held apart from the rule so that it survives reloads.

use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use crate::rules::{Algorithm, KeySource, Limit};

#[derive(Default)]
pub(super) struct RuleState {
    pub(super) main: AnyState,
    /// Whether the resource that the rule is `related` to has been entered.
    pub(super) related_entered: AtomicBool,
    /// The states of tiers, of the members of `all` and of the rest of a warm-up.
    parts: Mutex<Vec<(String, Shape, Arc<RuleState>)>>,
}

/// What decides the type of a limit's state, and what its count means.
#[derive(Hash, PartialEq)]
pub(super) struct Shape {
    how: Option<(Duration, Algorithm)>,
    key: Vec<KeySource>,
    /// Whether it ramps, adapts or is combined.
    kind: [bool; 3],
}

impl Shape {
    pub(super) fn of(limit: &Limit) -> Self {
        Self {
            how: limit.rate.map(|rate| (rate.period, limit.algorithm())),
            key: limit.key.clone(),
            kind: [limit.ramp.is_some(), limit.adaptive, !limit.all.is_empty()],
        }
    }
}

impl RuleState {
    pub(super) fn part(&self, name: &str, limit: &Limit) -> Arc<Self> {
        let (mut parts, shape) = (self.parts.lock(), Shape::of(limit));
        match parts.iter_mut().find(|(known, ..)| known == name) {
            Some((_, known, state)) if *known == shape => state.clone(),
            Some(part) => {
                (part.1, part.2) = (shape, Arc::default());
                part.2.clone()
            }
            None => parts.push_mut((name.into(), shape, Arc::default())).2.clone(),
        }
    }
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
