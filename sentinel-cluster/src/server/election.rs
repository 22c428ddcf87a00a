//! Several servers, of which ZooKeeper picks the one that grants.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sentinel_datasource::{ErrorKind, Watch, publish_unchecked};
use serde_json::json;
use tokio::sync::watch::{Receiver, channel};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};
use zookeeper_client as zk;

use super::Server;
use crate::terms::SECOND;
use crate::{Endpoint, Error, map};

/// What Curator's `LeaderLatch` calls its nodes.
const LATCH: &str = "latch-";
const RETRY: Duration = Duration::from_millis(200);

/// How a [`Server`] takes part in an election, beside others of its kind or Curator's
/// `LeaderLatch`.
///
/// ```no_run
/// # use sentinel_cluster::{Election, Server};
/// # async fn run(server: Server, listener: tokio::net::TcpListener) -> Result<(), sentinel_cluster::Error> {
/// let election = Election::new("zk1:2181,zk2:2181,zk3:2181", "10.0.0.5:18730".parse()?)
///     .publish_to("nacos://nacos:8848/token-server-cluster-map");
/// tokio::select! {
///     Err(error) = server.elect(election) => return Err(error),
///     () = server.serve(listener) => {}
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Election {
    ensemble: String,
    own: Endpoint,
    path: String,
    session_timeout: Duration,
    maps: Vec<String>,
}

impl Election {
    /// Takes ZooKeeper's connection string, and where nodes can reach this server.
    pub fn new(ensemble: &str, own: Endpoint) -> Self {
        let (ensemble, path) = (ensemble.into(), "/sentinel/token-server".into());
        Self { ensemble, own, path, session_timeout: 4 * SECOND, maps: Vec::new() }
    }

    /// Sets the latch's path: `/sentinel/token-server` unless set.
    pub fn path(self, path: &str) -> Self {
        Self { path: path.into(), ..self }
    }

    /// Sets how long a silent leader keeps its place: 4 s unless set. ZooKeeper grants no less than
    /// twice its `tickTime`.
    pub fn session_timeout(self, session_timeout: Duration) -> Self {
        Self { session_timeout, ..self }
    }

    /// Adds the address of a cluster map for the leader to write.
    pub fn publish_to(mut self, map: &str) -> Self {
        self.maps.push(map.into());
        self
    }
}

impl Server {
    /// Stands for election, again and again. From this call on, the server grants only while
    /// ZooKeeper confirms that it leads. Dropping the future resigns.
    ///
    /// # Errors
    ///
    /// Settings that can never work. An outage is logged and waited out.
    pub fn elect(
        &self,
        election: Election,
    ) -> impl Future<Output = Result<Infallible, Error>> + use<> {
        self.stand_by();
        let candidate = Candidate { server: self.clone(), election };
        async move { candidate.run().await }
    }

    fn stand_by(&self) {
        self.0.grants_until.store(0, Relaxed);
    }
}

struct Candidate {
    server: Server,
    election: Election,
}

/// A map, and the server that it names.
struct Map {
    address: String,
    shown: Receiver<Option<Endpoint>>,
    _watch: Watch,
}

impl Candidate {
    async fn run(&self) -> Result<Infallible, Error> {
        let mut maps = Vec::new();
        for address in self.election.maps.iter().cloned() {
            let (sender, shown) = channel(None);
            let watch = map::follow(address.as_str().into(), sender).await?;
            maps.push(Map { address, shown, _watch: watch });
        }
        let mut reported = None;
        loop {
            let Err(error) = self.session(&maps, &mut reported).await;
            self.server.stand_by();
            match error {
                Ended::Fatal(error) => return Err(error),
                Ended::Session(zk::Error::BadArguments(why)) => {
                    return Err(Error::Settings(format!("ZooKeeper's address or path: {why}")));
                }
                Ended::Session(error) if reported.as_ref() != Some(&error) => {
                    warn!("on standby, with no ZooKeeper session: {error}");
                    reported = Some(error);
                }
                Ended::Session(_) => {}
            }
            sleep(RETRY).await;
        }
    }

    async fn session(
        &self,
        maps: &[Map],
        reported: &mut Option<zk::Error>,
    ) -> Result<Infallible, Ended> {
        let Election { ensemble, own, path, session_timeout, .. } = &self.election;
        let prefix = zk::LockPrefix::new_curator(path, LATCH)?;
        let connector = zk::Client::connector().with_session_timeout(*session_timeout);
        let client = connector.connect(ensemble).await?;
        *reported = None;
        info!(session_timeout = ?client.session_timeout(), "standing for election");
        let open = zk::Acls::anyone_all();
        let options = zk::LockOptions::new(open)
            .with_ancestor_options(zk::CreateMode::Persistent.with_acls(open))?;
        let latch = client.lock(prefix, own.to_string().as_bytes(), options).await?;
        self.confirm(&latch).await?;
        info!("leading as {own}");

        let mut publishers: JoinSet<_> = maps.iter().map(|map| self.publish(map)).collect();
        tokio::select! {
            Err(error) = self.lead(&latch) => Err(error.into()),
            Some(Ok(error)) = publishers.join_next() => Err(Ended::Fatal(error)),
        }
    }

    async fn lead(&self, latch: &zk::LockClient<'_>) -> Result<Infallible, zk::Error> {
        let mut states = latch.client().state_watcher();
        loop {
            let pause = timeout(latch.client().session_timeout() / 8, states.changed());
            if pause.await.is_ok_and(|state| state != zk::SessionState::SyncConnected) {
                warn!("granting nothing until ZooKeeper confirms this leader");
                self.server.stand_by();
            }
            self.confirm(latch).await?;
        }
    }

    /// ZooKeeper ends a session no sooner than its time-out after a request. So an answer proves
    /// that there is no other leader for that long, counted from when the request was sent.
    async fn confirm(&self, latch: &zk::LockClient<'_>) -> Result<(), zk::Error> {
        let sent = self.server.now_ms();
        match latch.client().check_stat(latch.lock_path()).await {
            Ok(Some(_)) => {
                let term = latch.client().session_timeout().as_millis() as u64 * 2 / 3;
                self.server.0.grants_until.store(sent + term, Relaxed);
            }
            Ok(None) => return Err(zk::Error::NoNode),
            Err(zk::Error::ConnectionLoss) => self.server.stand_by(),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Writes the map, and again whenever it names another server: a deposed leader's write can
    /// land late. It ends only if it can never succeed.
    fn publish(&self, map: &Map) -> impl Future<Output = Error> + use<> {
        let (server, own) = (self.server.clone(), self.election.own.clone());
        let (address, mut shown) = (map.address.clone(), map.shown.clone());
        // Java's readers expect a number even where there is no cap.
        let cap = server.0.options.max_allowed_qps.unwrap_or(i32::MAX.cast_unsigned());
        let text = json!([{ "ip": own.host, "port": own.port, "maxAllowedQps": cap }]).to_string();
        async move {
            let mut pause = RETRY;
            loop {
                while !server.is_granting() {
                    sleep(RETRY).await;
                }
                match publish_unchecked(&address, &text).await {
                    Err(error) if error.kind() == ErrorKind::Settings => return error.into(),
                    Err(error) => {
                        error!("nodes cannot find this leader: {error}");
                        sleep(pause).await;
                        pause = (2 * pause).min(10 * SECOND);
                    }
                    Ok(()) => {
                        pause = RETRY;
                        let is_own = |shown: &Option<Endpoint>| shown.as_ref() == Some(&own);
                        _ = timeout(5 * SECOND, shown.wait_for(is_own)).await;
                        _ = shown.wait_for(|shown| !is_own(shown)).await;
                        sleep(RETRY).await;
                    }
                }
            }
        }
    }
}

impl Drop for Candidate {
    fn drop(&mut self) {
        self.server.stand_by();
    }
}

enum Ended {
    Session(zk::Error),
    Fatal(Error),
}

impl From<zk::Error> for Ended {
    fn from(error: zk::Error) -> Self {
        Self::Session(error)
    }
}
