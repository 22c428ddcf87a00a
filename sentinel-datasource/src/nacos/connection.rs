//! One connection to Nacos, shared by its documents, that stays current through outages.
//!
//! nacos-sdk's pushes are only hints to read again: after a reconnect they stop for up to a
//! minute, and it takes up to a minute more to reconnect after a long outage. So one document is
//! read each second as a probe, a read that stalls goes over HTTP instead, and after any trouble
//! every document is polled until pushes are sure to be back.

use std::{pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{Key, Target, rest::Rest, sdk::Sdk};
use crate::{Document, Error, ErrorKind, net::REQUEST_TIMEOUT};

pub(super) const PROBE_EVERY: Duration = Duration::from_secs(1);
/// A gRPC read that takes this long means that nacos-sdk is reconnecting.
const STALL: Duration = Duration::from_millis(250);
/// The longest pause in nacos-sdk's reconnecting, then the longest until it listens again.
const DEAF_SPELL: Duration = Duration::from_secs(64 + 60 + 10);

/// nacos-sdk cannot close a client, so each is kept and used again.
static POOL: Mutex<Vec<Arc<Connection>>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub(super) struct Connection {
    target: Target,
    rest: Arc<Rest>,
    sdk: Arc<Sdk>,
    hints: watch::Sender<()>,
    pace: Mutex<Pace>,
}

#[derive(Debug)]
struct Pace {
    next_probe: Instant,
    poll_until: Instant,
}

impl Connection {
    pub(super) fn shared(target: &Target) -> Result<Arc<Self>, Error> {
        let mut pool = POOL.lock();
        if let Some(connection) = pool.iter().find(|connection| connection.target == *target) {
            return Ok(connection.clone());
        }
        let rest = Arc::new(Rest::new(target)?);
        let hints = watch::Sender::new(());
        let sdk = Arc::new(Sdk::new(target, rest.clone(), hints.clone()));
        let pace = Mutex::new(Pace { next_probe: Instant::now(), poll_until: Instant::now() });
        let connection = Arc::new(Self { target: target.clone(), rest, sdk, hints, pace });
        pool.push(connection.clone());
        Ok(connection)
    }

    /// Changes whenever some document may have.
    pub(super) fn hints(&self) -> watch::Receiver<()> {
        self.hints.subscribe()
    }

    /// Whether the caller should read now, as this second's probe or because pushes are in doubt.
    pub(super) fn wants_a_read(&self) -> bool {
        let (mut pace, now) = (self.pace.lock(), Instant::now());
        let probe = now >= pace.next_probe;
        if probe {
            pace.next_probe = now + PROBE_EVERY;
        }
        probe || now < pace.poll_until
    }

    pub(super) async fn subscribe(self: Arc<Self>, key: Key) {
        while self.rest.log_in().await.is_err() || self.sdk.listen(&key).await.is_err() {
            sleep(PROBE_EVERY).await;
        }
        // The document may have changed since it was read, with nobody listening.
        self.hints.send_replace(());
    }

    pub(super) async fn read(&self, key: &Key) -> Result<Document, Error> {
        let document = self.logged_in(|| self.read_either_way(key)).await;
        if matches!(&document, Err(error) if error.kind() != ErrorKind::Missing) {
            self.doubt_pushes();
        }
        document
    }

    /// HTTP comes first, because nacos-sdk gives up if the one server that it picks is down.
    pub(super) async fn write(&self, key: &Key, text: &str) -> Result<(), Error> {
        self.logged_in(|| async {
            if self.rest.write(key, text).await? {
                return Ok(());
            }
            in_time(self.sdk.write(key, text)).await
        })
        .await
    }

    /// Runs `call`, and once more with a new token if the server has forgotten the old one.
    async fn logged_in<T, F>(&self, call: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let token = self.rest.log_in().await?;
        match call().await {
            Err(error) if error.kind() == ErrorKind::Denied && self.rest.discard(token).await => {
                self.doubt_pushes();
                self.rest.log_in().await?;
                call().await
            }
            outcome => outcome,
        }
    }

    async fn read_either_way(&self, key: &Key) -> Result<Document, Error> {
        let mut over_grpc = pin!(self.sdk.read(key));
        // Connecting is left to `subscribe`. Here it would make a new client at every retry.
        if self.sdk.has_connected() {
            match timeout(STALL, &mut over_grpc).await {
                Ok(Err(error)) if error.kind() == ErrorKind::Unavailable => {
                    self.doubt_pushes();
                    return self.rest.read(key).await?.ok_or(error);
                }
                Ok(answer) => return answer,
                Err(_stalled) => self.doubt_pushes(),
            }
        }
        match self.rest.read(key).await? {
            Some(document) => Ok(document),
            None => in_time(over_grpc).await,
        }
    }

    fn doubt_pushes(&self) {
        let now = Instant::now();
        let was_until = std::mem::replace(&mut self.pace.lock().poll_until, now + DEAF_SPELL);
        if was_until <= now {
            self.hints.send_replace(());
        }
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(REQUEST_TIMEOUT, call).await.unwrap_or_else(|_| {
        Err(Error::unavailable("no answer on Nacos's gRPC port, which is 1000 above its HTTP port"))
    })
}
