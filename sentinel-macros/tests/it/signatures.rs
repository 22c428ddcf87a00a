use std::cell::Cell;
use std::fmt::Display;
use std::pin::Pin;

use async_trait::async_trait;
use sentinel_core::{Blocked, Reason, sentinel_resource};
use tokio::task::yield_now;

use crate::{Error, Result, limit, outcomes, send};

#[test]
fn the_signature_stays_as_written() {
    #[sentinel_resource]
    fn first<'a, T>(items: &'a mut [T], (skip, _): (usize, &str)) -> Result<&'a mut T> {
        items.get_mut(skip).ok_or(Error::NotFound)
    }

    type First = for<'a> fn(&'a mut [u8], (usize, &str)) -> Result<&'a mut u8>;
    assert_eq!((first as First)(&mut [1, 2], (1, "")), Ok(&mut 2));
    assert_eq!(first(&mut ['a'], (1, "")), Err(Error::NotFound));
    assert_eq!(outcomes("first"), (1, 1, 0));
}

#[tokio::test]
async fn impl_trait_and_boxed_traits_pass_through() {
    #[sentinel_resource]
    fn opaque(items: impl Iterator<Item = u8>) -> Result<impl Iterator<Item = u8>> {
        Ok(items.map(|item| item * 2))
    }

    #[sentinel_resource(block_handler = nothing)]
    async fn wholly_opaque(number: u8) -> impl Display {
        number.to_string()
    }

    async fn nothing(_: u8, _: Blocked) -> String {
        "nothing".into()
    }

    #[sentinel_resource]
    fn boxed(early: bool) -> Result<Box<dyn Display>> {
        if early {
            return Ok(Box::new(1));
        }
        Ok(Box::new("late"))
    }

    #[sentinel_resource]
    async fn boxed_later(early: bool) -> Result<Box<dyn Display + Send>> {
        if early {
            return Ok(Box::new(1));
        }
        Ok(Box::new("late"))
    }

    limit("wholly_opaque", "rate: 1/day");
    assert_eq!(opaque(1..3).unwrap().collect::<Vec<_>>(), [2, 4]);
    assert_eq!(send(wholly_opaque(1)).await.to_string(), "1");
    assert_eq!(wholly_opaque(1).await.to_string(), "nothing");
    for (early, text) in [(true, "1"), (false, "late")] {
        assert_eq!(boxed(early).unwrap().to_string(), text);
        assert_eq!(send(boxed_later(early)).await.unwrap().to_string(), text);
    }
}

#[tokio::test]
async fn an_argument_that_is_not_sync_leaves_the_future_send() {
    #[sentinel_resource]
    async fn unshared<T: Display + Send>(cell: Cell<u8>, label: T) -> Result<String> {
        yield_now().await;
        Ok(format!("{label}{}", cell.get()))
    }

    fn generic<T: Display + Send>(label: T) -> impl Future<Output = Result<String>> + Send {
        unshared(Cell::new(1), label)
    }

    assert_eq!(generic("a").await.unwrap(), "a1");
}

#[tokio::test]
async fn async_trait_methods_guard_the_awaited_work() {
    #[async_trait]
    trait Store: Send {
        async fn load(&self, key: &str) -> Result<u8>;

        #[sentinel_resource(name = "store.save", fallback = Self::unsaved)]
        async fn save(&mut self, mut value: u8, (a, b): (u8, u8)) -> Result<u8> {
            value += a + b;
            yield_now().await;
            self.check(value)
        }

        fn check(&mut self, value: u8) -> Result<u8> {
            Err(Error::Status(value.into()))
        }

        async fn unsaved(&mut self, value: u8, _: (u8, u8), error: Error) -> Result<u8> {
            assert_eq!(error, Error::Status(6));
            Ok(value)
        }
    }

    struct Memory(u8);

    #[async_trait]
    impl Store for Memory {
        #[sentinel_resource(name = "store.load")]
        async fn load(&self, key: &str) -> Result<u8> {
            yield_now().await;
            key.strip_prefix("known").ok_or(Error::NotFound)?;
            Ok(self.0)
        }
    }

    limit("store.load", "rate: 1/day, key: 'arg:key'");
    let store: &mut dyn Store = &mut Memory(7);
    assert_eq!(store.load("known").await, Ok(7));
    assert_eq!(store.load("other").await, Err(Error::NotFound));
    assert_eq!(store.load("known").await, Err(Error::Blocked(Reason::ParamFlow)));
    assert_eq!(outcomes("store.load"), (1, 1, 0));
    assert_eq!(store.save(1, (2, 3)).await, Ok(1));
    assert_eq!(outcomes("store.save"), (0, 1, 0));
}

#[tokio::test]
async fn functions_that_return_an_async_block_guard_the_awaited_work() {
    type Aliased = Pin<Box<dyn Future<Output = Result<u8>> + Send>>;

    trait Native {
        async fn native(&self, step: Result<u8>) -> Result<u8>;
        fn desugared(&self, step: Result<u8>) -> impl Future<Output = Result<u8>> + Send;
        fn aliased(&self, step: Result<u8>) -> Aliased;
    }

    impl Native for u8 {
        #[sentinel_resource("block")]
        async fn native(&self, step: Result<u8>) -> Result<u8> {
            Ok(self + step?)
        }

        #[sentinel_resource("block")]
        #[allow(clippy::manual_async_fn)]
        fn desugared(&self, step: Result<u8>) -> impl Future<Output = Result<u8>> + Send {
            async move { Ok(self + step?) }
        }

        #[sentinel_resource("block")]
        fn aliased(&self, step: Result<u8>) -> Aliased {
            Box::pin(async move { Ok(1 + step?) })
        }
    }

    let failure = || Err(Error::NotFound);
    let futures = (1.native(Ok(1)), 1.desugared(failure()), 1.aliased(failure()));
    assert_eq!(outcomes("block"), (0, 0, 0));
    assert_eq!(tokio::join!(futures.0, futures.1, futures.2), (Ok(2), failure(), failure()));
    assert_eq!(outcomes("block"), (1, 2, 0));
}

#[test]
fn the_users_names_never_meet_the_expansions() {
    use sentinel_core as renamed;

    macro_rules! guarded {
        ($name:ident($argument:ident: $type:ty) or $hook:path => $body:block) => {
            #[sentinel_resource(fallback = $hook, crate = renamed)]
            fn $name($argument: $type) -> Result<u8> $body
        };
    }

    guarded!(r#loop(entry: &mut u8) or answer => { Err(Error::Status((*entry).into())) });

    fn answer(value: &mut u8, _: Error) -> Result<u8> {
        Ok(*value)
    }

    const NAME: &str = "names";

    #[sentinel_resource(name = NAME)]
    fn clash(entry: u8, result: u8, admission: u8, index: u8, found: u8, r#type: u8) -> Result<u8> {
        #![allow(non_snake_case)]
        let Sum = entry + result + admission + index + found + r#type;
        Ok(Sum + 1)
    }

    assert_eq!((r#loop(&mut 4), clash(1, 2, 3, 4, 5, 6)), (Ok(4), Ok(22)));
    assert_eq!([outcomes("loop"), outcomes("names")], [(0, 1, 0), (1, 0, 0)]);
}

#[test]
fn the_future_holds_its_body_once() {
    #[sentinel_resource(inbound)]
    async fn large() -> Result<usize> {
        let buffer = [0_u8; 10_000];
        yield_now().await;
        Ok(buffer.len())
    }

    assert!((10_000..11_000).contains(&size_of_val(&large())));
}
