//! The endpoints.

mod access;
mod api;
mod commands;
mod metrics;
mod nodes;

use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::encoding::prometheus_text;
use sentinel_core::rules::MAX_DOCUMENT_BYTES;
use tokio::net::{TcpListener, ToSocketAddrs};
use tokio::sync::oneshot;

pub(crate) use self::access::Access;
use self::access::Scraper;
#[cfg(feature = "heartbeat")]
pub(crate) use self::commands::JAVA_VERSION;
use crate::Admin;
use crate::admin::Inner;

/// A running admin server. Dropping it closes the port.
#[derive(Debug)]
#[must_use = "dropping the handle stops the server; keep it, as in `let _server = ...`"]
pub struct Server {
    address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Admin {
    /// Serves the endpoints on a port of their own. Java Sentinel's is 8719.
    pub async fn serve(&self, address: impl ToSocketAddrs) -> io::Result<Server> {
        let listener = TcpListener::bind(address).await?;
        let (address, (stop, stopped)) = (listener.local_addr()?, oneshot::channel());
        let service = self.router().into_make_service_with_connect_info::<SocketAddr>();
        let server = axum::serve(listener, service).with_graceful_shutdown(async {
            let _ = stopped.await;
        });
        tokio::spawn(server.into_future());
        Ok(Server { address, _stop: stop })
    }

    /// The endpoints, to nest in an axum app. Unless that is served with
    /// `into_make_service_with_connect_info::<SocketAddr>`, every caller needs the token.
    pub fn router<S>(&self) -> Router<S> {
        Router::new()
            .route("/metrics", get(scrape))
            .merge(api::routes())
            .merge(commands::routes())
            .layer(DefaultBodyLimit::max(MAX_DOCUMENT_BYTES))
            .layer(map_response(async |response: Response| {
                ([(X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")], response)
            }))
            .with_state(self.clone())
    }

    /// Keeps work that grows with the number of resources or rules off the app's async threads.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Inner) -> T + Send + 'static,
    ) -> T {
        let inner = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&inner)).await;
        done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

async fn scrape(_: Scraper, State(admin): State<Admin>) -> impl IntoResponse {
    let text = admin.blocking(metrics::text).await;
    ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text)
}
