//! What watching costs: for a call, and for an app with 1,000 busy resources.

use std::hint::black_box;
use std::time::{Duration, Instant};

use sentinel_admin::{Admin, HotKeys};
use sentinel_core::{ManualClock, Sentinel};

const PLAIN: &str = "resources: [{ match: '*', limits: [{ rate: 1000000000/s }] }]";
const KEYED: &str = "resources: [{ match: '*',
    limits: [{ rate: 1000000000/s, key: 'arg:0', algorithm: token_bucket }] }]";

fn main() {
    let keys: Vec<_> = (0..10_000).map(|user| format!("user-{user}")).collect();
    for (case, rules) in [("rate", PLAIN), ("keyed", KEYED)] {
        for threads in [1, 2] {
            let [alone, watched] = [(); 2].map(|()| loaded(Sentinel::new(), rules));
            let _admin = Admin::builder(&watched).hot_keys(HotKeys::limit()).build();
            let rounds = [(); 15].map(|()| [&alone, &watched].map(|it| call(it, &keys, threads)));
            let [alone, watched] = [0, 1].map(|side| median(rounds.map(|round| round[side])));
            println!("{case}, {threads} threads: {alone:.1} ns a call alone, {watched:.1} watched");
        }
    }
    every_key_sampled(&keys);
    many_resources(&keys);
}

fn loaded(sentinel: Sentinel, rules: &str) -> Sentinel {
    sentinel.load(rules.parse().expect("valid"));
    sentinel
}

fn call(sentinel: &Sentinel, keys: &[String], threads: usize) -> f64 {
    const CALLS: u32 = 4_000_000;
    let (resource, start) = (sentinel.resource("a"), Instant::now());
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                let mut random = fastrand::Rng::new();
                for _ in 0..CALLS {
                    let key = &keys[random.usize(..keys.len())];
                    black_box(resource.prepare().args(&[key]).try_enter().is_ok());
                }
            });
        }
    });
    start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
}

/// At 10,000 calls a second the engine hands over the key of every call.
fn every_key_sampled(keys: &[String]) {
    let [alone, watched] = [false, true].map(|watched| {
        let clock = ManualClock::new();
        let sentinel = loaded(Sentinel::builder().clock(clock.clone()).build(), KEYED);
        let _admin = watched.then(|| Admin::builder(&sentinel).manual_ticks().build());
        let resource = sentinel.resource("a");
        let calls = || {
            for key in keys.iter().cycle().take(100_000) {
                black_box(resource.prepare().args(&[key]).try_enter().is_ok());
                clock.advance(Duration::from_micros(100));
            }
        };
        median([(); 15].map(|()| milliseconds(calls) * 10.0))
    });
    println!("keyed, every key sampled: {alone:.1} ns a call alone, {watched:.1} watched");
}

/// Each resource gets 20 calls a second, for two minutes.
fn many_resources(keys: &[String]) {
    for (case, rules) in [("rate", PLAIN), ("keyed", KEYED)] {
        let clock = ManualClock::new();
        let sentinel = loaded(Sentinel::builder().clock(clock.clone()).build(), rules);
        let admin = Admin::builder(&sentinel).manual_ticks().build();
        let resources = Vec::from_iter((0..1_000).map(|n| sentinel.resource(&format!("/r/{n}"))));
        let mut bytes = 0;
        let seconds: [_; 120] = std::array::from_fn(|second| {
            for resource in resources.iter().cycle().take(20_000) {
                let key = &keys[fastrand::usize(..keys.len())];
                let _entry = resource.prepare().args(&[key]).try_enter();
                clock.advance(Duration::from_micros(fastrand::u64(..90)));
            }
            clock.set(Duration::from_secs(second as u64 + 1));
            let tick = milliseconds(|| admin.tick());
            let poll = milliseconds(|| {
                let snapshot = admin.snapshot(Some(second as u64 * 1000));
                bytes = serde_json::to_vec(&snapshot).expect("serializable").len();
            });
            [tick, poll]
        });
        let [tick, poll] = [0, 1].map(|part| median(seconds.map(|second| second[part])));
        println!(
            "{case}, 1,000 resources: {tick:.1} ms a tick, {poll:.1} ms and {bytes} bytes a poll"
        );
    }
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn median<const N: usize>(mut values: [f64; N]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[N / 2]
}
