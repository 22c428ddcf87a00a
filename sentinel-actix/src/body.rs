use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use actix_web::body::{BodySize, BoxBody, EitherBody, MessageBody};
use actix_web::web::Bytes;
use pin_project_lite::pin_project;
use sentinel_http::Exchange;

pin_project! {
    /// The inner service's body, which holds the request's slot until it ends, or the middleware's
    /// own.
    #[derive(Debug)]
    pub struct ResponseBody<B> {
        #[pin]
        body: EitherBody<B>,
        exchange: Option<Exchange>,
    }
}

impl<B> ResponseBody<B> {
    #[inline]
    pub(crate) fn inner(body: B, exchange: Option<Exchange>) -> Self {
        Self { body: EitherBody::left(body), exchange }
    }

    pub(crate) fn own(body: BoxBody) -> Self {
        Self { body: EitherBody::right(body), exchange: None }
    }
}

impl<B: MessageBody + 'static> MessageBody for ResponseBody<B> {
    type Error = Box<dyn Error>;

    #[inline]
    fn size(&self) -> BodySize {
        self.body.size()
    }

    #[inline]
    fn poll_next(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Self::Error>>> {
        let this = self.project();
        let chunk = ready!(match this.exchange {
            Some(exchange) => exchange.poll(|| this.body.poll_next(cx)),
            None => this.body.poll_next(cx),
        });
        if let Some(exchange) = this.exchange {
            match &chunk {
                Some(Ok(bytes)) => exchange.see_body(bytes, false),
                None => exchange.see_body(&[], true),
                Some(Err(_)) => {}
            }
        }
        this.exchange.take_if(|_| !matches!(chunk, Some(Ok(_))));
        Poll::Ready(chunk.map(|chunk| chunk.map_err(Into::into)))
    }

    #[inline]
    fn try_into_bytes(self) -> Result<Bytes, Self> {
        let Self { body, exchange } = self;
        match (body.try_into_bytes(), exchange) {
            (Ok(bytes), Some(mut exchange)) => {
                exchange.see_body(&bytes, true);
                Ok(bytes)
            }
            (result, exchange) => result.map_err(|body| Self { body, exchange }),
        }
    }
}
