//! Stepped windows, buffers, bounded queues and ramps.

use crate::{Rig, limited, ms};

const MINUTE: u64 = 60_000;

#[test]
fn a_stepped_window_frees_a_call_when_its_whole_step_has_left() {
    let rig = limited("{ rate: 5/day, step: 10m, key: ['arg:0', 'arg:1'] }");
    let call =
        |operation: &str| rig.sentinel.prepare("a").args(&[&"alice", &operation]).try_enter();
    let passes = |operation, calls| (0..calls).flat_map(|_| call(operation)).count();
    rig.advance(3 * MINUTE);
    assert_eq!(passes("pay", 2), 2);
    rig.advance(10 * MINUTE);
    assert_eq!((passes("pay", 9), passes("refund", 9)), (3, 5));
    rig.advance(24 * 60 * MINUTE - 4 * MINUTE);
    assert_eq!(call("pay").unwrap_err().retry_after_ms(), MINUTE);
    rig.advance(MINUTE);
    assert_eq!(passes("pay", 9), 2);
}

#[test]
fn a_buffer_is_a_share_of_each_keys_own_rate() {
    let rig = limited("{ rate: 100/s, buffer: 10%, key: 'arg:0', overrides: { vip: 200 } }");
    assert_eq!([rig.passes_with(&"x", 500), rig.passes_with(&"vip", 500)], [110, 220]);
    rig.advance(500);
    assert_eq!(rig.passes_with(&"x", 500), 50);
}

#[test]
fn a_leaky_bucket_queues_so_many_calls_however_long_they_wait() {
    let rig = limited("{ rate: 1/s, algorithm: leaky_bucket, queue: 3 }");
    let waits = [0, 1_000, 2_000, 3_000].map(|wait| Some(ms(wait)));
    assert_eq!([(); 4].map(|()| rig.wait()), waits);
    assert_eq!(rig.wait(), None);
    rig.advance(1_000);
    assert_eq!([rig.wait(), rig.wait()], [Some(ms(3_000)), None]);
    let rig = limited("{ rate: 1/s, queue: 3, max_wait: 1s }");
    assert_eq!([(); 3].map(|()| rig.wait()), [waits[0], waits[1], None]);
}

/// The calls that pass in each of these seconds, under saturation throughout.
fn climb<const N: usize>(rig: &Rig, key: &str, seconds: [u64; N]) -> [usize; N] {
    let passes = Vec::from_iter((0..=seconds[N - 1]).map(|_| {
        let passes = rig.passes_with(&key, 320);
        rig.advance(1_000);
        passes
    }));
    seconds.map(|second| passes[second as usize])
}

#[test]
fn a_linear_ramp_climbs_from_a_third_and_starts_again_after_a_pause() {
    let rig = limited("{ rate: 300/s, ramp: { over: 5m } }");
    assert_eq!(climb(&rig, "", [0, 150, 300, 310]), [100, 200, 300, 300]);
    rig.advance(4 * MINUTE);
    assert_eq!(rig.passes("a", 500), 300);
    rig.advance(5 * MINUTE);
    assert_eq!(rig.passes("a", 500), 100);
}

#[test]
fn a_stepped_ramp_climbs_for_each_key_by_itself() {
    for algorithm in ["sliding_window", "token_bucket"] {
        let ramp = "{ step: 20%, every: 10s }";
        let rig = limited(&format!(
            "{{ rate: 100/s, algorithm: {algorithm}, key: 'arg:0', ramp: {ramp} }}"
        ));
        assert_eq!(climb(&rig, "old", [0, 9, 11, 39, 41, 60]), [20, 20, 40, 80, 100, 100]);
        assert_eq!(rig.passes_with(&"new", 500), 20);
    }
}
