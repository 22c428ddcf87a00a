use std::fmt::Display;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};

use sentinel_core::{Blocked, Sentinel, sentinel_resource};

use crate::{Error, Result, instance};

const ID: &str = "67e55044-10b1-426f-9247-bb680e5fe0c8";

static ENGINE: LazyLock<Sentinel> = LazyLock::new(|| {
    let rules = "
        resources:
          - { match: simple, limits: [{ rate: 1000000/s }] }
          - match: keyed
            limits: [{ rate: 1000000/s, key: 'arg:id' }, { concurrency: 5, key: 'arg:1' }]
            breaker: { error_ratio: 0.5 }";
    instance(rules).0
});

#[sentinel_resource(sentinel = ENGINE)]
fn unruled() -> Result {
    Ok(())
}

#[sentinel_resource(sentinel = ENGINE)]
fn simple() -> Result {
    Ok(())
}

#[sentinel_resource(sentinel = engine, inbound, block_handler = busy, fallback = failed)]
async fn keyed(id: &dyn Display, pair: (u64, &str), engine: &Sentinel) -> Result {
    Ok(())
}

async fn busy(_: &dyn Display, _: (u64, &str), _: &Sentinel, blocked: Blocked) -> Result {
    Err(blocked.into())
}

fn failed(_: &dyn Display, _: (u64, &str), _: &Sentinel, error: Error) -> Result {
    Err(error)
}

#[test]
fn an_admitted_call_allocates_nothing() {
    let calls = || {
        assert_eq!((unruled(), simple()), (Ok(()), Ok(())));
        let call = pin!(keyed(&ID, (7, ID), &ENGINE));
        assert_eq!(call.poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(())));
    };
    calls();
    assert_eq!(allocation_counter::measure(|| (0..1000).for_each(|_| calls())).count_total, 0);
}
