//! Adaptive concurrency in front of a simulated backend: workers behind a queue.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use sentinel_core::Outcome;

use crate::{Rig, START, limited, ms};

/// Clients give up after this many times the work that a call takes at first.
const PATIENCE: u32 = 10;

#[derive(Clone, Copy, Debug)]
struct Backend {
    workers: usize,
    work: Duration,
}

impl Backend {
    fn capacity(self) -> f64 {
        self.workers as f64 / self.work.as_secs_f64()
    }
}

/// Offers `load` calls a second to each backend in turn, for 600 times the first one's work. Gives
/// the calls a second that each answered in time, and the share of all calls that were refused.
fn run<const N: usize>(
    rig: &Rig,
    backends: [Backend; N],
    load: f64,
    jitter: f64,
) -> ([f64; N], f64) {
    let (phase, deadline) = (backends[0].work * 600, backends[0].work * PATIENCE);
    let (mut random, mut now) = (fastrand::Rng::with_seed(7), Duration::ZERO);
    let (mut free_at, mut running) =
        (BinaryHeap::new(), BTreeMap::<(Duration, u64), (sentinel_core::Entry, _)>::new());
    let (mut good, mut calls, mut refused) = ([0.0; N], 0.0, 0.0);
    while let Some(&backend) = backends.get(now.div_duration_f64(phase) as usize) {
        while let Some(due) = running.first_entry().filter(|call| *call.key() <= (now, u64::MAX)) {
            rig.clock.set(START + due.key().0);
            let (mut entry, outcome) = due.remove();
            entry.record(outcome);
        }
        rig.clock.set(START + now);
        while free_at.len() != backend.workers {
            if free_at.len() > backend.workers {
                free_at.pop();
            } else {
                free_at.push(Reverse(now));
            }
        }
        calls += 1.0;
        if let Ok(entry) = rig.sentinel.prepare("a").try_enter() {
            // The backend finishes even the work that nobody waits for any more.
            let work = backend.work.mul_f64(1.0 - jitter - jitter * (1.0 - random.f64()).ln());
            let done = free_at.pop().unwrap().0.max(now) + work;
            free_at.push(Reverse(done));
            let in_time = done <= now + deadline;
            good[now.div_duration_f64(phase) as usize] += f64::from(in_time) / phase.as_secs_f64();
            let outcome = if in_time { Outcome::Success } else { Outcome::TimedOut };
            running.insert((done.min(now + deadline), calls as u64), (entry, outcome));
        } else {
            refused += 1.0;
        }
        now += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / load);
    }
    (good, refused / calls)
}

#[test]
fn a_backend_whose_capacity_halves_keeps_nine_tenths_of_its_goodput_at_triple_overload() {
    for (workers, work, jitter) in
        [(4, 200, 0.3), (20, 50, 0.0), (20, 50, 0.3), (20, 10, 1.0), (60, 20, 0.3)]
    {
        let full = Backend { workers, work: ms(work) };
        for halved in
            [Backend { workers: workers / 2, ..full }, Backend { work: full.work * 2, ..full }]
        {
            let backends = [full, halved, full];
            let (good, _) =
                run(&limited("{ adaptive: true }"), backends, 3.0 * full.capacity(), jitter);
            let shares: [_; 3] = std::array::from_fn(|at| good[at] / backends[at].capacity());
            assert!(shares.iter().all(|&share| share >= 0.9), "{halved:?}, {jitter}: {shares:?}");
        }
    }
}

#[test]
fn without_the_limit_the_same_backend_collapses() {
    let backend = Backend { workers: 20, work: ms(50) };
    let ([good], _) = run(&limited(""), [backend], 3.0 * backend.capacity(), 0.3);
    assert!(good < 0.05 * backend.capacity(), "{good}");
}

#[test]
fn a_backend_with_room_to_spare_is_left_alone() {
    for (workers, jitter) in [(20, 0.3), (20, 1.0), (300, 0.3), (300, 1.0)] {
        let backend = Backend { workers, work: ms(50) };
        let (_, refused) =
            run(&limited("{ adaptive: true }"), [backend], 0.5 * backend.capacity(), jitter);
        assert!(refused < 0.02, "{workers} workers, jitter {jitter}: {refused}");
    }
}

#[test]
fn a_concurrency_beside_it_is_a_ceiling() {
    let rig = limited("{ adaptive: true, concurrency: 5, key: 'arg:0' }");
    let hold = |key: u8| {
        Vec::from_iter((0..9).flat_map(|_| rig.sentinel.prepare("a").args(&[&key]).try_enter()))
    };
    assert_eq!([hold(1), hold(2)].map(|held| held.len()), [5, 5]);
}
