//! The `RateLimit` and `RateLimit-Policy` fields of the IETF's draft.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use sentinel_core::rules::Amount;
use sentinel_core::{Quota, Reason};

use crate::HeaderText;

/// What may not stand in a structured field's string, apart from all that is not ASCII.
const UNQUOTABLE: &AsciiSet = &CONTROLS.add(b'"').add(b'\\').add(b'%');
/// The largest integer of a structured field.
const LARGEST: u64 = 999_999_999_999_999;

/// Headers that tell a client its quota. There are none unless they are switched on.
#[derive(Clone, Debug, Default)]
pub struct QuotaHeaders(Option<Box<[String; 2]>>);

impl QuotaHeaders {
    pub(crate) fn new(mut quotas: Vec<Quota>) -> Self {
        // The capacity of the whole process is no client's business.
        quotas.retain(|quota| quota.reason() != Reason::System);
        let list = |item: fn(&Quota) -> String| {
            let name = |quota: &Quota| utf8_percent_encode(quota.rule(), UNQUOTABLE).to_string();
            let items = quotas.iter().map(|quota| format!("\"{}\";{}", name(quota), item(quota)));
            items.collect::<Vec<_>>().join(", ")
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

fn policy(quota: &Quota) -> String {
    match quota.limit {
        Amount::Count(count) => format!("q={};qu=\"concurrent-requests\"", count.min(LARGEST)),
        Amount::Rate(rate) => {
            // A window is whole seconds, and long enough to hold a call.
            let period = rate.period.as_secs_f64();
            let window =
                if rate.count > 0.0 { period / rate.count.min(1.0) } else { period }.ceil();
            let count = (rate.count * (window / period)).round() as u64;
            format!("q={};w={}", count.min(LARGEST), (window as u64).min(LARGEST))
        }
    }
}

fn remaining(quota: &Quota) -> String {
    let remaining = quota.remaining.min(LARGEST);
    match quota.reset {
        Some(reset) => format!("r={remaining};t={}", reset.as_secs_f64().ceil()),
        None => format!("r={remaining}"),
    }
}
