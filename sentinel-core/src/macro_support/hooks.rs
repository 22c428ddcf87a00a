//! Calling block handlers and fallbacks. The traits are here to word the compiler's errors.

use std::future::Pending;
use std::ops::{ControlFlow, Deref};

use super::Probe;

/// A function of `Args` and then a `Cause`.
#[diagnostic::on_unimplemented(
    message = "this hook has the wrong parameters",
    label = "must take `{Args}` and then the cause",
    note = "the cause is `Blocked` for a block handler, and the function's error for a fallback",
    note = "a hook that is named as `Self::...` takes the method's `self` too"
)]
pub trait Hook<Args, Cause> {
    /// What it returns.
    type Output;

    /// Calls it.
    fn call(self, args: Args, cause: Cause) -> Self::Output;
}

macro_rules! hooks {
    ($($arg:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<Function, Output, Cause, $($arg),*> Hook<($($arg,)*), Cause> for Function
        where
            Function: FnOnce($($arg,)* Cause) -> Output,
        {
            type Output = Output;

            #[allow(non_snake_case)]
            fn call(self, ($($arg,)*): ($($arg,)*), cause: Cause) -> Output {
                self($($arg,)* cause)
            }
        }
        hooks!(@fewer $($arg)*);
    };
    (@fewer $($first:ident $($rest:ident)*)?) => {
        $(hooks!($($rest)*);)?
    };
}

hooks!(A B C D E F G H I J K L M N O P Q R S T U V W X);

/// Calls a hook.
pub fn call<H: Hook<Args, Cause>, Args, Cause>(hook: H, args: Args, cause: Cause) -> H::Output {
    hook.call(args, cause)
}

/// What a sync function's hook may return.
#[diagnostic::on_unimplemented(
    message = "this hook returns `{Self}`, but the function returns `{R}`",
    label = "must return `{R}`",
    note = "a hook can be `async` only if the function is"
)]
pub trait Returns<R> {
    /// The same value.
    fn returned(self) -> R;
}

#[diagnostic::do_not_recommend]
impl<R> Returns<R> for R {
    fn returned(self) -> R {
        self
    }
}

/// The answer of a sync function's hook.
pub fn returned<R>(answer: impl Returns<R>) -> R {
    answer.returned()
}

/// What an async function's hook may return. `Later` tells the two impls apart.
#[diagnostic::on_unimplemented(
    message = "this hook returns `{Self}`, but the function returns `{R}`",
    label = "must return `{R}`, or be `async` and return that"
)]
pub trait Settles<R, Later> {
    /// The answer, or else what to await for it.
    fn settle(self) -> ControlFlow<R, Later>;
}

// Unlike `Ready`, `Pending` is `Send` whatever the function returns.
#[diagnostic::do_not_recommend]
impl<R> Settles<R, Pending<R>> for R {
    fn settle(self) -> ControlFlow<R, Pending<R>> {
        ControlFlow::Break(self)
    }
}

#[diagnostic::do_not_recommend]
impl<F: Future> Settles<F::Output, F> for F {
    fn settle(self) -> ControlFlow<F::Output, F> {
        ControlFlow::Continue(self)
    }
}

/// The answer of an async function's hook, which may be sync or async.
pub fn settle<R, Later>(answer: impl Settles<R, Later>) -> ControlFlow<R, Later> {
    answer.settle()
}

/// The usual way to keep an argument for a fallback.
pub trait ByClone<T> {
    /// A clone.
    fn keep(&self) -> T;
}

impl<T: Clone> ByClone<T> for &&Probe<'_, T> {
    #[inline]
    fn keep(&self) -> T {
        self.0.clone()
    }
}

/// The way to keep a wrapper such as actix's `Path`, which can be neither cloned nor destructured.
pub trait ByRewrapping<T> {
    /// A new wrapper around a clone of the content.
    fn keep(&self) -> T;
}

impl<T: Deref<Target: Clone> + From<T::Target>> ByRewrapping<T> for &Probe<'_, T> {
    #[inline]
    fn keep(&self) -> T {
        const {
            assert!(
                size_of::<T>() == size_of::<T::Target>(),
                "the fallback needs a copy of an argument that is more than a wrapper: implement \
                 `Clone` for it"
            );
        }
        T::from(T::Target::clone(self.0))
    }
}

/// No type implements it.
#[diagnostic::on_unimplemented(
    message = "the fallback needs a copy of this argument, but `{Self}` is not `Clone`",
    label = "the body may consume this before the fallback runs",
    note = "implement `Clone`, take a reference, destructure it as in `Path(id): Path<u64>`, or \
            use `default_fallback`, which gets no arguments"
)]
pub trait Kept: Clone {}

/// The last resort, which is an error.
pub trait NoCopy<T> {
    /// Never compiles.
    fn keep(&self) -> T
    where
        T: Kept;
}

impl<T> NoCopy<T> for Probe<'_, T> {
    fn keep(&self) -> T
    where
        T: Kept,
    {
        self.0.clone()
    }
}
