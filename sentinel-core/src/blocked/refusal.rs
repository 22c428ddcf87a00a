//! A gate's no, before its plan has said which rule the gate stands for.

use std::sync::Arc;

use super::{Blocked, Cause};
use crate::clock::Nanos;
use crate::context::overwrite;
use crate::key::shortened;
use crate::recycled::{Recycle, Recycled, repoint, spares};
use crate::rules::Amount;

pub(crate) struct Refusal(Recycled<Details>);

#[derive(Default)]
pub(super) struct Details {
    pub(super) cause: Option<Arc<Cause>>,
    pub(super) retry_after: Option<Nanos>,
    /// Kept apart from its text, so that the buffer is reused.
    has_key: bool,
    key: String,
    /// The key's own limit, where it is not the rule's.
    pub(super) overridden: Option<Amount>,
}

impl Recycle for Details {
    spares!(Details);
}

impl Details {
    #[inline]
    pub(super) fn key(&self) -> Option<&str> {
        self.has_key.then_some(&self.key)
    }
}

impl Refusal {
    #[inline]
    pub(crate) fn after(retry_after: Option<Nanos>) -> Self {
        let mut refusal = Self(Recycled::NONE);
        let details = refusal.0.fill();
        (details.retry_after, details.has_key, details.overridden) = (retry_after, false, None);
        refusal
    }

    #[inline]
    pub(crate) fn until(retry_at: Option<Nanos>, now: Nanos) -> Self {
        Self::after(retry_at.map(|at| at.saturating_sub(now)))
    }

    #[inline]
    pub(crate) fn of_key(mut self, key: Option<&str>) -> Self {
        let details = self.0.fill();
        details.has_key = key.is_some();
        overwrite(&mut details.key, shortened(key.unwrap_or_default()));
        self
    }

    #[inline]
    pub(crate) fn overridden(mut self, limit: Option<Amount>) -> Self {
        self.0.fill().overridden = limit;
        self
    }

    #[inline(always)]
    pub(crate) fn by(mut self, cause: &Arc<Cause>) -> Blocked {
        repoint(&mut self.0.fill().cause, cause);
        Blocked(self.0)
    }
}
