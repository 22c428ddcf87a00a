//! No request makes the guard panic, and nothing that a client puts in front of its proxy's entry
//! gets it a fresh allowance.

#![no_main]

use std::net::IpAddr;
use std::sync::LazyLock;

use sentinel_core::Sentinel;
use sentinel_http::{Decision, Guard, Options, RequestView, Route};

const RULES: &str = "
resources:
  - { match: /ip, limits: [{ rate: 0/s, key: ip }] }
  - match: /keys/{id}/{*rest}
    limits:
      - { concurrency: 9, key: [ip, host, 'cookie:c', 'query:q', 'path:id', 'arg:-1'] }";

static GUARD: LazyLock<Guard<()>> = LazyLock::new(|| {
    let sentinel = Sentinel::new();
    sentinel.load(RULES.parse().unwrap());
    Guard::new(&sentinel, Options::new().trust_proxies(["10.0.0.0/8".parse().unwrap()]))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = format!("/keys/{}", String::from_utf8_lossy(bytes));
    assert!(matches!(GUARD.check(&Proxied { path: &path, header: bytes }).0, Decision::Pass(_)));

    let header = &[bytes, b", 203.0.113.7, 10.0.0.2"].concat();
    let Decision::Block(rejection, _) = GUARD.check(&Proxied { path: "/ip", header }).0 else {
        panic!("a rate of 0 admits nothing");
    };
    assert_eq!(rejection.into_blocked().key(), Some("203.0.113.7"));
});

/// A request from a trusted proxy, with one value for every header.
struct Proxied<'a> {
    path: &'a str,
    header: &'a [u8],
}

impl RequestView for Proxied<'_> {
    type Native = ();

    fn native(&self) -> &() {
        &()
    }

    fn method(&self) -> &str {
        "POST"
    }

    fn path(&self) -> &str {
        self.path
    }

    fn query(&self) -> Option<&str> {
        str::from_utf8(self.header).ok()
    }

    fn authority(&self) -> Option<&str> {
        None
    }

    fn headers(&self, _: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        [self.header].into_iter()
    }

    fn peer(&self) -> Option<IpAddr> {
        Some([10, 0, 0, 1].into())
    }

    fn route(&self) -> Option<Route<'_>> {
        None
    }
}
