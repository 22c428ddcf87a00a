//! Envoy's calls, spelled out in protobuf's wire format.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::handshake;
use hyper_util::rt::{TokioExecutor, TokioIo};
use sentinel_cluster::{Server, ServerOptions};
use sentinel_core::ManualClock;
use tokio::net::{TcpListener, TcpStream};

use crate::frames::bytes;
use crate::sources::{manual, write};

const V3: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
const RULES: &str = "
domain: shop
descriptors:
  - { resources: [{ key: path, value: /pay }], count: 3 }
  - { resources: [{ key: user }], rate: 1/min }
  - { resources: [{ key: user, value: 7 }], rate: 2/min }
";

fn field(number: u8, body: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, body.len() as u8], body].concat()
}

fn request(domain: &str, descriptors: &[(&str, &str)], hits: u8) -> Vec<u8> {
    let descriptors = descriptors.iter().flat_map(|(key, value)| {
        field(2, &field(1, &[field(1, key.as_bytes()), field(2, value.as_bytes())].concat()))
    });
    [field(1, domain.as_bytes()), descriptors.collect(), vec![3 << 3, hits]].concat()
}

/// The gRPC status and the response.
async fn call(port: u16, path: &str, message: &[u8]) -> (String, Vec<u8>) {
    let stream = TokioIo::new(TcpStream::connect(("127.0.0.1", port)).await.unwrap());
    let (mut sender, connection) = handshake(TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    let body = Bytes::from([&[0][..], &(message.len() as u32).to_be_bytes(), message].concat());
    let request = hyper::Request::post(format!("http://127.0.0.1{path}"));
    let request = request.header("content-type", "application/grpc").body(Full::new(body)).unwrap();
    let (head, body) = sender.send_request(request).await.unwrap().into_parts();
    let body = body.collect().await.unwrap();
    let status = body.trailers().unwrap_or(&head.headers)["grpc-status"].to_str().unwrap().into();
    (status, body.to_bytes().get(5..).unwrap_or_default().into())
}

#[tokio::test]
async fn descriptors_are_limited_each_by_its_closest_rule() {
    let (dir, server) =
        (tempfile::tempdir().unwrap(), ServerOptions::default().clock(ManualClock::new()).build());
    write(&dir.path().join("shop.yaml"), RULES).await;
    let _watch = server.watch_envoy(dir.path().join("shop.yaml")).await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move { server.serve_envoy(listener).await });

    // OK; its status is OK, 3 a second, 1 left, and more in 1 s.
    let (status, reply) = call(port, V3, &request("shop", &[("path", "/pay")], 2)).await;
    assert_eq!((&*status, reply), ("0", bytes("0801 120e 0801 1204 0803 1001 1801 2202 0801")));
    // A descriptor's own 9 hits are over the limit, unless they are negative.
    let entry = field(1, &[field(1, b"path"), field(2, b"/pay")].concat());
    for (own, code) in [("1a02 0809", 2), ("1a02 0809 2001", 1)] {
        let message = [field(1, b"shop"), field(2, &[entry.clone(), bytes(own)].concat())].concat();
        assert_eq!(call(port, V3, &message).await.1[..2], [8, code]);
    }
    // OVER_LIMIT, though the first descriptor has no rule and is OK.
    let reply = call(port, V3, &request("shop", &[("path", "/"), ("path", "/pay")], 2)).await.1;
    assert_eq!(reply[..10], bytes("0802 1202 0801 120e 0802"));

    for (domain, user, code) in [
        ("shop", "1", 1),
        ("shop", "1", 2),
        ("shop", "7", 1),
        ("shop", "7", 1),
        ("shop", "7", 2),
        ("x", "1", 1),
    ] {
        let reply =
            call(port, &V3.replace("v3", "v2"), &request(domain, &[("user", user)], 0)).await.1;
        assert_eq!(reply[..2], [8, code], "{domain} {user}");
    }
    assert_eq!(call(port, "/other.Service/Call", &[]).await.0, "12");
    assert_eq!(call(port, V3, &[0xff; 9]).await.0, "13");
}

#[tokio::test]
async fn a_bad_domain_is_refused_by_its_place() {
    let dir = tempfile::tempdir().unwrap();
    let (path, other) = (dir.path().join("a.yaml"), dir.path().join("b.yaml"));
    write(&other, "{ domain: taken, descriptors: [] }").await;
    for (from, to, words) in [
        ("count: 3", "count: -3", "descriptors[0]: "),
        (", count: 3", "", "descriptors[0]: needs exactly one of"),
        ("count: 3", "cuont: 3", "did you mean `count`?"),
        (", value: 7", "", "descriptors[2]: has the `resources` of an earlier"),
        ("descriptors:", &format!("descriptors:{}", "\n  - 1".repeat(9998)), "at most 10000"),
        ("shop", "taken", "is also in"),
    ] {
        write(&path, &RULES.replace(from, to)).await;
        let server = Server::new();
        let _other = server.watch_envoy(&other).await.unwrap();
        let error = server.watch_envoy(&path).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_domain_in_the_manual_loads() {
    let dir = tempfile::tempdir().unwrap();
    write(&dir.path().join("shop.yaml"), manual("yml")).await;
    let watch = Server::new().watch_envoy(dir.path().join("shop.yaml")).await.unwrap();
    assert_eq!(watch.status()[0].rules, 2);
}
