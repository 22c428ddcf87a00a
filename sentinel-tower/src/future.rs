use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use pin_project_lite::pin_project;
use sentinel_core::{Blocked, Turn};
use sentinel_http::{Ending, Exchange, HeaderText, Judged, QuotaHeaders, Rejection};
use tower_service::Service;

use crate::body::grpc_ending;
use crate::hooks::{Answer, BlockHandler};
use crate::{Failure, Fallback, ResponseBody};

/// A fallback, with the head of the request that it may have to answer.
type Standby<E> = Option<Box<(Fallback<E>, Parts)>>;

/// What a queued request needs once it has its turn, or is refused after all.
type Waiter<S, B> = (S, Request<B>, Option<BlockHandler>);

pin_project! {
    /// The future of a [`SentinelService`](crate::SentinelService). It owns the request's slot, so
    /// dropping it frees that.
    pub struct ResponseFuture<S, B>
    where
        S: Service<Request<B>>,
    {
        #[pin]
        state: State<S::Future, Waiter<S, B>>,
        exchange: Option<Exchange>,
        quota: QuotaHeaders,
        fallback: Standby<S::Error>,
    }
}

pin_project! {
    #[project = StateProjection]
    pub(crate) enum State<F, C> {
        // Boxed, so that the requests that do not queue need not carry room for it.
        Waiting { turn: Pin<Box<Turn>>, call: Option<Box<C>> },
        Running { #[pin] future: F },
        Rejecting { rejection: Rejection },
        Answering { answer: Answer },
    }
}

impl<F, C> State<F, C> {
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
        state: State<S::Future, Waiter<S, B>>,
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
            let mut result = ready!(exchange.poll(|| future.poll(cx)));
            let next = match (judge(&result, exchange), this.fallback.take()) {
                (Judged::Replace(rejection), _) => State::Rejecting { rejection },
                (Judged::Failed, Some(standby)) => {
                    let (Fallback(fallback), request) = *standby;
                    let failure = result
                        .map_or_else(Failure::Error, |it| Failure::Response(it.into_parts().0));
                    State::Answering { answer: fallback(request, failure) }
                }
                _ => {
                    if let Ok(response) = &mut result {
                        this.quota.drain(|name, value| append(response.headers_mut(), name, value));
                    }
                    let exchange = this.exchange.take();
                    let wrap = |body| ResponseBody::inner(body, exchange);
                    return Poll::Ready(result.map(|response| response.map(wrap)));
                }
            };
            *this.exchange = None;
            this.state.set(next);
        }
        self.poll_otherwise(cx)
    }
}

impl<S, ReqBody, ResBody> ResponseFuture<S, ReqBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ResBody: Body,
{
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
                this.state.set(match turn.map(|entry| exchange.start(entry)) {
                    Ok(()) => State::Running { future: exchange.run(|| service.call(request)) },
                    Err(blocked) => {
                        State::refusing(exchange.reject(blocked), request.into_parts().0, &on_block)
                    }
                });
                return self.poll(cx);
            }
            (StateProjection::Rejecting { rejection }, _) => reject(rejection),
            (StateProjection::Answering { answer }, _) => ready!(answer.as_mut().poll(cx)),
            _ => panic!("polled after completion"),
        };
        this.quota.drain(|name, value| append(response.headers_mut(), name, value));
        Poll::Ready(Ok(response.map(ResponseBody::own)))
    }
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
