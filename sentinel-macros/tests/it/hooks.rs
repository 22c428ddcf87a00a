use std::cell::Cell;
use std::io;
use std::rc::Rc;

use sentinel_core::{Blocked, CallError, Reason, Sentinel, sentinel_resource};
use tokio::task::yield_now;

use crate::{Error, Result, limit, outcomes, send};

/// Like axum's `Path`, it is not `Clone`.
struct Wrapper<T>(T);

#[test]
fn a_block_handler_gets_the_arguments_themselves_and_needs_no_result() {
    #[sentinel_resource(block_handler = busy)]
    fn consume(Wrapper(text): Wrapper<String>, _: Wrapper<u8>, mut tail: Wrapper<char>) -> String {
        tail.0.make_ascii_uppercase();
        format!("{text}{}", tail.0)
    }

    fn busy(text: Wrapper<String>, n: Wrapper<u8>, tail: Wrapper<char>, why: Blocked) -> String {
        format!("{} {} {} {}", text.0, n.0, tail.0, why.resource())
    }

    limit("consume", "rate: 1/day");
    let call = || consume(Wrapper("a".into()), Wrapper(1), Wrapper('b'));
    assert_eq!([call(), call()], ["aB", "a 1 b consume"]);
    assert_eq!(outcomes("consume"), (1, 0, 0));
}

#[tokio::test]
async fn each_hook_answers_its_own_case_whether_sync_or_async() {
    #[sentinel_resource("both", block_handler = busy, fallback = cached, ignore = Error::NotFound)]
    async fn both(mut name: String, error: Error) -> Result<String> {
        name.clear();
        Err(error)
    }

    #[derive(Clone, Debug, PartialEq)]
    enum Error {
        NotFound,
        Down,
    }
    type Result<T> = std::result::Result<T, Error>;

    fn busy(name: String, _: Error, _: Blocked) -> Result<String> {
        Ok(format!("{name} is busy"))
    }

    async fn cached(name: String, _: Error, error: Error) -> Result<String> {
        yield_now().await;
        assert_eq!(Sentinel::global().resource("both").stats().in_flight, 0);
        Ok(format!("{name} is {error:?}"))
    }

    limit("both", "rate: 2/day");
    assert_eq!(send(both("db".into(), Error::Down)).await.unwrap(), "db is Down");
    assert_eq!(both("db".into(), Error::NotFound).await, Err(Error::NotFound));
    assert_eq!(both("db".into(), Error::Down).await.unwrap(), "db is busy");
    assert_eq!(outcomes("both"), (1, 1, 0));
}

#[test]
fn a_lone_fallback_also_answers_blocks() {
    #[sentinel_resource(fallback = own_error)]
    fn own(id: u8) -> Result<(u8, Error)> {
        Err(Error::NotFound)
    }

    fn own_error(id: u8, error: Error) -> Result<(u8, Error)> {
        Ok((id, error))
    }

    #[sentinel_resource(default_fallback = any_error)]
    fn foreign(unclonable: Wrapper<u8>) -> io::Result<&'static str> {
        Err(io::Error::other(unclonable.0.to_string()))
    }

    fn any_error<E>(error: CallError<E>) -> Result<&'static str, E> {
        Ok(if matches!(error, CallError::Blocked(_)) { "blocked" } else { "failed" })
    }

    limit("own", "rate: 1/day");
    limit("foreign", "rate: 1/day");
    assert_eq!([own(1), own(2)], [Ok((1, Error::NotFound)), Ok((2, Error::Blocked(Reason::Flow)))]);
    assert_eq!([1, 2].map(|n| foreign(Wrapper(n)).unwrap()), ["failed", "blocked"]);
}

#[test]
fn only_what_the_body_could_consume_is_cloned_for_a_fallback() {
    struct Counted(Rc<Cell<u8>>);

    impl Clone for Counted {
        fn clone(&self) -> Self {
            self.0.set(self.0.get() + 1);
            Self(self.0.clone())
        }
    }

    type Pair = Wrapper<(Counted, Counted)>;

    #[sentinel_resource(fallback = after)]
    fn cloning(
        shared: &Counted,
        log: &mut Vec<u8>,
        _: Counted,
        Wrapper((half, _)): Pair,
    ) -> Result {
        log.push(1);
        drop(half);
        Err(Error::NotFound)
    }

    fn after(_: &Counted, log: &mut Vec<u8>, _: Counted, _: Pair, _: Error) -> Result {
        log.push(2);
        Ok(())
    }

    limit("cloning", "rate: 1/day");
    let (clones, mut log) = (Rc::new(Cell::new(0)), Vec::new());
    let new = || Counted(clones.clone());
    for _admitted_then_refused in 0..2 {
        assert_eq!(cloning(&new(), &mut log, new(), Wrapper((new(), new()))), Ok(()));
        assert_eq!(clones.get(), 1);
    }
    assert_eq!(log, [1, 2, 2]);
}

#[tokio::test]
async fn hooks_named_through_self_get_the_receiver() {
    #[derive(Clone, Default)]
    struct Tally(Cell<u8>);

    impl Tally {
        #[sentinel_resource(block_handler = Self::busy, fallback = Self::recount)]
        async fn add(&mut self, step: Cell<u8>) -> Result<u8> {
            self.0.set(self.0.get() + step.get());
            yield_now().await;
            Err(Error::NotFound)
        }

        async fn busy(&mut self, _: Cell<u8>, _: Blocked) -> Result<u8> {
            Ok(self.0.get() + 100)
        }

        fn recount(&mut self, step: Cell<u8>, _: Error) -> Result<u8> {
            Ok(*self.0.get_mut() + step.get())
        }

        #[sentinel_resource(fallback = Self::original)]
        fn spend(mut self) -> Result<u8> {
            *self.0.get_mut() = 0;
            Err(Error::NotFound)
        }

        fn original(self, _: Error) -> Result<u8> {
            Ok(self.0.get())
        }

        #[sentinel_resource(fallback = without_self)]
        fn counted(self: Rc<Self>, step: u8) -> Result<u8> {
            Err(Error::Status(self.0.get().into()))
        }
    }

    fn without_self(step: u8, _: Error) -> Result<u8> {
        Ok(step)
    }

    limit("add", "rate: 1/day");
    let mut tally = Tally::default();
    assert_eq!(send(tally.add(Cell::new(3))).await, Ok(6));
    assert_eq!(tally.add(Cell::new(3)).await, Ok(103));
    assert_eq!(tally.clone().spend(), Ok(3));
    assert_eq!(Rc::<Tally>::default().counted(5), Ok(5));
}

#[tokio::test]
async fn hooks_leave_the_future_send_though_its_error_is_not() {
    type Boxed = Box<dyn std::error::Error>;

    #[sentinel_resource(fallback = recover)]
    async fn unsendable(text: &str) -> Result<u8, Boxed> {
        yield_now().await;
        Ok(text.parse()?)
    }

    fn recover(_: &str, _: Boxed) -> Result<u8, Boxed> {
        Ok(0)
    }

    assert_eq!(send(unsendable("7")).await.unwrap(), 7);
    assert_eq!(send(unsendable("x")).await.unwrap(), 0);
}
