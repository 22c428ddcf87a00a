//! An HTTP client that opens a connection for each request.

use std::net::{Ipv4Addr, SocketAddr};

use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) server: SocketAddr,
    headers: Vec<(&'static str, String)>,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

/// A listener on a free loopback port, and a client for it.
pub(crate) fn listen() -> (std::net::TcpListener, Client) {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let server = listener.local_addr().unwrap();
    (listener, Client { server, headers: Vec::new() })
}

impl Client {
    pub(crate) fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name, value.into()));
        client
    }

    pub(crate) async fn connect(&self) -> SendRequest<String> {
        let socket = TcpStream::connect(self.server).await.unwrap();
        let (sender, connection) = handshake(TokioIo::new(socket)).await.unwrap();
        tokio::spawn(connection);
        sender
    }

    /// `target` is a path, with a method in front unless that is GET.
    pub(crate) fn request(&self, target: &str) -> Request<String> {
        let (method, path) = target.split_once(' ').unwrap_or(("GET", target));
        let mut request = Request::builder().method(method).uri(path);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        request.headers_mut().unwrap().entry("host").or_insert("test".parse().unwrap());
        request.body(String::new()).unwrap()
    }

    pub(crate) async fn head(&self, target: &str) -> hyper::Result<Response<Incoming>> {
        self.connect().await.send_request(self.request(target)).await
    }

    pub(crate) async fn get(&self, target: &str) -> Reply {
        let (head, body) = self.head(target).await.unwrap().into_parts();
        let text = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        Reply { status: head.status.as_u16(), headers: head.headers, text }
    }

    pub(crate) async fn status(&self, target: &str) -> u16 {
        self.get(target).await.status
    }

    pub(crate) async fn statuses<const N: usize>(&self, targets: [&str; N]) -> [u16; N] {
        let mut statuses = [0; N];
        for (status, target) in statuses.iter_mut().zip(targets) {
            *status = self.status(target).await;
        }
        statuses
    }

    /// The statuses of `/hello` with each value of a header.
    pub(crate) async fn statuses_with(&self, name: &'static str, values: &[&str]) -> Vec<u16> {
        let mut statuses = Vec::new();
        for value in values {
            statuses.push(self.with(name, value).status("/hello").await);
        }
        statuses
    }
}

impl Reply {
    pub(crate) fn json(&self) -> serde_json::Value {
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_str(&self.text).unwrap()
    }
}
