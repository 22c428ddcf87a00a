//! The key of an argument of any type.

use std::any::type_name;
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fmt::{self, Display, Write};
use std::ops::Deref;

use smallvec::SmallVec;

use super::Probe;
use crate::Key;
use crate::key::Joined;

pub(super) type Found<'a> = &'a mut dyn FnMut(&str);

/// The name of a type that gives no key.
#[derive(Debug)]
pub struct Unusable(pub(super) &'static str);

/// Declares the ways to a key, best first.
macro_rules! ways {
    ($($way:ident for $probe:ty where [$($bounds:tt)*] => $values:expr;)+) => {$(
        /// One way to a key.
        pub trait $way {
            /// Calls `found` with each value of the argument.
            fn key(&self, found: Found<'_>) -> Result<(), Unusable>;
        }

        impl<T: ?Sized> $way for $probe where $($bounds)* {
            #[inline]
            fn key(&self, found: Found<'_>) -> Result<(), Unusable> {
                $values(self.0, found);
                Ok(())
            }
        }
    )+};
}

// `Display` comes before `Deref`, or a hash that points to its bytes would count byte by byte.
ways! {
    ByKey for &&&&&&Probe<'_, T> where [T: Key] => T::values;
    ByDisplay for &&&&&Probe<'_, T> where [T: Display] => displayed::<T>;
    ByParts for &&&&Probe<'_, T> where [T: Parts] => T::parts;
    ByTargetKey for &&&Probe<'_, T> where [T: Deref<Target: Key>] => T::Target::values;
    ByTargetDisplay for &&Probe<'_, T> where [T: Deref<Target: Display>] => displayed::<T::Target>;
    ByTargetParts for &Probe<'_, T> where [T: Deref<Target: Parts>] => T::Target::parts;
}

/// The last resort, so that any argument compiles.
pub trait NoKey {
    /// Names the argument's type.
    fn key(&self, found: Found<'_>) -> Result<(), Unusable>;
}

impl<T: ?Sized> NoKey for Probe<'_, T> {
    fn key(&self, _: Found<'_>) -> Result<(), Unusable> {
        Err(Unusable(type_name::<T>()))
    }
}

/// A collection or a tuple of `Display` values.
pub trait Parts {
    /// Calls `found` with each element of a collection, or once with a whole tuple.
    fn parts(&self, found: Found<'_>);
}

macro_rules! collections {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<T: Display, $($generics)*> Parts for $type {
            fn parts(&self, found: Found<'_>) {
                self.iter().for_each(|item| displayed(item, found));
            }
        }
    )+};
}

collections!([] Option<T>, [] [T], [const N: usize] [T; N], [] Vec<T>, [] VecDeque<T>);
collections!([] BTreeSet<T>, [S] HashSet<T, S>);

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Display, $($rest: Display),*> Parts for ($first, $($rest),*) {
            #[allow(non_snake_case)]
            fn parts(&self, found: Found<'_>) {
                let ($first, $($rest),*) = self;
                joined(&[$first, $($rest),*], found);
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);

fn displayed<T: Display + ?Sized>(value: &T, found: Found<'_>) {
    let mut text = Text(SmallVec::new());
    // A `Display` that gives up has still said something to count by.
    let _ = write!(text, "{value}");
    found(&String::from_utf8_lossy(&text.0));
}

/// Spells several values as a rule's list of keys does, so that overrides read the same for both.
fn joined(values: &[&dyn Display], found: Found<'_>) {
    if let [value] = values {
        return displayed(value, found);
    }
    let mut joined = Joined::default();
    values.iter().for_each(|value| displayed(value, &mut |text| joined.push(text)));
    found(&joined.text());
}

/// Unlike `io::Write`, this takes a failing `Display` without a panic.
struct Text(SmallVec<[u8; 256]>);

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}
