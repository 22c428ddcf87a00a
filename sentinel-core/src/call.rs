//! A call about to be made, and the ways to ask for its admission.

use std::fmt;
use std::sync::Arc;
#[cfg(feature = "tokio")]
use std::{future::poll_fn, pin::pin};

use crate::context::overwrite;
use crate::key::Subject;
use crate::limiter::Ask;
use crate::registry::Found;
use crate::resource::Node;
use crate::{Admission, Blocked, Context, Entry, Key, LoadedFallback, Quota, Request, Sentinel};
#[cfg(feature = "tokio")]
use crate::{CallError, Outcome, TimedOut};

/// A call that rules can tell more about than its resource. Start with
/// [`Resource::prepare`](crate::Resource::prepare) or [`Sentinel::prepare`].
///
/// ```
/// # let sentinel = sentinel_core::Sentinel::new();
/// sentinel.load("resources: [{ match: sms, limits: [{ rate: 1/min, key: 'arg:0' }] }]".parse()?);
/// let sms = sentinel.resource("sms");
///
/// assert!(sms.prepare().args(&[&"alice"]).try_enter().is_ok());
/// assert!(sms.prepare().args(&[&"alice"]).try_enter().is_err());
/// assert!(sms.prepare().args(&[&"bob"]).try_enter().is_ok());
/// # Ok::<(), sentinel_core::rules::RuleError>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "nothing is checked until the call is entered"]
pub struct Call<'a> {
    target: Target<'a>,
    count: u32,
    prioritized: bool,
    inbound: bool,
    via_web: bool,
    origin: Option<&'a str>,
    entrance: Option<&'a str>,
    args: &'a [&'a dyn Key],
    arg_names: &'a [&'a str],
}

#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Resolved(&'a Arc<Node>),
    Named(&'a Sentinel, &'a str),
}

impl<'a> Target<'a> {
    #[inline(always)]
    fn find(self) -> Found<'a> {
        match self {
            Self::Resolved(node) => Found::Given(node),
            Self::Named(sentinel, name) => sentinel.find(name),
        }
    }
}

impl<'a> Call<'a> {
    #[inline]
    pub(crate) fn new(target: Target<'a>) -> Self {
        Self {
            target,
            count: 1,
            prioritized: false,
            inbound: false,
            via_web: false,
            origin: None,
            entrance: None,
            args: &[],
            arg_names: &[],
        }
    }

    /// Takes `count` permits from rate limits instead of one.
    #[inline]
    pub fn batch(self, count: u32) -> Self {
        Self { count, ..self }
    }

    /// Lets the call wait for a permit of the next half second where a `java_window` is full.
    #[inline]
    pub fn prioritized(self) -> Self {
        Self { prioritized: true, ..self }
    }

    /// Subjects the call to system rules, unless it runs inside another inbound call.
    #[inline]
    pub fn inbound(self) -> Self {
        Self { inbound: true, ..self }
    }

    /// Names the calling application, instead of the [`Context`]'s. An empty name is none.
    #[inline]
    pub fn origin(self, origin: &'a str) -> Self {
        Self { origin: (!origin.is_empty()).then_some(origin), ..self }
    }

    /// Names the way in, instead of the [`Context`]'s.
    #[inline]
    pub fn entrance(self, entrance: &'a str) -> Self {
        Self { entrance: Some(entrance), ..self }
    }

    /// Makes this a web server's request for `route`: inbound, with the route as its entrance. It
    /// also answers to the one context name that Java gives all web requests.
    #[inline]
    pub fn route(self, route: &'a str) -> Self {
        Self { via_web: true, ..self.inbound().entrance(route) }
    }

    /// Gives the values for keys such as `arg:0` and for Java's `paramIdx`.
    #[inline]
    pub fn args(self, args: &'a [&'a dyn Key]) -> Self {
        Self { args, ..self }
    }

    /// Names the arguments, in order, for keys such as `arg:user_id`.
    #[inline]
    pub fn arg_names(self, arg_names: &'a [&'a str]) -> Self {
        Self { arg_names, ..self }
    }

    /// Enters now or not at all: a call that would have to queue is refused.
    #[inline(always)]
    pub fn try_enter(self) -> Result<Entry, Blocked> {
        self.decide(None, false)
    }

    /// Enters, putting the thread to sleep if a rule queues the call. Not for async code.
    #[inline]
    pub fn enter_blocking(self) -> Result<Entry, Blocked> {
        self.decide(None, true).and_then(Entry::after_sleeping)
    }

    /// Enters, waiting if a rule queues the call. Dropping the future gives its place back.
    #[cfg(feature = "tokio")]
    #[inline]
    pub async fn enter(self) -> Result<Entry, Blocked> {
        self.admit()?.entry().await
    }

    /// Runs `work` if the rules allow, and records how it turns out. Guarded calls inside it
    /// inherit this call's origin and entrance. It is dropped if a breaker's `timeout` runs out.
    #[cfg(feature = "tokio")]
    pub async fn call<T, E>(
        self,
        work: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T, CallError<E>> {
        self.call_with(work, Outcome::of).await
    }

    /// Like [`call`](Self::call), with `judge` to say how the result counts.
    #[cfg(feature = "tokio")]
    pub async fn call_with<T, E>(
        self,
        work: impl IntoFuture<Output = Result<T, E>>,
        judge: impl FnOnce(&Result<T, E>) -> Outcome,
    ) -> Result<T, CallError<E>> {
        let mut entry = self.enter().await?;
        let (timeout, mut context) = (entry.timeout(), self.context());
        let mut work = pin!(work.into_future());
        let observed = entry.observe(poll_fn(|cx| match &mut context {
            Some(context) => context.run(|| work.as_mut().poll(cx)),
            None => work.as_mut().poll(cx),
        }));
        let ended = match timeout {
            Some(after) => {
                tokio::time::timeout(after, observed).await.map_err(|_| TimedOut { after })
            }
            None => Ok(observed.await),
        };
        entry.record(ended.as_ref().map_or(Outcome::TimedOut, judge));
        ended.map_err(CallError::TimedOut)?.map_err(CallError::Failed)
    }

    /// Decides without waiting, and leaves any wait to the caller.
    #[inline(always)]
    pub fn admit(self) -> Result<Admission, Blocked> {
        self.decide(None, true).map(Admission::new)
    }

    /// Like [`admit`](Self::admit), for rules that look at a request.
    #[inline(always)]
    pub fn admit_request(self, request: &dyn Request) -> Result<Admission, Blocked> {
        self.decide(Some(request), true).map(Admission::new)
    }

    /// What each limit that applies to this call has left. It spends nothing.
    pub fn quotas(self, request: Option<&dyn Request>) -> Vec<Quota> {
        self.target.find().quotas(self.subject(request))
    }

    /// The policy's fallbacks for this call, in the order in which to try them.
    pub fn fallback(self, request: Option<&dyn Request>) -> Vec<Arc<LoadedFallback>> {
        self.target.find().fallbacks(self.subject(request))
    }

    /// The context for the work that this call guards, unless that is just the current one.
    #[inline]
    pub fn context(&self) -> Option<Context> {
        (self.inbound || self.origin.is_some() || self.entrance.is_some()).then(|| {
            let mut context = Context::new();
            self.write_context(&mut context);
            context
        })
    }

    /// Makes `context` the one for the work that this call guards, reusing its memory.
    #[inline]
    pub fn write_context(&self, context: &mut Context) {
        let inner = context.fill();
        Context::with_current(|outer| {
            let outer = outer.inherited();
            overwrite(&mut inner.origin, self.origin.unwrap_or(&outer.origin));
            overwrite(&mut inner.entrance, self.entrance.unwrap_or(&outer.entrance));
            inner.via_web = if self.entrance.is_some() { self.via_web } else { outer.via_web };
            inner.inbound = self.inbound || outer.inbound;
            inner.caller.clone_from(&outer.caller);
        });
    }

    #[inline(always)]
    fn decide(self, request: Option<&dyn Request>, can_wait: bool) -> Result<Entry, Blocked> {
        let (count, prioritized) = (self.count.into(), self.prioritized);
        let describe =
            || (self.subject(request), Ask { prioritized, can_wait, ..Ask::at_once(count) });
        self.target.find().admit(count, describe)
    }

    #[inline(always)]
    fn subject<'b>(self, request: Option<&'b dyn Request>) -> Subject<'b>
    where
        'a: 'b,
    {
        let Self { origin, entrance, via_web, inbound, args, arg_names, .. } = self;
        Subject { origin, entrance, via_web, inbound, args, arg_names, request, caller: None }
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resource = match self.target {
            Target::Resolved(node) => node.name(),
            Target::Named(_, name) => name,
        };
        f.debug_struct("Call").field("resource", &resource).finish_non_exhaustive()
    }
}
