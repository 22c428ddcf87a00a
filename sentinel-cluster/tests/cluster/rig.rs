use std::net::SocketAddr;
use std::time::Duration;

use sentinel_cluster::protocol::{Ask, Reply, Request, Response, Verdict, split_frame};
use sentinel_cluster::{Client, ClientOptions, Server, ServerOptions};
use sentinel_core::rules::Rules;
use sentinel_core::{Admission, ManualClock, Resource, Sentinel};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A policy with these limits on the resource `a`.
pub(crate) fn policy(limits: &str) -> Rules {
    format!("resources: [{{ match: a, limits: [{limits}] }}]").parse().unwrap()
}

/// Polls, for what happens on the system's clock.
pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + 60 * SECOND;
    while !holds().await {
        assert!(Instant::now() < deadline, "never: {what}");
        sleep(ms(10)).await;
    }
}

/// An address that servers come and go on, and a clock that follows tokio's paused one. It ticks
/// each millisecond, so that a hop over loopback takes about one.
pub(crate) struct Rig {
    pub(crate) clock: ManualClock,
    pub(crate) address: SocketAddr,
    port: std::net::TcpListener,
    serving: Option<JoinHandle<()>>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let (clock, start) = (ManualClock::new(), Instant::now());
        let ticking = clock.clone();
        tokio::spawn(async move {
            loop {
                ticking.set(SECOND + start.elapsed());
                sleep(ms(1)).await;
            }
        });
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        port.set_nonblocking(true).unwrap();
        Self { clock, address: port.local_addr().unwrap(), port, serving: None }
    }

    /// Replaces whatever has been answering.
    pub(crate) fn run<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        serve: impl FnOnce(TcpListener) -> F,
    ) {
        let listener = TcpListener::from_std(self.port.try_clone().unwrap()).unwrap();
        self.serving.replace(tokio::spawn(serve(listener))).inspect(JoinHandle::abort);
    }

    pub(crate) fn serve(&mut self, rules: &Rules) -> Server {
        self.serve_with(ServerOptions::default(), rules)
    }

    pub(crate) fn serve_with(&mut self, options: ServerOptions, rules: &Rules) -> Server {
        let server = options.clock(self.clock.clone()).build();
        server.load("default", "test", rules).unwrap();
        let running = server.clone();
        self.run(async move |listener| running.serve(listener).await);
        server
    }

    /// Closes every connection, now and as it comes. The port stays ours.
    pub(crate) fn kill(&mut self) {
        self.run(async |listener| while listener.accept().await.is_ok() {});
    }

    /// Answers each request as `reply` says, if at all.
    pub(crate) fn mock(
        &mut self,
        reply: impl Fn(Ask<'_>) -> Option<Reply> + Clone + Send + 'static,
    ) {
        self.run(async move |listener| {
            let mut connections = tokio::task::JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (mut wire, reply) = (Wire::over(stream), reply.clone());
                connections.spawn(async move {
                    while let Some(payload) = wire.frame().await {
                        let Request { xid, ask } = Request::decode(&payload).unwrap();
                        let mut bytes = Vec::new();
                        reply(ask).inspect(|&reply| Response { xid, reply }.encode(&mut bytes));
                        wire.send(&bytes).await;
                    }
                });
            }
        });
    }

    pub(crate) async fn node(&self, rules: &Rules, options: &str) -> Node {
        let sentinel = Sentinel::builder().clock(self.clock.clone()).build();
        sentinel.load(rules.clone());
        let settings =
            ClientOptions::default().clock(self.clock.clone()).runtime(Handle::current());
        let client = settings.join(&sentinel, &format!("{}{options}", self.address)).await.unwrap();
        Node { a: sentinel.resource("a"), sentinel, client }
    }

    /// Nodes that have had time to count each other.
    pub(crate) async fn nodes(&self, count: usize, rules: &Rules) -> Vec<Node> {
        let mut nodes = Vec::new();
        for _ in 0..count {
            nodes.push(self.node(rules, "").await);
        }
        sleep(SECOND).await;
        nodes
    }

    pub(crate) async fn wire(&self) -> Wire {
        Wire::over(TcpStream::connect(self.address).await.unwrap())
    }
}

pub(crate) struct Node {
    pub(crate) sentinel: Sentinel,
    pub(crate) a: Resource,
    pub(crate) client: Client,
}

impl Node {
    /// How many of so many calls in a row pass.
    pub(crate) async fn passes(&self, key: &str, calls: usize) -> usize {
        let mut passed = 0;
        for _ in 0..calls {
            passed += usize::from(self.a.prepare().args(&[&key]).enter().await.is_ok());
        }
        passed
    }
}

/// Calls each node at its rate a second for `span`, and returns how many calls each one admitted.
pub(crate) async fn drive(nodes: &[Node], rates: &[u64], span: Duration) -> Vec<u64> {
    let (mut passed, mut waiting) = (vec![0; rates.len()], tokio::task::JoinSet::new());
    for tick in 0..span.as_millis() as u64 {
        for (index, (node, rate)) in nodes.iter().zip(rates).enumerate() {
            for _ in rate * tick / 1000..rate * (tick + 1) / 1000 {
                match node.a.prepare().admit() {
                    Ok(Admission::Now(_)) => passed[index] += 1,
                    Ok(queued) => {
                        drop(
                            waiting.spawn(async move { queued.entry().await.map(|_| index).ok() }),
                        );
                    }
                    Err(_) => {}
                }
            }
        }
        sleep(ms(1)).await;
    }
    waiting.join_all().await.into_iter().flatten().for_each(|index| passed[index] += 1);
    passed
}

pub(crate) async fn total(nodes: &[Node], rates: &[u64], span: Duration) -> u64 {
    drive(nodes, rates, span).await.iter().sum()
}

#[track_caller]
pub(crate) fn assert_within(count: u64, range: std::ops::RangeInclusive<u64>) {
    assert!(range.contains(&count), "{count} is not in {range:?}");
}

/// A connection as Java's client makes it.
pub(crate) struct Wire {
    stream: TcpStream,
    input: Vec<u8>,
}

impl Wire {
    pub(crate) fn over(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        Self { stream, input: Vec::new() }
    }

    pub(crate) async fn send(&mut self, bytes: &[u8]) {
        // A peer that has closed shows in the next read.
        _ = self.stream.write_all(bytes).await;
    }

    /// The next payload, unless the peer closes first.
    pub(crate) async fn frame(&mut self) -> Option<Vec<u8>> {
        loop {
            let mut rest = &self.input[..];
            if let Some(payload) = split_frame(&mut rest).unwrap().map(Vec::from) {
                self.input = rest.into();
                return Some(payload);
            }
            self.stream.read_buf(&mut self.input).await.ok().filter(|&read| read > 0)?;
        }
    }

    pub(crate) async fn ask(&mut self, ask: Ask<'_>) -> Option<Reply> {
        let mut bytes = Vec::new();
        Request { xid: 7, ask }.encode(&mut bytes).unwrap();
        self.send(&bytes).await;
        let response = Response::decode(&self.frame().await?).unwrap();
        assert_eq!(response.xid, 7);
        Some(response.reply)
    }

    pub(crate) async fn ping(&mut self, namespace: &str) -> Option<i32> {
        let Reply::Ping { nodes, .. } = self.ask(Ask::Ping { namespace: namespace.into() }).await?
        else {
            panic!("a ping's answer is a ping");
        };
        nodes
    }

    pub(crate) async fn tokens(&mut self, ask: Ask<'_>) -> Verdict {
        match self.ask(ask).await {
            Some(Reply::Flow(verdict) | Reply::Param(verdict)) => verdict,
            other => panic!("{other:?}"),
        }
    }

    pub(crate) async fn flow(&mut self, id: i64, count: i32) -> Verdict {
        self.tokens(Ask::Flow { id, count, prioritized: false }).await
    }
}
