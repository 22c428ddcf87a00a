//! A console with a logged-in editor, and nodes of the app `shop`.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::ConnectInfo;
use axum::http::{Request, Response};
use sentinel_admin::{Admin, Server};
use sentinel_console::{Console, Settings};
use sentinel_core::{ManualClock, Sentinel};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tower::ServiceExt;

pub(crate) const PASSWORD: &str = "a password for tests";
pub(crate) const BEARER: (&str, &str) = ("authorization", "Bearer token");
/// The start of a day.
pub(crate) const START: u64 = 20_000 * 86_400;

pub(crate) struct Rig {
    pub(crate) console: Console,
    pub(crate) clock: ManualClock,
    pub(crate) folder: TempDir,
    pub(crate) nodes: Vec<Node>,
    pub(crate) cookie: String,
    pub(crate) csrf: String,
}

pub(crate) struct Node {
    pub(crate) sentinel: Sentinel,
    admin: Admin,
    pub(crate) server: Server,
}

impl Rig {
    pub(crate) async fn new(nodes: usize) -> Self {
        Self::with(nodes, |_| {}).await
    }

    pub(crate) async fn with(nodes: usize, adjust: impl FnOnce(&mut Settings)) -> Self {
        let (folder, clock) =
            (TempDir::new().unwrap(), ManualClock::at(Duration::from_secs(START)));
        let mut settings = Settings {
            password: Some(PASSWORD.into()),
            registry_token: Some("token".into()),
            admin_token: Some("admin token".into()),
            clock: Some(clock.clone()),
            ..Settings::new(folder.path())
        };
        adjust(&mut settings);
        let console = Console::open(settings).unwrap();
        let (cookie, csrf) = Default::default();
        let mut rig = Self { console, clock, folder, nodes: Vec::new(), cookie, csrf };
        rig.log_in("admin", PASSWORD).await;
        for _ in 0..nodes {
            let sentinel = Sentinel::builder().clock(rig.clock.clone()).build();
            let admin = Admin::builder(&sentinel).token("admin token").gauge("pool", || 4.0);
            let admin = admin.manual_ticks().build();
            let server = admin.serve("127.0.0.1:0").await.unwrap();
            rig.nodes.push(Node { sentinel, admin, server });
        }
        rig.pass(0).await;
        rig
    }

    pub(crate) async fn send(
        &self,
        line: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Response<String> {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(path);
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let request = request.extension(ConnectInfo(SocketAddr::from(([127, 0, 0, 1], 1))));
        let response = self.console.router().oneshot(request.body(Body::from(body)).unwrap());
        let (head, body) = response.await.unwrap().into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap();
        Response::from_parts(head, String::from_utf8(body.into()).unwrap())
    }

    pub(crate) async fn log_in(&mut self, name: &str, password: &str) -> u16 {
        let body = json!({ "name": name, "password": password }).to_string();
        let response =
            self.send("POST /api/login", &[("content-type", "application/json")], body).await;
        if let Some(cookie) = response.headers().get("set-cookie") {
            self.cookie = cookie.to_str().unwrap().split(';').next().unwrap().into();
            self.csrf =
                text(&serde_json::from_str::<Value>(response.body()).unwrap()["csrf"]).into();
        }
        response.status().as_u16()
    }

    /// In `line`, `~` stands for the app's own path.
    pub(crate) async fn call(&self, line: &str, body: Value) -> (u16, Value) {
        let headers = [
            ("content-type", "application/json"),
            ("cookie", &self.cookie),
            ("x-csrf-token", &self.csrf),
        ];
        let response =
            self.send(&line.replace('~', "/api/apps/shop"), &headers, body.to_string()).await;
        (response.status().as_u16(), serde_json::from_str(response.body()).unwrap())
    }

    pub(crate) async fn ok(&self, line: &str, body: Value) -> Value {
        let (status, answer) = self.call(line, body).await;
        assert_eq!(status, 200, "{line}: {answer}");
        answer
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null).await
    }

    /// Asserts that the request is refused with this status, in words that include `cause`.
    pub(crate) async fn refuses(&self, line: &str, body: Value, status: u16, cause: &str) {
        let (got, answer) = self.call(line, body).await;
        assert!(got == status && text(&answer["error"]).contains(cause), "{line}: {got} {answer}");
    }

    pub(crate) async fn publish(&self, text: &str) {
        let base = self.get("~/rules").await["version"].clone();
        self.ok("POST ~/versions", json!({ "base": base, "text": text })).await;
    }

    /// Has a node load the rules that the console serves.
    pub(crate) async fn sync(&self, node: usize) {
        let served = self.send("GET /rules/shop", &[BEARER], String::new()).await;
        self.nodes[node].sentinel.load(served.body().parse().unwrap());
    }

    pub(crate) async fn register(&self, fields: &str, headers: &[(&str, &str)]) -> u16 {
        self.send("POST /registry/machine", headers, fields.into()).await.status().as_u16()
    }

    /// Moves the clock, and lets the nodes and the console do their rounds.
    pub(crate) async fn pass(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
        for Node { admin, server, .. } in &self.nodes {
            admin.tick();
            let fields = format!("app=shop&ip=127.0.0.1&port={}&admin=1", server.address().port());
            assert_eq!(self.register(&fields, &[BEARER]).await, 200);
        }
        self.console.tick().await.unwrap();
    }

    /// Runs `work` at the start of each of these seconds, then waits until the last has settled.
    pub(crate) async fn traffic(&self, seconds: u64, work: impl Fn(&Self)) {
        for _ in 0..seconds {
            let end = Duration::from_secs(self.clock.now().as_secs() + 1);
            work(self);
            self.clock.set(end);
            self.pass(0).await;
        }
        self.pass(2).await;
    }

    /// Makes calls side by side that take this long, and gives how many were admitted.
    pub(crate) fn calls(&self, node: usize, name: &str, count: usize, millis: u64) -> usize {
        let resource = self.nodes[node].sentinel.resource(name);
        let entries: Vec<_> = (0..count).filter_map(|_| resource.try_enter().ok()).collect();
        self.clock.advance(Duration::from_millis(millis));
        entries.len()
    }

    /// Makes calls with this argument, and gives how many were admitted.
    pub(crate) fn calls_by(&self, name: &str, user: &str, count: usize) -> usize {
        let sentinel = &self.nodes[0].sentinel;
        (0..count).filter(|_| sentinel.prepare(name).args(&[&user]).try_enter().is_ok()).count()
    }

    pub(crate) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.path().join("console.db")).unwrap()
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The first block in this language on the manual's page.
pub(crate) fn shown_in_manual(language: &str) -> &'static str {
    let page = include_str!("../../../docs/console.md");
    page.split_once(&format!("```{language}")).unwrap().1.split_once("```").unwrap().0
}

/// One field of each item of a list.
pub(crate) fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

pub(crate) async fn serve(router: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, router).into_future());
    address
}
