//! A layer for outbound clients and for services that do not speak HTTP.

use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use pin_project_lite::pin_project;
use sentinel_core::{Admission, Blocked, Entry, Outcome, Resource, Turn};
use sentinel_http::{Deadline, Ending};
use tower_layer::Layer;
use tower_service::Service;

use crate::body::grpc_ending;

type BoxError = Box<dyn Error + Send + Sync>;

/// Guards every call of a service. As with tower's own limits, the error is boxed: a refusal
/// downcasts to [`Blocked`], and a call that was dropped at a breaker's `timeout` to
/// [`TimedOut`](sentinel_core::TimedOut).
///
/// ```
/// use sentinel_core::{Blocked, Sentinel};
/// use sentinel_tower::ResourceLayer;
/// use tower::{ServiceBuilder, ServiceExt};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tower::BoxError> {
/// let sentinel = Sentinel::new();
/// sentinel.load("resources: [{ match: mail, limits: [{ rate: 1/min }] }]".parse()?);
/// let mail = ServiceBuilder::new()
///     .layer(ResourceLayer::new(sentinel.resource("mail")))
///     .service_fn(async |_text: &str| std::io::Result::Ok(()));
///
/// mail.clone().oneshot("hello").await?;
/// assert!(mail.oneshot("again").await.unwrap_err().is::<Blocked>());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ResourceLayer<A = Resource, C = Errors> {
    admit: A,
    classify: C,
}

/// Asks for a request's admission: a [`Resource`], or a closure that can choose the resource and
/// take arguments from the request.
pub trait Admit<Request> {
    /// Decides the request.
    fn admit(&self, request: &Request) -> Result<Admission, Blocked>;
}

impl<Request> Admit<Request> for Resource {
    fn admit(&self, _: &Request) -> Result<Admission, Blocked> {
        self.prepare().admit()
    }
}

impl<Request, F: Fn(&Request) -> Result<Admission, Blocked>> Admit<Request> for F {
    fn admit(&self, request: &Request) -> Result<Admission, Blocked> {
        self(request)
    }
}

/// Tells which results count against circuit breakers.
pub trait Classify<T, E> {
    /// Whether this one does.
    fn is_failure(&self, result: &Result<T, E>) -> bool;

    /// The kind of failure, for a response that is one. An error's kind is [`Outcome::of_error`].
    fn kind(&self, _response: &T) -> Outcome {
        Outcome::Failure
    }
}

/// Errors are failures.
#[derive(Clone, Copy, Debug)]
pub struct Errors;

/// Errors and responses whose head tells of a failure are failures. See [`Ending::is_failure`].
#[derive(Clone, Copy, Debug)]
pub struct HttpFailures;

impl<T, E> Classify<T, E> for Errors {
    fn is_failure(&self, result: &Result<T, E>) -> bool {
        result.is_err()
    }
}

impl<B, E> Classify<http::Response<B>, E> for HttpFailures {
    fn is_failure(&self, result: &Result<http::Response<B>, E>) -> bool {
        result.as_ref().map_or(Ending::Error, ending).is_failure()
    }

    fn kind(&self, response: &http::Response<B>) -> Outcome {
        ending(response).outcome()
    }
}

fn ending<B>(response: &http::Response<B>) -> Ending {
    grpc_ending(response.headers()).unwrap_or(Ending::Status(response.status().as_u16()))
}

impl<T, E, F: Fn(&Result<T, E>) -> bool> Classify<T, E> for F {
    fn is_failure(&self, result: &Result<T, E>) -> bool {
        self(result)
    }
}

impl ResourceLayer {
    /// Makes each call an outbound call of `resource`.
    pub fn new(resource: Resource) -> Self {
        Self { admit: resource, classify: Errors }
    }

    /// Admits each call as a closure says, such as
    /// `move |order: &Order| orders.prepare().args(&[&order.user]).admit()`.
    pub fn from_fn<Request, F>(admit: F) -> ResourceLayer<F>
    where
        F: Fn(&Request) -> Result<Admission, Blocked>,
    {
        ResourceLayer { admit, classify: Errors }
    }
}

impl<A, C> ResourceLayer<A, C> {
    /// For an HTTP or gRPC client: counts a 5xx response as a failure too.
    pub fn http(self) -> ResourceLayer<A, HttpFailures> {
        ResourceLayer { admit: self.admit, classify: HttpFailures }
    }

    /// Decides by a closure which results count against circuit breakers.
    pub fn failure_if<T, E, F: Fn(&Result<T, E>) -> bool>(
        self,
        classify: F,
    ) -> ResourceLayer<A, F> {
        ResourceLayer { admit: self.admit, classify }
    }
}

impl<S, A: Clone, C: Clone> Layer<S> for ResourceLayer<A, C> {
    type Service = ResourceService<S, A, C>;

    fn layer(&self, inner: S) -> Self::Service {
        ResourceService { inner, layer: self.clone() }
    }
}

/// The service of a [`ResourceLayer`].
#[derive(Clone, Debug)]
pub struct ResourceService<S, A = Resource, C = Errors> {
    inner: S,
    layer: ResourceLayer<A, C>,
}

impl<S, A, C, Request> Service<Request> for ResourceService<S, A, C>
where
    S: Service<Request, Error: Into<BoxError>> + Clone,
    A: Admit<Request>,
    C: Classify<S::Response, S::Error> + Clone,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = ResourceFuture<S, C, Request>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let state = match self.layer.admit.admit(&request) {
            Ok(Admission::Now(entry)) => State::start(entry, &mut self.inner, request),
            Ok(Admission::Queued(queued)) => {
                let call = Some((take_ready(&mut self.inner), request));
                State::Waiting { turn: queued.into_future(), call }
            }
            Err(blocked) => State::Refused { blocked },
        };
        ResourceFuture { state, classify: self.layer.classify.clone() }
    }
}

/// Takes the service that was polled ready, for a request that will call it later.
pub(crate) fn take_ready<S: Clone>(service: &mut S) -> S {
    let fresh = service.clone();
    mem::replace(service, fresh)
}

pin_project! {
    /// The future of a [`ResourceService`].
    pub struct ResourceFuture<S, C, Request>
    where
        S: Service<Request>,
    {
        #[pin]
        state: State<S, Request>,
        classify: C,
    }
}

pin_project! {
    #[project = StateProjection]
    enum State<S, Request>
    where
        S: Service<Request>,
    {
        Waiting { #[pin] turn: Turn, call: Option<(S, Request)> },
        Running { #[pin] future: S::Future, entry: Entry, deadline: Option<Deadline> },
        Refused { blocked: Blocked },
        Done,
    }
}

impl<S: Service<Request>, Request> State<S, Request> {
    fn start(mut entry: Entry, service: &mut S, request: Request) -> Self {
        entry.cancel_on_drop();
        let deadline = Deadline::of(&entry);
        Self::Running { future: entry.run(|| service.call(request)), entry, deadline }
    }
}

impl<S, C, Request> Future for ResourceFuture<S, C, Request>
where
    S: Service<Request, Error: Into<BoxError>>,
    C: Classify<S::Response, S::Error>,
{
    type Output = Result<S::Response, BoxError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        loop {
            match this.state.as_mut().project() {
                StateProjection::Waiting { turn, call } => {
                    let entry = ready!(turn.poll(cx));
                    let (mut service, request) = call.take().expect("polled after a panic");
                    this.state.set(match entry {
                        Ok(entry) => State::start(entry, &mut service, request),
                        Err(blocked) => State::Refused { blocked },
                    });
                }
                StateProjection::Running { future, entry, deadline } => {
                    let (failed, result) = match (entry.poll(|| future.poll(cx)), deadline) {
                        (Poll::Ready(result), _) => {
                            (this.classify.is_failure(&result), result.map_err(Into::into))
                        }
                        (_, Some(deadline)) => (true, Err(ready!(deadline.poll(cx)).into())),
                        (_, None) => return Poll::Pending,
                    };
                    entry.record(match &result {
                        _ if !failed => Outcome::Success,
                        Ok(response) => this.classify.kind(response),
                        Err(error) => Outcome::of_error(&**error),
                    });
                    this.state.set(State::Done);
                    return Poll::Ready(result);
                }
                StateProjection::Refused { blocked } => {
                    return Poll::Ready(Err(blocked.clone().into()));
                }
                StateProjection::Done => panic!("polled after completion"),
            }
        }
    }
}

impl<S: Service<Request>, C, Request> fmt::Debug for ResourceFuture<S, C, Request> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResourceFuture").finish_non_exhaustive()
    }
}
