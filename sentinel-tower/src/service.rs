use std::task::{Context, Poll};

use http::{Request, Response};
use http_body::Body;
use sentinel_http::{Decision, Serving};
use tower_service::Service;

use crate::adapter::Tower;
use crate::resource::take_ready;
use crate::view::View;
use crate::{NoFallback, OnFailure, ResponseBody, ResponseFuture, SentinelLayer};

/// The service of a [`SentinelLayer`].
#[derive(Clone, Debug)]
pub struct SentinelService<S, F = NoFallback> {
    pub(crate) inner: S,
    pub(crate) layer: SentinelLayer<F>,
}

impl<S, F, ReqBody, ResBody> Service<Request<ReqBody>> for SentinelService<S, F>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>> + Clone,
    F: OnFailure<S::Error>,
    ReqBody: 'static,
    ResBody: Body,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = S::Error;
    type Future = ResponseFuture<S, ReqBody>;

    // Nothing is reserved here: an idle connection keeps its service ready, and must hold no slot.
    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let (decision, quota) = self.layer.guard.check(&View(&request));
        let adapter = Tower::new(self.layer.on_failure.fallback(), &request);
        let on_block = &self.layer.on_block;
        match decision {
            Decision::Pass(mut exchange) => {
                let running = exchange.running();
                let future = self.inner.call(request);
                drop(running);
                Serving::running(adapter, quota, exchange, future)
            }
            Decision::Wait(exchange, queued) => {
                let waiter = (take_ready(&mut self.inner), request, on_block.clone());
                Serving::waiting(adapter, quota, exchange, *queued, waiter)
            }
            Decision::Block(rejection, rescue) => {
                let refused = (request.into_parts().0, on_block.clone());
                Serving::refused(adapter, quota, rejection, rescue, refused)
            }
        }
    }
}
