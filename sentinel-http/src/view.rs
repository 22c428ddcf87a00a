use std::borrow::Cow;
use std::net::IpAddr;

/// What Sentinel needs to see of a framework's request.
pub trait RequestView {
    /// The framework's own type, which the closures in [`Options`](crate::Options) get.
    type Native: ?Sized;

    /// The request as the framework has it.
    fn native(&self) -> &Self::Native;

    /// The method.
    fn method(&self) -> &str;

    /// The whole path, without the query, as the framework's router reads it.
    fn path(&self) -> &str;

    /// The query, still percent-encoded.
    fn query(&self) -> Option<&str>;

    /// The host in the request's target, where HTTP/2 puts it.
    fn authority(&self) -> Option<&str>;

    /// The values of a header, in order. The name is in lower case.
    fn headers(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]>;

    /// The address at the other end of the connection.
    fn peer(&self) -> Option<IpAddr>;

    /// Whether [`route`](Self::route) can be certain. If not, it is asked only where it matters.
    fn is_routed(&self) -> bool {
        true
    }

    /// The template of the route that serves the request.
    fn route(&self) -> Option<Route<'_>>;

    /// A copy of the head, with the whole target as the client has sent it, for when the handler
    /// has taken the request. Without one, only fallbacks that are all fixed answers work.
    fn copy_head(&self, _with_extensions: bool) -> Option<http::request::Parts> {
        None
    }
}

/// A framework's word on a request's route.
#[derive(Clone, Debug)]
pub struct Route<'a> {
    /// Such as `/users/{id}`.
    pub template: Cow<'a, str>,
    /// False if the router has yet to run and may still choose another route with a fitting path.
    pub certain: bool,
}

impl<'a> Route<'a> {
    /// A route whose template may hold actix's patterns. They are dropped, so that one rule fits
    /// every framework.
    #[inline]
    pub fn without_patterns(template: impl Into<Cow<'a, str>>, certain: bool) -> Self {
        Self { template: crate::template::plain(template.into()), certain }
    }
}

/// The first value of a header as text.
pub(crate) fn header<'a>(request: &'a impl RequestView, name: &str) -> Option<Cow<'a, str>> {
    request.headers(name).next().map(String::from_utf8_lossy)
}
