use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sentinel_core::CallError;

use crate::{limited, ms};

#[tokio::test(start_paused = true)]
async fn the_slot_is_freed_exactly_once_however_a_call_ends() {
    let rig = limited("{ concurrency: 1 }");
    let a = rig.sentinel.resource("a");

    let failed = a.call(async { Err::<(), _>("broken") }).await;
    assert!(matches!(failed, Err(CallError::Failed("broken"))));
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        let _entry = a.try_enter().unwrap();
        panic!("in the guarded work");
    }));
    assert!(panicked.is_err());
    assert!(tokio::time::timeout(ms(10), a.call(pending::<Result<(), ()>>())).await.is_err());

    let stats = a.stats();
    assert_eq!((stats.failed, stats.cancelled, stats.in_flight), (2, 1, 0));
    let _only = a.try_enter().unwrap();
    assert!(a.try_enter().is_err());
}

#[test]
fn a_recorded_call_keeps_its_slot_until_it_is_dropped() {
    let rig = limited("{ concurrency: 1 }");
    let mut entry = rig.enter("a");
    rig.advance(5);
    entry.record(sentinel_core::Outcome::Success);
    rig.advance(10_000);
    assert_eq!(rig.passes("a", 1), 0);
    drop(entry);
    assert_eq!(rig.sentinel.resource("a").stats().mean_latency(), Some(ms(5)));
    assert_eq!(rig.passes("a", 1), 1);
}

#[test]
fn an_entry_can_end_on_another_thread() {
    let rig = limited("{ concurrency: 1 }");
    let entry = rig.enter("a");
    std::thread::spawn(move || entry.fail()).join().unwrap();
    let stats = rig.sentinel.resource("a").stats();
    assert_eq!((stats.failed, stats.in_flight, rig.passes("a", 1)), (1, 0, 1));
}

#[test]
fn a_key_that_panics_gives_back_what_earlier_rules_took() {
    struct Broken;

    impl sentinel_core::Key for Broken {
        fn values(&self, _: &mut dyn FnMut(&str)) {
            panic!("in a key");
        }
    }

    let rig = limited("{ concurrency: 1, key: origin }, { rate: 9/s, key: 'arg:0' }");
    let call = || rig.sentinel.prepare("a").args(&[&Broken]).try_enter();
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)).is_err());
    assert_eq!(rig.passes("a", 2), 2);
}
