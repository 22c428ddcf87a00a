//! What nested guarded calls inherit from the request that they serve.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use pin_project_lite::pin_project;

use crate::recycled::{Recycle, Recycled, spares};

thread_local! {
    static CURRENT: Cell<Context> = const { Cell::new(Context::new()) };
}

/// The origin and entrance of the request being served.
///
/// The HTTP adapters and [`Call::call`](crate::Call::call) set it for the work that they guard,
/// and it follows that work across `.await`. A spawned task starts without one: hand it over.
///
/// ```
/// use sentinel_core::Context;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let job = async {
///     let spawned = Context::current().scope(async { Context::current() });
///     tokio::spawn(spawned).await.unwrap()
/// };
/// let seen = Context::new().with_entrance("nightly").scope(job).await;
/// assert_eq!(seen.entrance(), Some("nightly"));
/// # }
/// ```
#[derive(Default)]
pub struct Context(Recycled<Inherited>);

/// A caller whose identity has been checked, so that no header can overrule it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The origin of its calls. It is empty for a caller that is known to be anonymous.
    pub id: String,
    /// What rules know as `attr:NAME`, such as a company or a service level.
    pub attributes: BTreeMap<String, String>,
}

/// An empty name is none.
#[derive(Default)]
pub(crate) struct Inherited {
    pub(crate) origin: String,
    pub(crate) entrance: String,
    pub(crate) via_web: bool,
    /// Whether an enclosing call has already been counted as inbound.
    pub(crate) inbound: bool,
    pub(crate) caller: Option<Arc<Caller>>,
}

static NOTHING: Inherited = Inherited {
    origin: String::new(),
    entrance: String::new(),
    via_web: false,
    inbound: false,
    caller: None,
};

impl Recycle for Inherited {
    spares!(Inherited);
}

#[inline]
pub(crate) fn named(name: &str) -> Option<&str> {
    (!name.is_empty()).then_some(name)
}

#[inline]
pub(crate) fn overwrite(text: &mut String, with: &str) {
    text.clear();
    if !with.is_empty() {
        text.push_str(with);
    }
}

impl Context {
    /// A context with no origin and no entrance.
    pub const fn new() -> Self {
        Self(Recycled::NONE)
    }

    /// The context of the running code.
    #[inline]
    pub fn current() -> Self {
        Self::with_current(Self::clone)
    }

    /// Looks at the context of the running code without copying it.
    #[inline(always)]
    pub fn with_current<T>(look: impl FnOnce(&Self) -> T) -> T {
        let mut current = Self::new();
        look(Swapped::new(&mut current).0)
    }

    /// Names the calling application. An empty name is none.
    #[must_use]
    pub fn with_origin(mut self, origin: &str) -> Self {
        overwrite(&mut self.edit().origin, origin);
        self
    }

    /// Names the way in, which Java calls the context name.
    #[must_use]
    pub fn with_entrance(mut self, entrance: &str) -> Self {
        let inherited = self.edit();
        overwrite(&mut inherited.entrance, entrance);
        inherited.via_web = false;
        self
    }

    /// Makes a checked caller the origin. The HTTP adapters then take none from the request.
    #[must_use]
    pub fn with_caller(mut self, caller: Arc<Caller>) -> Self {
        self = self.with_origin(&caller.id);
        self.edit().caller = Some(caller);
        self
    }

    /// The calling application.
    pub fn origin(&self) -> Option<&str> {
        named(&self.inherited().origin)
    }

    /// The way in: over HTTP, the route.
    pub fn entrance(&self) -> Option<&str> {
        named(&self.inherited().entrance)
    }

    /// The checked caller.
    #[inline]
    pub fn caller(&self) -> Option<&Arc<Caller>> {
        self.inherited().caller.as_ref()
    }

    /// Runs `work` in this context.
    #[inline(always)]
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let _back_even_on_panic = self.running();
        work()
    }

    /// Like [`run`](Self::run), for the work that is done until the result is dropped. Do not hold
    /// that across `.await`.
    #[inline]
    pub fn running(&mut self) -> impl Drop {
        Swapped::new(self)
    }

    /// Makes `future` run in this context.
    pub fn scope<F: Future>(self, future: F) -> Scoped<F> {
        Scoped { context: self, future }
    }

    #[inline]
    pub(crate) fn inherited(&self) -> &Inherited {
        self.0.get().unwrap_or(&NOTHING)
    }

    /// For overwriting every field.
    #[inline]
    pub(crate) fn fill(&mut self) -> &mut Inherited {
        self.0.fill()
    }

    #[inline]
    pub(crate) fn edit(&mut self) -> &mut Inherited {
        if self.0.get().is_none() {
            *self = Self::copy_of(&NOTHING);
        }
        self.0.fill()
    }

    #[inline]
    fn copy_of(from: &Inherited) -> Self {
        let mut context = Self::new();
        let to = context.0.fill();
        overwrite(&mut to.origin, &from.origin);
        overwrite(&mut to.entrance, &from.entrance);
        (to.via_web, to.inbound, to.caller) = (from.via_web, from.inbound, from.caller.clone());
        context
    }

    #[inline]
    fn swap_with_current(&mut self) {
        // A thread that is shutting down has no context to keep.
        let _ = CURRENT.try_with(|current| *self = current.replace(Self(self.0.take())));
    }
}

/// A context that has changed places with the current one, until this is dropped.
struct Swapped<'a>(&'a mut Context);

impl<'a> Swapped<'a> {
    #[inline]
    fn new(context: &'a mut Context) -> Self {
        context.swap_with_current();
        Self(context)
    }
}

impl Drop for Swapped<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.swap_with_current();
    }
}

impl Clone for Context {
    #[inline]
    fn clone(&self) -> Self {
        self.0.get().map_or_else(Self::new, Self::copy_of)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (origin, entrance) = (self.origin(), self.entrance());
        f.debug_struct("Context").field("origin", &origin).field("entrance", &entrance).finish()
    }
}

pin_project! {
    /// The future of [`Context::scope`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct Scoped<F> {
        context: Context,
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Scoped<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.context.run(|| this.future.poll(cx))
    }
}
