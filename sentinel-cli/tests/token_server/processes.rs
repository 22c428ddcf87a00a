use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use sentinel_cluster::{Client, ClientOptions, Mode};
use sentinel_core::Sentinel;
use tempfile::TempDir;

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// A child that ends with its test.
pub(crate) struct Process {
    pub(crate) child: Child,
    output: BufReader<ChildStdout>,
    /// `HOST:PORT`, for a server.
    pub(crate) address: String,
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child, address: String::new() }
    }

    /// The rest of the next line that has `marker` in it.
    pub(crate) fn after(&mut self, marker: &str) -> String {
        let mut lines = (&mut self.output).lines().map(Result::unwrap);
        lines.find_map(|line| Some(line.split_once(marker)?.1.to_owned())).expect(marker)
    }

    pub(crate) fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    fn listening(mut self, port: u16) -> Self {
        self.address = format!("127.0.0.1:{port}");
        eventually("the port opens", || TcpStream::connect(&self.address).is_ok());
        self
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Returns how long it took.
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) -> Duration {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < 60 * SECOND, "never: {what}");
        sleep(Duration::from_millis(10));
    }
    start.elapsed()
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A folder with `rules.yaml`.
pub(crate) fn folder(rules: &str) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("rules.yaml"), rules).unwrap();
    dir
}

pub(crate) fn token_server_command(dir: &Path, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sentinel"));
    command.current_dir(dir).arg("token-server").args(flags.split(' '));
    command.env("APOLLO_OPENAPI_TOKEN", "token");
    command
}

pub(crate) fn token_server(dir: &Path, flags: &str) -> Process {
    let flags = format!("--listen 127.0.0.1:0 {flags}");
    let mut server = Process::start(&mut token_server_command(dir, &flags));
    server.address = server.after("Serving tokens on ");
    server
}

/// Two servers in an election, the leader first.
pub(crate) fn pair(dir: &Path, zookeeper: &Process) -> [Process; 2] {
    let leader = candidate(dir, zookeeper);
    eventually("a leader is published", || is_published(dir, &leader));
    let standby = candidate(dir, zookeeper);
    eventually("both stand", || four_letters(zookeeper, "dump").matches("-latch-").count() == 2);
    [leader, standby]
}

pub(crate) fn candidate(dir: &Path, zookeeper: &Process) -> Process {
    let election = format!("--zookeeper {} --session-timeout 1s", zookeeper.address);
    token_server(dir, &format!("--rules rules.yaml --cluster-map map.json {election}"))
}

pub(crate) fn is_published(dir: &Path, server: &Process) -> bool {
    let port = server.address.rsplit_once(':').unwrap().1;
    fs::read_to_string(dir.join("map.json")).is_ok_and(|map| map.contains(&format!(":{port}")))
}

pub(crate) fn zookeeper(dir: &Path, port: u16) -> Process {
    let settings = "dataDir=zk\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n\
        tickTime=100\nmaxSessionTimeout=60000\nforceSync=no\n4lw.commands.whitelist=*";
    fs::write(dir.join("zoo.cfg"), format!("{settings}\nclientPort={port}\n")).unwrap();
    let mut java = java(dir, &["zookeeper", "slf4j-nop"]);
    java.args(["org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg"]);
    let server = Process::start(&mut java).listening(port);
    eventually("ZooKeeper serves", || four_letters(&server, "srvr").contains("standalone"));
    server
}

pub(crate) fn java(dir: &Path, jars: &[&str]) -> Command {
    let jars: Vec<_> = jars.iter().map(|jar| format!("/usr/share/java/{jar}.jar")).collect();
    let mut java = Command::new("java");
    java.current_dir(dir).args(["-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]);
    java.args(["-cp", &jars.join(":")]);
    java
}

pub(crate) fn four_letters(zookeeper: &Process, word: &str) -> String {
    let ask = |mut stream: TcpStream| {
        stream.set_read_timeout(Some(SECOND))?;
        std::io::Write::write_all(&mut stream, word.as_bytes())?;
        std::io::read_to_string(stream)
    };
    TcpStream::connect(&zookeeper.address).and_then(ask).unwrap_or_default()
}

pub(crate) fn redis(dir: &Path, port: u16, flags: &str) -> Process {
    let flags = format!("--port {port} --bind 127.0.0.1 --logfile {port}.log {flags}");
    let mut server = Command::new("redis-server");
    server.current_dir(dir).args(["--save", ""]).args(flags.split_whitespace());
    Process::start(&mut server).listening(port)
}

/// A node in the test's own process, which a busy machine does not time out.
pub(crate) struct Node {
    sentinel: Sentinel,
    pub(crate) client: Client,
}

impl Node {
    pub(crate) fn join(rules: &str, address: &str) -> Self {
        let sentinel = Sentinel::new();
        sentinel.load(rules.parse().unwrap());
        let client = join(&sentinel, ClientOptions::default().request_timeout(5 * SECOND), address);
        Self { sentinel, client }
    }

    pub(crate) fn await_mode(&self, mode: Mode) -> Duration {
        eventually(mode.as_str(), || self.client.status().mode == mode)
    }

    /// How many of so many calls in a row pass.
    pub(crate) fn passes(&self, resource: &str, key: &str, calls: usize) -> usize {
        let passes = || self.sentinel.prepare(resource).args(&[&key]).enter_blocking().is_ok();
        (0..calls).filter(|_| passes()).count()
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn join(sentinel: &Sentinel, options: ClientOptions, address: &str) -> Client {
    options.join(sentinel, address).await.unwrap()
}
