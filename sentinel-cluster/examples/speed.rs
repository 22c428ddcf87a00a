//! Measures what a leased call costs, and how fast the token server grants.
//!
//!     cargo run --release -p sentinel-cluster --example speed

use std::error::Error;
use std::hint::black_box;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use sentinel_cluster::Server;
use sentinel_cluster::protocol::{Ask, Code, Reply, Request, Response, split_frame};
use sentinel_core::rules::Rules;
use sentinel_core::{Resource, Sentinel};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const RULES: &str = "resources:
  - { match: local, limits: [{ rate: 10000000000/s }] }
  - { match: leased, limits: [{ rate: 10000000000/s, cluster: { id: 1 } }] }
  - { match: asked, limits: [{ rate: 10000000000/s, key: 'arg:0', cluster: true }] }";
const ROUND: Duration = Duration::from_millis(400);
const ROUNDS: usize = 7;
const DEPTH: usize = 256;
const RESPONSE_BYTES: usize = 16;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (rules, listener) = (RULES.parse::<Rules>()?, TcpListener::bind("127.0.0.1:0")?);
    let (server, sentinel, address) = (Server::new(), Sentinel::new(), listener.local_addr()?);
    server.load("default", "speed", &rules)?;
    sentinel.load(rules);
    thread::spawn(move || serve(&server, listener));
    let client = sentinel_cluster::join(&sentinel, &address.to_string()).await?;

    let [local, leased, asked] = ["local", "leased", "asked"].map(|name| sentinel.resource(name));
    for threads in [1, 2] {
        let rounds = (0..ROUNDS).map(|_| (cost(&local, threads), cost(&leased, threads)));
        let (local, leased): (Vec<_>, Vec<_>) = rounds.unzip();
        let (local, leased) = (median(local), median(leased));
        let ratio = leased / local;
        println!(
            "{threads} thread(s): local {local:.1} ns, leased {leased:.1} ns ({ratio:.2} times)"
        );
    }
    let ask = || nanos_each(1, || asked.prepare().args(&[&"key"]).enter_blocking().is_ok());
    println!("a call that asks: {:.0} µs", median((0..ROUNDS).map(|_| ask()).collect()) / 1e3);
    println!("{:?}", client.status().counters);

    let rates = (0..ROUNDS).map(|_| grants_per_second(address)).collect::<Result<_>>()?;
    println!("server: {:.0} grants a second, one token each, {DEPTH} deep", median(rates));
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn serve(server: &Server, listener: TcpListener) -> Result<()> {
    listener.set_nonblocking(true)?;
    server.serve(tokio::net::TcpListener::from_std(listener)?).await;
    Ok(())
}

/// Nanoseconds for an entry and its exit, on each of so many threads.
fn cost(resource: &Resource, threads: usize) -> f64 {
    let measure = || nanos_each(10_000, || black_box(resource).try_enter().is_ok());
    thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(measure)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).fold(0.0, f64::max)
    })
}

fn nanos_each(batch: u32, passes: impl Fn() -> bool) -> f64 {
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < ROUND {
        assert!((0..batch).all(|_| passes()), "only admitted calls are measured");
        calls += batch;
    }
    start.elapsed().as_nanos() as f64 / f64::from(calls)
}

/// Sends a batch, reads and checks all its responses, and only then sends the next.
fn grants_per_second(address: SocketAddr) -> Result<f64> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    let (mut requests, mut responses) = (Vec::new(), [0; DEPTH * RESPONSE_BYTES]);
    for xid in 1..=DEPTH as i32 {
        Request { xid, ask: Ask::Flow { id: 1, count: 1, prioritized: false } }
            .encode(&mut requests)?;
    }
    let (start, mut granted) = (Instant::now(), 0);
    while start.elapsed() < ROUND {
        stream.write_all(&requests)?;
        stream.read_exact(&mut responses)?;
        let mut rest = &responses[..];
        while let Some(payload) = split_frame(&mut rest)? {
            let reply = Response::decode(payload)?.reply;
            granted += u32::from(matches!(reply, Reply::Flow(verdict) if verdict.code == Code::OK));
        }
    }
    Ok(f64::from(granted) / start.elapsed().as_secs_f64())
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
