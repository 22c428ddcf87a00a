//! How a call's key is found.

use std::net::{IpAddr, Ipv6Addr};

use smallvec::SmallVec;

use super::{Attempt, KeyAt, Refusal};
use crate::Key;
use crate::key::{Joined, Subject, subscriber};
use crate::rules::{KeySource, MissingKey, ValueFilter};

#[derive(Clone, Debug)]
pub(crate) struct Keying {
    pub(crate) parts: Vec<KeySource>,
    pub(crate) only: Option<ValueFilter>,
    pub(crate) missing: MissingKey,
    pub(crate) max_keys: usize,
}

/// One value of a key.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Text(&'a str),
    /// Writing an address out would cost as much as all the rest of a call.
    Address(u128),
    Missing,
}

impl Value<'_> {
    fn of_address(address: IpAddr) -> Self {
        Self::Address(subscriber(address))
    }

    #[inline]
    pub(crate) fn with_text<T>(self, work: impl FnOnce(Option<&str>) -> T) -> T {
        let mut written = SmallVec::<[u8; 48]>::new();
        work(match self {
            Self::Text(text) => Some(text),
            Self::Address(subscriber) => {
                Ipv6Addr::from_bits(subscriber)
                    .values(&mut |text| written.extend_from_slice(text.as_bytes()));
                str::from_utf8(&written).ok()
            }
            Self::Missing => None,
        })
    }
}

impl Keying {
    /// Where the key lies, if it can be had without a callback.
    #[inline]
    pub(crate) fn at_hand(&self) -> Option<KeyAt> {
        match (&self.parts[..], &self.only) {
            ([KeySource::Ip], None) => Some(KeyAt::Address),
            ([KeySource::Arg(index)], None) => usize::try_from(*index).ok().map(KeyAt::Arg),
            _ => None,
        }
    }

    /// Calls `limited` with each value that the limit applies to.
    #[inline]
    pub(crate) fn values(&self, subject: &Subject<'_>, mut limited: impl FnMut(Value<'_>)) {
        if let Some(KeyAt::Address) = self.at_hand()
            && let Some(address) = subject.address()
        {
            return limited(Value::of_address(address));
        }
        let mut present = false;
        each_text(&self.parts, subject, &mut |text| {
            present = true;
            if self.only.as_ref().is_none_or(|only| only.matches(text)) {
                limited(Value::Text(text));
            }
        });
        if !present && self.missing != MissingKey::Pass {
            limited(Value::Missing);
        }
    }

    /// Has `admit` decide on each value, up to the first that it refuses.
    #[inline]
    pub(crate) fn admit_each(
        &self,
        attempt: &mut Attempt<'_>,
        admit: impl Fn(Value<'_>, &mut Attempt<'_>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        // One value of a collection can be refused after another has passed.
        attempt.may_undo = true;
        let mut result = Ok(());
        self.values(attempt.subject, |value| match value {
            _ if result.is_err() => {}
            Value::Missing if self.missing == MissingKey::Block => {
                result = Err(Refusal::after(None));
            }
            _ => result = admit(value, attempt),
        });
        result
    }

    /// A value from a rule, as calls will give it.
    pub(crate) fn with_value<T>(&self, written: &str, work: impl FnOnce(Value<'_>) -> T) -> T {
        match (self.at_hand(), written.parse()) {
            (Some(KeyAt::Address), Ok(address)) => work(Value::of_address(address)),
            _ => work(Value::Text(&KeySource::as_called(&self.parts, written))),
        }
    }
}

/// Calls `found` with the text of each value that a call has for a key.
#[inline]
pub(crate) fn each_text(parts: &[KeySource], subject: &Subject<'_>, found: &mut dyn FnMut(&str)) {
    match parts {
        [part] => subject.values(part, found),
        parts => combine(parts, subject, found),
    }
}

/// Joins the first value of each part.
fn combine(parts: &[KeySource], subject: &Subject<'_>, found: &mut dyn FnMut(&str)) {
    let mut joined = Joined::default();
    for part in parts {
        let mut present = false;
        subject.values(part, &mut |value| {
            if !std::mem::replace(&mut present, true) {
                joined.push(value);
            }
        });
        if !present {
            return;
        }
    }
    found(&joined.text());
}
