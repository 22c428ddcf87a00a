//! An instance of the engine.

use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use crate::breaker;
use crate::call::Target;
use crate::clock::Clock;
use crate::cluster::Coordinator;
use crate::listeners::Listeners;
use crate::plan::Rulebook;
use crate::registry::{Found, Registry};
use crate::rules::Rules;
use crate::system::{Probe, host_probe};
use crate::{BreakerEvent, Call, KeySample, ManualClock, Patterns, Resource, SystemUsage};

/// The source that [`Sentinel::load`] stands for.
const CODE: &str = "code";

/// Whether any instance has been given rules.
static ANY_RULES: AtomicBool = AtomicBool::new(false);
static GLOBAL: OnceLock<Sentinel> = OnceLock::new();

/// A cheap handle to one engine, with its own rules and statistics.
///
/// ```
/// use sentinel_core::Sentinel;
///
/// let sentinel = Sentinel::new();
/// sentinel.load("resources: [{ match: db, limits: [{ concurrency: 1 }] }]".parse()?);
///
/// let db = sentinel.resource("db");
/// let first = db.try_enter()?;
/// assert!(db.try_enter().is_err());
/// drop(first);
/// assert!(db.try_enter().is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Sentinel(Arc<Instance>);

struct Instance {
    engine: Arc<Engine>,
    resources: Registry,
    loading: Mutex<()>,
}

pub(crate) type KeyListeners = Listeners<dyn Fn(&KeySample<'_>) + Send + Sync>;

/// What resources need of their instance. It does not point back to them.
pub(crate) struct Engine {
    /// The rulebook's, where a call can check it with one load.
    generation: AtomicU64,
    has_timeouts_or_fallbacks: AtomicBool,
    pub(crate) clock: Clock,
    pub(crate) rulebook: ArcSwap<Rulebook>,
    pub(crate) listeners: Arc<breaker::Listeners>,
    pub(crate) key_listeners: Arc<KeyListeners>,
    pub(crate) cold_factor: u32,
    pub(crate) probe: Probe,
}

impl Engine {
    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Acquire)
    }
}

impl Sentinel {
    /// An engine with no rules, which admits everything.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts an engine with other than the default settings.
    pub fn builder() -> Builder {
        Builder { clock: None, max_resources: 100_000, cold_factor: 3, probe: None }
    }

    /// The process's default instance, which `#[sentinel_resource]` uses unless given another.
    pub fn global() -> &'static Self {
        GLOBAL.get_or_init(Self::new)
    }

    /// Makes this the [`global`](Self::global) instance. Fails if that is already in use.
    pub fn make_global(&self) -> Result<(), GlobalInUse> {
        let global = GLOBAL.get_or_init(|| self.clone());
        if Arc::ptr_eq(&global.0, &self.0) { Ok(()) } else { Err(GlobalInUse(())) }
    }

    /// Replaces the rules that were loaded this way before. Those of other sources stay.
    pub fn load(&self, rules: Rules) {
        self.load_from(CODE, rules);
    }

    /// Replaces one source's rules, all at once. The rules of all sources apply together.
    ///
    /// A rule that was there before keeps its state even if its numbers changed: spent quota stays
    /// spent and an open breaker stays open.
    pub fn load_from(&self, source: &str, rules: Rules) {
        ANY_RULES.store(true, Release);
        self.revise(|rulebook| rulebook.with(source, Some(rules)));
    }

    /// Removes one source's rules.
    pub fn unload(&self, source: &str) {
        self.revise(|rulebook| rulebook.with(source, None));
    }

    /// The rules in force, with the names of their sources.
    pub fn rules(&self) -> Vec<(String, Arc<Rules>)> {
        self.0.engine.rulebook.load().sources()
    }

    /// The patterns of the rules in force.
    pub fn patterns(&self) -> Patterns {
        Patterns::of(&self.0.engine.rulebook.load())
    }

    /// A number that grows whenever the rules change.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.0.engine.generation()
    }

    /// Whether [`Entry::timeout`](crate::Entry::timeout) or [`Call::fallback`] is worth asking.
    #[inline]
    pub fn has_timeouts_or_fallbacks(&self) -> bool {
        self.0.engine.has_timeouts_or_fallbacks.load(Relaxed)
    }

    /// Resolves a resource. It needs no rule and no declaration.
    pub fn resource(&self, name: &str) -> Resource {
        Resource(self.find(name).clone())
    }

    /// Starts a call to a resource by name. A kept [`Resource`] saves the look-up.
    #[inline]
    pub fn prepare<'a>(&'a self, resource: &'a str) -> Call<'a> {
        Call::new(Target::Named(self, resource))
    }

    /// Every resource that has been resolved, by name.
    pub fn resources(&self) -> Vec<Resource> {
        self.0.resources.list(&self.0.engine)
    }

    /// Calls `listener` when a circuit breaker changes state, on the thread that changed it.
    pub fn on_breaker_change(&self, listener: impl Fn(&BreakerEvent<'_>) + Send + Sync + 'static) {
        self.0.engine.listeners.add(&(Arc::new(listener) as _));
    }

    /// Calls `listener`, on the calling thread, with the keys that rules limit or observe. It gets
    /// those of every call, admitted or not, up to some 20,000 a second on each thread, and a
    /// weighted random sample beyond that.
    pub fn on_key(&self, listener: impl Fn(&KeySample<'_>) + Send + Sync + 'static) {
        self.0.engine.key_listeners.add(&(Arc::new(listener) as _));
    }

    /// Hands the limits that have `cluster` settings to a coordinator, or takes them back. Without
    /// one, each node enforces them by itself unless their `local_fallback` is off.
    pub fn coordinate(&self, coordinator: Option<Arc<dyn Coordinator>>) {
        self.revise(|rulebook| Some(rulebook.coordinated_by(coordinator)));
    }

    /// The time since the epoch by this instance's clock, which never goes back.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.0.engine.clock.now())
    }

    /// Whether this is the global instance, and has no rules although another has.
    #[cfg(feature = "macros")]
    pub(crate) fn is_overlooked(&self) -> bool {
        let is_global = GLOBAL.get().is_some_and(|global| Arc::ptr_eq(&global.0, &self.0));
        is_global && self.generation() == 0 && ANY_RULES.load(Acquire)
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    #[inline]
    pub(crate) fn find(&self, name: &str) -> Found<'_> {
        self.0.resources.get(&self.0.engine, name)
    }

    fn revise(&self, change: impl FnOnce(&Rulebook) -> Option<Rulebook>) {
        let engine = &self.0.engine;
        let _one_at_a_time = self.0.loading.lock();
        let revised = change(&engine.rulebook.load_full());
        if let Some(rulebook) = revised {
            let generation = rulebook.generation;
            engine.has_timeouts_or_fallbacks.store(rulebook.has_timeouts_or_fallbacks(), Relaxed);
            let old = engine.rulebook.swap(Arc::new(rulebook));
            engine.generation.store(generation, Release);
            // Freeing many rules takes milliseconds, which a call that is still reading them should
            // not be left with.
            if Arc::strong_count(&old) > 1 {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}

impl Default for Sentinel {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Sentinel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sentinel").field("generation", &self.generation()).finish_non_exhaustive()
    }
}

/// The error of [`Sentinel::make_global`].
#[derive(Debug)]
pub struct GlobalInUse(());

impl fmt::Display for GlobalInUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "another Sentinel is already the global one: call make_global before its first use",
        )
    }
}

impl std::error::Error for GlobalInUse {}

/// Settings for a [`Sentinel`].
#[must_use]
pub struct Builder {
    clock: Option<ManualClock>,
    max_resources: usize,
    cold_factor: u32,
    probe: Option<Probe>,
}

impl Builder {
    /// Replaces the system's clock. The host's CPU and load are then not read either.
    pub fn clock(self, clock: ManualClock) -> Self {
        Self { clock: Some(clock), ..self }
    }

    /// How many resources get statistics and pattern allowances of their own; 100,000 by default.
    /// Rules hold for the rest too, which share those as `<overflow>`.
    pub fn max_resources(self, max_resources: usize) -> Self {
        Self { max_resources, ..self }
    }

    /// A cold resource starts its warm-up at its rate divided by this: 3 by default, at least 2.
    pub fn cold_factor(self, cold_factor: u32) -> Self {
        Self { cold_factor: cold_factor.max(2), ..self }
    }

    /// Replaces the source of CPU usage and load for system rules.
    pub fn system_usage(self, probe: impl Fn() -> SystemUsage + Send + Sync + 'static) -> Self {
        Self { probe: Some(Arc::new(probe)), ..self }
    }

    /// Makes the engine.
    pub fn build(self) -> Sentinel {
        let probe = self.probe.unwrap_or_else(|| match self.clock {
            Some(_) => Arc::new(SystemUsage::default),
            None => host_probe(),
        });
        let engine = Arc::new(Engine {
            generation: AtomicU64::new(0),
            has_timeouts_or_fallbacks: AtomicBool::new(false),
            clock: Clock::new(self.clock),
            rulebook: ArcSwap::default(),
            listeners: Arc::default(),
            key_listeners: Arc::default(),
            cold_factor: self.cold_factor,
            probe,
        });
        let resources = Registry::new(self.max_resources);
        Sentinel(Arc::new(Instance { engine, resources, loading: Mutex::default() }))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("max_resources", &self.max_resources)
            .finish_non_exhaustive()
    }
}
