//! A pipelined connection to a token server.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;

use super::store::{Order, Outcome};
use crate::Endpoint;
use crate::protocol::{Ask, Code, Reply, Request, Response, Value, Verdict, split_frame};

/// Where Java's numbers wrap.
const LAST_XID: i32 = 999_999_999;

pub(super) struct Connection {
    app: String,
    exchange: Arc<Exchange>,
    _io: JoinSet<()>,
}

#[derive(Default)]
struct Exchange {
    state: Mutex<State>,
    has_output: Notify,
}

#[derive(Default)]
struct State {
    xid: i32,
    output: Vec<u8>,
    waiting: HashMap<i32, oneshot::Sender<Reply>>,
    ended: Option<String>,
}

/// Forgets a request that is answered or given up on.
struct Waiting<'a>(&'a Exchange, i32);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.state.lock().waiting.remove(&self.1);
    }
}

impl Connection {
    pub(super) async fn open(server: &Endpoint, app: &str) -> io::Result<Self> {
        let stream = TcpStream::connect((server.host.as_str(), server.port)).await?;
        stream.set_nodelay(true)?;
        let (exchange, mut io) = (Arc::<Exchange>::default(), JoinSet::new());
        io.spawn(exchange.clone().run(stream));
        Ok(Self { app: app.into(), exchange, _io: io })
    }

    pub(super) async fn ping(&self) -> io::Result<Option<u32>> {
        match self.exchange.call(Ask::Ping { namespace: self.app.as_str().into() }).await? {
            Reply::Ping { code: Code::OK, nodes } => Ok(Some(natural(nodes.unwrap_or(1)))),
            _ => Ok(None),
        }
    }

    pub(super) async fn order(&self, order: Order<'_>) -> io::Result<Outcome> {
        let id = order.terms.id.number.cast_signed();
        let count = order.count.try_into().unwrap_or(i32::MAX);
        let ask = match order.key {
            Some(key) => Ask::Param { id, count, values: vec![Value::String(key.into())] },
            None => Ask::Flow { id, count, prioritized: order.prioritized },
        };
        let (Reply::Flow(verdict) | Reply::Param(verdict)) = self.exchange.call(ask).await? else {
            return Err(io::Error::other("the server answered a request with a ping"));
        };
        let Verdict { code, remaining, wait_ms } = verdict;
        let wait = Duration::from_millis(natural(wait_ms).into());
        Ok(match code {
            Code::OK => Outcome::Granted(Duration::ZERO),
            Code::SHOULD_WAIT => Outcome::Granted(wait),
            Code::BLOCKED => Outcome::Refused {
                remaining: natural(remaining),
                more_in: Some(wait).filter(|wait| !wait.is_zero()),
            },
            Code::NO_RULE => Outcome::NoRule,
            Code::TOO_MANY_REQUESTS => Outcome::Overloaded,
            Code(code) => return Err(io::Error::other(format!("the server gave status {code}"))),
        })
    }
}

fn natural(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}

impl Exchange {
    async fn call(&self, ask: Ask<'_>) -> io::Result<Reply> {
        let (sender, reply) = oneshot::channel();
        let _waiting = {
            let state = &mut *self.state.lock();
            state.check()?;
            state.xid = state.xid % LAST_XID + 1;
            Request { xid: state.xid, ask }.encode(&mut state.output).map_err(io::Error::other)?;
            state.waiting.insert(state.xid, sender);
            Waiting(self, state.xid)
        };
        self.has_output.notify_one();
        let reply = reply.await;
        reply.or_else(|dropped| self.state.lock().check().and(Err(io::Error::other(dropped))))
    }

    async fn run(self: Arc<Self>, mut stream: TcpStream) {
        let (reader, writer) = stream.split();
        let ended = tokio::try_join!(self.read(reader), self.write(writer));
        let state = &mut *self.state.lock();
        state.ended = ended.err().map(|error| error.to_string());
        state.waiting.clear();
    }

    async fn read(&self, mut reader: ReadHalf<'_>) -> io::Result<()> {
        let mut input = Vec::with_capacity(8192);
        while reader.read_buf(&mut input).await? > 0 {
            let mut rest = &input[..];
            while let Some(payload) = split_frame(&mut rest).map_err(io::Error::other)? {
                let Response { xid, reply } =
                    Response::decode(payload).map_err(io::Error::other)?;
                let waiting = self.state.lock().waiting.remove(&xid);
                _ = waiting.map(|waiting| waiting.send(reply));
            }
            input.drain(..input.len() - rest.len());
        }
        Err(io::Error::other("the server closed the connection"))
    }

    async fn write(&self, mut writer: WriteHalf<'_>) -> io::Result<()> {
        let mut batch = Vec::new();
        loop {
            self.has_output.notified().await;
            std::mem::swap(&mut batch, &mut self.state.lock().output);
            writer.write_all(&batch).await?;
            batch.clear();
        }
    }
}

impl State {
    fn check(&self) -> io::Result<()> {
        self.ended.as_deref().map_or(Ok(()), |why| Err(io::Error::other(why)))
    }
}
