use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use http::request::Parts;
use ipnet::IpNet;
use sentinel_core::{Context, Reason};

use crate::client_ip::{Proxies, contains};
use crate::exchange::Judging;
use crate::fallback::Handler;
use crate::view::header;
use crate::{Ending, Reply, RequestView, Trouble};

type Extract<R, T> = Arc<dyn Fn(&R) -> T + Send + Sync>;

/// How a middleware reads requests and answers blocks. `R` is the framework's request.
///
/// ```
/// # type Options = sentinel_http::Options<()>;
/// let options = Options::new()
///     .trust_proxies(["10.0.0.0/8".parse()?])
///     .origin_header("x-app")
///     .exempt_path("/health")
///     .exempt_method("OPTIONS")
///     .rate_limit_headers();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Options<R: ?Sized> {
    pub(crate) routes: Vec<String>,
    pub(crate) resource: Option<Extract<R, Option<String>>>,
    pub(crate) keys: Vec<(String, Extract<R, Option<String>>)>,
    origin: Option<OriginFrom<R>>,
    peer: Option<Extract<R, Option<IpAddr>>>,
    proxies: Proxies,
    exemptions: Vec<Exemption<R>>,
    pub(crate) judging: Option<Arc<Judging>>,
    pub(crate) rate_limit_headers: bool,
    pub(crate) handlers: Vec<(String, Handler)>,
}

enum OriginFrom<R: ?Sized> {
    Header(String),
    Closure(Extract<R, Option<String>>),
}

enum Exemption<R: ?Sized> {
    Path(String),
    Method(String),
    Origin(String),
    Clients(Vec<IpNet>),
    Closure(Extract<R, bool>),
}

impl<R: ?Sized> Options<R> {
    /// The defaults: resources named by route, no origin, no trusted proxy and no exemption.
    pub fn new() -> Self {
        Self {
            routes: Vec::new(),
            resource: None,
            keys: Vec::new(),
            origin: None,
            peer: None,
            proxies: Proxies::default(),
            exemptions: Vec::new(),
            judging: None,
            rate_limit_headers: false,
            handlers: Vec::new(),
        }
    }

    /// Declares route templates where no router names them, as in plain hyper or tonic. Routes
    /// that a rule names are known without this.
    pub fn routes(mut self, templates: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.routes.extend(templates.into_iter().map(Into::into));
        self
    }

    /// Names resources by a closure instead of by route, wherever it gives a name.
    pub fn resource(self, name: impl Fn(&R) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { resource: Some(Arc::new(name)), ..self }
    }

    /// Provides the key that rules call `custom:NAME`. It runs only for such rules.
    pub fn key(
        mut self,
        name: &str,
        key: impl Fn(&R) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.keys.insert(0, (name.into(), Arc::new(key)));
        self
    }

    /// Takes the calling application from a header, which any client can set.
    pub fn origin_header(self, name: &str) -> Self {
        Self { origin: Some(OriginFrom::Header(name.to_ascii_lowercase())), ..self }
    }

    /// Takes the calling application from a closure.
    pub fn origin(self, origin: impl Fn(&R) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { origin: Some(OriginFrom::Closure(Arc::new(origin))), ..self }
    }

    /// Takes the connection's peer address from a closure instead of from the framework.
    pub fn peer(self, peer: impl Fn(&R) -> Option<IpAddr> + Send + Sync + 'static) -> Self {
        Self { peer: Some(Arc::new(peer)), ..self }
    }

    /// Believes what these peers say of the client's address.
    pub fn trust_proxies(mut self, proxies: impl IntoIterator<Item = IpNet>) -> Self {
        self.proxies.trust(proxies);
        self
    }

    /// The header that trusted proxies write: `X-Forwarded-For` by default, or such as `Forwarded`
    /// or `X-Real-IP`. No other is read.
    pub fn forwarding_header(mut self, name: &str) -> Self {
        self.proxies.read_header(name);
        self
    }

    /// Lets a path or route through unchecked and uncounted. A final `*` stands for any rest.
    pub fn exempt_path(self, path: &str) -> Self {
        self.exempt(Exemption::Path(path.into()))
    }

    /// Lets a method through unchecked and uncounted, such as `OPTIONS` for CORS preflights.
    pub fn exempt_method(self, method: &str) -> Self {
        self.exempt(Exemption::Method(method.to_ascii_uppercase()))
    }

    /// Lets a calling application through unchecked and uncounted.
    pub fn exempt_origin(self, origin: &str) -> Self {
        self.exempt(Exemption::Origin(origin.into()))
    }

    /// Lets clients at these addresses through unchecked and uncounted.
    pub fn exempt_clients(self, clients: impl IntoIterator<Item = IpNet>) -> Self {
        self.exempt(Exemption::Clients(clients.into_iter().collect()))
    }

    /// Lets the requests that a closure picks through unchecked and uncounted.
    pub fn exempt_if(self, picks: impl Fn(&R) -> bool + Send + Sync + 'static) -> Self {
        self.exempt(Exemption::Closure(Arc::new(picks)))
    }

    /// Decides what counts against circuit breakers, instead of [`Ending::is_failure`].
    pub fn failure_if(
        mut self,
        is_failure: impl Fn(Ending) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.judging_mut().is_failure = Some(Arc::new(is_failure));
        self
    }

    /// Answers blocks of one kind with another status.
    ///
    /// # Panics
    ///
    /// If `status` is not from 200 to 599.
    pub fn status(mut self, reason: Reason, status: u16) -> Self {
        assert!((200..600).contains(&status), "{status} is not a final HTTP status");
        self.judging_mut().statuses[reason as usize] = Some(status);
        self
    }

    /// Adds the IETF `RateLimit` and `RateLimit-Policy` headers to responses.
    pub fn rate_limit_headers(self) -> Self {
        Self { rate_limit_headers: true, ..self }
    }

    /// Provides the fallback that rules call `handler: NAME`. If it gives no reply, the next
    /// fallback is tried.
    ///
    /// ```
    /// # use sentinel_http::Reply;
    /// # type Options = sentinel_http::Options<()>;
    /// let options = Options::new().fallback_handler("bestsellers", async |request, _trouble| {
    ///     Some(Reply::new(format!("bestsellers instead of {}", request.uri.path()).into()))
    /// });
    /// ```
    pub fn fallback_handler<A: Future<Output = Option<Reply>> + Send + 'static>(
        mut self,
        name: &str,
        handler: impl Fn(Parts, Trouble) -> A + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Arc::new(move |head, trouble| Box::pin(handler(head, trouble)));
        self.handlers.push((name.into(), handler));
        self
    }

    fn judging_mut(&mut self) -> &mut Judging {
        Arc::make_mut(self.judging.get_or_insert_default())
    }

    fn exempt(mut self, exemption: Exemption<R>) -> Self {
        self.exemptions.push(exemption);
        self
    }

    #[inline]
    pub(crate) fn origin_of<'a>(
        &self,
        request: &'a impl RequestView<Native = R>,
    ) -> Option<Cow<'a, str>> {
        let from = self.origin.as_ref()?;
        // A checked caller is the origin already.
        if Context::with_current(|context| context.caller().is_some()) {
            return None;
        }
        match from {
            OriginFrom::Header(name) => header(request, name),
            OriginFrom::Closure(origin) => origin(request.native()).map(Cow::Owned),
        }
    }

    #[inline(always)]
    pub(crate) fn client_ip(&self, request: &impl RequestView<Native = R>) -> Option<IpAddr> {
        let peer =
            self.peer.as_ref().map_or_else(|| request.peer(), |peer| peer(request.native()))?;
        Some(self.proxies.client(peer, request))
    }

    #[inline]
    pub(crate) fn exempts(
        &self,
        request: &impl RequestView<Native = R>,
        route: &str,
        origin: &str,
    ) -> bool {
        self.exemptions.iter().any(|exemption| match exemption {
            Exemption::Path(path) => match path.strip_suffix('*') {
                Some(prefix) => request.path().strip_prefix(prefix).is_some_and(stays_inside),
                None => path == request.path() || path == route,
            },
            Exemption::Method(method) => method == request.method(),
            Exemption::Origin(name) if origin.is_empty() => {
                Context::with_current(|context| context.origin() == Some(name))
            }
            Exemption::Origin(name) => name == origin,
            Exemption::Clients(clients) => {
                self.client_ip(request).is_some_and(|client| contains(clients, client))
            }
            Exemption::Closure(picks) => picks(request.native()),
        })
    }
}

/// A server further on may resolve `..`, which must not lead out of an exempt folder.
pub(crate) fn stays_inside(rest: &str) -> bool {
    !percent_encoding::percent_decode_str(rest).decode_utf8_lossy().contains("..")
}

impl<R: ?Sized> Default for Options<R> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R: ?Sized> fmt::Debug for Options<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("proxies", &self.proxies).finish_non_exhaustive()
    }
}
