use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use actix_web::error::InternalError;
use actix_web::http::StatusCode;
use actix_web::http::header::{HeaderMap, HeaderName, HeaderValue};
use actix_web::{Error, HttpResponse};
use pin_project_lite::pin_project;
use sentinel_core::{Blocked, Turn};
use sentinel_http::{Ending, Exchange, HeaderText, Judged, QuotaHeaders, Rejection, Reply, Rescue};

use crate::middleware::{Answer, Hook};
use crate::{Failure, ResponseBody, convert};

/// What a queued request needs once it has its turn, or is refused after all.
type Waiter<S> = (Rc<S>, ServiceRequest, Option<Hook<Blocked>>);

/// What has become of a request that may need more than to be passed on.
pub(crate) enum Setback<R> {
    Refused(Rejection, ServiceRequest, Option<Hook<Blocked>>),
    Ended(Result<R, Error>, Judged),
    TimedOut(Reply),
}

pin_project! {
    /// The future of a [`SentinelService`](crate::SentinelService). It owns the request's slot, so
    /// dropping it frees that.
    pub struct ResponseFuture<S>
    where
        S: Service<ServiceRequest>,
    {
        #[pin]
        state: State<S::Future, S, S::Response>,
        exchange: Option<Exchange>,
        quota: QuotaHeaders,
        fallback: Option<Hook<Failure>>,
    }
}

pin_project! {
    #[project = StateProjection]
    pub(crate) enum State<F, S, R> {
        // Boxed, so that the requests that do not queue need not carry room for it.
        Waiting { turn: Pin<Box<Turn>>, call: Option<Box<Waiter<S>>> },
        Running { #[pin] future: F },
        Replying { result: Option<Result<ServiceResponse, Error>> },
        Answering { answer: Answer },
        Rescuing { attempt: Option<Box<(Rescue, Setback<R>)>> },
    }
}

impl<F, S, R> State<F, S, R> {
    pub(crate) fn rescuing(rescue: Rescue, otherwise: Setback<R>) -> Self {
        Self::Rescuing { attempt: Some(Box::new((rescue, otherwise))) }
    }

    pub(crate) fn refusing(
        rejection: Rejection,
        request: ServiceRequest,
        on_block: &Option<Hook<Blocked>>,
    ) -> Self {
        match on_block {
            Some(handler) => Self::Answering {
                answer: handler(request.into_parts().0, rejection.into_blocked()),
            },
            None => Self::Replying { result: Some(Ok(request.into_response(reject(&rejection)))) },
        }
    }
}

impl<S: Service<ServiceRequest>> ResponseFuture<S> {
    #[inline]
    pub(crate) fn new(
        state: State<S::Future, S, S::Response>,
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
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.as_mut().project();
        if let (StateProjection::Running { future }, Some(exchange)) =
            (this.state.as_mut().project(), &mut *this.exchange)
        {
            let Poll::Ready(result) = exchange.poll(|| future.poll(cx)) else {
                ready!(exchange.poll_deadline(cx));
                return self.time_out(cx);
            };
            return match judge(&result, exchange) {
                Judged::Fine if exchange.is_plain() => {
                    Poll::Ready(deliver(result, this.exchange.take(), this.quota))
                }
                judged => self.settle(Setback::Ended(result, judged), cx),
            };
        }
        self.poll_otherwise(cx)
    }
}

impl<S, B> ResponseFuture<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
    B: MessageBody,
{
    #[cold]
    fn time_out(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<<Self as Future>::Output> {
        let exchange = self.as_mut().project().exchange.as_mut();
        let reply = exchange.expect("a running request has its exchange").time_out();
        self.settle(Setback::TimedOut(reply), cx)
    }

    /// Tries the policy's fallbacks, then the middleware's hooks, then the default.
    #[inline(never)]
    fn settle(
        mut self: Pin<&mut Self>,
        setback: Setback<S::Response>,
        cx: &mut Context<'_>,
    ) -> Poll<<Self as Future>::Output> {
        let mut this = self.as_mut().project();
        let next = match (this.exchange.as_mut().and_then(Exchange::rescue), setback) {
            (Some(rescue), setback) => State::rescuing(rescue, setback),
            (_, Setback::Refused(rejection, request, hook)) => {
                State::refusing(rejection, request, &hook)
            }
            (_, Setback::TimedOut(reply)) => State::Replying { result: Some(Err(as_error(reply))) },
            (_, Setback::Ended(Ok(response), Judged::Replace(rejection))) => {
                State::Replying { result: Some(Ok(response.into_response(reject(&rejection)))) }
            }
            (_, Setback::Ended(Ok(response), Judged::Failed)) if let Some(hook) = this.fallback => {
                let (request, response) = response.into_parts();
                State::Answering { answer: hook(request, response.drop_body()) }
            }
            (_, Setback::Ended(result, _)) => {
                if let (Ok(response), Some(exchange)) = (&result, &mut *this.exchange) {
                    let size = response.response().body().size();
                    let headers = || convert::headers(response.headers());
                    exchange.see_head(response.status().as_u16(), headers);
                    exchange.see_body(&[], matches!(size, BodySize::None | BodySize::Sized(0)));
                }
                return Poll::Ready(deliver(result, this.exchange.take(), this.quota));
            }
        };
        this.state.set(next);
        *this.exchange = None;
        self.poll_otherwise(cx)
    }

    /// Every state but the running one, apart so that it costs that one nothing.
    #[inline(never)]
    fn poll_otherwise(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<<Self as Future>::Output> {
        let mut this = self.as_mut().project();
        let mut response = match (this.state.as_mut().project(), &mut *this.exchange) {
            (StateProjection::Waiting { turn, call }, Some(exchange)) => {
                let turn = ready!(turn.as_mut().poll(cx));
                let (service, request, on_block) = *call.take().expect("polled after a panic");
                if let Err(blocked) = turn.map(|entry| exchange.start(entry)) {
                    let rejection = exchange.reject(blocked);
                    return self.settle(Setback::Refused(rejection, request, on_block), cx);
                }
                this.state.set(State::Running { future: exchange.run(|| service.call(request)) });
                return self.poll(cx);
            }
            (StateProjection::Rescuing { attempt }, _) => {
                let (rescue, _) = attempt.as_deref_mut().expect("polled after completion");
                let reply = ready!(rescue.as_mut().poll(cx));
                let (_, setback) = *attempt.take().expect("the attempt was there");
                match reply {
                    Some(reply) => setback.answer(reply)?,
                    None => return self.settle(setback, cx),
                }
            }
            (StateProjection::Replying { result }, _) => {
                result.take().expect("polled after completion")?
            }
            (StateProjection::Answering { answer }, _) => ready!(answer.as_mut().poll(cx)),
            _ => panic!("polled after completion"),
        };
        this.quota.drain(|name, value| append(response.headers_mut(), name, value));
        Poll::Ready(Ok(response.map_body(|_, body| ResponseBody::own(body))))
    }
}

impl<B> Setback<ServiceResponse<B>> {
    fn answer(self, reply: Reply) -> Result<ServiceResponse, Error> {
        match self {
            Self::Refused(_, request, _) => Ok(request.into_response(convert::response(reply))),
            Self::Ended(Ok(response), _) => Ok(response.into_response(convert::response(reply))),
            Self::Ended(Err(_), _) | Self::TimedOut(_) => Err(as_error(reply)),
        }
    }
}

/// The only way to respond once the request has gone with its handler. A clone of the request
/// cannot be kept for this, as actix's router panics at one.
fn as_error(reply: Reply) -> Error {
    InternalError::from_response("the handler gave no response", convert::response(reply)).into()
}

#[inline(always)]
fn deliver<B>(
    result: Result<ServiceResponse<B>, Error>,
    exchange: Option<Exchange>,
    quota: &mut QuotaHeaders,
) -> Result<ServiceResponse<ResponseBody<B>>, Error> {
    let mut response = result?.map_body(|_, body| ResponseBody::inner(body, exchange));
    quota.drain(|name, value| append(response.headers_mut(), name, value));
    Ok(response)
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
