//! An instance on a manual clock, and requests of no framework.

use std::net::IpAddr;
use std::time::Duration;

use sentinel_access::{Access, Builder, Cause, Decision, KeyHash, Pass, Permit, Refusal};
use sentinel_core::{ManualClock, Sentinel};
use sentinel_http::{RequestView, Route};

/// 2030-01-01, at midnight UTC.
pub(crate) const START: Duration = Duration::from_secs(1_893_456_000);

pub(crate) struct Rig {
    pub(crate) access: Access,
    pub(crate) clock: ManualClock,
}

/// Replaces each `<key>` with that key's hash.
pub(crate) fn hashed(document: &str) -> String {
    let parts = document.split(['<', '>']).enumerate();
    parts
        .map(|(at, it)| if at % 2 == 0 { it.into() } else { KeyHash::of(it).to_string() })
        .collect()
}

/// The manual's blocks in one language.
pub(crate) fn manual(language: &str) -> Vec<&'static str> {
    let blocks = include_str!("../../../docs/access.md").split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)).collect()
}

impl Rig {
    #[track_caller]
    pub(crate) fn new(document: &str) -> Self {
        Self::with(document, |builder| builder)
    }

    #[track_caller]
    pub(crate) fn with(document: &str, settings: impl FnOnce(Builder) -> Builder) -> Self {
        let clock = ManualClock::at(START);
        let sentinel = Sentinel::builder().clock(clock.clone()).build();
        let access = settings(Access::builder(&sentinel)).build();
        access.load(&hashed(document)).unwrap_or_else(|error| panic!("{error}"));
        Self { access, clock }
    }

    pub(crate) fn check(&self, request: &Request) -> Result<Permit, Cause> {
        match self.access.check(request, &[]) {
            Decision::Now(outcome) => plain(outcome),
            Decision::After(_) => panic!("the check waits for the directory"),
        }
    }

    pub(crate) fn refusal(&self, request: &Request) -> Option<Cause> {
        self.check(request).err()
    }
}

pub(crate) fn plain(outcome: Result<Pass, Refusal>) -> Result<Permit, Cause> {
    outcome.map(|pass| pass.permit).map_err(|refusal| refusal.cause())
}

#[derive(Clone)]
pub(crate) struct Request {
    method: String,
    path: String,
    pub(crate) is_routed: bool,
    pub(crate) peer: Option<IpAddr>,
    headers: Vec<(&'static str, String)>,
}

/// A request whose route is its path. `target` starts with a method unless that is GET.
pub(crate) fn call(target: &str) -> Request {
    let (method, path) = target.split_once(' ').unwrap_or(("GET", target));
    let (method, path) = (method.into(), path.into());
    Request { method, path, is_routed: true, peer: None, headers: Vec::new() }.from("192.0.2.1")
}

impl Request {
    pub(crate) fn from(self, peer: &str) -> Self {
        Self { peer: Some(peer.parse().unwrap()), ..self }
    }

    pub(crate) fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(crate) fn key(self, key: &str) -> Self {
        self.with("x-api-key", key)
    }
}

impl RequestView for Request {
    type Native = ();

    fn native(&self) -> &() {
        &()
    }

    fn method(&self) -> &str {
        &self.method
    }

    fn path(&self) -> &str {
        &self.path
    }

    fn query(&self) -> Option<&str> {
        None
    }

    fn authority(&self) -> Option<&str> {
        None
    }

    fn headers(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.headers.iter().filter(move |(own, _)| *own == name).map(|(_, value)| value.as_bytes())
    }

    fn peer(&self) -> Option<IpAddr> {
        self.peer
    }

    fn route(&self) -> Option<Route<'_>> {
        self.is_routed.then(|| Route { template: self.path.as_str().into(), certain: true })
    }
}
