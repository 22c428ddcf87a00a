use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use sentinel_http::{Ending, Exchange};

pin_project! {
    /// The inner service's body, which holds the request's slot until it ends, or the layer's own.
    #[derive(Debug)]
    pub struct ResponseBody<B> {
        #[pin]
        inner: Option<B>,
        exchange: Option<Exchange>,
        // Boxed, because every response is moved again and again.
        own: Option<Box<Bytes>>,
    }
}

impl<B: Body> ResponseBody<B> {
    #[inline]
    pub(crate) fn inner(body: B, exchange: Option<Exchange>) -> Self {
        let exchange = exchange.filter(|_| !body.is_end_stream());
        Self { inner: Some(body), exchange, own: None }
    }
}

impl<B> ResponseBody<B> {
    pub(crate) fn own(own: Bytes) -> Self {
        Self { inner: None, exchange: None, own: (!own.is_empty()).then(|| own.into()) }
    }
}

impl<B> Default for ResponseBody<B> {
    fn default() -> Self {
        Self::own(Bytes::new())
    }
}

impl<B: Body<Data = Bytes>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    #[inline]
    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let this = self.project();
        let Some(mut inner) = this.inner.as_pin_mut() else {
            return Poll::Ready(this.own.take().map(|own| Ok(Frame::data(*own))));
        };
        let frame = ready!(match this.exchange {
            Some(exchange) => exchange.poll(|| inner.as_mut().poll_frame(cx)),
            None => inner.as_mut().poll_frame(cx),
        });
        // The slot is free before the last bytes leave, so the client's next request finds it so.
        let goes_on =
            matches!(&frame, Some(Ok(frame)) if frame.is_data()) && !inner.is_end_stream();
        if let Some(exchange) = this.exchange {
            match frame.as_ref().map(|frame| frame.as_ref().map(Frame::data_ref)) {
                Some(Ok(Some(data))) => exchange.see_body(data, !goes_on),
                None => exchange.see_body(&[], true),
                // Neither an error nor trailers could be played again.
                Some(_) => {}
            }
        }
        if let Some(mut exchange) = this.exchange.take_if(|_| !goes_on)
            && exchange.is_grpc()
        {
            let trailers = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.trailers_ref());
            exchange.end(trailers.and_then(grpc_ending).unwrap_or(Ending::Error));
        }
        Poll::Ready(frame)
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        self.inner.as_ref().map_or(self.own.is_none(), Body::is_end_stream)
    }

    #[inline]
    fn size_hint(&self) -> SizeHint {
        let own = || SizeHint::with_exact(self.own.as_ref().map_or(0, |own| own.len() as u64));
        self.inner.as_ref().map_or_else(own, Body::size_hint)
    }
}

pub(crate) fn grpc_ending(headers: &HeaderMap) -> Option<Ending> {
    headers.get("grpc-status").map(|status| Ending::from_grpc_status(status.as_bytes()))
}
