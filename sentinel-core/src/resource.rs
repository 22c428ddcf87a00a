//! A named thing to guard, and each thread's view of its rules.

use std::cell::{Ref, RefCell};
use std::fmt;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use smol_str::SmolStr;
use thread_local::ThreadLocal;

#[cfg(feature = "tokio")]
use crate::CallError;
use crate::call::Target;
use crate::gate::Lease;
use crate::key::Subject;
use crate::limiter::Ask;
use crate::plan::{Plan, Planner};
use crate::sentinel::Engine;
use crate::stats::{Lane, Meter};
use crate::{Admission, Blocked, Call, CircuitBreaker, Entry, Quota, Stats};

/// A resource, resolved once to be entered many times. It follows rule changes, and clones are the
/// same resource.
///
/// ```
/// # async fn query(_: &str) -> std::io::Result<Vec<u8>> { Ok(Vec::new()) }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let sentinel = sentinel_core::Sentinel::new();
/// let db = sentinel.resource("db");
/// let rows = db.call(query("select 1")).await?;
/// assert_eq!(db.stats().succeeded, 1);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Resource(pub(crate) Arc<Node>);

impl Resource {
    /// The resource's name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Starts a call with arguments, an origin or a batch count.
    #[inline]
    pub fn prepare(&self) -> Call<'_> {
        Call::new(Target::Resolved(&self.0))
    }

    /// Enters now or not at all: a call that would have to queue is refused.
    #[inline]
    pub fn try_enter(&self) -> Result<Entry, Blocked> {
        self.prepare().try_enter()
    }

    /// Enters, waiting if a rule queues the call. Dropping the future gives its place back.
    #[cfg(feature = "tokio")]
    #[inline]
    pub async fn enter(&self) -> Result<Entry, Blocked> {
        self.prepare().enter().await
    }

    /// Runs `work` if the rules allow, and records how it turns out.
    #[cfg(feature = "tokio")]
    #[inline]
    pub async fn call<T, E>(
        &self,
        work: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T, CallError<E>> {
        self.prepare().call(work).await
    }

    /// The counts of this resource's calls.
    pub fn stats(&self) -> Stats {
        self.0.meter.read()
    }

    /// The circuit breakers that guard this resource under the current rules.
    pub fn breakers(&self) -> Vec<CircuitBreaker> {
        self.0.current_plan().breakers.clone()
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resource").field(&self.name()).finish()
    }
}

pub(crate) struct Node {
    engine: Arc<Engine>,
    views: ThreadLocal<CachePadded<RefCell<View>>>,
    name: SmolStr,
    meter: Arc<Meter>,
    planner: Mutex<Planner>,
}

/// All that a call needs, in memory that only its own thread writes.
struct View {
    generation: u64,
    lane: &'static Lane,
    shortcut: Shortcut,
    plan: Arc<Plan>,
}

/// A way to admit a call without walking the plan.
enum Shortcut {
    NoRules,
    OnlyLease(Arc<Lease>),
    None,
}

impl Node {
    pub(crate) fn new(
        engine: Arc<Engine>,
        name: &str,
        meter: Arc<Meter>,
        planner: Planner,
    ) -> Self {
        let planner = Mutex::new(planner);
        Self { engine, views: ThreadLocal::new(), name: name.into(), meter, planner }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The hot path: admits a call that takes no more than this thread's lease.
    #[inline]
    pub(crate) fn enter_unhindered(&self, count: u64) -> Option<Entry> {
        let view = self.views.get()?.try_borrow().ok()?;
        let lease = match &view.shortcut {
            _ if view.generation != self.engine.generation() => return None,
            Shortcut::None => return None,
            Shortcut::NoRules => None,
            Shortcut::OnlyLease(lease) => Some(lease),
        };
        let recent = self.engine.clock.recent();
        lease
            .is_none_or(|lease| lease.take(recent, count))
            .then(|| Entry::new(view.lane, &self.engine.clock, recent, None))
    }

    pub(crate) fn admit(&self, subject: Subject<'_>, ask: Ask) -> Result<Admission, Blocked> {
        let view = self.view();
        view.plan.admit(subject, ask, view.lane)
    }

    pub(crate) fn quotas(&self, subject: Subject<'_>) -> Vec<Quota> {
        self.view().plan.quotas(subject)
    }

    #[inline]
    fn view(&self) -> Ref<'_, View> {
        let view = self.views.get_or(|| RefCell::new(self.new_view()).into());
        // A key closure that enters this same resource finds the view in use, and keeps it.
        if view.borrow().generation != self.engine.generation()
            && let Ok(mut view) = view.try_borrow_mut()
        {
            *view = self.new_view();
        }
        view.borrow()
    }

    #[cold]
    fn new_view(&self) -> View {
        let plan = Arc::new(self.current_plan().for_thread());
        let shortcut = match plan.only_lease() {
            Some(lease) => Shortcut::OnlyLease(lease.clone()),
            None if plan.is_empty() => Shortcut::NoRules,
            None => Shortcut::None,
        };
        View { generation: plan.generation, lane: self.meter.lane(), shortcut, plan }
    }

    fn current_plan(&self) -> Arc<Plan> {
        self.planner.lock().plan(&self.engine, &self.name)
    }
}
