//! Four nodes, each a process, under uneven load at three times their limit.

use std::io::{Write, stdin};
use std::process::Command;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant, UNIX_EPOCH};

use sentinel_cluster::{ClientOptions, Mode};
use sentinel_core::Sentinel;
use serde::{Deserialize, Serialize};

use crate::processes::{
    Process, SECOND, eventually, folder, free_port, join, pair, redis, token_server, zookeeper,
};

/// `asked` is never reached. It has a key, so each of its calls waits for the store.
const RULES: &str = "resources:
  - { match: leased, limits: [{ rate: 10000/s, cluster: true }] }
  - { match: asked, limits: [{ rate: 10000/s, key: 'arg:0', cluster: true }] }";
const RATES: [u32; 4] = [16_000, 8000, 4000, 2000];
const TIME_OUT: Duration = Duration::from_millis(50);
const SECONDS: usize = 12;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Report {
    /// Calls to `leased` that passed, in each second.
    passed: Vec<u32>,
    /// Calls to `asked` that were refused.
    refused: u32,
    longest_wait: Duration,
    /// The longest that the machine held up a thread that only sleeps.
    longest_stall: Duration,
    /// When each store was first found coordinating, since the start.
    stores: Vec<(String, Duration)>,
}

fn wall_clock() -> Duration {
    UNIX_EPOCH.elapsed().unwrap()
}

/// What a node process does. Its calls are on a schedule, and it catches up when it is late.
fn act_as_node(address: &str, rate: u32) {
    let sentinel = Sentinel::new();
    sentinel.load(RULES.parse().unwrap());
    let client = join(&sentinel, ClientOptions::default().request_timeout(TIME_OUT), address);
    eventually("all four are counted", || client.status().nodes == 4);
    println!("ready");
    let start = Duration::from_millis(stdin().lines().next().unwrap().unwrap().parse().unwrap());
    sleep(start.saturating_sub(wall_clock()));
    let elapsed =
        || Some(wall_clock().saturating_sub(start)).filter(|it| it.as_secs() < SECONDS as u64);

    let mut report = Report { passed: vec![0; SECONDS], ..Report::default() };
    scope(|threads| {
        threads.spawn(|| {
            while let Some(now) = elapsed() {
                let before = Instant::now();
                let entry = sentinel.prepare("asked").args(&[&rate]).enter_blocking();
                report.longest_wait = report.longest_wait.max(before.elapsed());
                report.refused += u32::from(entry.is_err());
                let status = client.status();
                let store = status.leader.filter(|_| status.mode == Mode::Coordinated);
                let is_new = |store: &String| report.stores.iter().all(|(known, _)| known != store);
                report.stores.extend(store.filter(is_new).map(|store| (store, now)));
                sleep(Duration::from_millis(10));
            }
        });
        let (leased, mut made) = (sentinel.resource("leased"), 0);
        while let Some(now) = elapsed() {
            let due = (now.as_secs_f64() * f64::from(rate)) as u32;
            let passed = (made..due).filter(|_| leased.try_enter().is_ok()).count();
            report.passed[now.as_secs() as usize] += passed as u32;
            made = made.max(due);
            let before = Instant::now();
            sleep(Duration::from_millis(1));
            report.longest_stall = report.longest_stall.max(before.elapsed());
        }
    });
    println!("report {}", serde_json::to_string(&report).unwrap());
}

/// A test that starts nodes runs again in each of them, and ends here.
fn be_a_node_if_asked() {
    if let Some((rate, address)) = std::env::var("NODE").unwrap_or_default().split_once(' ') {
        act_as_node(address, rate.parse().unwrap());
        std::process::exit(0);
    }
}

/// Runs the load, and `meanwhile` from its start.
fn run(address: &str, meanwhile: impl FnOnce()) -> [Report; 4] {
    let test = std::thread::current();
    let mut nodes = RATES.map(|rate| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "--nocapture", "--exact", test.name().unwrap()]);
        Process::start(command.env("NODE", format!("{rate} {address}")))
    });
    nodes.iter_mut().for_each(|node| drop(node.after("ready")));
    let start = wall_clock() + SECOND / 5;
    for node in &mut nodes {
        writeln!(node.child.stdin.as_ref().unwrap(), "{}", start.as_millis()).unwrap();
    }
    sleep(start.saturating_sub(wall_clock()));
    meanwhile();
    nodes.map(|mut node| serde_json::from_str(&node.after("report ")).unwrap())
}

/// Checks each span of ten whole seconds against a range of percents, and every call to `asked`.
fn check(case: &str, reports: &[Report; 4], percents: std::ops::RangeInclusive<f64>) {
    let spans = (0..=SECONDS - 10).map(|from| {
        let passed = reports.iter().flat_map(|report| &report.passed[from..from + 10]);
        f64::from(passed.sum::<u32>()) / 1000.0
    });
    let spans: Vec<_> = spans.collect();
    let wait = reports.iter().map(|report| report.longest_wait).max().unwrap();
    let stall = reports.iter().map(|report| report.longest_stall).max().unwrap();
    println!(
        "{case}: admitted {spans:.1?}% of the limit; longest wait {wait:.0?}, stall {stall:.0?}"
    );
    assert!(spans.iter().all(|percent| percents.contains(percent)), "{reports:?}");
    assert!(reports.iter().all(|report| report.refused == 0), "{reports:?}");
    // A call's way has three wake-ups, and the machine can delay each.
    assert!(wait <= TIME_OUT + 3 * stall + Duration::from_millis(10), "{reports:?}");
}

#[test]
#[ignore = "runs for 13 s"]
fn a_token_server_holds_the_limit() {
    be_a_node_if_asked();
    let dir = folder(RULES);
    let server = token_server(dir.path(), "--rules rules.yaml");
    check("token server", &run(&server.address, || {}), 95.0..=102.0);
}

#[test]
#[ignore = "needs Redis"]
fn redis_holds_the_limit() {
    be_a_node_if_asked();
    let dir = folder(RULES);
    let server = redis(dir.path(), free_port(), "");
    check("Redis", &run(&format!("redis://{}", server.address), || {}), 95.0..=102.0);
}

fn fail_over(signal: &str) {
    be_a_node_if_asked();
    let dir = folder(RULES);
    let zookeeper = zookeeper(dir.path(), free_port());
    let [leader, standby] = pair(dir.path(), &zookeeper);
    let failure = SECOND * 43 / 10;
    let reports = run(dir.path().join("map.json").to_str().unwrap(), || {
        sleep(failure);
        leader.signal(signal);
        sleep(4 * SECOND);
        leader.signal("CONT");
    });
    let followed = reports.iter().map(|report| {
        let (_, at) = report.stores.iter().find(|(store, _)| *store == standby.address).unwrap();
        at.saturating_sub(failure)
    });
    let followed = followed.max().unwrap();
    println!("SIG{signal}: the last node followed after {followed:.2?}");
    assert!(followed <= 3 * SECOND);
    check(&format!("SIG{signal}"), &reports, 90.0..=110.0);
}

#[test]
#[ignore = "needs ZooKeeper"]
fn nodes_follow_when_the_leader_is_killed() {
    fail_over("KILL");
}

#[test]
#[ignore = "needs ZooKeeper"]
fn nodes_follow_when_the_leader_is_paused() {
    fail_over("STOP");
}
