//! A node's side of the cluster.

mod address;
mod allowance;
mod lease;
mod link;
mod node;
#[cfg(feature = "redis")]
mod redis;
mod status;
mod store;
mod token;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, thread};

use sentinel_core::{ManualClock, Sentinel};
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use self::link::Link;
use self::node::Node;
pub use self::status::{Counters, Mode, Status};
use crate::error::check_namespace;
use crate::{DEFAULT_NAMESPACE, Error};

/// Makes the cluster limits of `sentinel` hold across all the nodes that join the same store.
///
/// | Address | Store |
/// |---|---|
/// | `10.0.0.5:18730` | That token server |
/// | `redis://10.0.0.7:6379`, `redis+cluster://10.0.0.7:6379,10.0.0.8:6379` | Redis or Valkey |
/// | A path, or any other address of [`sentinel_datasource`] | The token server that this cluster map names |
///
/// The [`ClientOptions`] can follow, as in `#app=orders&request_timeout=20ms&nodes=4`.
///
/// It returns once the store has had its first try. One that is down is no error: the node
/// enforces its share, and connects when it can.
///
/// # Errors
///
/// An address or option that cannot work.
pub async fn join(sentinel: &Sentinel, address: &str) -> Result<Client, Error> {
    ClientOptions::default().join(sentinel, address).await
}

/// Settings for [`join`]. Those in the address come first.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientOptions {
    app: String,
    request_timeout: Duration,
    nodes: u32,
    clock: Option<ManualClock>,
    runtime: Option<Handle>,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            app: DEFAULT_NAMESPACE.into(),
            request_timeout: Duration::from_millis(50),
            nodes: 1,
            clock: None,
            runtime: None,
        }
    }
}

impl ClientOptions {
    /// Names the nodes that share limits: a token server's namespace, or a part of Redis's keys.
    pub fn app(self, app: &str) -> Self {
        Self { app: app.into(), ..self }
    }

    /// The longest that a call waits for the store: 50 ms unless set.
    pub fn request_timeout(self, request_timeout: Duration) -> Self {
        Self { request_timeout, ..self }
    }

    /// The node count to assume until the store has told it: 1 unless set.
    pub fn nodes(self, nodes: u32) -> Self {
        Self { nodes, ..self }
    }

    /// Counts by this clock, for tests.
    pub fn clock(self, clock: ManualClock) -> Self {
        Self { clock: Some(clock), ..self }
    }

    /// Works on this runtime. Otherwise the client has a thread of its own, so that a busy
    /// application delays neither leases nor time-outs.
    pub fn runtime(self, runtime: Handle) -> Self {
        Self { runtime: Some(runtime), ..self }
    }

    /// [`join`] with these settings.
    pub async fn join(mut self, sentinel: &Sentinel, address: &str) -> Result<Client, Error> {
        let address = address::parse(address, &mut self)?;
        check_namespace(&self.app)?;
        if self.request_timeout.is_zero() || self.nodes == 0 {
            return Err(Error::Settings("`request_timeout` and `nodes` must be above 0".into()));
        }
        let (running, stopped) = oneshot::channel();
        let (runtime, thread) = match self.runtime.take() {
            Some(runtime) => (runtime, None),
            None => own_thread().map(|(runtime, thread)| (runtime, Some(thread)))?,
        };
        let link = Arc::new(Link::new(self, runtime.clone()));
        let (node, host) = (Arc::new(Node::new(link.clone())), sentinel.clone());
        let (started, start) = oneshot::channel();
        let coordinator = node.clone();
        runtime.spawn(async move {
            tokio::select! {
                () = node.link.maintain(address, started) => {}
                () = node.follow_rules(&host) => {}
                _ = stopped => {}
            }
            node.link.close();
            drop(thread);
        });
        start.await.map_err(io::Error::other)??;
        sentinel.coordinate(Some(coordinator));
        Ok(Client { link, _running: running.into() })
    }
}

/// A runtime that ends when the sender is dropped.
fn own_thread() -> io::Result<(Handle, oneshot::Sender<()>)> {
    let (keep, dropped) = oneshot::channel();
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("sentinel-cluster".into())
        .spawn(move || runtime.block_on(dropped))?;
    Ok((handle, keep))
}

/// A node's place in a cluster. When the last clone is dropped the node leaves, and from then on
/// enforces its share.
#[derive(Clone)]
#[must_use = "dropping the handle leaves the cluster; keep it, as in `let _cluster = ...`"]
pub struct Client {
    link: Arc<Link>,
    _running: Arc<oneshot::Sender<()>>,
}

impl Client {
    /// How things stand.
    pub fn status(&self) -> Status {
        self.link.board.status()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.status()).finish()
    }
}
