//! Breakers beyond Java's: percentiles, kinds of failure, time-outs and staged recovery.

use std::future::pending;

use sentinel_core::BreakerState::{self, Closed, HalfOpen, Open, Recovering};
use sentinel_core::{CallError, Outcome};

use crate::{Rig, ms, rig};

fn guarded(breaker: &str) -> Rig {
    rig(&format!("resources: [{{ match: a, breaker: {{ {breaker} }} }}]"))
}

impl Rig {
    fn state(&self) -> BreakerState {
        self.sentinel.resource("a").breakers()[0].state()
    }

    /// Ten calls a second for so many seconds, of which so many take 1.2 s. Gives the seconds
    /// until the first refusal.
    fn traffic(&self, seconds: u64, slow_in_ten: u64) -> Option<u64> {
        let mut slow = std::collections::VecDeque::new();
        (0..seconds * 10)
            .find(|tenth| {
                self.advance(100);
                slow.pop_front_if(|(began, _)| tenth - *began >= 12);
                let entry = self.sentinel.prepare("a").try_enter();
                let is_refused = entry.is_err();
                slow.extend((tenth % 10 < slow_in_ten).then_some((*tenth, entry)));
                is_refused
            })
            .map(|tenth| tenth / 10)
    }
}

#[test]
fn a_percentile_opens_the_breaker_only_when_it_is_held() {
    let rule = "percentile: 95, slow_after: 1s, held_for: 10s";
    assert_eq!(guarded(rule).traffic(60, 1), Some(12));
    assert_eq!(guarded(&rule.replace("95", "80")).traffic(60, 1), None);
    let spikes = guarded(rule);
    for _ in 0..3 {
        assert_eq!((spikes.traffic(8, 9), spikes.traffic(20, 0)), (None, None));
    }
    assert_eq!(spikes.traffic(8, 9), None);
    spikes.advance(60_000);
    assert_eq!(spikes.traffic(8, 9), None);
}

#[test]
fn a_five_minute_window_slides_by_ten_seconds() {
    for (gap, expected) in [(299_000, Open), (300_000, Closed)] {
        let rig = guarded("error_ratio: 0.5, window: 5m, step: 10s, min_calls: 100");
        (0..99).for_each(|_| rig.enter("a").fail());
        rig.advance(gap);
        rig.enter("a").fail();
        assert_eq!(rig.state(), expected);
    }
}

#[test]
fn only_the_listed_kinds_of_failure_count() {
    let rig = guarded("error_count: 100, window: 1m, errors: [timeout, connection]");
    for outcome in [Outcome::Failure, Outcome::TimedOut, Outcome::Failure, Outcome::Unreachable] {
        (0..50).for_each(|_| rig.enter("a").record(outcome));
    }
    assert_eq!((rig.state(), rig.sentinel.resource("a").stats().failed), (Closed, 200));
    rig.enter("a").record(Outcome::TimedOut);
    assert_eq!(rig.state(), Open);
}

#[tokio::test(start_paused = true)]
async fn a_call_is_given_up_at_the_timeout_and_counts_as_one() {
    let rig = guarded("error_count: 0, min_calls: 1, errors: timeout, timeout: 2s");
    let began = tokio::time::Instant::now();
    let result = rig.sentinel.resource("a").call(pending::<Result<(), ()>>()).await;
    assert!(matches!(result, Err(CallError::TimedOut(_))));
    assert_eq!((began.elapsed(), rig.state()), (ms(2_000), Open));
    assert_eq!(rig.sentinel.resource("a").stats().in_flight, 0);
}

#[test]
fn work_that_cannot_be_cut_short_counts_as_a_timeout_when_it_ends() {
    let rig = guarded("error_count: 0, min_calls: 1, errors: timeout, timeout: 2s");
    let entry = rig.enter("a");
    rig.advance(2_001);
    drop(entry);
    assert_eq!(rig.state(), Open);
}

#[test]
fn recovery_is_one_probe_then_a_tenth_of_traffic_which_must_mostly_succeed() {
    for (failures, expected) in [(19, Closed), (20, Open)] {
        let rig = guarded(
            "error_count: 0, min_calls: 1, recovery: { share: 10%, for: 10s, success: 80% }",
        );
        rig.enter("a").fail();
        rig.advance(5_000);
        let probe = rig.enter("a");
        assert_eq!((rig.state(), rig.passes("a", 50)), (HalfOpen, 0));
        drop(probe);
        let mut passed = 0;
        for _ in 0..1_000 {
            assert_eq!(rig.state(), Recovering);
            if let Ok(mut entry) = rig.sentinel.prepare("a").try_enter() {
                passed += 1;
                entry.record(if passed <= failures { Outcome::Failure } else { Outcome::Success });
            }
            rig.advance(10);
        }
        assert_eq!(
            (passed, rig.passes("a", 1), rig.state()),
            (100, usize::from(expected == Closed), expected)
        );
    }
}

#[test]
fn the_open_time_doubles_to_its_cap_and_resets_after_a_healthy_window() {
    let rig = guarded("error_count: 0, min_calls: 1, open_for: 5s, max_open_for: 30s");
    let fail_and_wait = || {
        rig.enter("a").fail();
        let wait = rig.sentinel.prepare("a").try_enter().unwrap_err().retry_after().unwrap();
        rig.clock.advance(wait);
        wait.as_secs()
    };
    assert_eq!([(); 5].map(|()| fail_and_wait()), [5, 10, 20, 30, 30]);
    assert_eq!((rig.passes("a", 2), fail_and_wait()), (2, 30), "a relapse is no health");
    assert_eq!(rig.passes("a", 2), 2);
    rig.advance(10_000);
    assert_eq!([(); 2].map(|()| fail_and_wait()), [5, 10]);
}
