//! What the check adds to a request, with 100,000 keys and 10,000 address ranges.
//!
//!     cargo run --release -p sentinel-access --example overhead
//!
//! Each figure is the time of a request through `AccessLayer`, less that of the same request
//! through the bare service: the median over 501 rounds of 2,000 requests.

use std::convert::Infallible;
use std::fmt::Write;
use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use axum::Router;
use axum::extract::{ConnectInfo, MatchedPath};
use axum::routing::get;
use http::{Request, Response};
use sentinel_access::audit::{Audit, JsonLines};
use sentinel_access::{Access, ApiKey};
use sentinel_core::Sentinel;
use sentinel_tower::access::AccessLayer;
use tower::{Layer, Service, service_fn};

const KEYS: usize = 100_000;
const RANGES: u32 = 10_000;
const ROUNDS: usize = 501;
const CALLS: usize = 2000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let keys = (0..KEYS).map(|_| ApiKey::generate()).collect::<Result<Vec<_>, _>>()?;
    let (sentinel, document) = (Sentinel::new(), document(&keys)?);
    let audit = Audit::new(JsonLines::new(std::io::sink()))?;
    let (plain, audited) =
        (Access::new(&sentinel), Access::builder(&sentinel).audit(&audit).build());
    let began = Instant::now();
    plain.load(&document)?;
    println!("loaded {} MB in {:.2?}", document.len() / 1_000_000, began.elapsed());
    audited.load(&document)?;

    for (case, access, callers) in [
        ("one caller", &plain, &keys[..1]),
        ("1,000 callers at random", &plain, &keys[..1000]),
        ("100,000 callers at random", &plain, &keys),
        ("1,000 callers, with an audit", &audited, &keys[..1000]),
    ] {
        println!("{case:32}{:4.0} ns", added_nanos(access, callers));
    }
    Ok(())
}

/// 100 roles on 200 routes. Every other /24 of the clients' network is denied.
fn document(keys: &[ApiKey]) -> Result<String, std::fmt::Error> {
    let mut text = String::from("apps:\n");
    for (app, key) in keys.iter().enumerate() {
        writeln!(
            text,
            "- {{ id: app{app}, key_sha256: '{}', roles: [r{}] }}",
            key.hash(),
            app % 100
        )?;
    }
    text += "roles:\n";
    for role in 0..100 {
        writeln!(text, "  r{role}: ['GET /users/{{id}}', '/a{role}/{{id}}', 'PUT /b{role}']")?;
    }
    text += "addresses:\n- deny:\n";
    (0..RANGES).try_for_each(|range| writeln!(text, "  - {}/24", network(2 * range + 1)))?;
    Ok(text)
}

fn network(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(10 << 24 | number << 8)
}

fn added_nanos(access: &Access, callers: &[ApiKey]) -> f64 {
    let mut bare = service_fn(async |request: Request<()>| {
        black_box(request);
        Ok::<_, Infallible>(Response::new(String::new()))
    });
    let mut checked = AccessLayer::new(access).layer(bare);
    // Laid out in the order of the calls, so that only the check looks things up at random.
    let mut random = fastrand::Rng::with_seed(1);
    let calls = Vec::from_iter((0..ROUNDS * CALLS).map(|_| {
        let caller = random.usize(..callers.len()) as u32;
        let address = network(2 * (caller % RANGES)).to_bits() + caller / RANGES;
        (callers[caller as usize].reveal().as_bytes().try_into().unwrap(), address.into())
    }));
    let added = |calls| nanos_per_call(&mut checked, calls) - nanos_per_call(&mut bare, calls);
    let mut rounds = Vec::from_iter(calls.chunks(CALLS).map(added));
    rounds.sort_by(f64::total_cmp);
    rounds[ROUNDS / 2]
}

fn nanos_per_call<B>(
    service: &mut impl Service<Request<()>, Response = Response<B>, Error = Infallible>,
    calls: &[([u8; 47], Ipv4Addr)],
) -> f64 {
    let (route, began) = (matched_path(), Instant::now());
    for (key, address) in calls {
        let request = Request::get("/users/7")
            .header("x-api-key", key.as_slice())
            .extension(route.clone())
            .extension(ConnectInfo(SocketAddr::from((*address, 443))));
        assert_eq!(finished(service.call(request.body(()).unwrap())).status(), 200);
    }
    began.elapsed().as_nanos() as f64 / calls.len() as f64
}

/// Only a router can make one.
fn matched_path() -> MatchedPath {
    let handler = async |route: MatchedPath| axum::Extension(route);
    let mut router: Router = Router::new().route("/users/{id}", get(handler));
    let request = Request::get("/users/7").body(String::new()).unwrap();
    finished(router.call(request)).extensions_mut().remove().unwrap()
}

fn finished<T>(future: impl Future<Output = Result<T, Infallible>>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(Ok(output)) => output,
        Poll::Pending => unreachable!("nothing here waits"),
    }
}
