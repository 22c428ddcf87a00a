use std::future::pending;
use std::panic::catch_unwind;
use std::time::Duration;

use sentinel_core::{ManualClock, Reason, Sentinel, sentinel_resource};
use tokio::task::yield_now;
use tokio::time::timeout;

use crate::{Error, Result, instance, limit, outcomes};

#[test]
fn every_way_out_of_a_sync_body_is_recorded() {
    #[sentinel_resource]
    fn sync_exits(step: Result<u8>) -> Result<u8> {
        match step? {
            0 => return Ok(0),
            1 => return Err(Error::NotFound),
            2 => panic!("on purpose"),
            _ => {}
        }
        Ok(9)
    }

    assert_eq!(sync_exits(Ok(0)), Ok(0));
    assert_eq!(sync_exits(Ok(3)), Ok(9));
    assert_eq!(outcomes("sync_exits"), (2, 0, 0));
    assert_eq!(sync_exits(Err(Error::Status(500))), Err(Error::Status(500)));
    assert_eq!(sync_exits(Ok(1)), Err(Error::NotFound));
    assert!(catch_unwind(|| sync_exits(Ok(2))).is_err());
    assert_eq!(outcomes("sync_exits"), (2, 3, 0));
}

#[tokio::test(start_paused = true)]
async fn every_way_out_of_an_async_body_is_recorded() {
    #[sentinel_resource]
    async fn async_exits(step: Result<u8>) -> Result<u8> {
        yield_now().await;
        match step? {
            0 => return Ok(0),
            1 => return Err(Error::NotFound),
            2 => panic!("on purpose"),
            _ => {}
        }
        pending().await
    }

    assert_eq!(async_exits(Ok(0)).await, Ok(0));
    assert_eq!(async_exits(Err(Error::Status(500))).await, Err(Error::Status(500)));
    assert_eq!(async_exits(Ok(1)).await, Err(Error::NotFound));
    assert!(tokio::spawn(async_exits(Ok(2))).await.unwrap_err().is_panic());
    assert!(timeout(Duration::from_secs(1), async_exits(Ok(3))).await.is_err());
    drop(async_exits(Ok(0)));
    assert_eq!(outcomes("async_exits"), (1, 3, 1));
}

#[tokio::test]
async fn the_awaited_work_is_timed_and_holds_its_slot() {
    #[sentinel_resource(sentinel = sentinel)]
    async fn slow(sentinel: &Sentinel, clock: &ManualClock) -> Result {
        yield_now().await;
        clock.advance(Duration::from_millis(250));
        Ok(())
    }

    let (sentinel, clock) = instance("resources: [{ match: slow, limits: [{ concurrency: 1 }] }]");
    let both = tokio::join!(slow(&sentinel, &clock), slow(&sentinel, &clock));
    assert_eq!(both, (Ok(()), Err(Error::Blocked(Reason::Flow))));
    assert_eq!(sentinel.resource("slow").stats().total_latency, Duration::from_millis(250));
}

#[test]
fn failures_open_a_breaker_and_ignored_errors_do_not() {
    #[sentinel_resource(sentinel = sentinel, ignore = Error::NotFound | Error::Status(400..500))]
    fn flaky(sentinel: &Sentinel, error: Error) -> Result {
        Err(error)
    }

    let (sentinel, _) =
        instance("resources: [{ match: flaky, breaker: { error_ratio: 0.5, min_calls: 2 } }]");
    assert_eq!(flaky(&sentinel, Error::NotFound), Err(Error::NotFound));
    assert_eq!(flaky(&sentinel, Error::Status(409)), Err(Error::Status(409)));
    let passed =
        (0..9).take_while(|_| flaky(&sentinel, Error::Status(500)) == Err(Error::Status(500)));
    assert!((2..=3).contains(&passed.count()));
    assert_eq!(flaky(&sentinel, Error::NotFound), Err(Error::Blocked(Reason::Degrade)));
    assert_eq!(sentinel.resource("flaky").stats().succeeded, 2);
}

#[test]
fn ignore_takes_guards_and_constants() {
    type Boxed = Box<dyn std::error::Error>;

    #[sentinel_resource(ignore = error if error.is::<std::fmt::Error>())]
    fn by_guard(error: Boxed) -> Result<(), Boxed> {
        Err(error)
    }

    const GONE: Error = Error::Status(410);

    #[sentinel_resource(ignore = GONE)]
    fn by_constant(error: Error) -> Result {
        Err(error)
    }

    assert!(by_guard(std::fmt::Error.into()).is_err() && by_constant(GONE).is_err());
    assert_eq!([outcomes("by_guard"), outcomes("by_constant")], [(1, 0, 0); 2]);
    assert!(by_guard("other".into()).is_err() && by_constant(Error::NotFound).is_err());
    assert_eq!([outcomes("by_guard"), outcomes("by_constant")], [(1, 1, 0); 2]);
}

#[tokio::test]
async fn a_nested_refusal_is_no_failure() {
    #[sentinel_resource]
    fn closed() -> Result {
        Ok(())
    }

    #[sentinel_resource]
    fn sync_outer() -> Result {
        closed()
    }

    #[sentinel_resource]
    async fn async_outer() -> Result {
        yield_now().await;
        closed()
    }

    limit("closed", "rate: 0/s");
    assert_eq!(sync_outer(), Err(Error::Blocked(Reason::Flow)));
    assert_eq!(async_outer().await, Err(Error::Blocked(Reason::Flow)));
    assert_eq!([outcomes("sync_outer"), outcomes("async_outer")], [(0, 0, 1); 2]);
}

#[tokio::test]
async fn system_rules_count_only_the_outermost_inbound_call() {
    #[sentinel_resource(inbound, sentinel = sentinel)]
    async fn outer(sentinel: &Sentinel) -> Result {
        yield_now().await;
        middle(sentinel)
    }

    #[sentinel_resource(inbound, sentinel = sentinel)]
    fn middle(sentinel: &Sentinel) -> Result {
        inner(sentinel)
    }

    #[sentinel_resource(inbound, sentinel = sentinel)]
    fn inner(sentinel: &Sentinel) -> Result {
        Ok(())
    }

    #[sentinel_resource(sentinel = sentinel)]
    fn outgoing(sentinel: &Sentinel) -> Result {
        Ok(())
    }

    let (sentinel, _) = instance(r#"{ "system": [{ "maxThread": 1 }] }"#);
    assert_eq!((outer(&sentinel).await, middle(&sentinel)), (Ok(()), Ok(())));

    let _only_slot = sentinel.prepare("other").inbound().try_enter().unwrap();
    assert_eq!(outer(&sentinel).await, Err(Error::Blocked(Reason::System)));
    assert_eq!(inner(&sentinel), Err(Error::Blocked(Reason::System)));
    assert_eq!(outgoing(&sentinel), Ok(()));
}
