use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{HeaderMap, HeaderName, HeaderValue};
use actix_web::{Error, HttpResponse};
use pin_project_lite::pin_project;
use sentinel_core::{Blocked, Turn};
use sentinel_http::{Ending, Exchange, HeaderText, Judged, QuotaHeaders, Rejection};

use crate::middleware::{Answer, Hook};
use crate::{Failure, ResponseBody};

/// What a queued request needs once it has its turn, or is refused after all.
type Waiter<S> = (Rc<S>, ServiceRequest, Option<Hook<Blocked>>);

pin_project! {
    /// The future of a [`SentinelService`](crate::SentinelService). It owns the request's slot, so
    /// dropping it frees that.
    pub struct ResponseFuture<S>
    where
        S: Service<ServiceRequest>,
    {
        #[pin]
        state: State<S::Future, S>,
        exchange: Option<Exchange>,
        quota: QuotaHeaders,
        fallback: Option<Hook<Failure>>,
    }
}

pin_project! {
    #[project = StateProjection]
    pub(crate) enum State<F, S> {
        // Boxed, so that the requests that do not queue need not carry room for it.
        Waiting { turn: Pin<Box<Turn>>, call: Option<Box<Waiter<S>>> },
        Running { #[pin] future: F },
        Rejecting { response: Option<ServiceResponse> },
        Answering { answer: Answer },
    }
}

impl<F, S> State<F, S> {
    pub(crate) fn refusing(
        rejection: Rejection,
        request: ServiceRequest,
        on_block: &Option<Hook<Blocked>>,
    ) -> Self {
        match on_block {
            Some(handler) => Self::Answering {
                answer: handler(request.into_parts().0, rejection.into_blocked()),
            },
            None => Self::Rejecting { response: Some(request.into_response(reject(&rejection))) },
        }
    }
}

impl<S: Service<ServiceRequest>> ResponseFuture<S> {
    #[inline]
    pub(crate) fn new(
        state: State<S::Future, S>,
        exchange: Option<Exchange>,
        quota: QuotaHeaders,
        fallback: Option<Hook<Failure>>,
    ) -> Self {
        Self { state, exchange, quota, fallback }
    }
}

impl<S, B> Future for ResponseFuture<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
    B: MessageBody,
{
    type Output = Result<ServiceResponse<ResponseBody<B>>, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let own = |response: ServiceResponse| response.map_body(|_, body| ResponseBody::own(body));
        let mut response = loop {
            let next = match (this.state.as_mut().project(), &mut *this.exchange) {
                (StateProjection::Running { future }, Some(exchange)) => {
                    let result = ready!(exchange.poll(|| future.poll(cx)));
                    let judged = judge(&result, exchange);
                    let exchange = this.exchange.take();
                    match (result?, judged, &*this.fallback) {
                        (response, Judged::Replace(rejection), _) => {
                            break own(response.into_response(reject(&rejection)));
                        }
                        (response, Judged::Failed, Some(fallback)) => {
                            let (request, response) = response.into_parts();
                            State::Answering { answer: fallback(request, response.drop_body()) }
                        }
                        (response, ..) => {
                            break response.map_body(|_, body| ResponseBody::inner(body, exchange));
                        }
                    }
                }
                (StateProjection::Waiting { turn, call }, Some(exchange)) => {
                    let turn = ready!(turn.as_mut().poll(cx));
                    let (service, request, on_block) = *call.take().expect("polled after a panic");
                    match turn.map(|entry| exchange.start(entry)) {
                        Ok(()) => State::Running { future: exchange.run(|| service.call(request)) },
                        Err(blocked) => {
                            State::refusing(exchange.reject(blocked), request, &on_block)
                        }
                    }
                }
                (StateProjection::Rejecting { response }, _) => {
                    break own(response.take().expect("polled after completion"));
                }
                (StateProjection::Answering { answer }, _) => {
                    break own(ready!(answer.as_mut().poll(cx)));
                }
                (_, None) => panic!("polled after completion"),
            };
            this.state.set(next);
        };
        this.quota.drain(|name, value| append(response.headers_mut(), name, value));
        Poll::Ready(Ok(response))
    }
}

#[inline]
fn judge<B>(result: &Result<ServiceResponse<B>, Error>, exchange: &mut Exchange) -> Judged {
    // An actix error knows its status, and a 401 from middleware further in is no failure.
    let status = result
        .as_ref()
        .map_or_else(|it| it.as_response_error().status_code(), ServiceResponse::status);
    if let Ok(response) = result
        && status.is_client_error()
        && let Some(blocked) = response.response().extensions().get::<Blocked>()
    {
        return exchange.end_with_block(blocked);
    }
    exchange.end(Ending::Status(status.as_u16()))
}

fn reject(rejection: &Rejection) -> HttpResponse {
    let status = StatusCode::from_u16(rejection.status()).unwrap_or(StatusCode::TOO_MANY_REQUESTS);
    let mut response = HttpResponse::with_body(status, BoxBody::new(rejection.body()));
    rejection.headers(|name, value| append(response.headers_mut(), name, value));
    response
}

#[inline]
pub(crate) fn append(headers: &mut HeaderMap, name: &'static str, value: HeaderText) {
    if let Some(value) = value.convert(HeaderValue::from_static) {
        headers.append(HeaderName::from_static(name), value);
    }
}

impl<S: Service<ServiceRequest>> fmt::Debug for ResponseFuture<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").field("exchange", &self.exchange).finish_non_exhaustive()
    }
}
