use std::sync::{Arc, Mutex};

use sentinel_core::BreakerState::{self, Closed, Forced, HalfOpen, Open};
use sentinel_core::rules::Force;
use sentinel_core::{Entry, Reason};

use crate::{Rig, ms, rig};

/// Opens for 10 s at the first failure.
const TOUCHY: &str = "error_count: 0, min_calls: 1, open_for: 10s";

fn guarded(breaker: &str) -> Rig {
    rig(&format!("resources: [{{ match: a, breaker: {breaker} }}]"))
}

/// A touchy breaker whose open time has just run out.
fn due_for_a_probe(more: &str) -> Rig {
    let rig = guarded(&format!("{{ {TOUCHY}, {more} }}"));
    rig.enter("a").fail();
    rig.advance(10_000);
    rig
}

fn states(rig: &Rig) -> Vec<BreakerState> {
    rig.sentinel.resource("a").breakers().iter().map(sentinel_core::CircuitBreaker::state).collect()
}

fn cancel(mut entry: Entry) {
    entry.cancel_on_drop();
}

#[test]
fn a_breaker_opens_probes_and_closes_and_tells_of_each_change() {
    let rig = guarded("{ name: db, error_ratio: 0.5, min_calls: 4, open_for: 2s }");
    let events = Arc::new(Mutex::new(Vec::new()));
    let log = events.clone();
    rig.sentinel.on_breaker_change(move |event| {
        assert_eq!((event.resource, event.rule), ("a", "db"));
        log.lock().unwrap().push(event.to);
    });
    assert_eq!(rig.passes("a", 10), 10);
    (0..11).for_each(|_| rig.enter("a").fail());
    rig.advance(500);
    assert_eq!(rig.sentinel.prepare("a").try_enter().unwrap_err().retry_after(), Some(ms(1_500)));
    rig.advance(1_500);
    rig.enter("a").fail();
    assert_eq!(rig.refusal("a"), Some(Reason::Degrade));
    rig.advance(2_000);
    assert_eq!(rig.passes("a", 3), 3);
    assert_eq!(*events.lock().unwrap(), [Open, HalfOpen, Open, HalfOpen, Closed]);
}

#[test]
fn the_window_slides() {
    for (gap, expected) in [(9_000, Open), (10_000, Closed)] {
        let rig = guarded("{ error_count: 1, min_calls: 1, window: 10s }");
        rig.advance(7_000);
        rig.enter("a").fail();
        rig.advance(gap);
        rig.enter("a").fail();
        assert_eq!(states(&rig), [expected]);
    }
}

#[test]
fn good_calls_of_other_threads_count_before_the_breaker_opens() {
    let rig = guarded("{ error_ratio: 0.5 }");
    std::thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(|| rig.passes("a", 25)))));
    (0..100).for_each(|_| rig.enter("a").fail());
    assert_eq!(states(&rig), [Closed]);
    rig.enter("a").fail();
    assert_eq!(states(&rig), [Open]);
}

#[test]
fn an_error_ratio_of_one_opens_when_every_call_fails() {
    let rig = rig(r#"{"degrade": [{"resource": "a", "grade": 1, "count": 1.0, "timeWindow": 1}]}"#);
    (0..5).for_each(|_| rig.enter("a").fail());
    assert_eq!(rig.refusal("a"), Some(Reason::Degrade));
}

#[tokio::test]
async fn refusals_of_a_nested_call_are_no_failures_whatever_error_they_become() {
    let rig = rig(&format!(
        "resources: [{{ match: a, breaker: {{ {TOUCHY} }} }}, {{ match: b, limits: [{{ rate: 0/s }}] }}]"
    ));
    let (a, b) = (rig.sentinel.resource("a"), rig.sentinel.resource("b"));
    assert!(
        a.call(async { b.enter().await.map_err(|blocked| blocked.to_string()) }).await.is_err()
    );
    assert_eq!((states(&rig), a.stats().failed), (vec![Closed], 0));

    let fails_later = async {
        assert!(b.try_enter().is_err());
        tokio::task::yield_now().await;
        Err::<(), _>("a failure of its own")
    };
    assert!(a.call(fails_later).await.is_err());
    assert_eq!(states(&rig), [Open]);
}

#[test]
fn a_probe_that_another_breaker_refuses_is_handed_back() {
    let rig =
        guarded(&format!("[{{ {TOUCHY} }}, {{ error_count: 0, min_calls: 1, open_for: 20s }}]"));
    rig.enter("a").fail();
    rig.advance(19_999);
    assert_eq!(rig.passes("a", 3), 0);
    rig.advance(1);
    assert_eq!(rig.passes("a", 3), 3);
    assert_eq!(states(&rig), [Closed, Closed]);
}

#[test]
fn a_call_that_a_rate_refuses_uses_up_no_probe() {
    let rig = rig(&format!(
        "resources: [{{ match: a, limits: [{{ rate: 1/11s }}], breaker: {{ {TOUCHY} }} }}]"
    ));
    rig.enter("a").fail();
    rig.advance(10_000);
    assert_eq!(rig.refusal("a"), Some(Reason::Flow));
    rig.advance(1_000);
    assert_eq!((rig.refusal("a"), states(&rig)), (None, vec![Closed]));
}

#[test]
fn a_cancelled_probe_is_replaced_at_once_and_one_that_panics_reopens() {
    let rig = due_for_a_probe("");
    cancel(rig.enter("a"));
    let mut probe = rig.enter("a");
    assert!(std::thread::spawn(move || probe.run(|| panic!("in the probe"))).join().is_err());
    assert_eq!(states(&rig), [Open]);
}

#[test]
fn a_probe_that_never_ends_is_replaced_at_its_deadline() {
    let rig = due_for_a_probe("probe_timeout: 3s");
    let hung = rig.enter("a");
    rig.advance(2_999);
    assert_eq!(rig.passes("a", 1), 0);
    rig.advance(1);
    let second = rig.enter("a");
    cancel(hung);
    assert_eq!(rig.passes("a", 1), 0);
    drop(second);
    assert_eq!(states(&rig), [Closed]);
}

#[test]
fn a_backend_slower_than_the_probe_deadline_can_still_close_the_breaker() {
    let rig = due_for_a_probe("probe_timeout: 1s");
    let slow = rig.enter("a");
    rig.advance(1_000);
    let _next = rig.enter("a");
    drop(slow);
    assert_eq!(states(&rig), [Closed]);
}

#[test]
fn a_call_from_before_the_breaker_opened_decides_nothing_and_frees_no_probe() {
    let rig = guarded(&format!("{{ {TOUCHY}, probes: 3 }}"));
    let (old_good, old_bad) = (rig.enter("a"), rig.enter("a"));
    rig.enter("a").fail();
    rig.advance(10_000);
    let mut probes: Vec<_> = (0..50).flat_map(|_| rig.sentinel.prepare("a").try_enter()).collect();
    assert_eq!(probes.len(), 3);
    drop(old_good);
    old_bad.fail();
    probes.truncate(1);
    assert_eq!((states(&rig), rig.passes("a", 1)), (vec![HalfOpen], 0));
    drop(probes);
    assert_eq!(states(&rig), [Closed]);
}

#[test]
fn cancelled_calls_count_only_once_they_are_slow() {
    let rig = guarded(&format!("[{{ slow_ratio: 0.5, slow_after: 100ms }}, {{ {TOUCHY} }}]"));
    let give_up_after = |milliseconds| {
        let calls = [(); 5].map(|()| rig.enter("a"));
        rig.advance(milliseconds);
        calls.into_iter().for_each(cancel);
    };
    give_up_after(100);
    assert_eq!(states(&rig), [Closed, Closed]);
    give_up_after(101);
    assert_eq!(states(&rig), [Open, Closed]);
}

#[test]
fn the_default_breaker_guards_each_resource_that_has_none() {
    let rig = rig(&format!(
        "default_breaker: {{ {TOUCHY} }}
resources: [{{ match: own, breaker: {{ error_count: 9 }} }}, {{ match: none, breaker: [] }}]"
    ));
    ["a", "own", "none"].into_iter().for_each(|name| rig.enter(name).fail());
    assert_eq!(["a", "b", "own", "none"].map(|name| rig.passes(name, 1)), [0, 1, 1, 1]);
}

#[test]
fn a_forced_breaker_stays_as_it_is_put() {
    let rig = guarded(&format!("{{ {TOUCHY} }}"));
    let breaker = rig.sentinel.resource("a").breakers().remove(0);
    breaker.force(Force::Closed);
    (0..5).for_each(|_| rig.enter("a").fail());
    breaker.force(Force::Open);
    rig.advance(3_600_000);
    assert_eq!((rig.passes("a", 1), breaker.state()), (0, Forced(Force::Open)));
    breaker.reset();
    assert_eq!(rig.passes("a", 1), 1);

    assert_eq!(guarded("{ error_ratio: 0.5, force: open }").passes("a", 1), 0);
    let closed = guarded(&format!("{{ {TOUCHY}, force: closed }}"));
    (0..5).for_each(|_| closed.enter("a").fail());
}
