use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sentinel_core::{Entry, Sentinel, SystemUsage};

use crate::{Rig, rig, rig_from};

fn inbound(rig: &Rig) -> Option<Entry> {
    rig.sentinel.prepare("a").inbound().try_enter().ok()
}

fn in_flight(rig: &Rig, calls: usize) -> Vec<Entry> {
    (0..calls).filter_map(|_| inbound(rig)).collect()
}

#[test]
fn max_thread_admits_exactly_that_many_even_if_an_empty_rule_follows() {
    let rig = rig(r#"{"system": [{"maxThread": 3, "qps": -1}, {"qps": -1}]}"#);
    assert_eq!(in_flight(&rig, 9).len(), 3);
}

#[tokio::test]
async fn nested_and_outbound_calls_neither_count_nor_are_shed() {
    let rig = rig("system: { rate: 2/s, concurrency: 1 }");
    for _ in 0..2 {
        let nested = async { Ok::<_, ()>((in_flight(&rig, 5).len(), rig.passes("db", 5))) };
        assert_eq!(rig.sentinel.prepare("/").inbound().call(nested).await.unwrap(), (5, 5));
    }
    assert_eq!((in_flight(&rig, 1).len(), rig.passes("db", 5)), (0, 5));
}

#[test]
fn slow_responses_shed_calls_until_they_leave_the_window() {
    let rig = rig("system: { latency: 50ms }");
    let slow = inbound(&rig);
    rig.advance(51);
    drop(slow);
    assert!(inbound(&rig).is_none());
    rig.advance(949);
    assert!(inbound(&rig).is_some());
}

#[test]
fn under_steady_overload_a_cpu_rule_sheds_a_steady_share() {
    // Each call costs 1% of a quarter second's CPU, and 300 come in each.
    let admitted = Arc::new(AtomicU64::new(0));
    let work = admitted.clone();
    let cpu = move || SystemUsage {
        cpu: Some((work.swap(0, Relaxed) as f64 / 100.0).min(1.0)),
        load: None,
    };
    let rig = rig_from(Sentinel::builder().system_usage(cpu), "system: { cpu: 0.8 }");
    let quarter = |calls| {
        rig.advance(250);
        let passed = in_flight(&rig, calls).len();
        admitted.fetch_add(passed as u64, Relaxed);
        passed
    };
    let overloaded: Vec<_> = (0..40).map(|_| quarter(300)).collect();
    assert!(overloaded[8..].iter().all(|passed| (78..=82).contains(passed)), "{overloaded:?}");
    assert_eq!([50; 4].map(quarter)[3], 50);
}

#[test]
fn a_few_very_fast_replies_do_not_collapse_the_adaptive_limit() {
    let load = || SystemUsage { cpu: None, load: Some(9.0) };
    let rig = rig_from(Sentinel::builder().system_usage(load), "system: { load: 100 }");
    // 100 at a time for 250 ms each: room for about 100.
    for _ in 0..20 {
        let _slow = in_flight(&rig, 100);
        drop(inbound(&rig));
        rig.advance(250);
    }
    rig.advance(1_000);
    drop(inbound(&rig));
    rig.load("system: { load: 8 }");
    assert_eq!(in_flight(&rig, 500).len(), 100);
}

#[test]
fn usage_is_read_only_while_a_rule_needs_it() {
    let readings = Arc::new(AtomicU64::new(0));
    let counter = readings.clone();
    let probe =
        move || SystemUsage { cpu: Some(counter.fetch_add(1, Relaxed) as f64 / 1e3), load: None };
    let rig = rig_from(Sentinel::builder().system_usage(probe), "resources: []");
    let readings_under = |rules| {
        rig.load(rules);
        for _ in 0..100 {
            rig.advance(10);
            inbound(&rig).unwrap();
        }
        readings.swap(0, Relaxed)
    };
    let rules = ["system: { rate: 999/s }", "system: { cpu: 0.9 }", "resources: []"];
    assert_eq!(rules.map(readings_under), [0, 4, 0]);
}
