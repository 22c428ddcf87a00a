use std::net::{IpAddr, SocketAddr};

use http::request::Parts;
use http::uri::Authority;
use http::{Extensions, HeaderMap, HeaderValue, Method, Request, Uri};
use sentinel_http::{RequestView, Route};

/// A request whatever its body, as the closures of [`Options`](crate::Options) get it.
pub trait Head: 'static {
    /// The method.
    fn method(&self) -> &Method;
    /// The target.
    fn uri(&self) -> &Uri;
    /// The headers.
    fn headers(&self) -> &HeaderMap;
    /// What layers further out have attached.
    fn extensions(&self) -> &Extensions;
}

impl<B: 'static> Head for Request<B> {
    fn method(&self) -> &Method {
        self.method()
    }

    fn uri(&self) -> &Uri {
        self.uri()
    }

    fn headers(&self) -> &HeaderMap {
        self.headers()
    }

    fn extensions(&self) -> &Extensions {
        self.extensions()
    }
}

impl Head for Parts {
    fn method(&self) -> &Method {
        &self.method
    }

    fn uri(&self) -> &Uri {
        &self.uri
    }

    fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    fn extensions(&self) -> &Extensions {
        &self.extensions
    }
}

pub(crate) struct View<'a, B>(pub(crate) &'a Request<B>);

impl<B: 'static> RequestView for View<'_, B> {
    type Native = dyn Head;

    fn native(&self) -> &Self::Native {
        self.0
    }

    #[inline]
    fn method(&self) -> &str {
        self.0.method().as_str()
    }

    #[inline]
    fn path(&self) -> &str {
        // A nested router sees its URI without the prefix, but its route with it.
        #[cfg(feature = "axum")]
        if let Some(original) = self.0.extensions().get::<axum::extract::OriginalUri>() {
            return original.path();
        }
        self.0.uri().path()
    }

    fn query(&self) -> Option<&str> {
        self.0.uri().query()
    }

    fn authority(&self) -> Option<&str> {
        self.0.uri().authority().map(Authority::as_str)
    }

    #[inline]
    fn headers(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.headers().get_all(name).into_iter().map(HeaderValue::as_bytes)
    }

    #[inline]
    fn peer(&self) -> Option<IpAddr> {
        let extensions = self.0.extensions();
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
        if let Some(route) = self.0.extensions().get::<axum::extract::MatchedPath>() {
            return Some(Route { template: route.as_str().into(), certain: true });
        }
        None
    }

    fn copy_head(&self, with_extensions: bool) -> Option<Parts> {
        let head = head_of(self.0, with_extensions);
        #[cfg(feature = "axum")]
        if let Some(original) = self.0.extensions().get::<axum::extract::OriginalUri>() {
            let mut whole = head;
            whole.uri = original.0.clone();
            return Some(whole);
        }
        Some(head)
    }
}

pub(crate) fn head_of<B>(request: &Request<B>, with_extensions: bool) -> Parts {
    let (mut head, ()) = Request::new(()).into_parts();
    (head.method, head.uri, head.version) =
        (request.method().clone(), request.uri().clone(), request.version());
    head.headers = request.headers().clone();
    if with_extensions {
        head.extensions = request.extensions().clone();
    }
    head
}
