//! The time that a limit per client address adds to a request, in process and with no socket.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use actix_web::dev::{self, ServiceResponse};
use actix_web::test::{TestRequest, init_service};
use actix_web::{App, HttpResponse, web};
use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use axum::{Router, routing::get};
use governor::middleware::NoOpMiddleware;
use sentinel_actix::SentinelMiddleware;
use sentinel_benches::{Contestant, per_thread, pick, sentinel};
use sentinel_core::Sentinel;
use sentinel_tower::{Options, SentinelLayer};
use tokio::runtime::Runtime;
use tower::timeout::TimeoutLayer;
use tower::{Layer, Service};
use tower_governor::GovernorLayer;
use tower_governor::governor::GovernorConfigBuilder;
use tower_governor::key_extractor::PeerIpKeyExtractor;

use crate::Case;
use crate::peers::PLENTY;

static CLIENTS: LazyLock<Vec<SocketAddr>> = LazyLock::new(|| {
    let address = |client: u32| Ipv4Addr::from_bits(client.wrapping_mul(0x9E37_79B9));
    (0..1_000).map(|client| (address(client), 4_000).into()).collect()
});

/// A token bucket per address, and the status that a client gets after its first request.
#[derive(Clone, Copy)]
struct Bucket {
    tokens: u32,
    refill: Duration,
    status: u16,
}

type Headers = &'static [(&'static str, &'static str)];

const NO_HEADERS: Headers = &[];
const BROWSER: Headers = &[
    ("host", "shop.example"),
    ("user-agent", "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"),
    ("accept", "application/json"),
    ("accept-language", "en-GB,en;q=0.8"),
    ("accept-encoding", "gzip, br"),
    ("referer", "https://shop.example/"),
    ("connection", "keep-alive"),
    ("sec-fetch-mode", "cors"),
];

const AMPLE: Bucket = Bucket { tokens: PLENTY, refill: Duration::from_secs(1), status: 200 };
const EMPTY: Bucket = Bucket { tokens: 1, refill: Duration::from_hours(1), status: 429 };

impl Bucket {
    fn sentinel(self) -> Sentinel {
        self.sentinel_with("", "")
    }

    /// With more fields in the route's entry, and more entries.
    fn sentinel_with(self, fields: &str, entries: &str) -> Sentinel {
        let limit = format!(
            "rate: {}/{}s, key: ip, algorithm: token_bucket",
            self.tokens,
            self.refill.as_secs()
        );
        let entry = format!("match: /hello, limits: [{{ {limit} }}], {fields}");
        sentinel(&format!("resources: [{{ {entry} }}, {entries}]"))
    }

    fn tower_governor(self) -> GovernorConfigBuilder<PeerIpKeyExtractor, NoOpMiddleware> {
        let mut config = GovernorConfigBuilder::default();
        config.period(self.refill / self.tokens).burst_size(self.tokens);
        config
    }

    fn peer_layer(self) -> GovernorLayer<PeerIpKeyExtractor, NoOpMiddleware, Body> {
        GovernorLayer::new(self.tower_governor().finish().expect("valid"))
    }
}

pub(crate) fn tower() -> Case {
    around_hello(&SentinelLayer::new(&AMPLE.sentinel()), &AMPLE.peer_layer(), NO_HEADERS)
}

/// Whole requests, since a refused one never reaches the bare service.
pub(crate) fn tower_refusing() -> Case {
    let ours = SentinelLayer::new(&EMPTY.sentinel()).layer(Hello);
    let peer = drive_tower(EMPTY.peer_layer().layer(Hello), EMPTY.status, NO_HEADERS);
    let ours = drive_tower(ours, EMPTY.status, NO_HEADERS);
    Case { threads: &[1, 2], ours, peers: vec![("tower_governor", peer)], bare: None }
}

pub(crate) fn axum() -> Case {
    let router = || Router::new().route("/hello", get(async || "hello"));
    let drive = |router: Router| drive_tower(router.with_state(()), 200, BROWSER);
    Case {
        threads: &[1, 2],
        ours: drive(router().layer(SentinelLayer::new(&AMPLE.sentinel()))),
        peers: vec![("tower_governor", drive(router().layer(AMPLE.peer_layer())))],
        bare: Some(drive(router())),
    }
}

pub(crate) fn tower_with_quota_headers() -> Case {
    let ours = SentinelLayer::new(&AMPLE.sentinel()).options(Options::new().rate_limit_headers());
    let config = AMPLE.tower_governor().use_headers().finish().expect("valid");
    around_hello(&ours, &GovernorLayer::<_, _, Body>::new(config), BROWSER)
}

pub(crate) fn tower_with_timeout() -> Case {
    let ours = AMPLE.sentinel_with("breaker: { error_ratio: 0.5, timeout: 2s }", "");
    let peer = (AMPLE.peer_layer(), TimeoutLayer::new(Duration::from_secs(2)));
    around_hello(&SentinelLayer::new(&ours), &peer, BROWSER)
}

pub(crate) fn tower_with_fallback() -> Case {
    with_rules("fallback: { message: Busy }", "")
}

pub(crate) fn tower_beside_fallback() -> Case {
    with_rules("", "{ match: /other, fallback: { message: Busy } }")
}

pub(crate) fn tower_with_cache() -> Case {
    with_rules("fallback: { cached: {} }", "")
}

fn with_rules(fields: &str, entries: &str) -> Case {
    let ours = SentinelLayer::new(&AMPLE.sentinel_with(fields, entries));
    around_hello(&ours, &AMPLE.peer_layer(), BROWSER)
}

fn around_hello<L, B>(ours: &SentinelLayer, peer: &L, headers: Headers) -> Case
where
    L: Layer<Hello>,
    L::Service: Service<Request<Body>, Response = Response<B>> + Clone + Sync + 'static,
{
    Case {
        threads: &[1, 2],
        ours: drive_tower(ours.layer(Hello), 200, headers),
        peers: vec![("tower_governor", drive_tower(peer.layer(Hello), 200, headers))],
        bare: Some(drive_tower(Hello, 200, headers)),
    }
}

pub(crate) fn actix() -> Case {
    let bare = drive_actix(200, || init_service(App::new().configure(routes)));
    Case { bare: Some(bare), ..actix_with(AMPLE) }
}

pub(crate) fn actix_refusing() -> Case {
    actix_with(EMPTY)
}

#[derive(Clone)]
struct Hello;

impl Service<Request<Body>> for Hello {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Ready<Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        black_box(&request);
        drop(request);
        ready(Ok(Response::new(Body::empty())))
    }
}

fn routes(app: &mut web::ServiceConfig) {
    app.route("/hello", web::get().to(HttpResponse::Ok));
}

fn actix_with(bucket: Bucket) -> Case {
    let mut config = actix_governor::GovernorConfigBuilder::default();
    let config = config
        .period(bucket.refill / bucket.tokens)
        .burst_size(bucket.tokens)
        .finish()
        .expect("valid");
    let peer = move || {
        init_service(App::new().wrap(actix_governor::Governor::new(&config)).configure(routes))
    };
    let sentinel = bucket.sentinel();
    let ours =
        move || init_service(App::new().wrap(SentinelMiddleware::new(&sentinel)).configure(routes));
    let peers = vec![("actix-governor", drive_actix(bucket.status, peer))];
    Case { threads: &[1, 2], ours: drive_actix(bucket.status, ours), peers, bare: None }
}

fn drive_tower<S, B>(service: S, status: u16, headers: Headers) -> Contestant<'static>
where
    S: Service<Request<Body>, Response = Response<B>> + Clone + Sync + 'static,
{
    per_thread(move || {
        let (mut service, uri) = (service.clone(), axum::http::Uri::from_static("/hello"));
        let headers = HeaderMap::from_iter(headers.iter().map(|&(name, value)| {
            (HeaderName::from_static(name), HeaderValue::from_static(value))
        }));
        // Timers need a runtime, though none of them fires.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let runtime: &Runtime = Box::leak(Box::new(runtime.expect("a runtime starts")));
        let entered = runtime.enter();
        for_every_client(status, move |client| {
            let _ = &entered;
            let mut request = Request::new(Body::empty());
            if !headers.is_empty() {
                *request.headers_mut() = headers.clone();
            }
            *request.uri_mut() = uri.clone();
            request.extensions_mut().insert(ConnectInfo(client));
            let response = finish(service.call(request));
            black_box(&response).as_ref().map_or(0, |response| response.status().as_u16())
        })
    })
}

fn drive_actix<F, S, B>(status: u16, app: impl Fn() -> F + Sync + 'static) -> Contestant<'static>
where
    F: Future<Output = S>,
    S: dev::Service<actix_http::Request, Response = ServiceResponse<B>, Error = actix_web::Error>,
{
    per_thread(move || {
        let app = finish(app());
        for_every_client(status, move |client| {
            let request = TestRequest::with_uri("/hello").peer_addr(client).to_request();
            let response = finish(app.call(request));
            black_box(&response).as_ref().map_or(0, |response| response.status().as_u16())
        })
    })
}

fn for_every_client(
    status: u16,
    mut request: impl FnMut(SocketAddr) -> u16,
) -> impl FnMut(usize) -> bool {
    CLIENTS.iter().for_each(|&client| _ = request(client));
    move |random| request(*pick(&CLIENTS, random)) == status
}

fn finish<F: Future>(future: F) -> F::Output {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("nothing here waits"),
    }
}
