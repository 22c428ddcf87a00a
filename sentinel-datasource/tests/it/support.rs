use std::{io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use sentinel_core::Sentinel;
use sentinel_datasource::{Error, ErrorKind, Status, Watch};
use tokio::time::timeout;
use tracing::subscriber::DefaultGuard;

/// Ends a test that would otherwise hang. It is no claim about speed.
const GIVE_UP: Duration = Duration::from_secs(120);

/// A policy that lets `resource` have `limit` calls at once. It is JSON, and so also YAML.
pub(crate) fn policy_for(resource: &str, limit: usize) -> String {
    format!(
        r#"{{"resources": [{{"match": "{resource}", "limits": [{{"concurrency": {limit}}}]}}]}}"#
    )
}

pub(crate) fn policy(limit: usize) -> String {
    policy_for("a", limit)
}

/// The same as [`policy`], as a bare Java array.
pub(crate) fn java_flow(limit: usize) -> String {
    format!(r#"[{{"resource": "a", "grade": 0, "count": {limit}}}]"#)
}

/// How many calls `resource` admits at once, or `None` if it is not limited.
pub(crate) fn limit_of(sentinel: &Sentinel, resource: &str) -> Option<usize> {
    let resource = sentinel.resource(resource);
    let entries: Vec<_> = (0..1000).map_while(|_| resource.try_enter().ok()).collect();
    Some(entries.len()).filter(|&admitted| admitted < 1000)
}

pub(crate) fn limit(sentinel: &Sentinel) -> Option<usize> {
    limit_of(sentinel, "a")
}

pub(crate) async fn until(watch: &Watch, condition: impl FnMut(&[Status]) -> bool) -> Vec<Status> {
    let met = timeout(GIVE_UP, watch.until(condition)).await;
    met.unwrap_or_else(|_| panic!("gave up at {:#?}", watch.status()))
}

/// Waits until `a` has this limit.
pub(crate) async fn in_force(watch: &Watch, sentinel: &Sentinel, wanted: usize) {
    until(watch, |_| limit(sentinel) == Some(wanted)).await;
}

/// Waits until a source reports this kind of error.
pub(crate) async fn failure(watch: &Watch, kind: ErrorKind) -> Error {
    let find = |rows: &[Status]| {
        rows.iter().filter_map(|row| row.last_error.clone()).find(|error| error.kind() == kind)
    };
    find(&until(watch, |rows| find(rows).is_some()).await).unwrap()
}

pub(crate) fn print_times(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let (median, max) = (times[times.len() / 2], times[times.len() - 1]);
    println!("{what}, {} times: median {median:.0?}, max {max:.0?}", times.len());
}

#[track_caller]
pub(crate) fn assert_mentions(text: &impl ToString, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "{wanted:?} is not in {text:?}");
}

/// Everything logged on this thread, at any level, while the guard lives.
#[derive(Clone, Default)]
pub(crate) struct Logs(Arc<Mutex<Vec<u8>>>);

impl Logs {
    pub(crate) fn capture() -> (Self, DefaultGuard) {
        // With one subscriber only, tracing would let another test's thread switch a log line off.
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry());
        let logs = Self::default();
        let writer = logs.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::TRACE)
            .with_ansi(false)
            .with_writer(move || writer.clone());
        (logs, tracing::subscriber::set_default(subscriber.finish()))
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock()).into()
    }
}

impl io::Write for Logs {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Serves `app` on loopback for the rest of the test, and returns `host:port`.
#[cfg(any(feature = "http", feature = "nacos", feature = "apollo"))]
pub(crate) async fn serve(app: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async { axum::serve(listener, app).await });
    address
}

/// A loopback port that refuses connections for as long as the socket is kept.
#[cfg(any(feature = "http", feature = "apollo"))]
pub(crate) fn closed_port() -> (String, tokio::net::TcpSocket) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    (socket.local_addr().unwrap().to_string(), socket)
}
