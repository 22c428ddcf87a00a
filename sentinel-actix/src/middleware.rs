use std::fmt;
use std::future::{Ready, ready};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use actix_web::body::MessageBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, Transform};
use actix_web::{Error, HttpRequest, HttpResponse, Responder};
use sentinel_core::{Blocked, Sentinel};
use sentinel_http::Guard;

use crate::{Options, ResponseBody, SentinelService};

/// A response of the middleware's own, on its way. No other pays for the box.
pub(crate) type Answer = Pin<Box<dyn Future<Output = Result<ServiceResponse, Error>>>>;

pub(crate) type Hook<T> = Arc<dyn Fn(HttpRequest, T) -> Answer + Send + Sync>;

/// What a fallback stands in for: a response that counts as a failure, without its body. If the
/// handler returned an error, [`HttpResponse::error`] has it.
pub type Failure = HttpResponse<()>;

/// Puts the requests of an app, a scope or a resource under a [`Sentinel`]'s rules.
///
/// All state is in the `Sentinel`, so workers share their limits wherever the middleware is built.
///
/// ```
/// use actix_web::{App, HttpResponse};
/// use sentinel_actix::{Options, SentinelMiddleware};
///
/// # let sentinel = sentinel_core::Sentinel::new();
/// let middleware = SentinelMiddleware::new(&sentinel)
///     .options(Options::new().exempt_path("/health"))
///     .on_block(|_request, blocked| {
///         HttpResponse::TooManyRequests().body(format!("{} is busy", blocked.resource()))
///     })
///     .fallback(|_request, _failure| "yesterday's news");
/// let app = App::new().wrap(middleware);
/// ```
#[derive(Clone)]
#[must_use]
pub struct SentinelMiddleware {
    pub(crate) guard: Arc<Guard<HttpRequest>>,
    pub(crate) on_block: Option<Hook<Blocked>>,
    pub(crate) fallback: Option<Hook<Failure>>,
}

impl SentinelMiddleware {
    /// A middleware with the default [`Options`].
    pub fn new(sentinel: &Sentinel) -> Self {
        Self { guard: Guard::new(sentinel, Options::new()).into(), on_block: None, fallback: None }
    }

    /// Replaces the options.
    pub fn options(self, options: Options) -> Self {
        Self { guard: Guard::new(self.guard.sentinel(), options).into(), ..self }
    }

    /// Answers blocked requests instead of the 429 JSON.
    pub fn on_block<R: Responder + 'static>(
        self,
        handler: impl Fn(HttpRequest, Blocked) -> R + Send + Sync + 'static,
    ) -> Self {
        self.on_block_async(move |request, blocked| ready(handler(request, blocked)))
    }

    /// Like [`on_block`](Self::on_block), for an async handler.
    pub fn on_block_async<A: Future<Output: Responder> + 'static>(
        self,
        handler: impl Fn(HttpRequest, Blocked) -> A + Send + Sync + 'static,
    ) -> Self {
        Self { on_block: Some(hook(handler)), ..self }
    }

    /// Answers requests that fail. They still count against circuit breakers.
    ///
    /// A handler's error is a response by the time it gets here. An `Err` from middleware further
    /// in has consumed the request, and so has a handler that timed out: only a policy's `fallback`
    /// can answer those.
    pub fn fallback<R: Responder + 'static>(
        self,
        fallback: impl Fn(HttpRequest, Failure) -> R + Send + Sync + 'static,
    ) -> Self {
        self.fallback_async(move |request, failure| ready(fallback(request, failure)))
    }

    /// Like [`fallback`](Self::fallback), for an async one.
    pub fn fallback_async<A: Future<Output: Responder> + 'static>(
        self,
        fallback: impl Fn(HttpRequest, Failure) -> A + Send + Sync + 'static,
    ) -> Self {
        Self { fallback: Some(hook(fallback)), ..self }
    }
}

fn hook<T, A: Future<Output: Responder> + 'static>(
    hook: impl Fn(HttpRequest, T) -> A + Send + Sync + 'static,
) -> Hook<T> {
    Arc::new(move |request, cause| {
        let answer = hook(request.clone(), cause);
        Box::pin(async move {
            let response = answer.await.respond_to(&request).map_into_boxed_body();
            Ok(ServiceResponse::new(request, response))
        })
    })
}

impl<S, B> Transform<S, ServiceRequest> for SentinelMiddleware
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
    B: MessageBody,
{
    type Response = ServiceResponse<ResponseBody<B>>;
    type Error = Error;
    type Transform = SentinelService<S>;
    type InitError = ();
    type Future = Ready<Result<SentinelService<S>, ()>>;

    fn new_transform(&self, inner: S) -> Self::Future {
        ready(Ok(SentinelService { inner: Rc::new(inner), middleware: self.clone() }))
    }
}

impl fmt::Debug for SentinelMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SentinelMiddleware").field("guard", &self.guard).finish_non_exhaustive()
    }
}
