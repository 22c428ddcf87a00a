//! Accepting connections, and answering the token protocol on one.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::Server;
use super::ledger::{Ledger, Membership, Table, Wish};
use crate::DEFAULT_NAMESPACE;
use crate::protocol::{Ask, Code, FrameError, Reply, Request, Response, Verdict, split_frame};

const BUFFER: usize = 8192;
/// A node that lost power would otherwise be counted until the idle time-out.
const PROBE_AFTER: Duration = Duration::from_secs(10);
const WARN_EVERY: Duration = Duration::from_secs(10);

impl Server {
    /// Hands each connection that is allowed, and that there is room for, to `answer`.
    pub(super) async fn accept<F>(&self, listener: TcpListener, answer: fn(Self, TcpStream) -> F)
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let mut connections = JoinSet::new();
        let mut quiet_until = Instant::now();
        let mut complain = |message: String| {
            if quiet_until <= Instant::now() {
                quiet_until = Instant::now() + WARN_EVERY;
                warn!("{message}");
            }
        };
        loop {
            let accepted = listener.accept().await;
            while connections.try_join_next().is_some() {}
            match (accepted, self.0.connections.clone().try_acquire_owned()) {
                (Err(error), _) => {
                    complain(format!("cannot accept a connection: {error}"));
                    sleep(Duration::from_millis(100)).await;
                }
                (Ok((_, peer)), _) if !self.allows(peer.ip()) => {
                    complain(format!("refusing {peer}, which is not an allowed peer"));
                }
                (Ok((_, peer)), Err(_)) => {
                    complain(format!("refusing {peer}: too many connections"));
                }
                (Ok((stream, peer)), Ok(permit)) => {
                    let server = self.clone();
                    connections.spawn(async move {
                        let served = async move {
                            tune(&stream)?;
                            answer(server, stream).await
                        };
                        _ = served.await.inspect_err(|error| debug!(%peer, "closing: {error}"));
                        drop(permit);
                    });
                }
            }
        }
    }

    fn allows(&self, peer: IpAddr) -> bool {
        let allowed = &self.0.options.allowed_peers;
        allowed.is_empty() || allowed.iter().any(|network| network.contains(&peer.to_canonical()))
    }
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    let probes = TcpKeepalive::new().with_time(PROBE_AFTER).with_interval(Duration::from_secs(2));
    SockRef::from(stream).set_tcp_keepalive(&probes)?;
    stream.set_nodelay(true)
}

/// Answers all the requests of one read with one write.
pub(super) async fn answer(server: Server, mut stream: TcpStream) -> io::Result<()> {
    let mut session = Session { ledger: &server.0.ledger, membership: None };
    let (mut input, mut output) = (Vec::with_capacity(BUFFER), Vec::new());
    loop {
        // Bytes that never make a whole request do not keep a connection open.
        let exchange = async {
            stream.write_all(&output).await?;
            output.clear();
            while output.is_empty() && stream.read_buf(&mut input).await? > 0 {
                let answered = session.answer_all(&mut input, &mut output, server.is_granting());
                answered.map_err(io::Error::other)?;
            }
            io::Result::Ok(())
        };
        timeout(server.0.options.idle_timeout, exchange).await??;
        if output.is_empty() {
            return Ok(());
        }
    }
}

struct Session<'a> {
    ledger: &'a Ledger,
    membership: Option<Membership<'a>>,
}

impl Session<'_> {
    fn answer_all(
        &mut self,
        input: &mut Vec<u8>,
        output: &mut Vec<u8>,
        is_granting: bool,
    ) -> Result<(), FrameError> {
        let (table, mut rest) = (self.ledger.table(), &input[..]);
        while let Some(payload) = split_frame(&mut rest)? {
            let Request { xid, ask } = Request::decode(payload)?;
            Response { xid, reply: self.reply(&table, ask, is_granting) }.encode(output);
        }
        input.drain(..input.len() - rest.len());
        Ok(())
    }

    fn reply(&mut self, table: &Table, ask: Ask<'_>, is_granting: bool) -> Reply {
        let from = self.membership.as_ref().map(|member| member.namespace.as_str());
        let decide = |wish| match is_granting {
            true => self.ledger.decide(table, from.unwrap_or(DEFAULT_NAMESPACE), &wish),
            false => Code::FAIL.into(),
        };
        match ask {
            Ask::Flow { id, count, .. } => Reply::Flow(decide(Wish { id, count, values: None })),
            Ask::Param { values, .. } if values.is_empty() => {
                Reply::Param(Code::BAD_REQUEST.into())
            }
            Ask::Param { id, count, values } => {
                let verdict = decide(Wish { id, count, values: Some(&values) });
                let is_vague = values.len() > 1 && verdict.code == Code::OK;
                Reply::Param(if is_vague { Verdict { remaining: -1, ..verdict } } else { verdict })
            }
            Ask::Ping { namespace } if namespace.trim().is_empty() => {
                Reply::Ping { code: Code::FAIL, nodes: None }
            }
            Ask::Ping { namespace } => {
                // Java's client pings only once, so it is counted even by a server on standby.
                if from != Some(&namespace) {
                    self.membership = Some(self.ledger.enrol(&namespace));
                }
                let nodes = table.namespace(&namespace).nodes().cast_signed();
                let code = if is_granting { Code::OK } else { Code::FAIL };
                Reply::Ping { code, nodes: is_granting.then_some(nodes) }
            }
        }
    }
}
