use std::fmt;
use std::future::ready;
use std::sync::Arc;

use http::Response;
use http::request::Parts;
use http_body::Body;
use sentinel_core::{Blocked, Sentinel};
use sentinel_http::Guard;
use tower_layer::Layer;

use crate::hooks::{BlockHandler, hook};
use crate::{Failure, Fallback, Head, NoFallback, Options, SentinelService};

/// Puts an HTTP or gRPC server's requests under a [`Sentinel`]'s rules.
///
/// A block is an ordinary response, so the inner service's error type stays as it is. All state is
/// in the `Sentinel`: clones and further layers on the same instance share their limits.
///
/// ```
/// use axum::response::IntoResponse;
/// use http::StatusCode;
/// use sentinel_tower::{Options, SentinelLayer};
///
/// # let sentinel = sentinel_core::Sentinel::new();
/// let layer = SentinelLayer::new(&sentinel)
///     .options(Options::new().exempt_path("/health"))
///     .on_block(|_request, blocked| {
///         (StatusCode::TOO_MANY_REQUESTS, format!("{} is busy", blocked.resource())).into_response()
///     })
///     .fallback(|_request, _failure| "yesterday's news".into_response());
/// # let _: axum::Router = axum::Router::new().layer(layer);
/// ```
#[derive(Clone)]
#[must_use]
pub struct SentinelLayer<F = NoFallback> {
    pub(crate) guard: Arc<Guard<dyn Head>>,
    pub(crate) on_block: Option<BlockHandler>,
    pub(crate) on_failure: F,
}

impl SentinelLayer {
    /// A layer with the default [`Options`].
    pub fn new(sentinel: &Sentinel) -> Self {
        let guard = Guard::new(sentinel, Options::new()).into();
        Self { guard, on_block: None, on_failure: NoFallback }
    }
}

impl<F> SentinelLayer<F> {
    /// Replaces the options.
    pub fn options(self, options: Options) -> Self {
        Self { guard: Guard::new(self.guard.sentinel(), options).into(), ..self }
    }

    /// Answers blocked requests instead of the 429 JSON.
    pub fn on_block<B>(
        self,
        handler: impl Fn(Parts, Blocked) -> Response<B> + Send + Sync + 'static,
    ) -> Self
    where
        B: Body<Data: Send> + Send + 'static,
    {
        self.on_block_async(move |request, blocked| ready(handler(request, blocked)))
    }

    /// Like [`on_block`](Self::on_block), for an async handler.
    pub fn on_block_async<A, B>(
        self,
        handler: impl Fn(Parts, Blocked) -> A + Send + Sync + 'static,
    ) -> Self
    where
        A: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data: Send> + Send + 'static,
    {
        Self { on_block: Some(hook(handler)), ..self }
    }

    /// Answers requests that fail. They still count against circuit breakers.
    pub fn fallback<E, B>(
        self,
        fallback: impl Fn(Parts, Failure<E>) -> Response<B> + Send + Sync + 'static,
    ) -> SentinelLayer<Fallback<E>>
    where
        B: Body<Data: Send> + Send + 'static,
    {
        self.fallback_async(move |request, failure| ready(fallback(request, failure)))
    }

    /// Like [`fallback`](Self::fallback), for an async one.
    pub fn fallback_async<E, A, B>(
        self,
        fallback: impl Fn(Parts, Failure<E>) -> A + Send + Sync + 'static,
    ) -> SentinelLayer<Fallback<E>>
    where
        A: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data: Send> + Send + 'static,
    {
        SentinelLayer {
            guard: self.guard,
            on_block: self.on_block,
            on_failure: Fallback(hook(fallback)),
        }
    }
}

impl<S, F: Clone> Layer<S> for SentinelLayer<F> {
    type Service = SentinelService<S, F>;

    fn layer(&self, inner: S) -> Self::Service {
        SentinelService { inner, layer: self.clone() }
    }
}

impl<F> fmt::Debug for SentinelLayer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SentinelLayer").field("guard", &self.guard).finish_non_exhaustive()
    }
}
