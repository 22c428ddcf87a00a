use std::marker::PhantomData;
use std::rc::Rc;

use actix_web::Error;
use actix_web::body::MessageBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, forward_ready};
use sentinel_http::{Decision, Serving};

use crate::adapter::Actix;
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
        let adapter = Actix { fallback: self.middleware.fallback.clone(), service: PhantomData };
        let on_block = &self.middleware.on_block;
        match decision {
            Decision::Pass(mut exchange) => {
                let running = exchange.running();
                let future = self.inner.call(request);
                drop(running);
                Serving::running(adapter, quota, exchange, future)
            }
            Decision::Wait(exchange, queued) => {
                let waiter = (self.inner.clone(), (request, on_block.clone()));
                Serving::waiting(adapter, quota, exchange, *queued, waiter)
            }
            Decision::Block(rejection, rescue) => {
                Serving::refused(adapter, quota, rejection, rescue, (request, on_block.clone()))
            }
        }
    }
}
