use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::get,
};
use parking_lot::Mutex;
use sentinel_core::Sentinel;
use sentinel_datasource::{ErrorKind, Http, Source, fetch, watch};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpListener,
};
use tokio_rustls::{TlsAcceptor, rustls};

use crate::support::*;

#[derive(Clone, Default)]
struct Server(Arc<Mutex<Script>>);

#[derive(Default)]
struct Script {
    status: StatusCode,
    headers: Vec<(&'static str, &'static str)>,
    body: String,
    last_request: HeaderMap,
}

impl Server {
    async fn start(body: String) -> (Self, String) {
        async fn answer(State(server): State<Server>, request: HeaderMap) -> Response {
            let mut script = server.0.lock();
            script.last_request = request;
            let headers = AppendHeaders(script.headers.clone());
            (script.status, headers, script.body.clone()).into_response()
        }
        let server = Self::default();
        server.answer(200, body);
        let app = Router::new()
            .route("/rules", get(answer))
            .route("/moved", get(async || Redirect::temporary("/rules")))
            .route("/hang", get(std::future::pending::<()>));
        (server.clone(), format!("http://{}", serve(app.with_state(server)).await))
    }

    fn answer(&self, status: u16, body: String) {
        let mut script = self.0.lock();
        (script.status, script.body) = (status.try_into().unwrap(), body);
    }

    fn last_header(&self, name: &str) -> Option<String> {
        Some(self.0.lock().last_request.get(name)?.to_str().unwrap().into())
    }
}

#[tokio::test]
async fn errors_leave_the_rules_untouched_and_later_edits_arrive() {
    let (sentinel, (server, base)) = (Sentinel::new(), Server::start(java_flow(1)).await);
    let watch = watch(&sentinel, format!("{base}/rules#type=flow&interval=50ms")).await.unwrap();
    let failures =
        [(504, ErrorKind::Unavailable), (404, ErrorKind::Missing), (200, ErrorKind::Invalid)];
    for (version, (status, kind)) in (1..).zip(failures) {
        server.answer(status, "<html>Gateway trouble</html>".into());
        failure(&watch, kind).await;
        assert_eq!(limit(&sentinel), Some(version));
        server.answer(200, java_flow(version + 1));
        in_force(&watch, &sentinel, version + 1).await;
    }
}

#[tokio::test]
async fn polls_are_conditional_and_not_modified_keeps_the_document() {
    const LONG_AGO: &str = "Mon, 01 Jan 2024 00:00:00 GMT";
    for (validator, value, condition) in
        [("etag", "\"v1\"", "if-none-match"), ("last-modified", LONG_AGO, "if-modified-since")]
    {
        let (server, base) = Server::start(policy(1)).await;
        server.0.lock().headers = vec![(validator, value)];
        let mut source = Http::new(&format!("{base}/rules")).unwrap();
        let first = source.fetch().await.unwrap();
        assert_eq!((first.revision(), server.last_header(condition)), (Some(value), None));
        server.answer(304, String::new());
        assert_eq!(source.fetch().await.unwrap(), first);
        assert_eq!(server.last_header(condition).unwrap(), value);
    }
}

#[tokio::test]
async fn a_second_edit_within_one_second_is_not_missed() {
    const NOW: &str = "Mon, 01 Jan 2024 00:00:00 GMT";
    let (server, base) = Server::start(policy(1)).await;
    server.0.lock().headers = vec![("last-modified", NOW), ("date", NOW)];
    let mut source = Http::new(&format!("{base}/rules")).unwrap();
    source.fetch().await.unwrap();
    source.fetch().await.unwrap();
    assert_eq!(server.last_header("if-modified-since"), None);
}

#[tokio::test]
async fn credentials_are_sent_and_never_shown() {
    let ((server, base), (logs, _guard)) = (Server::start(policy(1)).await, Logs::capture());
    server.answer(401, String::new());
    let source = Http::new(&format!("{base}/rules?sig=hunter2")).unwrap();
    let source = source.header("x-api-key", "hunter2").unwrap();
    let shown = format!("{source:?}");
    let error = watch(&Sentinel::new(), source).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert_eq!(server.last_header("x-api-key").unwrap(), "hunter2");
    assert!(!format!("{shown} {error:?} {}", logs.text()).contains("hunter2"));
}

#[tokio::test]
async fn redirects_are_followed_unless_they_would_leak_headers() {
    let (_, base) = Server::start(policy(1)).await;
    let target = format!("{base}/rules");
    let other = serve(Router::new().fallback(async move || Redirect::temporary(&target))).await;
    let with_key = |url: &str| Http::new(url).unwrap().header("x-api-key", "k").unwrap();
    assert_eq!(fetch(with_key(&format!("{base}/moved"))).await.unwrap().text(), policy(1));
    assert_eq!(fetch(format!("http://{other}")).await.unwrap().text(), policy(1));
    let error = fetch(with_key(&format!("http://{other}"))).await.unwrap_err();
    assert_mentions(&error, "another origin");
}

#[tokio::test]
async fn a_silent_or_absent_server_is_reported() {
    let ((_, base), (closed, _socket)) = (Server::start(policy(1)).await, closed_port());
    let error = fetch(format!("{base}/hang#timeout=50ms")).await.unwrap_err();
    assert_mentions(&error, "did not answer in time");
    let error = fetch(format!("http://{closed}/?token=hunter2")).await.unwrap_err();
    assert_mentions(&error, "cannot connect");
    assert!(!error.to_string().contains("hunter2"));
}

async fn reply(mut stream: impl AsyncRead + AsyncWrite + Unpin, head: &str, body: &str) {
    assert_ne!(stream.read(&mut [0; 4096]).await.unwrap(), 0);
    stream.write_all(format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
    stream.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_body_that_is_too_large_or_cut_short_is_refused() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    for (head, cause) in [
        ("content-length: 99999999999", "over the limit of 10 bytes"),
        ("connection: close", "over the limit of 10 bytes"),
        ("transfer-encoding: chunked", "the request failed"),
    ] {
        let source = Http::new(&url).unwrap().max_bytes(10).interval(Duration::ZERO);
        let server =
            async { reply(listener.accept().await.unwrap().0, head, "ffffff\r\nabc").await };
        assert_mentions(&tokio::join!(fetch(source), server).0.unwrap_err(), cause);
    }
}

#[tokio::test]
async fn https_needs_a_trusted_certificate() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], identity.signing_key.into());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            if let Ok(stream) = acceptor.accept(listener.accept().await.unwrap().0).await {
                reply(stream, "content-length: 2", "[]").await;
            }
        }
    });
    assert_mentions(&fetch(&url).await.unwrap_err(), "certificate");
    let trusting = Http::new(&url).unwrap().trust(identity.cert.pem().as_bytes()).unwrap();
    assert_eq!(fetch(trusting).await.unwrap().text(), "[]");
}
