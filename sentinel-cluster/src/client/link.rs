//! Finds the store, stays connected to it, and knows whether it can be relied on.
//!
//! One failure takes the link down, so that no further call waits. From then on only pings try.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use sentinel_core::Sentinel;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::ClientOptions;
use super::address::Address;
use super::status::Board;
use super::store::{Connection, Order, Outcome, Target};
use crate::counter::engine;
use crate::terms::SECOND;
use crate::{Error, map};

const PING_EVERY: Duration = Duration::from_millis(500);
/// A new leader counts from 0, so a lower node count is believed only after this many pings.
const PINGS_REMEMBERED: usize = 10;
const RETRY: Duration = Duration::from_millis(100);
/// How long a connection may be silent before it is replaced, beyond the request time-out.
const PATIENCE: Duration = SECOND;

pub(super) struct Link {
    pub(super) options: ClientOptions,
    pub(super) runtime: Handle,
    pub(super) time: Sentinel,
    pub(super) board: Board,
    connection: ArcSwapOption<Connection>,
    failed: Notify,
    /// No ping brings the link up before this.
    resting_until: Mutex<Instant>,
    node_counts: Mutex<VecDeque<u32>>,
    tried: Notify,
}

impl Link {
    pub(super) fn new(options: ClientOptions, runtime: Handle) -> Self {
        let board = Board::default();
        board.nodes.store(options.nodes, Relaxed);
        Self {
            time: engine(options.clock.as_ref()),
            options,
            runtime,
            board,
            connection: ArcSwapOption::empty(),
            failed: Notify::new(),
            resting_until: Instant::now().into(),
            node_counts: Mutex::default(),
            tried: Notify::new(),
        }
    }

    pub(super) fn nodes(&self) -> u32 {
        self.board.nodes.load(Relaxed)
    }

    /// Asks the store, which has until `deadline`. `None` leaves the decision to the node.
    pub(super) async fn order(&self, order: Order<'_>, deadline: Instant) -> Option<Outcome> {
        let connection = self.connection.load_full().filter(|_| self.board.is_up())?;
        self.board.requests.fetch_add(1, Relaxed);
        let (why, rest) = match timeout_at(deadline, connection.order(order, self.nodes())).await {
            Ok(Ok(Outcome::Overloaded)) => ("the store says it is overloaded".into(), SECOND),
            Ok(Ok(outcome)) => {
                match outcome {
                    Outcome::Granted(_) => self.board.tokens.fetch_add(order.count.into(), Relaxed),
                    Outcome::Refused { .. } => self.board.refused.fetch_add(1, Relaxed),
                    _ => self.board.failed.fetch_add(1, Relaxed),
                };
                return Some(outcome);
            }
            Ok(Err(error)) => (error.to_string(), RETRY),
            Err(_) => (self.too_slow(), RETRY),
        };
        self.board.failed.fetch_add(1, Relaxed);
        // A former leader's failure says nothing of the present one.
        if self.connection.load().as_ref().is_some_and(|it| Arc::ptr_eq(it, &connection)) {
            *self.resting_until.lock() = Instant::now() + rest;
            self.down(&why);
            self.failed.notify_one();
        }
        None
    }

    /// Runs until it is dropped, unless the address cannot work. `started` hears of the first try.
    pub(super) async fn maintain(
        &self,
        address: Address,
        started: oneshot::Sender<Result<(), Error>>,
    ) {
        let (sender, mut leader) = watch::channel(None);
        let (fixed, _map) = match address {
            Address::Fixed(target) => (Some(target), None),
            Address::Map(sources) => match map::follow(sources, sender.clone()).await {
                Ok(map) => (None, Some(map)),
                Err(error) => return drop(started.send(Err(error))),
            },
        };
        let follow = async {
            loop {
                let named = leader.borrow_and_update().clone().map(Target::Token);
                tokio::select! {
                    never = self.pursue(fixed.clone().or(named)) => match never {},
                    _ = leader.changed() => self.disconnect("the cluster map has changed"),
                }
            }
        };
        let announce = async {
            self.tried.notified().await;
            _ = started.send(Ok(()));
        };
        tokio::join!(follow, announce);
    }

    pub(super) fn close(&self) {
        self.connection.store(None);
        self.board.close();
    }

    async fn pursue(&self, target: Option<Target>) -> Infallible {
        self.board.rest.lock().leader = target.as_ref().map(Target::to_string);
        let Some(target) = target else {
            self.down("the cluster map names no token server");
            return std::future::pending().await;
        };
        let mut pause = RETRY;
        loop {
            let Err(error) = self.converse(&target, &mut pause).await;
            self.disconnect(&error.to_string());
            sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
            pause = (2 * pause).min(SECOND);
        }
    }

    async fn converse(&self, target: &Target, pause: &mut Duration) -> io::Result<Infallible> {
        let patience = PATIENCE + self.options.request_timeout;
        let connection = Arc::new(timeout(patience, target.connect(&self.options.app)).await??);
        self.connection.store(Some(connection.clone()));
        loop {
            let mut ping = pin!(connection.ping());
            match timeout(self.options.request_timeout, &mut ping).await {
                Ok(Ok(Some(nodes))) => self.up(nodes),
                Ok(Ok(None)) => self.down("the token server is on standby"),
                Ok(Err(error)) => return Err(error),
                Err(_) => {
                    self.down(&self.too_slow());
                    timeout(PATIENCE, ping)
                        .await
                        .map_err(|_| io::Error::other(self.too_slow()))??;
                }
            }
            *pause = RETRY;
            let next = if self.board.is_up() { PING_EVERY } else { RETRY };
            _ = timeout(next, self.failed.notified()).await;
            let resting_until = *self.resting_until.lock();
            sleep_until(resting_until).await;
        }
    }

    fn up(&self, nodes: u32) {
        let mut counts = self.node_counts.lock();
        counts.truncate(PINGS_REMEMBERED - 1);
        counts.push_front(nodes);
        self.board.nodes.store(counts.iter().copied().fold(1, u32::max), Relaxed);
        if *self.resting_until.lock() <= Instant::now() {
            self.board.up();
        }
        self.tried.notify_one();
    }

    fn down(&self, why: &str) {
        self.board.down(why, self.time.now());
        self.tried.notify_one();
    }

    fn disconnect(&self, why: &str) {
        self.connection.store(None);
        self.down(why);
    }

    fn too_slow(&self) -> String {
        format!("no answer within {:?}", self.options.request_timeout)
    }
}
