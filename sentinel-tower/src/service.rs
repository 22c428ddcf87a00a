use std::task::{Context, Poll};

use http::{Request, Response};
use http_body::Body;
use sentinel_http::Decision;
use tower_service::Service;

use crate::future::{Setback, State};
use crate::resource::take_ready;
use crate::view::{View, head_of};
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
        let fallback = self.layer.on_failure.fallback();
        let fallback = fallback.map(|fallback| Box::new((fallback.clone(), head_of(&request))));
        let on_block = &self.layer.on_block;
        match decision {
            Decision::Pass(mut exchange) => {
                let future = exchange.run(|| self.inner.call(request));
                ResponseFuture::new(State::Running { future }, Some(exchange), quota, fallback)
            }
            Decision::Wait(exchange, queued) => {
                let call = Some((take_ready(&mut self.inner), request, on_block.clone()).into());
                let state = State::Waiting { turn: Box::pin(queued.into_future()), call };
                ResponseFuture::new(state, Some(exchange), quota, fallback)
            }
            Decision::Block(rejection) => {
                let state = State::refusing(rejection, request.into_parts().0, on_block);
                ResponseFuture::new(state, None, quota, fallback)
            }
            Decision::FallBack(both) => {
                let (rescue, rejection) = *both;
                let setback = Setback::Refused(rejection, request.into_parts().0, on_block.clone());
                ResponseFuture::new(State::rescuing(rescue, setback), None, quota, fallback)
            }
        }
    }
}
