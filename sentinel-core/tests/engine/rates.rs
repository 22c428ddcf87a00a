use std::time::Duration;

use sentinel_core::rules::{Amount, Rate};
use sentinel_core::{Reason, Sentinel};

use crate::{limited, ms, rig};

#[test]
fn sixty_a_minute_never_admits_sixty_one_at_the_start_or_after_idling() {
    let rig = limited("{ rate: 60/min }");
    assert_eq!(rig.passes("a", 100), 60);
    rig.advance(59_999);
    assert_eq!(rig.passes("a", 100), 0);
    rig.advance(3_600_000);
    assert_eq!(rig.passes("a", 100), 60);
}

#[test]
fn a_burst_is_admitted_only_where_it_is_configured() {
    assert_eq!(limited("{ rate: 60/min, burst: 10 }").passes("a", 100), 70);
}

#[test]
fn a_saturated_rate_delivers_at_least_95_percent_for_any_period() {
    for (count, period_ms) in
        [(3, 5), (1_000, 20), (1_000, 1_000), (70, 60_000), (500, 172_800_000)]
    {
        let rig = limited(&format!("{{ rate: {count}/{period_ms}ms }}"));
        let gap = ms(period_ms) / (count * 3) + Duration::from_nanos(1);
        let passed = (0..count * 3 * 20).filter(|_| {
            rig.clock.advance(gap);
            rig.refusal("a").is_none()
        });
        let share = passed.count() as f64 / f64::from(count * 20);
        assert!((0.95..=1.0).contains(&share), "{count}/{period_ms}ms delivered {share}");
    }
}

#[test]
fn a_call_that_one_limit_refuses_spends_nothing_of_another() {
    for limits in ["{ rate: 2/s }, { rate: 100/h }", "{ rate: 100/h }, { rate: 2/s }"] {
        let rig = limited(limits);
        let passed = (0..60).map(|_| {
            rig.advance(1_000);
            rig.passes("a", 50)
        });
        assert_eq!(passed.collect::<Vec<_>>(), [&[2; 50][..], &[0; 10]].concat());
    }
}

#[test]
fn leased_permits_go_back_when_a_later_limit_refuses() {
    let rig = limited("{ rate: 10000/h }, { concurrency: 1 }");
    assert_eq!(rig.passes("a", 99), 99);
    let slot = rig.enter("a");
    assert_eq!(rig.passes("a", 20_000), 0);
    drop(slot);
    assert_eq!(rig.passes("a", 20_000), 9_900);
}

#[test]
fn a_rate_below_one_admits_traffic() {
    for algorithm in ["sliding_window", "token_bucket", "pacing"] {
        let rig = limited(&format!("{{ rate: 0.2/s, algorithm: {algorithm} }}"));
        let passed = (0..20).map(|_| {
            rig.advance(1_000);
            rig.passes("a", 3)
        });
        assert_eq!(passed.sum::<usize>(), 4, "{algorithm}");
    }
}

#[test]
fn a_warm_up_whose_cold_rate_is_below_one_admits_traffic_and_warms() {
    let java = r#"{"flow": [{"resource": "a", "count": 2, "controlBehavior": 1}]}"#;
    for rig in [rig(java), limited("{ rate: 2/s, warm_up: 10s }")] {
        let seconds = (0..60).map(|_| {
            rig.advance(1_000);
            rig.passes("a", 5)
        });
        let seconds: Vec<_> = seconds.collect();
        assert_eq!((seconds[0], seconds[59]), (1, 2));
    }
}

#[test]
fn a_warm_up_too_short_to_have_a_slope_is_just_the_rate() {
    let flow = r#""resource": "a", "warmUpPeriodSec": 1, "maxQueueingTimeMs": 1"#;
    for (count, behaviour, expected) in [(1, 1, 1), (1, 3, 1), (0, 1, 0), (0, 3, 0)] {
        let rule = format!(r#"{flow}, "count": {count}, "controlBehavior": {behaviour}"#);
        assert_eq!(rig(&format!(r#"{{"flow": [{{{rule}}}]}}"#)).passes("a", 5), expected);
    }
}

#[test]
fn a_warm_up_climbs_from_a_third_to_the_full_rate_and_cools_when_idle() {
    let rig = limited("{ rate: 90/s, warm_up: 5s }");
    let second = || {
        rig.advance(1_000);
        rig.passes("a", 200)
    };
    let seconds: Vec<_> = (0..8).map(|_| second()).collect();
    assert!(seconds.is_sorted() && (seconds[0], seconds[7]) == (30, 90), "{seconds:?}");
    rig.advance(60_000);
    assert_eq!(second(), 30);
}

#[test]
fn a_block_says_which_limit_it_was_and_a_client_that_waits_as_told_passes() {
    let algorithms =
        ["sliding_window", "token_bucket", "java_window", "java_param_bucket", "pacing"];
    for algorithm in algorithms {
        let rig = limited(&format!("{{ name: tight, rate: 5/s, algorithm: {algorithm} }}"));
        rig.advance(130);
        rig.passes("a", 5);
        rig.advance(70);
        let blocked = rig.sentinel.prepare("a").try_enter().unwrap_err();
        assert_eq!((blocked.reason() == Reason::Flow), algorithm != "java_param_bucket");
        assert_eq!((blocked.resource(), blocked.rule()), ("a", "tight"));
        assert_eq!(blocked.limit(), Some(Amount::Rate(Rate { count: 5.0, period: ms(1_000) })));
        rig.advance(blocked.retry_after_ms() - 1);
        assert_eq!(rig.passes("a", 1), 0, "{algorithm}");
        rig.advance(1);
        assert_eq!(rig.passes("a", 1), 1, "{algorithm}");
    }
}

#[test]
fn a_batch_takes_its_count_or_nothing() {
    let rig = limited("{ rate: 10/s }");
    let batch = |count| rig.sentinel.prepare("a").batch(count).try_enter().is_ok();
    assert_eq!(
        [batch(11), batch(7), batch(4), batch(3), batch(1)],
        [false, true, false, true, false]
    );
}

#[test]
fn the_clock_does_not_go_back() {
    let rig = limited("{ rate: 1/min }");
    assert_eq!(rig.passes("a", 2), 1);
    rig.clock.set(rig.clock.now() - Duration::from_hours(1));
    assert_eq!(rig.passes("a", 1), 0);
    rig.advance(60_000);
    assert_eq!(rig.passes("a", 2), 1);
}

#[test]
fn extreme_numbers_neither_overflow_nor_lift_the_limit() {
    for algorithm in ["sliding_window", "token_bucket", "pacing"] {
        let tiny = limited(&format!("{{ rate: 0.0003/day, algorithm: {algorithm} }}"));
        assert_eq!(tiny.passes("a", 3), 1, "{algorithm}");
        let huge = limited(&format!("{{ rate: 1000000000000/ms, algorithm: {algorithm} }}"));
        assert!(huge.sentinel.prepare("a").batch(u32::MAX).try_enter().is_ok(), "{algorithm}");
    }
}

#[test]
fn statistics_count_every_call_once() {
    let rig = limited("{ rate: 4/s }");
    let (slow, mut cancelled, held) = (rig.enter("a"), rig.enter("a"), rig.enter("a"));
    rig.enter("a").fail();
    assert_eq!(rig.passes("a", 2), 0);
    rig.advance(30);
    cancelled.cancel_on_drop();
    drop((slow, cancelled));

    let stats = rig.sentinel.resource("a").stats();
    assert_eq!((stats.passed, stats.in_flight, stats.blocked_by(Reason::Flow)), (4, 1, 2));
    assert_eq!((stats.succeeded, stats.failed, stats.cancelled), (1, 1, 1));
    assert_eq!(stats.mean_latency(), Some(ms(20)));
    drop(held);
}

#[test]
fn a_new_resource_inherits_no_counts_from_one_that_is_gone() {
    let outlives = Sentinel::new().resource("a").try_enter().unwrap();
    let resources = [(); 3].map(|()| Sentinel::new().resource("a"));
    let entries = resources.each_ref().map(|resource| resource.try_enter().unwrap());
    outlives.fail();
    assert!(resources.iter().all(|it| (it.stats().in_flight, it.stats().failed) == (1, 0)));
    drop(entries);
}
