//! Between actix's HTTP types and those of the current `http` crate, in which fallbacks work.

use actix_web::HttpResponse;
use actix_web::body::BoxBody;
use actix_web::http::StatusCode;
use actix_web::http::header::HeaderMap;
use sentinel_http::{CopyHead, Reply};

use crate::view::View;

impl CopyHead for View<'_> {
    fn copy_head(&self) -> http::request::Parts {
        let (mut head, ()) = http::Request::new(()).into_parts();
        head.headers = headers(self.0.headers());
        let method = self.0.method().as_str().parse();
        // A request that cannot be copied must not pass for `GET /`, and have its response kept.
        (head.method, head.uri) = match (method, self.0.uri().to_string().parse()) {
            (Ok(method), Ok(uri)) => (method, uri),
            _ => (http::Method::TRACE, head.uri),
        };
        head
    }
}

pub(crate) fn headers(headers: &HeaderMap) -> http::HeaderMap {
    let pairs = headers.iter().filter_map(|(name, value)| {
        Some((name.as_str().parse().ok()?, value.as_bytes().try_into().ok()?))
    });
    pairs.collect::<http::HeaderMap>()
}

pub(crate) fn response(reply: Reply) -> HttpResponse {
    let (head, body) = reply.into_parts();
    let status = head.status.as_u16().try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = HttpResponse::with_body(status, BoxBody::new(body));
    for (name, value) in &head.headers {
        if let (Ok(name), Ok(value)) = (name.as_str().parse(), value.as_bytes().try_into()) {
            response.headers_mut().append(name, value);
        }
    }
    response
}
