use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use pin_project_lite::pin_project;
use sentinel_core::{Blocked, Turn};
use sentinel_http::{Ending, Exchange, HeaderText, Judged, QuotaHeaders, Rejection, Reply, Rescue};
use tower_service::Service;

use crate::body::grpc_ending;
use crate::hooks::{Answer, BlockHandler};
use crate::{Failure, Fallback, ResponseBody};

/// A fallback, with the head of the request that it may have to answer.
type Standby<E> = Option<Box<(Fallback<E>, Parts)>>;

/// What a queued request needs once it has its turn, or is refused after all.
type Waiter<S, B> = (S, Request<B>, Option<BlockHandler>);

type Returned<S, B> =
    Result<<S as Service<Request<B>>>::Response, <S as Service<Request<B>>>::Error>;

/// What has become of a request that may need more than to be passed on.
pub(crate) enum Setback<R> {
    Refused(Rejection, Parts, Option<BlockHandler>),
    Ended(R, Judged),
    TimedOut(Reply),
}

pin_project! {
    /// The future of a [`SentinelService`](crate::SentinelService). It owns the request's slot, so
    /// dropping it frees that.
    pub struct ResponseFuture<S, B>
    where
        S: Service<Request<B>>,
    {
        #[pin]
        state: State<S::Future, Waiter<S, B>, Returned<S, B>>,
        exchange: Option<Exchange>,
        quota: QuotaHeaders,
        fallback: Standby<S::Error>,
    }
}

pin_project! {
    #[project = StateProjection]
    pub(crate) enum State<F, C, R> {
        // Boxed, so that the requests that do not queue need not carry room for it.
        Waiting { turn: Pin<Box<Turn>>, call: Option<Box<C>> },
        Running { #[pin] future: F },
        Rejecting { rejection: Rejection },
        Answering { answer: Answer },
        Rescuing { attempt: Option<Box<(Rescue, Setback<R>)>> },
    }
}

impl<F, C, R> State<F, C, R> {
    pub(crate) fn rescuing(rescue: Rescue, otherwise: Setback<R>) -> Self {
        Self::Rescuing { attempt: Some(Box::new((rescue, otherwise))) }
    }

    pub(crate) fn refusing(
        rejection: Rejection,
        head: Parts,
        on_block: &Option<BlockHandler>,
    ) -> Self {
        match on_block {
            Some(handler) => Self::Answering { answer: handler(head, rejection.into_blocked()) },
            None => Self::Rejecting { rejection },
        }
    }
}

impl<S: Service<Request<B>>, B> ResponseFuture<S, B> {
    #[inline]
    pub(crate) fn new(
        state: State<S::Future, Waiter<S, B>, Returned<S, B>>,
        exchange: Option<Exchange>,
        quota: QuotaHeaders,
        fallback: Standby<S::Error>,
    ) -> Self {
        Self { state, exchange, quota, fallback }
    }
}

impl<S, ReqBody, ResBody> Future for ResponseFuture<S, ReqBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ResBody: Body,
{
    type Output = Result<Response<ResponseBody<ResBody>>, S::Error>;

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

impl<S, ReqBody, ResBody> ResponseFuture<S, ReqBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ResBody: Body,
{
    #[cold]
    fn time_out(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<<Self as Future>::Output> {
        let exchange = self.as_mut().project().exchange.as_mut();
        let reply = exchange.expect("a running request has its exchange").time_out();
        self.settle(Setback::TimedOut(reply), cx)
    }

    /// Tries the policy's fallbacks, then the layer's hooks, then the default.
    #[inline(never)]
    fn settle(
        mut self: Pin<&mut Self>,
        setback: Setback<Returned<S, ReqBody>>,
        cx: &mut Context<'_>,
    ) -> Poll<<Self as Future>::Output> {
        let mut this = self.as_mut().project();
        let answering = |standby: Box<(Fallback<_>, _)>, failure| {
            let (Fallback(fallback), request) = *standby;
            State::Answering { answer: fallback(request, failure) }
        };
        let next = match (this.exchange.as_mut().and_then(Exchange::rescue), setback) {
            (Some(rescue), setback) => State::rescuing(rescue, setback),
            (_, Setback::Refused(rejection, head, hook)) => State::refusing(rejection, head, &hook),
            (_, Setback::TimedOut(reply)) => match this.fallback.take() {
                Some(standby) => answering(standby, Failure::Response(reply.into_parts().0)),
                None => State::Answering { answer: Box::pin(std::future::ready(reply)) },
            },
            (_, Setback::Ended(_, Judged::Replace(rejection))) => State::Rejecting { rejection },
            (_, Setback::Ended(result, Judged::Failed)) if let Some(it) = this.fallback.take() => {
                let head = |response: Response<_>| Failure::Response(response.into_parts().0);
                answering(it, result.map_or_else(Failure::Error, head))
            }
            (_, Setback::Ended(result, _)) => {
                if let (Ok(response), Some(exchange)) = (&result, &mut *this.exchange) {
                    exchange.see_head(response.status().as_u16(), || response.headers().clone());
                    exchange.see_body(&[], response.body().is_end_stream());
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
                let (mut service, request, on_block) = *call.take().expect("polled after a panic");
                if let Err(blocked) = turn.map(|entry| exchange.start(entry)) {
                    let (rejection, head) = (exchange.reject(blocked), request.into_parts().0);
                    return self.settle(Setback::Refused(rejection, head, on_block), cx);
                }
                this.state.set(State::Running { future: exchange.run(|| service.call(request)) });
                return self.poll(cx);
            }
            (StateProjection::Rescuing { attempt }, _) => {
                let (rescue, _) = attempt.as_deref_mut().expect("polled after completion");
                match (ready!(rescue.as_mut().poll(cx)), attempt.take()) {
                    (None, Some(attempt)) => return self.settle(attempt.1, cx),
                    (reply, _) => reply.expect("the attempt was there"),
                }
            }
            (StateProjection::Rejecting { rejection }, _) => reject(rejection),
            (StateProjection::Answering { answer }, _) => ready!(answer.as_mut().poll(cx)),
            _ => panic!("polled after completion"),
        };
        this.quota.drain(|name, value| append(response.headers_mut(), name, value));
        Poll::Ready(Ok(response.map(ResponseBody::own)))
    }
}

#[inline(always)]
fn deliver<B: Body, E>(
    mut result: Result<Response<B>, E>,
    exchange: Option<Exchange>,
    quota: &mut QuotaHeaders,
) -> Result<Response<ResponseBody<B>>, E> {
    if let Ok(response) = &mut result {
        quota.drain(|name, value| append(response.headers_mut(), name, value));
    }
    result.map(|response| response.map(|body| ResponseBody::inner(body, exchange)))
}

#[inline]
fn judge<B, E>(result: &Result<Response<B>, E>, exchange: &mut Exchange) -> Judged {
    let ending = match result {
        Err(_) => Ending::Error,
        Ok(response) if exchange.is_grpc() && response.status() == StatusCode::OK => {
            let Some(ending) = grpc_ending(response.headers()) else {
                exchange.await_trailers();
                return Judged::Fine;
            };
            ending
        }
        Ok(response) => {
            if response.status().is_client_error()
                && let Some(blocked) = response.extensions().get::<Blocked>()
            {
                return exchange.end_with_block(blocked);
            }
            Ending::Status(response.status().as_u16())
        }
    };
    exchange.end(ending)
}

fn reject(rejection: &Rejection) -> Response<Bytes> {
    let mut response = Response::new(rejection.body().into());
    *response.status_mut() =
        StatusCode::from_u16(rejection.status()).unwrap_or(StatusCode::TOO_MANY_REQUESTS);
    rejection.headers(|name, value| append(response.headers_mut(), name, value));
    response
}

#[inline]
pub(crate) fn append(headers: &mut HeaderMap, name: &'static str, value: HeaderText) {
    if let Some(value) = value.convert(HeaderValue::from_static) {
        headers.append(HeaderName::from_static(name), value);
    }
}

impl<S: Service<Request<B>>, B> fmt::Debug for ResponseFuture<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").field("exchange", &self.exchange).finish_non_exhaustive()
    }
}
