use std::task::{Context, Poll};

use http::{Request, Response};
use http_body::Body;
use sentinel_http::Decision;
use tower_service::Service;

use crate::future::State;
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
        let (head, body) = request.into_parts();
        let (decision, quota) = self.layer.guard.check(&View(&head));
        let fallback = self.layer.on_failure.fallback();
        let fallback = fallback.map(|fallback| Box::new((fallback.clone(), head.clone())));
        let on_block = &self.layer.on_block;
        let (state, exchange) = match decision {
            Decision::Pass(mut exchange) => {
                let future = exchange.run(|| self.inner.call(Request::from_parts(head, body)));
                (State::Running { future }, Some(exchange))
            }
            Decision::Wait(exchange, queued) => {
                let request = Request::from_parts(head, body);
                let call = (take_ready(&mut self.inner), request, on_block.clone());
                let turn = Box::pin(queued.into_future());
                (State::Waiting { turn, call: Some(call.into()) }, Some(exchange))
            }
            Decision::Block(rejection) => (State::refusing(rejection, head, on_block), None),
        };
        ResponseFuture::new(state, exchange, quota, fallback)
    }
}
