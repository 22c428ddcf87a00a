//! Checks who is calling, before anything is counted or limited.
//!
//! ```
//! use axum::{Extension, Router, routing::get};
//! use sentinel_access::{Access, Permit};
//! use sentinel_tower::SentinelLayer;
//! use sentinel_tower::access::AccessLayer;
//!
//! # let sentinel = sentinel_core::Sentinel::new();
//! let access = Access::new(&sentinel);
//! let app: Router = Router::new()
//!     .route("/me", get(async |permit: Extension<Permit>| permit.caller().id.clone()))
//!     .layer(SentinelLayer::new(&sentinel))
//!     .layer(AccessLayer::new(&access)); // The last layer runs first.
//! ```

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{HeaderValue, Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use sentinel_access::{Access, Decision, LookUp, Pass, Refusal, RequestId};
use sentinel_core::Scoped;
use tower_layer::Layer;
use tower_service::Service;

use crate::ResponseBody;
use crate::adapter::respond;
use crate::resource::take_ready;
use crate::view::View;

/// Refuses what an [`Access`] does not grant, and serves the rest as calls of the checked app.
///
/// In axum, add it with `Router::layer`, where it learns each request's route.
#[derive(Clone, Debug)]
pub struct AccessLayer(Access);

impl AccessLayer {
    /// A layer under this instance's document.
    pub fn new(access: &Access) -> Self {
        Self(access.clone())
    }
}

impl<S> Layer<S> for AccessLayer {
    type Service = AccessService<S>;

    fn layer(&self, inner: S) -> AccessService<S> {
        AccessService { inner, access: self.0.clone() }
    }
}

/// The service of an [`AccessLayer`].
#[derive(Clone, Debug)]
pub struct AccessService<S> {
    inner: S,
    access: Access,
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for AccessService<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>> + Clone,
    ReqBody: 'static,
    ResBody: Body,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = S::Error;
    type Future = ResponseFuture<S, ReqBody>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let state = match self.access.check(&View(&request), &[]) {
            Decision::Now(outcome) => State::decided(outcome, &mut self.inner, request),
            Decision::After(look_up) => {
                let call = (self.access.clone(), take_ready(&mut self.inner), request);
                State::Waiting { look_up, call: Some(call.into()) }
            }
        };
        ResponseFuture { state }
    }
}

pin_project! {
    /// The future of an [`AccessService`].
    pub struct ResponseFuture<S, B>
    where
        S: Service<Request<B>>,
    {
        #[pin]
        state: State<S::Future, S, B>,
    }
}

pin_project! {
    #[project = StateProjection]
    enum State<F, S, B> {
        Waiting { look_up: LookUp, call: Option<Box<(Access, S, Request<B>)>> },
        Running { #[pin] future: Scoped<F>, request_id: Option<HeaderValue> },
        Refusing { refusal: Refusal },
    }
}

impl<S: Service<Request<B>>, B> State<S::Future, S, B> {
    #[inline(always)]
    fn decided(outcome: Result<Pass, Refusal>, inner: &mut S, mut request: Request<B>) -> Self {
        let permit = match outcome {
            Ok(pass) => pass.permit,
            Err(refusal) => return Self::Refusing { refusal },
        };
        let request_id = permit.request_id().and_then(|id| id.as_str().parse::<HeaderValue>().ok());
        if let Some(id) = &request_id {
            request.headers_mut().insert(RequestId::HEADER, id.clone());
        }
        let mut context = permit.context();
        request.extensions_mut().insert(permit);
        let future = context.run(|| inner.call(request));
        Self::Running { future: context.scope(future), request_id }
    }
}

impl<S, ReqBody, ResBody> Future for ResponseFuture<S, ReqBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ReqBody: 'static,
    ResBody: Body,
{
    type Output = Result<Response<ResponseBody<ResBody>>, S::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = self.project().state;
        let response = loop {
            let next = match state.as_mut().project() {
                StateProjection::Running { future, request_id } => {
                    let mut response = ready!(future.poll(cx))?;
                    if let Some(id) = request_id.take() {
                        response.headers_mut().insert(RequestId::HEADER, id);
                    }
                    break response.map(|body| ResponseBody::inner(body, None));
                }
                StateProjection::Waiting { look_up, call } => {
                    let answer = ready!(look_up.as_mut().poll(cx));
                    let (access, mut inner, request) = *call.take().expect("polled after a panic");
                    let outcome = access.check_with(&View(&request), &[], answer);
                    State::decided(outcome, &mut inner, request)
                }
                StateProjection::Refusing { refusal } => {
                    break refuse(refusal).map(ResponseBody::own);
                }
            };
            state.set(next);
        };
        Poll::Ready(Ok(response))
    }
}

fn refuse(refusal: &Refusal) -> Response<Bytes> {
    respond(refusal.status(), refusal.body(), |add| refusal.headers(add))
}

impl<S: Service<Request<B>>, B> fmt::Debug for ResponseFuture<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
