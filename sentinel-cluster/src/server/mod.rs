//! The token server.

mod apollo;
mod connection;
#[cfg(feature = "zookeeper")]
mod election;
#[cfg(feature = "envoy")]
mod envoy;
mod ledger;
mod sources;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ipnet::IpNet;
use sentinel_core::rules::Rules;
use sentinel_core::{ManualClock, Sentinel};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

pub use self::apollo::ApolloLayout;
#[cfg(feature = "zookeeper")]
pub use self::election::Election;
use self::ledger::Ledger;
pub use self::sources::NamespaceWatch;
use crate::Error;
use crate::counter::engine;

/// A token server: it counts the cluster limits of its rules for all the nodes that connect.
/// Clones are the same server.
///
/// ```no_run
/// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
/// let server = sentinel_cluster::Server::new();
/// let _rules = server.watch("default", "rules.yaml").await?;
/// server.serve(tokio::net::TcpListener::bind("127.0.0.1:18730").await?).await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    options: ServerOptions,
    ledger: Ledger,
    connections: Arc<Semaphore>,
    time: Sentinel,
    /// In milliseconds of `time`. It runs out by itself, so a leader that wakes from a pause grants
    /// nothing before it has learnt that it was replaced.
    grants_until: AtomicU64,
    #[cfg(feature = "envoy")]
    envoy: envoy::Domains,
}

/// Settings for a [`Server`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ServerOptions {
    max_allowed_qps: Option<u32>,
    max_connections: usize,
    idle_timeout: Duration,
    allowed_peers: Vec<IpNet>,
    clock: Option<ManualClock>,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            max_allowed_qps: None,
            max_connections: 10_000,
            idle_timeout: Duration::from_mins(10),
            allowed_peers: Vec::new(),
            clock: None,
        }
    }
}

impl ServerOptions {
    /// The most requests a second that one namespace may make. Beyond it, nodes are told to use
    /// their shares. Off unless set.
    pub fn max_allowed_qps(self, requests: impl Into<Option<u32>>) -> Self {
        Self { max_allowed_qps: requests.into(), ..self }
    }

    /// The most open connections: 10,000 unless set. Further ones are closed at once.
    pub fn max_connections(self, max_connections: usize) -> Self {
        Self { max_connections: max_connections.min(Semaphore::MAX_PERMITS), ..self }
    }

    /// Closes a connection that sends no request, or reads no response, for this long: 10 minutes
    /// unless set.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// Accepts connections from these networks only. With none, it accepts all.
    pub fn allow_peers(self, networks: impl IntoIterator<Item = IpNet>) -> Self {
        Self { allowed_peers: networks.into_iter().collect(), ..self }
    }

    /// Counts by this clock, for tests.
    pub fn clock(self, clock: ManualClock) -> Self {
        Self { clock: Some(clock), ..self }
    }

    /// Makes a server that has no rules yet.
    pub fn build(self) -> Server {
        Server(Arc::new(Shared {
            ledger: Ledger::new(self.clock.clone(), self.max_allowed_qps),
            connections: Semaphore::new(self.max_connections).into(),
            time: engine(self.clock.as_ref()),
            grants_until: u64::MAX.into(),
            #[cfg(feature = "envoy")]
            envoy: envoy::Domains::default(),
            options: self,
        }))
    }
}

impl Server {
    /// A server with the default [`ServerOptions`].
    pub fn new() -> Self {
        ServerOptions::default().build()
    }

    /// Replaces one source's rules in a namespace, and returns how many are cluster limits. The
    /// others are left to the nodes. A limit that keeps its id keeps what has been spent.
    ///
    /// # Errors
    ///
    /// A bad namespace name, or an id that another source's limit has. Nothing is then changed.
    pub fn load(&self, namespace: &str, source: &str, rules: &Rules) -> Result<usize, Error> {
        self.0.ledger.load(namespace, source, rules)
    }

    /// Removes a namespace and all its rules.
    pub fn unload(&self, namespace: &str) {
        self.0.ledger.unload(namespace);
    }

    /// The namespaces that are served, each with its number of nodes. A node that names any other
    /// namespace belongs to `default`.
    pub fn namespaces(&self) -> Vec<(String, u32)> {
        self.0.ledger.namespaces()
    }

    /// Whether it grants tokens. In an election, only the leader does.
    pub fn is_granting(&self) -> bool {
        self.now_ms() < self.0.grants_until.load(Relaxed)
    }

    /// Answers the token protocol. It never returns; dropping the future closes all connections.
    pub async fn serve(&self, listener: TcpListener) {
        self.accept(listener, connection::answer).await;
    }

    fn now_ms(&self) -> u64 {
        self.0.time.now().as_millis() as u64
    }
}

impl Default for Server {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("namespaces", &self.namespaces()).finish_non_exhaustive()
    }
}
