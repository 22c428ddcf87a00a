//! What nested guarded calls inherit from the request that they serve.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{self, Poll};

use pin_project_lite::pin_project;
use smol_str::SmolStr;

thread_local! {
    static CURRENT: RefCell<Context> = const { RefCell::new(Context::new()) };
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
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub(crate) origin: Option<SmolStr>,
    pub(crate) entrance: Option<SmolStr>,
    pub(crate) via_web: bool,
    /// Whether an enclosing call has already been counted as inbound.
    pub(crate) inbound: bool,
}

impl Context {
    /// A context with no origin and no entrance.
    pub const fn new() -> Self {
        Self { origin: None, entrance: None, via_web: false, inbound: false }
    }

    /// The context of the running code.
    #[inline]
    pub fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or_default()
    }

    /// Names the calling application. An empty name is none.
    #[must_use]
    pub fn with_origin(mut self, origin: &str) -> Self {
        self.origin = (!origin.is_empty()).then(|| origin.into());
        self
    }

    /// Names the way in, which Java calls the context name.
    #[must_use]
    pub fn with_entrance(mut self, entrance: &str) -> Self {
        (self.entrance, self.via_web) = (Some(entrance.into()), false);
        self
    }

    /// The calling application.
    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// The way in: over HTTP, the route.
    pub fn entrance(&self) -> Option<&str> {
        self.entrance.as_deref()
    }

    /// Runs `work` in this context.
    #[inline]
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct Swapped<'a>(&'a mut Context);

        impl Drop for Swapped<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.swap_with_current();
            }
        }

        self.swap_with_current();
        let _back_even_on_panic = Swapped(self);
        work()
    }

    /// Makes `future` run in this context.
    pub fn scope<F: Future>(self, future: F) -> Scoped<F> {
        Scoped { context: self, future }
    }

    #[inline]
    fn swap_with_current(&mut self) {
        // A thread that is shutting down has no context to keep.
        let _ = CURRENT.try_with(|current| std::mem::swap(self, &mut current.borrow_mut()));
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
