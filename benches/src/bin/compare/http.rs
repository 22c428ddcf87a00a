//! The time that a limit per client address adds to a request, in process and with no socket.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use actix_web::dev::{self, ServiceResponse};
use actix_web::test::{TestRequest, init_service};
use actix_web::{App, HttpResponse, web};
use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::http::{Request, Response};
use sentinel_actix::SentinelMiddleware;
use sentinel_benches::{Contestant, per_thread, pick, sentinel};
use sentinel_core::Sentinel;
use sentinel_tower::SentinelLayer;
use tower::{Layer, Service, service_fn};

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

const AMPLE: Bucket = Bucket { tokens: PLENTY, refill: Duration::from_secs(1), status: 200 };
const EMPTY: Bucket = Bucket { tokens: 1, refill: Duration::from_hours(1), status: 429 };

impl Bucket {
    fn sentinel(self) -> Sentinel {
        let limit = format!(
            "rate: {}/{}s, key: ip, algorithm: token_bucket",
            self.tokens,
            self.refill.as_secs()
        );
        sentinel(&format!("resources: [{{ match: /hello, limits: [{{ {limit} }}] }}]"))
    }
}

pub(crate) fn tower() -> Case {
    Case { bare: Some(drive_tower(service_fn(hello), 200)), ..tower_with(AMPLE) }
}

/// Whole requests, since a refused one never reaches the bare service.
pub(crate) fn tower_refusing() -> Case {
    tower_with(EMPTY)
}

pub(crate) fn actix() -> Case {
    let bare = drive_actix(200, || init_service(App::new().configure(routes)));
    Case { bare: Some(bare), ..actix_with(AMPLE) }
}

pub(crate) fn actix_refusing() -> Case {
    actix_with(EMPTY)
}

fn hello(request: Request<Body>) -> Ready<Result<Response<Body>, Infallible>> {
    black_box(&request);
    drop(request);
    ready(Ok(Response::new(Body::empty())))
}

fn routes(app: &mut web::ServiceConfig) {
    app.route("/hello", web::get().to(HttpResponse::Ok));
}

fn tower_with(bucket: Bucket) -> Case {
    let mut config = tower_governor::governor::GovernorConfigBuilder::default();
    let config = config.period(bucket.refill / bucket.tokens).burst_size(bucket.tokens).finish();
    let peer = tower_governor::GovernorLayer::new(Arc::new(config.expect("valid")))
        .layer(service_fn(hello));
    let ours = SentinelLayer::new(&bucket.sentinel()).layer(service_fn(hello));
    let peers = vec![("tower_governor", drive_tower(peer, bucket.status))];
    Case { threads: &[1, 2], ours: drive_tower(ours, bucket.status), peers, bare: None }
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

fn drive_tower<S, B>(service: S, status: u16) -> Contestant<'static>
where
    S: Service<Request<Body>, Response = Response<B>> + Clone + Sync + 'static,
{
    per_thread(move || {
        let (mut service, uri) = (service.clone(), axum::http::Uri::from_static("/hello"));
        for_every_client(status, move |client| {
            let mut request = Request::new(Body::empty());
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
