//! Tower's part in serving a request.

use std::fmt;
use std::future::ready;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use sentinel_core::Blocked;
use sentinel_http::{
    Adapter, Ending, Exchange, HeaderText, Judged, Rejection, Reply, Returned, Serving, Setback,
};
use tower_service::Service;

use crate::body::grpc_ending;
use crate::hooks::{Answer, BlockHandler};
use crate::view::head_of;
use crate::{Failure, Fallback, ResponseBody};

/// The future of a [`SentinelService`](crate::SentinelService). It owns the request's slot, so
/// dropping it frees that.
pub type ResponseFuture<S, B> = Serving<Tower<S, B>>;

/// Serves a request with the body `B` through the service `S`.
pub struct Tower<S: Service<Request<B>>, B> {
    /// The layer's fallback, with the head of the request that it may have to answer.
    fallback: Option<Box<(Fallback<S::Error>, Parts)>>,
    request: PhantomData<fn(B)>,
}

impl<S: Service<Request<B>>, B> Tower<S, B> {
    #[inline]
    pub(crate) fn new(fallback: Option<&Fallback<S::Error>>, request: &Request<B>) -> Self {
        let fallback =
            fallback.map(|fallback| Box::new((fallback.clone(), head_of(request, true))));
        Self { fallback, request: PhantomData }
    }
}

impl<S, ReqBody, ResBody> Adapter for Tower<S, ReqBody>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>>,
    ResBody: Body,
{
    type Future = S::Future;
    type Waiter = (S, Request<ReqBody>, Option<BlockHandler>);
    type Refused = (Parts, Option<BlockHandler>);
    type Answer = Answer;
    type Output = Result<Response<ResponseBody<ResBody>>, S::Error>;

    fn call((mut service, request, _): Self::Waiter) -> S::Future {
        service.call(request)
    }

    fn refuse((_, request, on_block): Self::Waiter) -> Self::Refused {
        (request.into_parts().0, on_block)
    }

    #[inline]
    fn judge(returned: &Returned<Self>, exchange: &mut Exchange) -> Judged {
        let ending = match returned {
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

    fn show(returned: &Returned<Self>, exchange: &mut Exchange) {
        if let Ok(response) = returned {
            exchange.see_head(response.status().as_u16(), || response.headers().clone());
            exchange.see_body(&[], response.body().is_end_stream());
        }
    }

    fn answer(
        &mut self,
        setback: Setback<Self>,
        rescued: Option<Reply>,
    ) -> ControlFlow<Answer, Returned<Self>> {
        ControlFlow::Break(match (rescued, setback, self.fallback.take().map(|it| *it)) {
            (Some(reply), ..) | (_, Setback::TimedOut(reply), None) => Box::pin(ready(reply)),
            (_, Setback::Refused(rejection, (head, Some(on_block))), _) => {
                on_block(head, rejection.into_blocked())
            }
            (
                _,
                Setback::Refused(rejection, _) | Setback::Ended(_, Judged::Replace(rejection)),
                _,
            ) => Box::pin(ready(reject(&rejection))),
            (_, Setback::TimedOut(reply), Some((Fallback(hook), head))) => {
                hook(head, Failure::Response(reply.into_parts().0))
            }
            (_, Setback::Ended(returned, Judged::Failed), Some((Fallback(hook), head))) => {
                let failed = |response: Response<_>| Failure::Response(response.into_parts().0);
                hook(head, returned.map_or_else(Failure::Error, failed))
            }
            (_, Setback::Ended(returned, _), _) => return ControlFlow::Continue(returned),
        })
    }

    #[inline(always)]
    fn deliver(returned: Returned<Self>, exchange: Option<Exchange>) -> Self::Output {
        returned.map(|response| response.map(|body| ResponseBody::inner(body, exchange)))
    }

    fn deliver_own(response: Reply) -> Self::Output {
        Ok(response.map(ResponseBody::own))
    }

    fn append(output: &mut Self::Output, name: &'static str, value: HeaderText) {
        if let Ok(response) = output {
            append(response.headers_mut(), name, value);
        }
    }
}

fn reject(rejection: &Rejection) -> Response<Bytes> {
    respond(rejection.status(), rejection.body(), |add| rejection.headers(add))
}

pub(crate) fn respond(
    status: u16,
    body: Vec<u8>,
    headers: impl FnOnce(&mut dyn FnMut(&'static str, HeaderText)),
) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status.try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    headers(&mut |name, value| append(response.headers_mut(), name, value));
    response
}

#[inline]
fn append(headers: &mut HeaderMap, name: &'static str, value: HeaderText) {
    if let Some(value) = value.convert(HeaderValue::from_static) {
        headers.append(HeaderName::from_static(name), value);
    }
}

impl<S: Service<Request<B>>, B> fmt::Debug for Tower<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tower").finish_non_exhaustive()
    }
}
