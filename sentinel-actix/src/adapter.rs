//! Actix's part in serving a request.

use std::fmt;
use std::future::ready;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::rc::Rc;

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use actix_web::error::InternalError;
use actix_web::http::StatusCode;
use actix_web::http::header::{HeaderMap, HeaderName, HeaderValue};
use actix_web::{Error, HttpResponse};
use sentinel_core::Blocked;
use sentinel_http::{
    Adapter, Ending, Exchange, HeaderText, Judged, Rejection, Reply, Returned, Serving, Setback,
};

use crate::middleware::{Answer, Hook};
use crate::{Failure, ResponseBody, convert};

/// The future of a [`SentinelService`](crate::SentinelService). It owns the request's slot, so
/// dropping it frees that.
pub type ResponseFuture<S> = Serving<Actix<S>>;

/// Serves a request through the service `S`.
pub struct Actix<S> {
    pub(crate) fallback: Option<Hook<Failure>>,
    pub(crate) service: PhantomData<Rc<S>>,
}

impl<S, B> Adapter for Actix<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
    B: MessageBody,
{
    type Future = S::Future;
    type Waiter = (Rc<S>, Self::Refused);
    type Refused = (ServiceRequest, Option<Hook<Blocked>>);
    type Answer = Answer;
    type Output = Result<ServiceResponse<ResponseBody<B>>, Error>;

    fn call((service, (request, _)): Self::Waiter) -> S::Future {
        service.call(request)
    }

    fn refuse((_, refused): Self::Waiter) -> Self::Refused {
        refused
    }

    #[inline]
    fn judge(returned: &Returned<Self>, exchange: &mut Exchange) -> Judged {
        // An actix error knows its status, and a 401 from middleware further in is no failure.
        let status = returned
            .as_ref()
            .map_or_else(|it| it.as_response_error().status_code(), ServiceResponse::status);
        if let Ok(response) = returned
            && status.is_client_error()
            && let Some(blocked) = response.response().extensions().get::<Blocked>()
        {
            return exchange.end_with_block(blocked);
        }
        exchange.end(Ending::Status(status.as_u16()))
    }

    fn show(returned: &Returned<Self>, exchange: &mut Exchange) {
        if let Ok(response) = returned {
            let size = response.response().body().size();
            exchange.see_head(response.status().as_u16(), || convert::headers(response.headers()));
            exchange.see_body(&[], matches!(size, BodySize::None | BodySize::Sized(0)));
        }
    }

    fn answer(
        &mut self,
        setback: Setback<Self>,
        rescued: Option<Reply>,
    ) -> ControlFlow<Answer, Returned<Self>> {
        let result = match (rescued, setback) {
            (Some(reply), Setback::Refused(_, (request, _))) => {
                Ok(request.into_response(convert::response(reply)))
            }
            (Some(reply), Setback::Ended(Ok(response), _)) => {
                Ok(response.into_response(convert::response(reply)))
            }
            (Some(reply), _) | (_, Setback::TimedOut(reply)) => Err(as_error(reply)),
            (_, Setback::Refused(rejection, (request, Some(on_block)))) => {
                return ControlFlow::Break(on_block(
                    request.into_parts().0,
                    rejection.into_blocked(),
                ));
            }
            (_, Setback::Refused(rejection, (request, None))) => {
                Ok(request.into_response(reject(&rejection)))
            }
            (_, Setback::Ended(Ok(response), Judged::Replace(rejection))) => {
                Ok(response.into_response(reject(&rejection)))
            }
            (_, Setback::Ended(Ok(response), Judged::Failed))
                if let Some(hook) = &self.fallback =>
            {
                let (request, response) = response.into_parts();
                return ControlFlow::Break(hook(request, response.drop_body()));
            }
            (_, Setback::Ended(returned, _)) => return ControlFlow::Continue(returned),
        };
        ControlFlow::Break(Box::pin(ready(result)))
    }

    #[inline(always)]
    fn deliver(returned: Returned<Self>, exchange: Option<Exchange>) -> Self::Output {
        Ok(returned?.map_body(|_, body| ResponseBody::inner(body, exchange)))
    }

    fn deliver_own(answered: Result<ServiceResponse, Error>) -> Self::Output {
        Ok(answered?.map_body(|_, body| ResponseBody::own(body)))
    }

    fn append(output: &mut Self::Output, name: &'static str, value: HeaderText) {
        if let Ok(response) = output {
            append(response.headers_mut(), name, value);
        }
    }
}

/// The only way to respond once the request has gone with its handler. A clone of the request
/// cannot be kept for this, as actix's router panics at one.
fn as_error(reply: Reply) -> Error {
    InternalError::from_response("the handler gave no response", convert::response(reply)).into()
}

fn reject(rejection: &Rejection) -> HttpResponse {
    respond(rejection.status(), rejection.body(), |add| rejection.headers(add))
}

pub(crate) fn respond(
    status: u16,
    body: Vec<u8>,
    headers: impl FnOnce(&mut dyn FnMut(&'static str, HeaderText)),
) -> HttpResponse {
    let status = status.try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = HttpResponse::with_body(status, BoxBody::new(body));
    headers(&mut |name, value| append(response.headers_mut(), name, value));
    response
}

#[inline]
fn append(headers: &mut HeaderMap, name: &'static str, value: HeaderText) {
    if let Some(value) = value.convert(HeaderValue::from_static) {
        headers.append(HeaderName::from_static(name), value);
    }
}

impl<S> fmt::Debug for Actix<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Actix").finish_non_exhaustive()
    }
}
