//! How time and memory grow with resources, keys and rules. Build it with `--release`.

use std::num::NonZero;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, thread};

use allocation_counter::measure;
use governor::{Quota, RateLimiter};
use sentinel_benches::{Contestant, interleave, median, pick, shared};
use sentinel_core::Sentinel;

/// Slow to refill, so that every key stays worth keeping, and too large to run out.
const BUCKET: &str = "rate: 1000000/1000d, algorithm: token_bucket";

fn main() {
    // First, as the rest leaves the heap in pieces.
    loading();
    println!(
        "{:<10} {:>9} {:>12} {:>8} {:>11}",
        "of", "count", "governor ns", "ours ns", "bytes each"
    );
    [10, 1_000, 100_000].into_iter().for_each(resources);
    [1_000, 10_000, 100_000, 1_000_000].into_iter().for_each(keys);
    idling();
}

/// Without metrics, whose thread would allocate and wake up.
fn sentinel(rules: &str) -> Sentinel {
    let sentinel = Sentinel::new();
    sentinel.load(rules.parse().expect("valid"));
    sentinel
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("name-{number}")).collect()
}

fn resources(count: usize) {
    let engine = sentinel("resources: [{ match: '*', limits: [{ rate: 1000000000/s }] }]");
    row("resources", &names(count), |name| engine.prepare(name).try_enter().is_ok());
}

fn keys(count: usize) {
    let limit = format!("{BUCKET}, key: 'arg:0', max_keys: 1000000");
    let resource =
        sentinel(&format!("resources: [{{ match: a, limits: [{{ {limit} }}] }}]")).resource("a");
    row("keys", &names(count), |name| resource.prepare().args(&[name]).try_enter().is_ok());
}

/// Calls with each name once to see what that allocates, then times calls with names at random.
fn row(of: &str, names: &[String], call: impl Fn(&String) -> bool + Sync) {
    assert!(call(&names[0]));
    let bytes =
        measure(|| assert!(names.iter().all(&call))).bytes_current / (names.len() as i64 - 1);
    let quota = Quota::with_period(Duration::from_secs(86)).expect("not zero");
    let peer = RateLimiter::keyed(quota.allow_burst(NonZero::new(10_000_000).expect("not zero")));
    assert!(names.iter().all(|name| peer.check_key(name).is_ok()));
    let peer: Contestant<'_> = shared(|random| peer.check_key(pick(names, random)).is_ok());
    let times = interleave(1, &[&peer, &shared(|random| call(pick(names, random)))]);
    let [peer, ours] = [0, 1].map(|contestant| median(times[contestant].clone()));
    println!("{of:<10} {:>9} {peer:>12.1} {ours:>8.1} {bytes:>11}", names.len());
}

fn loading() {
    let list = |rule: fn(usize) -> String| Vec::from_iter((0..10_000).map(rule));
    let yaml = list(|it| format!("  - match: /r/{it}\n    limits:\n      - rate: 1000000000/s\n"));
    let java = list(|it| format!(r#"{{"resource": "/r/{it}", "count": 1000000000}}"#));
    let documents = [
        ("a YAML policy", format!("resources:\n{}", yaml.concat())),
        ("Java's JSON", format!(r#"{{"flow": [{}]}}"#, java.join(","))),
    ];
    for (format, text) in documents {
        let (engine, done) = (Sentinel::new(), AtomicBool::new(false));
        let load = |_| {
            let began = Instant::now();
            engine.load(text.parse().expect("valid"));
            began.elapsed().as_secs_f64() * 1e3
        };
        let (took, longest) = thread::scope(|scope| {
            let caller = scope.spawn(|| longest_call(&engine, &done));
            let took = median((0..11).map(load));
            done.store(true, Relaxed);
            (took, caller.join().expect("calls do not panic"))
        });
        println!(
            "10,000 rules as {format}: {took:.0} ms to load; the longest call meanwhile took {longest:.1?}"
        );
    }
}

fn longest_call(engine: &Sentinel, done: &AtomicBool) -> Duration {
    let (resource, mut longest) = (engine.resource("/r/7"), Duration::ZERO);
    while !done.load(Relaxed) {
        let began = Instant::now();
        assert!(resource.try_enter().is_ok());
        longest = longest.max(began.elapsed());
    }
    longest
}

fn idling() {
    let wake_ups = || {
        let tasks = fs::read_dir("/proc/self/task").ok()?.flatten();
        let mut statuses = tasks.flat_map(|task| fs::read_to_string(task.path().join("status")));
        let clock = statuses.find(|status| status.contains("sentinel-clock"))?;
        let (_, rest) = clock.split_once("\nvoluntary_ctxt_switches:")?;
        rest.split_whitespace().next()?.parse::<u64>().ok()
    };
    thread::sleep(Duration::from_secs(1));
    let before = wake_ups();
    thread::sleep(Duration::from_secs(2));
    if let Some((before, after)) = before.zip(wake_ups()) {
        println!("wake-ups of the clock in 2 idle seconds: {}", after - before);
    }
}
