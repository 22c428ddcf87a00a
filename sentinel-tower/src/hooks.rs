//! The application's own answers to blocks and failures.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use http::{Response, StatusCode, request, response};
use http_body::Body;
use http_body_util::BodyExt;
use sentinel_core::Blocked;

/// A response of the layer's own, on its way. No other pays for the box.
pub(crate) type Answer = Pin<Box<dyn Future<Output = Response<Bytes>> + Send>>;

pub(crate) type Hook<T> = Arc<dyn Fn(request::Parts, T) -> Answer + Send + Sync>;

pub(crate) type BlockHandler = Hook<Blocked>;

/// Reads the hook's body whole, so that it need not have the type of the inner service's.
pub(crate) fn hook<T, A, B>(
    hook: impl Fn(request::Parts, T) -> A + Send + Sync + 'static,
) -> Hook<T>
where
    A: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data: Send> + Send + 'static,
{
    Arc::new(move |request, cause| {
        let answer = hook(request, cause);
        Box::pin(async move {
            let (mut head, body) = answer.await.into_parts();
            let body = body.collect().await.map(http_body_util::Collected::to_bytes);
            if body.is_err() {
                head.status = StatusCode::INTERNAL_SERVER_ERROR;
                head.headers.clear();
            }
            Response::from_parts(head, body.unwrap_or_default())
        })
    })
}

/// What a fallback stands in for.
#[derive(Debug)]
pub enum Failure<E> {
    /// A response that counts as a failure, without its body.
    Response(response::Parts),
    /// The inner service's error.
    Error(E),
}

/// A layer's fallback for services that fail with `E`.
pub struct Fallback<E>(pub(crate) Hook<Failure<E>>);

/// Leaves failures as they are.
#[derive(Clone, Copy, Debug)]
pub struct NoFallback;

/// Either [`Fallback`] or [`NoFallback`], which fits every error type.
pub trait OnFailure<E>: Clone {
    /// The fallback, if there is one.
    fn fallback(&self) -> Option<&Fallback<E>>;
}

impl<E> OnFailure<E> for NoFallback {
    #[inline]
    fn fallback(&self) -> Option<&Fallback<E>> {
        None
    }
}

impl<E> OnFailure<E> for Fallback<E> {
    fn fallback(&self) -> Option<&Self> {
        Some(self)
    }
}

impl<E> Clone for Fallback<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<E> fmt::Debug for Fallback<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fallback").finish_non_exhaustive()
    }
}
