use std::rc::Rc;

use actix_web::Error;
use actix_web::body::MessageBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, forward_ready};
use sentinel_http::Decision;

use crate::future::{Setback, State};
use crate::view::View;
use crate::{ResponseBody, ResponseFuture, SentinelMiddleware};

/// The service of a [`SentinelMiddleware`].
#[derive(Debug)]
pub struct SentinelService<S> {
    pub(crate) inner: Rc<S>,
    pub(crate) middleware: SentinelMiddleware,
}

impl<S, B> Service<ServiceRequest> for SentinelService<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
    B: MessageBody,
{
    type Response = ServiceResponse<ResponseBody<B>>;
    type Error = Error;
    type Future = ResponseFuture<S>;

    forward_ready!(inner);

    #[inline]
    fn call(&self, request: ServiceRequest) -> Self::Future {
        let (decision, quota) = self.middleware.guard.check(&View(request.request()));
        let on_block = &self.middleware.on_block;
        let (state, exchange) = match decision {
            Decision::Pass(mut exchange) => {
                let future = exchange.run(|| self.inner.call(request));
                (State::Running { future }, Some(exchange))
            }
            Decision::Wait(exchange, queued) => {
                let call = (self.inner.clone(), request, on_block.clone());
                let turn = Box::pin(queued.into_future());
                (State::Waiting { turn, call: Some(call.into()) }, Some(exchange))
            }
            Decision::Block(rejection) => (State::refusing(rejection, request, on_block), None),
            Decision::FallBack(both) => {
                let (rescue, rejection) = *both;
                (
                    State::rescuing(rescue, Setback::Refused(rejection, request, on_block.clone())),
                    None,
                )
            }
        };
        ResponseFuture::new(state, exchange, quota, self.middleware.fallback.clone())
    }
}
