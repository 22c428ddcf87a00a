//! Who is in a canary, and how both sides fare.

use std::sync::Arc;

use xxhash_rust::xxh64::xxh64;

use crate::gate::{Attempt, Gate, Hold, Refusal, each_text};
use crate::key::Subject;
use crate::rules::Canary;

/// Part of the contract: every node, in any language, must pick the same users.
const SLOTS: u64 = 10_000;

pub(super) fn includes(canary: &Canary, call: &Subject<'_>) -> bool {
    let slots = (canary.share.unwrap_or(0.0) * SLOTS as f64).round() as u64;
    let mut included = slots == SLOTS;
    each_text(&canary.key, call, &mut |value| {
        included |= xxh64(value.as_bytes(), 0) % SLOTS < slots;
    });
    included
}

/// Notes each call's side, so that its outcome is counted there. It refuses nothing.
pub(super) struct Cohorts(pub(super) Arc<Canary>);

impl Gate for Cohorts {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        attempt.keep(Hold::Cohort, includes(&self.0, attempt.subject).into(), 0);
        Ok(())
    }
}
