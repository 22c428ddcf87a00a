//! The `RateLimit` and `RateLimit-Policy` fields of the IETF's draft.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use sentinel_core::rules::Amount;
use sentinel_core::{Quota, Reason};

use crate::HeaderText;

/// What may not stand in a structured field's string, apart from all that is not ASCII.
const UNQUOTABLE: &AsciiSet = &CONTROLS.add(b'"').add(b'\\').add(b'%');
/// The largest integer of a structured field.
const LARGEST: u64 = 999_999_999_999_999;
const USUAL_ITEM_BYTES: usize = 64;

/// Headers that tell a client its quota. There are none unless they are switched on.
#[derive(Clone, Debug, Default)]
pub struct QuotaHeaders(Option<Box<[String; 2]>>);

impl QuotaHeaders {
    pub(crate) fn new(mut quotas: Vec<Quota>) -> Self {
        // The capacity of the whole process is no client's business.
        quotas.retain(|quota| quota.reason() != Reason::System);
        let list = |parameters: fn(&Quota, &mut String)| {
            let mut list = String::with_capacity(USUAL_ITEM_BYTES * quotas.len());
            for quota in &quotas {
                list += if list.is_empty() { "\"" } else { ", \"" };
                list.extend(utf8_percent_encode(quota.rule(), UNQUOTABLE));
                list.push('"');
                parameters(quota, &mut list);
            }
            list
        };
        Self((!quotas.is_empty()).then(|| Box::new([list(policy), list(remaining)])))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Calls `add` with each header, named in lower case.
    pub(crate) fn drain(&mut self, mut add: impl FnMut(&'static str, HeaderText)) {
        if let Some([policy, remaining]) = self.0.take().map(|values| *values) {
            add("ratelimit-policy", HeaderText::Owned(policy));
            add("ratelimit", HeaderText::Owned(remaining));
        }
    }
}

fn policy(quota: &Quota, list: &mut String) {
    match quota.limit {
        Amount::Count(count) => {
            push_parameter(list, ";q=", count);
            *list += ";qu=\"concurrent-requests\"";
        }
        Amount::Rate(rate) => {
            // A window is whole seconds, and long enough to hold a call.
            let period = rate.period.as_secs_f64();
            let window =
                if rate.count > 0.0 { period / rate.count.min(1.0) } else { period }.ceil();
            push_parameter(list, ";q=", (rate.count * (window / period)).round() as u64);
            push_parameter(list, ";w=", window as u64);
        }
    }
}

fn remaining(quota: &Quota, list: &mut String) {
    push_parameter(list, ";r=", quota.remaining);
    if let Some(reset) = quota.reset {
        push_parameter(list, ";t=", reset.as_secs() + u64::from(reset.subsec_nanos() > 0));
    }
}

fn push_parameter(list: &mut String, start: &str, value: u64) {
    list.extend([start, itoa::Buffer::new().format(value.min(LARGEST))]);
}
