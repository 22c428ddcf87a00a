//! How the benchmarks take their times.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use sentinel_core::Sentinel;

const ROUND: Duration = Duration::from_millis(25);
const ROUNDS: usize = 11;
/// Calls between two looks at the clock.
const STRIDE: usize = 512;

/// One contestant: given a number of threads, it runs a round and returns nanoseconds per call.
pub type Contestant<'a> = Box<dyn Fn(usize) -> f64 + 'a>;

/// An engine with default settings and these rules, whose metrics are on.
pub fn sentinel(rules: &str) -> Sentinel {
    let sentinel = Sentinel::new();
    sentinel.load(rules.parse().expect("the benchmark's rules are valid"));
    std::mem::forget(sentinel_admin::Admin::new(&sentinel));
    sentinel
}

/// A contestant whose threads all run `call`. It gets a pseudo-random number for choosing a key,
/// and must return true: a limiter that took the wrong path would be timed on that path.
pub fn shared<'a>(call: impl Fn(usize) -> bool + Sync + 'a) -> Contestant<'a> {
    Box::new(move |threads| round(threads, &|| &call))
}

/// A contestant whose threads each make their own `call`, as a server's workers do.
pub fn per_thread<'a, F: FnMut(usize) -> bool>(make: impl Fn() -> F + Sync + 'a) -> Contestant<'a> {
    Box::new(move |threads| round(threads, &make))
}

/// Core time per call: with more threads than cores, a thread's time off the core does not count.
fn round<F: FnMut(usize) -> bool>(threads: usize, make: &(impl Fn() -> F + Sync)) -> f64 {
    let start = Barrier::new(threads);
    let work = |seed: u64| {
        let (mut call, mut random) = (make(), seed);
        start.wait();
        let (began, mut calls, mut as_expected) = (Instant::now(), 0, true);
        while began.elapsed() < ROUND {
            for _ in 0..STRIDE {
                random = random.wrapping_add(0x9E37_79B9_7F4A_7C15);
                as_expected &= call(
                    ((random ^ random >> 31).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32) as usize,
                );
            }
            calls += STRIDE;
        }
        assert!(as_expected, "a contestant admitted or refused the wrong calls");
        (began, Instant::now(), calls)
    };
    let runs: Vec<_> = thread::scope(|scope| {
        let spawn = |seed| scope.spawn(move || work(seed << 40));
        let handles: Vec<_> = (0..threads as u64).map(spawn).collect();
        handles.into_iter().map(|handle| handle.join().expect("a contestant panicked")).collect()
    });
    let began = runs.iter().map(|run| run.0).min().expect("there is a thread");
    let ended = runs.iter().map(|run| run.1).max().expect("there is a thread");
    let calls: usize = runs.iter().map(|run| run.2).sum();
    let cores = thread::available_parallelism().map_or(1, usize::from).min(threads);
    (ended - began).as_nanos() as f64 * cores as f64 / calls as f64
}

/// Each contestant's times, from rounds taken in turn so that noise hits all alike.
pub fn interleave(threads: usize, contestants: &[&Contestant<'_>]) -> Vec<Vec<f64>> {
    let mut times = vec![Vec::new(); contestants.len()];
    for round in 0..=ROUNDS {
        for (contestant, times) in contestants.iter().zip(&mut times) {
            let time = contestant(threads);
            // The first round only warms up.
            times.extend((round > 0).then_some(time));
        }
    }
    times
}

/// The middle value.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The item that a pseudo-random number picks, without the cost of a division.
#[inline]
pub fn pick<T>(items: &[T], random: usize) -> &T {
    &items[((random as u64 * items.len() as u64) >> 32) as usize]
}
