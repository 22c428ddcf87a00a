use std::time::Duration;

use sentinel_core::{Admission, Reason};
use tokio::time::Instant;

use crate::{Rig, limited, ms, rig, started};

fn java(rule: &str) -> Rig {
    rig(&format!(r#"{{"flow": [{{"resource": "a", {rule}}}]}}"#))
}

/// How many calls are given a turn within the next second.
fn turns_in_a_second(rig: &Rig) -> usize {
    let waits = (0..20_000).map_while(|_| rig.sentinel.prepare("a").args(&[&1]).admit().ok());
    waits.map(started).filter(|&wait| wait < Duration::from_micros(999_990)).count()
}

#[test]
fn pacing_gives_its_rate_where_milliseconds_would_not() {
    for rate in [160, 1_500, 5_000] {
        let policy = limited(&format!("{{ rate: {rate}/s, max_wait: 1s }}"));
        let per_key = limited(&format!("{{ rate: {rate}/s, max_wait: 1s, key: 'arg:0' }}"));
        let java =
            java(&format!(r#""count": {rate}, "controlBehavior": 2, "maxQueueingTimeMs": 1000"#));
        assert_eq!([policy, per_key, java].each_ref().map(turns_in_a_second), [rate; 3]);
    }
}

#[test]
fn java_rules_whose_cost_rounds_to_nothing_still_limit() {
    let queue = r#""resource": "a", "maxQueueingTimeMs": 1000"#;
    let hot = format!(
        r#"{{"paramFlow": [{{{queue}, "paramIdx": 0, "count": 5000, "controlBehavior": 2}}]}}"#
    );
    let warming = format!(r#"{{"flow": [{{{queue}, "count": 15000, "controlBehavior": 3}}]}}"#);
    assert_eq!([hot, warming].map(|rules| turns_in_a_second(&rig(&rules))), [5_000; 2]);
}

#[test]
fn java_pacing_below_half_a_call_a_second_loads_and_paces() {
    let rig = java(r#""count": 0.2, "controlBehavior": 2, "maxQueueingTimeMs": 5000"#);
    assert_eq!([rig.wait(), rig.wait(), rig.wait()], [Some(ms(0)), Some(ms(5_000)), None]);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_call_does_not_hold_up_a_single_threaded_runtime() {
    let rig = limited("{ rate: 2/s, max_wait: 1s }");
    rig.enter("a");
    let start = Instant::now();
    let timed = async |resource| {
        rig.sentinel.resource(resource).enter().await.unwrap();
        start.elapsed()
    };
    assert_eq!(tokio::join!(timed("a"), timed("b")), (ms(500), ms(0)));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_waiter_gives_back_its_turn_its_permit_and_its_slot() {
    let rig = limited("{ rate: 2/s, max_wait: 1s }, { rate: 2/h }, { concurrency: 1 }");
    let a = rig.sentinel.resource("a");
    rig.enter("a");
    for _ in 0..10 {
        assert!(tokio::time::timeout(ms(1), a.enter()).await.is_err());
    }
    assert_eq!((a.stats().cancelled, a.stats().in_flight), (10, 0));
    assert_eq!(rig.wait(), Some(ms(500)));
}

#[test]
fn turns_given_up_in_the_middle_of_the_queue_are_reused_and_never_shared() {
    let rig = limited("{ rate: 10/s, max_wait: 400ms }");
    let mut queue: Vec<_> = (0..5).map(|_| rig.sentinel.prepare("a").admit().ok()).collect();
    (queue[1], queue[3]) = (None, None);
    assert_eq!([rig.wait(), rig.wait(), rig.wait()], [Some(ms(100)), Some(ms(300)), None]);
}

#[test]
fn a_queue_that_is_abandoned_in_order_is_empty_again() {
    let rig = limited("{ rate: 10/s, max_wait: 400ms }");
    let queue: Vec<_> = (0..5).map(|_| rig.sentinel.prepare("a").admit().unwrap()).collect();
    drop(queue);
    rig.advance(150);
    assert_eq!([rig.wait(), rig.wait()], [Some(ms(0)), Some(ms(100))]);
}

#[test]
fn a_call_that_may_not_wait_takes_no_turn() {
    let rig = limited("{ rate: 10/s, max_wait: 1s }");
    assert_eq!(rig.passes("a", 5), 1);
    assert_eq!(rig.wait(), Some(ms(100)));
}

#[test]
fn a_prioritized_call_that_borrows_still_meets_the_other_rules() {
    let rig = rig(
        r#"{"flow": [{"resource": "a", "count": 2}, {"resource": "a", "count": 1, "grade": 0}],
        "degrade": [{"resource": "a", "grade": 2, "count": 0, "timeWindow": 9, "minRequestAmount": 1}]}"#,
    );
    rig.enter("a");
    let held = rig.enter("a");
    rig.advance(600);
    let prioritized = || rig.sentinel.prepare("a").prioritized().admit();
    assert_eq!(prioritized().unwrap_err().rule(), "flow[1]");
    drop(held);
    let Ok(Admission::Queued(borrower)) = prioritized() else { panic!("should borrow") };
    assert_eq!(borrower.wait(), ms(400));
    borrower.start().fail();
    assert_eq!(prioritized().unwrap_err().reason(), Reason::Degrade);
}
