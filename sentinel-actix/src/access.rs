//! Checks who is calling, before anything is counted or limited.
//!
//! ```
//! use actix_web::App;
//! use actix_web::web::{ReqData, get};
//! use sentinel_access::{Access, Permit};
//! use sentinel_actix::SentinelMiddleware;
//! use sentinel_actix::access::AccessMiddleware;
//!
//! # let sentinel = sentinel_core::Sentinel::new();
//! let access = Access::new(&sentinel);
//! let app = App::new()
//!     .route("/me", get().to(async |permit: ReqData<Permit>| permit.caller().id.clone()))
//!     .wrap(SentinelMiddleware::new(&sentinel))
//!     .wrap(AccessMiddleware::new(&access)); // The last middleware runs first.
//! ```

mod routes;

use std::cell::OnceCell;
use std::fmt;
use std::future::{Ready, ready};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{self, Context, Poll};

use actix_web::body::EitherBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, Transform, forward_ready};
use actix_web::error::ErrorInternalServerError;
use actix_web::http::header::{HeaderName, HeaderValue};
use actix_web::{Error, HttpMessage, HttpRequest, HttpResponse};
use pin_project_lite::pin_project;
use sentinel_access::{Access, Assumption, Decision, LookUp, Pass, Refusal, RequestId};
use sentinel_core::Scoped;
use sentinel_http::RequestView;

use self::routes::Routes;
use crate::adapter::respond;
use crate::view::View;

/// Refuses what an [`Access`] does not grant, and serves the rest as calls of the checked app.
///
/// Around a resource it knows the route. Around an app or a scope it runs before the router's
/// guards do, so a request needs the grant of each route that may serve it.
#[derive(Clone, Debug)]
pub struct AccessMiddleware(Access);

impl AccessMiddleware {
    /// A middleware under this instance's document.
    pub fn new(access: &Access) -> Self {
        Self(access.clone())
    }
}

impl<S, B> Transform<S, ServiceRequest> for AccessMiddleware
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
{
    type Response = ServiceResponse<EitherBody<B>>;
    type Error = Error;
    type Transform = AccessService<S>;
    type InitError = ();
    type Future = Ready<Result<AccessService<S>, ()>>;

    fn new_transform(&self, inner: S) -> Self::Future {
        let checker = Checker { access: self.0.clone(), routes: OnceCell::new() };
        ready(Ok(AccessService { inner: Rc::new(inner), checker: Rc::new(checker) }))
    }
}

/// The service of an [`AccessMiddleware`].
#[derive(Debug)]
pub struct AccessService<S> {
    inner: Rc<S>,
    /// Each future has a clone, which must not touch a count that other workers share.
    checker: Rc<Checker>,
}

#[derive(Debug)]
struct Checker {
    access: Access,
    /// Only a request leads to the app's map.
    routes: OnceCell<Option<Routes>>,
}

impl Checker {
    /// The routes that the router has yet to choose from, or `None` if they cannot be known.
    fn candidates(&self, request: &HttpRequest) -> Option<Vec<&str>> {
        let (view, routes) = (View(request), || Routes::of(request.resource_map()));
        let Some(routes) = self.routes.get_or_init(routes) else {
            return view.is_routed().then(Vec::new);
        };
        let is_chosen = view.is_routed() && !routes.ends_at_scope(view.path());
        Some(if is_chosen { Vec::new() } else { routes.fitting(view.path()) })
    }
}

impl<S, B> Service<ServiceRequest> for AccessService<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
{
    type Response = ServiceResponse<EitherBody<B>>;
    type Error = Error;
    type Future = ResponseFuture<S>;

    forward_ready!(inner);

    #[inline]
    fn call(&self, request: ServiceRequest) -> Self::Future {
        let (checker, head) = (self.checker.clone(), request.request());
        let decision = checker.candidates(head).map(|it| checker.access.check(&View(head), &it));
        let state = match decision {
            Some(Decision::Now(outcome)) => State::decided(outcome, &*self.inner, request),
            Some(Decision::After(look_up)) => {
                State::Waiting { look_up, call: Some((self.inner.clone(), request)) }
            }
            None => State::Refusing { response: Some(request.error_response(unknown_routes())) },
        };
        ResponseFuture { state, checker }
    }
}

pin_project! {
    /// The future of an [`AccessService`].
    pub struct ResponseFuture<S>
    where
        S: Service<ServiceRequest>,
    {
        #[pin]
        state: State<S::Future, S>,
        checker: Rc<Checker>,
    }
}

pin_project! {
    #[project = StateProjection]
    enum State<F, S> {
        Waiting { look_up: LookUp, call: Option<(Rc<S>, ServiceRequest)> },
        Running {
            #[pin]
            future: Scoped<F>,
            request_id: Option<HeaderValue>,
            assumption: Option<Assumption>,
        },
        Refusing { response: Option<ServiceResponse> },
    }
}

impl<S: Service<ServiceRequest>> State<S::Future, S> {
    #[inline]
    fn decided(outcome: Result<Pass, Refusal>, inner: &S, mut request: ServiceRequest) -> Self {
        let Pass { permit, assumption } = match outcome {
            Ok(pass) => pass,
            Err(refusal) => {
                return Self::Refusing { response: Some(request.into_response(refuse(&refusal))) };
            }
        };
        let request_id = permit.request_id().and_then(|id| id.as_str().parse::<HeaderValue>().ok());
        if let Some(id) = &request_id {
            request.headers_mut().insert(HeaderName::from_static(RequestId::HEADER), id.clone());
        }
        let mut context = permit.context();
        request.extensions_mut().insert(permit);
        let future = context.run(|| inner.call(request));
        Self::Running { future: context.scope(future), request_id, assumption }
    }
}

impl<S, B> Future for ResponseFuture<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
{
    type Output = Result<ServiceResponse<EitherBody<B>>, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let response = loop {
            let next = match this.state.as_mut().project() {
                StateProjection::Running { future, request_id, assumption } => {
                    let mut response = task::ready!(future.poll(cx))?;
                    if let Some(assumption) = assumption.take()
                        && let Err(refusal) =
                            this.checker.access.confirm(&View(response.request()), assumption)
                    {
                        break response.into_response(refuse(&refusal)).map_into_right_body();
                    }
                    if let Some(id) = request_id.take() {
                        response
                            .headers_mut()
                            .insert(HeaderName::from_static(RequestId::HEADER), id);
                    }
                    break response.map_into_left_body();
                }
                StateProjection::Waiting { look_up, call } => {
                    let answer = task::ready!(look_up.as_mut().poll(cx));
                    let (inner, request) = call.take().expect("polled after a panic");
                    let (checker, head) = (&this.checker, request.request());
                    let candidates = checker.candidates(head).ok_or_else(unknown_routes)?;
                    let outcome = checker.access.check_with(&View(head), &candidates, answer);
                    State::decided(outcome, &*inner, request)
                }
                StateProjection::Refusing { response } => {
                    break response.take().expect("polled after completion").map_into_right_body();
                }
            };
            this.state.set(next);
        };
        Poll::Ready(Ok(response))
    }
}

fn unknown_routes() -> Error {
    ErrorInternalServerError(
        "AccessMiddleware cannot list the routes of this actix-web version; wrap each resource",
    )
}

fn refuse(refusal: &Refusal) -> HttpResponse {
    respond(refusal.status(), refusal.body(), |add| refusal.headers(add))
}

impl<S: Service<ServiceRequest>> fmt::Debug for ResponseFuture<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
