//! A named thing to guard, and each thread's view of its rules.

use std::cell::{Ref, RefCell};
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use smol_str::SmolStr;
use thread_local::ThreadLocal;

#[cfg(feature = "tokio")]
use crate::CallError;
use crate::call::Target;
use crate::clock;
use crate::key::Subject;
use crate::limiter::Ask;
use crate::plan::{Blueprint, Needs, Plan, Planner};
use crate::recycled::Recycled;
use crate::sentinel::Engine;
use crate::stats::{Lane, Meter, sampler};
use crate::{
    Blocked, Call, CircuitBreaker, Entry, Latencies, LoadedFallback, Quota, RuleStats, Stats,
};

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
    #[inline(always)]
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
        self.0.meter.stats()
    }

    /// How long its calls have taken. Under load each time is right to about 1 ms.
    pub fn latencies(&self) -> Latencies {
        self.0.meter.latencies()
    }

    /// The counts of each rule that has refused a call, or has a dry run or a canary to report on.
    pub fn rule_stats(&self) -> Vec<RuleStats> {
        self.0.meter.rules()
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
    views: ThreadLocal<Box<Line>>,
    name: SmolStr,
    meter: Arc<Meter>,
    planner: Mutex<Planner>,
}

#[repr(align(64))]
struct Line(RefCell<View>);

/// All that a call needs, in memory that only its own thread writes.
struct View {
    /// A plan that time can outdate has none that is ever current, so it is checked at each call.
    generation: u64,
    lane: &'static Lane,
    needs: Needs,
    plan: Arc<Plan>,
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

    /// The entry may have yet to wait: see [`Admission::new`](crate::Admission::new).
    #[inline(always)]
    pub(crate) fn admit<'a>(
        &self,
        count: u64,
        describe: impl Fn() -> (Subject<'a>, Ask),
    ) -> Result<Entry, Blocked> {
        let view = self.view();
        view.lane.occupy();
        let now = if let Needs::Plan = view.needs { view.plan.time() } else { clock::recent() };
        let passed = match &view.needs {
            Needs::Lease(lease) if lease.take(now, count) => true,
            Needs::Lease(lease) => match lease.standing_refusal(now, describe().1) {
                Some(refusal) => return Err(view.plan.refuse(0, refusal)),
                None => false,
            },
            Needs::Nothing => true,
            Needs::Key(at, gate) if sampler::skips(now) => {
                let verdict = at.take(&**gate, &describe());
                verdict.transpose().map_err(|refusal| view.plan.refuse(0, refusal))?.is_some()
            }
            Needs::Key(..) | Needs::Plan => false,
        };
        let held = if passed {
            view.lane.pass();
            Recycled::NONE
        } else {
            view.plan.admit(&describe(), now)?
        };
        Ok(Entry::new(view.lane, now, held))
    }

    pub(crate) fn quotas(&self, subject: Subject<'_>) -> Vec<Quota> {
        self.view().plan.quotas(subject)
    }

    pub(crate) fn fallbacks(&self, subject: Subject<'_>) -> Vec<Arc<LoadedFallback>> {
        // Rules that are replaced just now take their fallbacks with them.
        let find = || self.view().plan.fallbacks(subject);
        find().or_else(find).unwrap_or_default()
    }

    #[inline(always)]
    fn view(&self) -> Ref<'_, View> {
        let view = self.views.get().and_then(|line| line.0.try_borrow().ok());
        let current = view.filter(|view| view.generation == self.engine.generation());
        current.unwrap_or_else(|| self.renew_view().borrow())
    }

    #[cold]
    fn renew_view(&self) -> &RefCell<View> {
        let Some(Line(view)) = self.views.get().map(Box::as_ref) else {
            return &self.views.get_or(|| Line(self.new_view(self.meter.lane()).into()).into()).0;
        };
        // A key closure that enters this same resource finds the view in use, and keeps it.
        if let Ok(mut view) = view.try_borrow_mut()
            && !view.plan.is_current(self.engine.generation())
        {
            *view = self.new_view(view.lane);
        }
        view
    }

    fn new_view(&self, lane: &'static Lane) -> View {
        let plan = Arc::new(self.current_plan().for_thread(lane, self.meter.clone()));
        View {
            generation: plan.lasting_generation().unwrap_or(u64::MAX),
            lane,
            needs: plan.needs(),
            plan,
        }
    }

    fn current_plan(&self) -> Arc<Blueprint> {
        self.planner.lock().plan(&self.engine, &self.name)
    }
}
