//! Which fallbacks a call has. The engine only finds them: the HTTP adapters carry them out.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Once, OnceLock, Weak};

use foldhash::HashMap;

use super::Plan;
use super::condition::Condition;
use super::planner::Draft;
use super::select::Selected;
use crate::key::Subject;
use crate::rules::{Fallback, Policy, Target};

/// A [`Fallback`] of the rules in force, with room for what an adapter keeps for it.
pub struct LoadedFallback {
    rule: Fallback,
    target: Target,
    prepared: Once,
    kept: Arc<OnceLock<Box<dyn Any + Send + Sync>>>,
}

/// A fallback for the calls that meet the conditions. Plans can outlive their rules for long, and
/// must not keep their cached responses alive.
pub(super) type Choice = (Box<[Condition]>, Weak<LoadedFallback>);

/// A document's fallbacks, by entry.
pub(super) type Loaded = HashMap<usize, Vec<Arc<LoadedFallback>>>;

impl LoadedFallback {
    /// Runs `prepare` the first time that it is asked since the rule last changed.
    pub fn prepare(&self, prepare: impl FnOnce()) {
        self.prepared.call_once_force(|_| prepare());
    }

    /// The state for `cached`, unless one of another type is there. It lasts through reloads for
    /// as long as the target and the meaning of "private" stay the same.
    pub fn kept<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Option<&T> {
        self.kept.get_or_init(|| Box::new(make())).downcast_ref()
    }

    fn keeps_alike(&self, rule: &Fallback) -> bool {
        let both = self.cached.as_ref().zip(rule.cached.as_ref());
        both.is_some_and(|(a, b)| (a.private, &a.credentials) == (b.private, &b.credentials))
    }
}

impl Deref for LoadedFallback {
    type Target = Fallback;

    fn deref(&self) -> &Fallback {
        &self.rule
    }
}

impl fmt::Debug for LoadedFallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rule.fmt(f)
    }
}

pub(super) fn load(policy: &Policy, before: Option<&Loaded>) -> Loaded {
    let mut heirlooms = HashMap::<_, Vec<_>>::default();
    for old in before.into_iter().flat_map(Loaded::values).flatten() {
        heirlooms.entry(&old.target).or_default().push(old);
    }
    let mut loaded = Loaded::default();
    for (index, entry) in policy.resources.iter().enumerate() {
        for rule in entry.fallback.iter().flatten() {
            let old = heirlooms.get_mut(&entry.target).and_then(|old| {
                let same = old.iter().position(|it| it.rule == *rule);
                Some(old.remove(same.or_else(|| old.iter().position(|it| it.keeps_alike(rule)))?))
            });
            loaded.entry(index).or_default().push(match old {
                Some(old) if old.rule == *rule => old.clone(),
                _ => Arc::new(LoadedFallback {
                    rule: rule.clone(),
                    target: entry.target.clone(),
                    prepared: Once::new(),
                    kept: old.map(|old| old.kept.clone()).unwrap_or_default(),
                }),
            });
        }
    }
    loaded
}

impl Draft<'_> {
    pub(super) fn fallbacks(&mut self, mut selected: Vec<Selected<'_>>) {
        selected.sort_by_key(|it| !matches!(it.entry.target, Target::Match(_)));
        for it in selected {
            let own = it.document.fallbacks.get(&it.index).into_iter().flatten();
            self.plan.reads_context |= !it.when.is_empty();
            self.plan.fallbacks.extend(own.map(|own| (it.when[..].into(), Arc::downgrade(own))));
        }
    }
}

impl Plan {
    /// `None` if the rules have just been replaced.
    pub(crate) fn fallbacks(&self, subject: Subject<'_>) -> Option<Vec<Arc<LoadedFallback>>> {
        if self.blueprint.fallbacks.is_empty() {
            return Some(Vec::new());
        }
        let context = self.context();
        let subject = subject.within(&context);
        let applies = |(when, _): &&Choice| when.iter().all(|it| it.holds(&subject, &mut None));
        self.blueprint.fallbacks.iter().filter(applies).map(|(_, it)| it.upgrade()).collect()
    }
}
