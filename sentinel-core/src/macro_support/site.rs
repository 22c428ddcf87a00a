//! An annotated function, and the admission of its calls.

use std::sync::{Once, OnceLock};

use tokio::runtime::Handle;

use super::keys::{Found, Unusable};
use crate::key::Subject;
use crate::limiter::Ask;
use crate::rules::KeySource;
use crate::{Admission, Blocked, Context, Entry, Request, Resource, Sentinel};

/// Gives the key of the argument at an index of [`Site::names`]. Only a rule's asking runs it.
type Keys<'a> = &'a dyn Fn(usize, Found<'_>) -> Result<(), Unusable>;

/// What all calls of one annotated function share, whatever its type parameters.
#[derive(Debug)]
pub struct Site {
    name: &'static str,
    instance: fn() -> &'static Sentinel,
    inbound: bool,
    /// The arguments in order, then the names that patterns bind inside them.
    names: &'static [&'static str],
    arity: usize,
    resource: OnceLock<Resource>,
    warned: Once,
}

impl Site {
    /// A function that has not been called yet.
    pub const fn new(
        name: &'static str,
        instance: fn() -> &'static Sentinel,
        inbound: bool,
        names: &'static [&'static str],
        arity: usize,
    ) -> Self {
        Self {
            name,
            instance,
            inbound,
            names,
            arity,
            resource: OnceLock::new(),
            warned: Once::new(),
        }
    }

    /// Decides on an async function's call. `instance` is given if it can differ between calls.
    #[inline(always)]
    pub fn admit(&self, instance: Option<&Sentinel>, keys: Keys<'_>) -> Result<Admission, Blocked> {
        self.decide(instance, keys, || true).map(Admission::new)
    }

    /// Enters for a sync function. It sleeps in a queue only outside a runtime, or if `blocking`.
    #[inline(always)]
    pub fn enter(
        &self,
        instance: Option<&Sentinel>,
        keys: Keys<'_>,
        blocking: bool,
    ) -> Result<Entry, Blocked> {
        self.decide(instance, keys, || blocking || !in_runtime()).and_then(Entry::after_sleeping)
    }

    #[cold]
    fn resolve(&self) -> Resource {
        let instance = (self.instance)();
        if instance.is_overlooked() {
            tracing::warn!(
                resource = self.name,
                "#[sentinel_resource] uses `Sentinel::global()`, but the rules went to another \
                 instance: load them into the global one, or call `make_global` first"
            );
        }
        instance.resource(self.name)
    }

    #[inline(always)]
    fn decide(
        &self,
        instance: Option<&Sentinel>,
        keys: Keys<'_>,
        can_wait: impl Fn() -> bool,
    ) -> Result<Entry, Blocked> {
        let arguments = Arguments { site: self, keys };
        let call = || {
            let request = Some(&arguments as _);
            let subject = Subject { inbound: self.inbound, request, ..Subject::default() };
            (subject, Ask { can_wait: can_wait(), ..Ask::at_once(1) })
        };
        match instance {
            // Remembering it here would keep the first caller's instance alive for good.
            Some(instance) => instance.find(self.name).admit(1, call),
            None => self.resource.get_or_init(|| self.resolve()).0.admit(1, call),
        }
    }
}

#[inline]
fn in_runtime() -> bool {
    // The first test spares tasks the reference count that all of a runtime's threads share.
    tokio::task::try_id().is_some() || Handle::try_current().is_ok()
}

/// The context for the body of an inbound function.
#[inline]
pub fn inbound() -> Context {
    let mut context = Context::current();
    context.edit().inbound = true;
    context
}

/// One call's arguments. Unlike `Call::args` they need not be `Sync`, and have names that take no
/// position.
struct Arguments<'a> {
    site: &'a Site,
    keys: Keys<'a>,
}

impl Request for Arguments<'_> {
    fn key(&self, source: &KeySource, found: Found<'_>) {
        let Site { name: resource, names, arity, warned, .. } = self.site;
        let index = match source {
            KeySource::Arg(index) => usize::try_from(*index)
                .ok()
                .or_else(|| arity.checked_add_signed(*index as isize))
                .filter(|index| index < arity),
            KeySource::NamedArg(name) => names.iter().position(|known| known == name),
            _ => return,
        };
        match index.map(|index| (self.keys)(index, found)) {
            Some(Ok(())) => {}
            Some(Err(Unusable(argument_type))) => warned.call_once(|| {
                tracing::warn!(
                    resource,
                    key = %source,
                    argument_type,
                    "a rule counts by an argument that is no key, so every call lacks the key: \
                     implement `Key` or `Display` for its type"
                );
            }),
            None => warned.call_once(|| {
                tracing::warn!(
                    resource,
                    key = %source,
                    arguments = ?names,
                    "a rule counts by an argument that the function does not have, so every call \
                     lacks the key"
                );
            }),
        }
    }
}
