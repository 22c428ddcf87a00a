use std::time::{Duration, Instant};

use sentinel_core::{Reason, Sentinel, sentinel_resource};

use crate::{Error, Result, instance};

const TURN: Duration = Duration::from_millis(5);

fn paced() -> Sentinel {
    instance(r#"{ "flow": [{ "resource": "paced", "count": 200, "controlBehavior": 2 }] }"#).0
}

#[sentinel_resource("paced", sentinel = sentinel)]
fn plain(sentinel: &Sentinel) -> Result {
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_async_function_waits_for_its_turn() {
    #[sentinel_resource("paced", sentinel = sentinel)]
    async fn started(sentinel: &Sentinel) -> Result<tokio::time::Instant> {
        Ok(tokio::time::Instant::now())
    }

    let sentinel = paced();
    let (first, second) = tokio::join!(started(&sentinel), started(&sentinel));
    assert_eq!(second.unwrap() - first.unwrap(), TURN);
}

#[test]
fn a_sync_function_sleeps_outside_a_runtime() {
    let (sentinel, start) = (paced(), Instant::now());
    assert_eq!([plain(&sentinel), plain(&sentinel)], [Ok(()), Ok(())]);
    assert!(start.elapsed() >= TURN);
}

#[tokio::test]
async fn a_sync_function_is_refused_rather_than_put_a_runtime_to_sleep() {
    let twice = || {
        let sentinel = paced();
        assert_eq!(
            [plain(&sentinel), plain(&sentinel)],
            [Ok(()), Err(Error::Blocked(Reason::Flow))]
        );
        assert_eq!(sentinel.resource("paced").stats().passed, 1);
    };
    twice();
    tokio::spawn(async move { twice() }).await.unwrap();
}

#[tokio::test]
async fn a_blocking_function_sleeps_anywhere() {
    #[sentinel_resource("paced", sentinel = sentinel, blocking)]
    fn patient(sentinel: &Sentinel) -> Result {
        Ok(())
    }

    let (sentinel, start) = (paced(), Instant::now());
    let both = tokio::task::spawn_blocking(move || [patient(&sentinel), patient(&sentinel)]);
    assert_eq!(both.await.unwrap(), [Ok(()), Ok(())]);
    assert!(start.elapsed() >= TURN);
}
