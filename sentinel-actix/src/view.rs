use std::net::IpAddr;

use actix_web::HttpRequest;
use actix_web::http::header::HeaderValue;
use sentinel_http::{RequestView, Route};

pub(crate) struct View<'a>(pub(crate) &'a HttpRequest);

impl RequestView for View<'_> {
    type Native = HttpRequest;

    fn native(&self) -> &HttpRequest {
        self.0
    }

    #[inline]
    fn method(&self) -> &str {
        self.0.method().as_str()
    }

    // Decoded as the router decodes it, or `/%6cogin` would be a way round a rule for `/login`.
    #[inline]
    fn path(&self) -> &str {
        self.0.match_info().as_str()
    }

    fn query(&self) -> Option<&str> {
        self.0.uri().query()
    }

    fn authority(&self) -> Option<&str> {
        Some(self.0.uri().authority()?.as_str())
    }

    #[inline]
    fn headers(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.headers().get_all(name).map(HeaderValue::as_bytes)
    }

    #[inline]
    fn peer(&self) -> Option<IpAddr> {
        self.0.peer_addr().map(|peer| peer.ip())
    }

    // Around an app or a scope the router has yet to run, and its map knows nothing of guards.
    #[inline]
    fn is_routed(&self) -> bool {
        self.0.match_info().unprocessed().is_empty()
    }

    #[inline]
    fn route(&self) -> Option<Route<'_>> {
        let template = self.is_routed().then(|| self.0.match_pattern()).flatten();
        let certain = template.is_some();
        let template = template.or_else(|| self.0.resource_map().match_pattern(self.path()))?;
        Some(Route::without_patterns(template, certain))
    }

    fn copy_head(&self, _: bool) -> Option<http::request::Parts> {
        crate::convert::head(self.0)
    }
}
