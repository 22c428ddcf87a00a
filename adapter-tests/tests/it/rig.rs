//! The engine and the state that a test's app runs on.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use sentinel_core::{CallError, ManualClock, Sentinel, Stats};
use tokio::sync::Semaphore;

#[derive(Clone)]
pub(crate) struct Rig {
    pub(crate) sentinel: Sentinel,
    clock: ManualClock,
    latch: Arc<Semaphore>,
}

/// What the app's own authentication, outside the middleware, makes of `x-token`.
#[derive(Clone)]
pub(crate) struct User(pub(crate) String);

impl Rig {
    pub(crate) fn new(rules: &str) -> Self {
        let clock = ManualClock::at(Duration::from_hours(24 * 20_000));
        let sentinel = Sentinel::builder().clock(clock.clone()).max_resources(50).build();
        sentinel.load(rules.parse().unwrap_or_else(|error| panic!("{error}")));
        Self { sentinel, clock, latch: Semaphore::new(0).into() }
    }

    /// One entry with one limit.
    pub(crate) fn limiting(selector: &str, limit: &str) -> Self {
        Self::new(&format!("resources: [{{ match: '{selector}', limits: [{{ {limit} }}] }}]"))
    }

    pub(crate) fn advance(&self, milliseconds: u64) {
        self.clock.advance(Duration::from_millis(milliseconds));
    }

    /// Lets `/hold` answer and `/stream` end.
    pub(crate) fn release(&self) {
        self.latch.close();
    }

    pub(crate) async fn hold(self) -> &'static str {
        self.latch.acquire().await.unwrap_err();
        "released"
    }

    pub(crate) fn stream(self) -> impl Stream<Item = Result<Bytes, Infallible>> {
        stream::iter(["held, "]).chain(stream::once(self.hold())).map(|text| Ok(text.into()))
    }

    /// A guarded step inside a handler, after the handler has yielded once.
    pub(crate) async fn query(self) -> Result<&'static str, CallError<Infallible>> {
        tokio::task::yield_now().await;
        self.sentinel.resource("db").call(async { Ok("rows") }).await
    }

    pub(crate) fn stats(&self, resource: &str) -> Stats {
        self.sentinel.resource(resource).stats()
    }

    /// Waits for the server to notice something that no response tells of.
    pub(crate) async fn until_in_flight(&self, resource: &str, calls: u64) {
        let settled = async {
            while self.stats(resource).in_flight != calls {
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), settled).await.unwrap();
    }
}
