use std::net::SocketAddr;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::ConnectInfo;
use axum::http::{Request, request};
use sentinel_admin::report::Resource;
use sentinel_admin::{Admin, Builder, EventKind};
use sentinel_core::{ManualClock, Sentinel};
use serde_json::Value;
use tower::ServiceExt;

pub(crate) const START_MS: u64 = 1_800_000_000_000;
pub(crate) const TOKEN: &str = "open-sesame";
/// Addresses that requests claim to come from. Nothing connects to them.
pub(crate) const DASHBOARD: &str = "192.0.2.5";
pub(crate) const LOOPBACK: &str = "127.0.0.1";

pub(crate) struct Rig {
    pub(crate) clock: ManualClock,
    pub(crate) sentinel: Sentinel,
    pub(crate) admin: Admin,
}

impl Rig {
    pub(crate) fn new(rules: &str) -> Self {
        Self::with(rules, |builder| builder)
    }

    pub(crate) fn with(rules: &str, settings: impl FnOnce(Builder) -> Builder) -> Self {
        let (clock, sentinel) = engine();
        sentinel.load(rules.parse().unwrap());
        Self::over((clock, sentinel), |builder| settings(builder.token(TOKEN)))
    }

    pub(crate) fn over(
        (clock, sentinel): (ManualClock, Sentinel),
        settings: impl FnOnce(Builder) -> Builder,
    ) -> Self {
        let dashboard: std::net::IpAddr = DASHBOARD.parse().unwrap();
        let builder = Admin::builder(&sentinel).app("shop").allow(dashboard).manual_ticks();
        Self { admin: settings(builder).build(), clock, sentinel }
    }

    /// Lets this many seconds end.
    pub(crate) fn wait(&self, seconds: u64) {
        for _ in 0..seconds {
            self.clock.set(Duration::from_secs(self.clock.now().as_secs() + 1));
            self.admin.tick();
        }
    }

    /// How many of the calls passed.
    pub(crate) fn call(&self, resource: &str, calls: usize) -> usize {
        (0..calls).filter(|_| self.sentinel.prepare(resource).try_enter().is_ok()).count()
    }

    pub(crate) fn call_with(&self, resource: &str, key: &str, calls: usize) -> usize {
        let call = |_: &usize| self.sentinel.prepare(resource).args(&[&key]).try_enter().is_ok();
        (0..calls).filter(call).count()
    }

    pub(crate) fn fail(&self, resource: &str, calls: usize) {
        (0..calls).for_each(|_| self.sentinel.prepare(resource).try_enter().unwrap().fail());
    }

    pub(crate) fn take(&self, resource: &str, milliseconds: u64) {
        let _entry = self.sentinel.prepare(resource).try_enter().unwrap();
        self.clock.advance(Duration::from_millis(milliseconds));
    }

    pub(crate) fn resource(&self, name: &str) -> Resource {
        self.admin.snapshot(Some(0)).resources.into_iter().find(|it| it.name == name).unwrap()
    }

    pub(crate) fn events(&self) -> Vec<EventKind> {
        self.admin.snapshot(Some(0)).events.into_iter().map(|event| event.kind).collect()
    }

    pub(crate) async fn send(&self, request: request::Builder, body: &str) -> (u16, String) {
        let request = request.body(Body::from(body.to_owned())).unwrap();
        let response = self.admin.router::<()>().oneshot(request).await.unwrap();
        let status = response.status().as_u16();
        let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
        (status, String::from_utf8(body.into()).unwrap())
    }

    /// As the dashboard.
    pub(crate) async fn ask(&self, line: &str) -> (u16, String) {
        self.send(from(DASHBOARD, line), "").await
    }

    pub(crate) async fn get(&self, path: &str) -> String {
        let (status, body) = self.ask(&format!("GET {path}")).await;
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub(crate) async fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path).await).unwrap()
    }

    /// As the dashboard posts a list of rules.
    pub(crate) async fn push(&self, path: &str, kind: &str, data: impl ToString) -> (u16, String) {
        let mut form = form_urlencoded::Serializer::new(String::new());
        let form = form.append_pair("type", kind).append_pair("data", &data.to_string()).finish();
        let request = from(DASHBOARD, &format!("POST {path}"))
            .header("content-type", "application/x-www-form-urlencoded; charset=UTF-8");
        self.send(request, &form).await
    }
}

pub(crate) fn engine() -> (ManualClock, Sentinel) {
    // The engine's sampler draws from this thread's generator.
    fastrand::seed(9);
    let clock = ManualClock::at(Duration::from_millis(START_MS));
    (clock.clone(), Sentinel::builder().clock(clock).build())
}

/// A request such as `GET /metrics`, as if from `peer`.
pub(crate) fn from(peer: &str, line: &str) -> request::Builder {
    let (method, path) = line.split_once(' ').unwrap();
    let peer = ConnectInfo(SocketAddr::new(peer.parse().unwrap(), 50_000));
    Request::builder().method(method).uri(path).extension(peer)
}

pub(crate) fn success() -> (u16, String) {
    (200, "success".into())
}
