//! How a function's return value counts, and how a block becomes one.

use super::Probe;
use crate::{Blocked, CallError, Entry, Outcome};

/// A `Result`, by whatever alias.
#[diagnostic::on_unimplemented(
    message = "this function returns `{Self}`, which is not a `Result`",
    label = "has no error to report a block with, to ignore or to fall back from",
    note = "return a `Result`, or answer refused calls with `block_handler = ...` and use none of \
            `fallback`, `default_fallback` and `ignore`"
)]
pub trait Fallible {
    /// The `Ok` type.
    type Value;
    /// The `Err` type.
    type Error;

    /// The same value.
    fn into_result(self) -> Result<Self::Value, Self::Error>;

    /// The same value.
    fn from_result(result: Result<Self::Value, Self::Error>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn into_result(self) -> Self {
        self
    }

    #[inline]
    fn from_result(result: Self) -> Self {
        result
    }
}

/// An error that can stand for a block.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot say that a call was blocked",
    label = "a refused call needs `{Self}: From<Blocked>`",
    note = "implement `From<Blocked>` for it, wrap it as `CallError<{Self}>`, or answer refused \
            calls with `block_handler = ...`"
)]
pub trait FromBlocked: From<Blocked> {}

#[diagnostic::do_not_recommend]
impl<E: From<Blocked>> FromBlocked for E {}

/// What a fallback can take for an error `E`.
#[diagnostic::on_unimplemented(
    message = "this fallback ends with `{Self}`, but the function fails with `{E}`",
    label = "its last parameter must be `{E}` or `CallError<{E}>`"
)]
pub trait FromFailure<E> {
    /// Wraps the error, if need be.
    fn from_failure(error: E) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E> FromFailure<E> for E {
    fn from_failure(error: E) -> Self {
        error
    }
}

#[diagnostic::do_not_recommend]
impl<E> FromFailure<E> for CallError<E> {
    fn from_failure(error: E) -> Self {
        Self::Failed(error)
    }
}

/// What a function without hooks returns when it is refused.
pub fn refuse<R: Fallible<Error: FromBlocked>>(blocked: Blocked) -> R {
    R::from_result(Err(blocked.into()))
}

/// A fallback's last argument for a refused call.
pub fn blocked_cause<C: FromBlocked>(blocked: Blocked) -> C {
    blocked.into()
}

/// A fallback's last argument for a failed call.
pub fn failure_cause<C: FromFailure<E>, E>(error: E) -> C {
    C::from_failure(error)
}

/// Ends a call. Gives back its error if that counts as a failure, and else its result.
#[inline]
pub fn finish<R: Fallible>(
    mut entry: Entry,
    result: R,
    ignored: impl FnOnce(&R::Error) -> bool,
) -> Result<R, R::Error> {
    let result = match result.into_result() {
        Err(error) if !ignored(&error) => Err(error),
        result => Ok(R::from_result(result)),
    };
    entry.record(Outcome::of(&result));
    result
}

/// The outcome of a function that returns a `Result`.
pub trait OfResult {
    /// A failure for `Err`.
    fn outcome(&self) -> Outcome;
}

impl<T, E> OfResult for &Probe<'_, Result<T, E>> {
    #[inline]
    fn outcome(&self) -> Outcome {
        Outcome::of(self.0)
    }
}

/// The outcome of any other function.
pub trait OfValue {
    /// A success.
    #[inline]
    fn outcome(&self) -> Outcome {
        Outcome::Success
    }
}

impl<T> OfValue for Probe<'_, T> {}
