//! What a node asks of a token store, of whichever kind.

use std::time::Duration;
use std::{fmt, io};

#[cfg(feature = "redis")]
use super::redis;
use super::token;
use crate::Endpoint;
use crate::terms::Terms;

/// A request for tokens, all or none.
#[derive(Clone, Copy)]
pub(super) struct Order<'a> {
    pub(super) terms: &'a Terms,
    pub(super) key: Option<&'a str>,
    pub(super) count: u32,
    pub(super) prioritized: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    /// For use after this wait.
    Granted(Duration),
    /// Java's server says neither how many tokens are left nor when more are due.
    Refused {
        remaining: u32,
        more_in: Option<Duration>,
    },
    NoRule,
    Overloaded,
}

#[derive(Clone)]
pub(super) enum Target {
    Token(Endpoint),
    #[cfg(feature = "redis")]
    Redis(redis::Servers),
}

pub(super) enum Connection {
    Token(token::Connection),
    #[cfg(feature = "redis")]
    Redis(redis::Connection),
}

impl Target {
    pub(super) async fn connect(&self, app: &str) -> io::Result<Connection> {
        match self {
            Self::Token(server) => {
                token::Connection::open(server, app).await.map(Connection::Token)
            }
            #[cfg(feature = "redis")]
            Self::Redis(servers) => servers.connect(app).await.map(Connection::Redis),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Token(server) => server.fmt(f),
            #[cfg(feature = "redis")]
            Self::Redis(servers) => servers.fmt(f),
        }
    }
}

impl Connection {
    /// Counts this node, and returns how many there are, or `None` from a server on standby.
    pub(super) async fn ping(&self) -> io::Result<Option<u32>> {
        match self {
            Self::Token(connection) => connection.ping().await,
            #[cfg(feature = "redis")]
            Self::Redis(connection) => connection.ping().await.map(Some),
        }
    }

    #[cfg_attr(not(feature = "redis"), expect(unused_variables, reason = "a server counts them"))]
    pub(super) async fn order(&self, order: Order<'_>, nodes: u32) -> io::Result<Outcome> {
        match self {
            Self::Token(connection) => connection.order(order).await,
            #[cfg(feature = "redis")]
            Self::Redis(connection) => connection.order(order, nodes).await,
        }
    }
}
