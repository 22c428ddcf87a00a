use std::net::{IpAddr, SocketAddr};

use http::HeaderValue;
use http::request::Parts;
use http::uri::Authority;
use sentinel_http::{RequestView, Route};

pub(crate) struct View<'a>(pub(crate) &'a Parts);

impl RequestView for View<'_> {
    type Native = Parts;

    fn native(&self) -> &Parts {
        self.0
    }

    #[inline]
    fn method(&self) -> &str {
        self.0.method.as_str()
    }

    #[inline]
    fn path(&self) -> &str {
        // A nested router sees its URI without the prefix, but its route with it.
        #[cfg(feature = "axum")]
        if let Some(original) = self.0.extensions.get::<axum::extract::OriginalUri>() {
            return original.path();
        }
        self.0.uri.path()
    }

    fn query(&self) -> Option<&str> {
        self.0.uri.query()
    }

    fn authority(&self) -> Option<&str> {
        self.0.uri.authority().map(Authority::as_str)
    }

    #[inline]
    fn headers(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.headers.get_all(name).into_iter().map(HeaderValue::as_bytes)
    }

    #[inline]
    fn peer(&self) -> Option<IpAddr> {
        let extensions = &self.0.extensions;
        #[cfg(feature = "axum")]
        if let Some(peer) = extensions.get::<axum::extract::ConnectInfo<SocketAddr>>() {
            return Some(peer.ip());
        }
        #[cfg(feature = "tonic")]
        if let Some(connection) = extensions.get::<tonic::transport::server::TcpConnectInfo>() {
            return connection.remote_addr().map(|peer| peer.ip());
        }
        extensions.get().map(SocketAddr::ip)
    }

    #[inline]
    fn route(&self) -> Option<Route<'_>> {
        #[cfg(feature = "axum")]
        if let Some(route) = self.0.extensions.get::<axum::extract::MatchedPath>() {
            return Some(Route { template: route.as_str().into(), certain: true });
        }
        None
    }
}
