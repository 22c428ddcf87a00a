//! What `#[sentinel_resource]` expands to. Not a public interface.
//!
//! A macro sees no types, so it picks by method resolution: of the impls for `&&Probe`, `&Probe`
//! and `Probe`, a call on `&&&Probe` takes the first whose bounds hold.

mod hooks;
mod keys;
mod outcome;
mod site;

pub use self::hooks::{call, returned, settle};
pub use self::outcome::{blocked_cause, failure_cause, finish, refuse};
pub use self::site::{Site, inbound};

/// A value whose type picks an impl.
#[derive(Debug)]
pub struct Probe<'a, T: ?Sized>(pub &'a T);

/// The traits whose methods a [`Probe`] picks from.
pub mod probes {
    pub use super::hooks::{ByClone as _, ByRewrapping as _, NoCopy as _};
    pub use super::keys::{
        ByDisplay as _, ByKey as _, ByParts as _, ByTargetDisplay as _, ByTargetKey as _,
        ByTargetParts as _, NoKey as _,
    };
    pub use super::outcome::{OfResult as _, OfValue as _};
}
