//! Limits are exact when threads race, and on the system's clock.

use std::sync::Barrier;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use sentinel_core::Sentinel;

use crate::{limited, policy, rig};

fn together<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    let start = Barrier::new(threads);
    thread::scope(|scope| {
        let spawn = |_| {
            scope.spawn(|| {
                start.wait();
                work()
            })
        };
        let handles: Vec<_> = (0..threads).map(spawn).collect();
        handles.into_iter().map(|handle| handle.join().unwrap()).collect()
    })
}

#[test]
fn exactly_four_of_a_hundred_pass_under_every_kind_of_limit() {
    let limits = [
        "{ rate: 4/s }",
        "{ rate: 4/s, algorithm: token_bucket }",
        "{ rate: 10/s, max_wait: 300ms }",
        "{ concurrency: 4 }",
        "{ rate: 4/s, key: 'arg:0' }",
        "{ concurrency: 4, key: 'arg:0' }",
    ];
    let java = [
        r#"{"flow": [{"resource": "a", "count": 4}]}"#,
        r#"{"flow": [{"resource": "a", "count": 4, "grade": 0}]}"#,
        r#"{"flow": [{"resource": "a", "count": 10, "controlBehavior": 2, "maxQueueingTimeMs": 300}]}"#,
        r#"{"paramFlow": [{"resource": "a", "count": 4, "paramIdx": 0}]}"#,
        r#"{"paramFlow": [{"resource": "a", "count": 4, "paramIdx": 0, "grade": 0}]}"#,
        r#"{"paramFlow": [{"resource": "a", "count": 10, "paramIdx": 0, "controlBehavior": 2,
            "maxQueueingTimeMs": 301}]}"#,
        r#"{"system": [{"qps": 4}]}"#,
        r#"{"system": [{"maxThread": 4}]}"#,
    ];
    for rules in limits.map(policy).into_iter().chain(java.map(String::from)) {
        let rig = rig(&rules);
        let calls = together(100, || rig.sentinel.prepare("a").inbound().args(&[&7]).admit());
        assert_eq!(calls.iter().flatten().count(), 4, "{rules}");
    }
}

#[test]
fn leases_lose_no_permit_and_add_none() {
    for algorithm in ["sliding_window", "token_bucket", "java_window"] {
        let rig = limited(&format!("{{ rate: 50000/s, algorithm: {algorithm} }}"));
        for round in 1..=3 {
            // These threads stop with permits on loan, which the others must get.
            let early: usize = together(4, || rig.passes("a", 3_000)).iter().sum();
            let late: usize = together(3, || rig.passes("a", 20_000)).iter().sum();
            assert_eq!((early, late), (12_000, 38_000), "{algorithm}");
            assert_eq!(rig.sentinel.resource("a").stats().passed, round * 50_000);
            rig.advance(1_000);
        }
    }
}

#[test]
fn reloads_during_traffic_neither_add_nor_lose_a_permit() {
    let rig = limited("{ rate: 100000/h }");
    let done = AtomicBool::new(false);
    let passed = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                rig.load(&policy("{ rate: 100000/h }"));
            }
        });
        let passed = together(4, || rig.passes("a", 40_000));
        done.store(true, Relaxed);
        passed
    });
    assert_eq!(passed.iter().sum::<usize>(), 100_000);
}

#[test]
fn keys_keep_their_counts_while_the_table_grows_under_threads() {
    let rig = limited("{ rate: 2/h, key: 'arg:0' }");
    let passed = together(4, || (0..10_000).map(|key| rig.passes_with(&key, 1)).sum::<usize>());
    assert_eq!(passed.iter().sum::<usize>(), 20_000);
}

/// More threads than cores make the coarse clock's ticks late.
#[test]
fn on_the_system_clock_no_span_of_the_period_exceeds_the_limit() {
    const LIMIT: usize = 2_000;
    const PERIOD: Duration = Duration::from_millis(40);
    let sentinel = Sentinel::new();
    sentinel.load(policy("{ rate: 2000/40ms }").parse().unwrap());
    let a = sentinel.resource("a");
    let calls = together(8, || {
        let timed = |_| {
            let before = Instant::now();
            a.try_enter().ok().map(|_| (before, Instant::now()))
        };
        (0..100_000).filter_map(timed).collect::<Vec<_>>()
    });
    let mut calls = calls.concat();
    calls.sort();
    assert!(calls.len() >= LIMIT);
    for (first, &(start, _)) in calls.iter().enumerate().step_by(20) {
        // The engine's clock and this one may drift apart by some parts in a million.
        let end = start + PERIOD.mul_f64(0.999);
        let candidates = calls[first..].iter().take_while(|(before, _)| *before < end);
        assert!(candidates.filter(|(_, after)| *after < end).count() <= LIMIT);
    }
}

/// Only on the system's clock does the caller's own code admit calls without the plan.
#[test]
fn the_inlined_paths_are_exact_and_counted() {
    for limit in ["rate: 30000/day", "rate: 10000/100d, burst: 0, key: 'arg:0'"] {
        let sentinel = Sentinel::new();
        sentinel.load(policy(&format!("{{ {limit} }}")).parse().unwrap());
        let resource = sentinel.resource("a");
        let keys = || ["x", "y", "z"].into_iter().cycle().take(20_000);
        let passes = || keys().flat_map(|key| resource.prepare().args(&[&key]).try_enter()).count();
        assert_eq!(together(4, passes).iter().sum::<usize>(), 30_000, "{limit}");
        let stats = resource.stats();
        assert_eq!((stats.succeeded, stats.blocked(), stats.in_flight), (30_000, 50_000, 0));
        assert_eq!(resource.rule_stats()[0].blocked, 50_000);
    }
}
