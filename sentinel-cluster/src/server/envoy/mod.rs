//! Envoy's rate-limit service.

mod domains;
mod messages;

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::io;
use std::pin::pin;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use sentinel_datasource::{Sources, Watch, watch_with};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::timeout;
use tonic::Status;
use tonic::server::{Grpc, UnaryService};
use tonic_prost::ProstCodec;

pub(super) use self::domains::Domains;
use self::messages::{Request, Response};
use super::Server;
use crate::Error;

/// The two versions number their fields alike.
const METHODS: [&str; 2] = [
    "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit",
    "/envoy.service.ratelimit.v2.RateLimitService/ShouldRateLimit",
];
const MAX_REQUEST_BYTES: usize = 64 << 10;

impl Server {
    /// Loads Envoy domains from `sources`, one from each, and keeps them current until the handle
    /// is dropped.
    pub async fn watch_envoy(&self, sources: impl Into<Sources>) -> Result<Watch, Error> {
        let shared = self.0.clone();
        let watch = watch_with(sources, move |update| {
            shared.envoy.load(update, shared.options.clock.as_ref())
        });
        Ok(watch.await?)
    }

    /// Answers Envoy's `ShouldRateLimit` over plaintext gRPC. It never returns; dropping the future
    /// closes all connections.
    pub async fn serve_envoy(&self, listener: TcpListener) {
        self.accept(listener, answer).await;
    }
}

async fn answer(server: Server, stream: TcpStream) -> io::Result<()> {
    let (idle_timeout, called) = (server.0.options.idle_timeout, Arc::new(Notify::new()));
    let on_call = called.clone();
    let service = service_fn(move |request| {
        on_call.notify_one();
        route(server.clone(), request)
    });
    let connection = http2::Builder::new(TokioExecutor::new());
    let mut connection = pin!(connection.serve_connection(TokioIo::new(stream), service));
    loop {
        tokio::select! {
            ended = &mut connection => return ended.map_err(io::Error::other),
            called = timeout(idle_timeout, called.notified()) => called?,
        }
    }
}

async fn route(
    server: Server,
    request: hyper::Request<Incoming>,
) -> Result<hyper::Response<tonic::body::Body>, Infallible> {
    if !METHODS.contains(&request.uri().path()) {
        return Ok(Status::unimplemented("only ShouldRateLimit is served").into_http());
    }
    let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_REQUEST_BYTES);
    Ok(grpc.unary(ShouldRateLimit(server), request).await)
}

struct ShouldRateLimit(Server);

impl UnaryService<Request> for ShouldRateLimit {
    type Response = Response;
    type Future = Ready<Result<tonic::Response<Response>, Status>>;

    fn call(&mut self, request: tonic::Request<Request>) -> Self::Future {
        let Self(server) = self;
        ready(match server.is_granting() {
            true => Ok(server.0.envoy.decide(request.get_ref()).into()),
            false => Err(Status::unavailable("this token server is not the leader")),
        })
    }
}
