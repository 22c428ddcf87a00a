//! Between actix's HTTP types and those of the current `http` crate, in which fallbacks work.

use actix_web::body::BoxBody;
use actix_web::http::StatusCode;
use actix_web::http::header::HeaderMap;
use actix_web::{HttpRequest, HttpResponse};
use sentinel_http::Reply;

pub(crate) fn head(request: &HttpRequest) -> Option<http::request::Parts> {
    let copy = http::Request::builder().method(request.method().as_str());
    let (mut head, ()) = copy.uri(request.uri().to_string()).body(()).ok()?.into_parts();
    head.headers = headers(request.headers());
    Some(head)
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
