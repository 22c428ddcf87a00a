//! What an admitted call owes to the gates of its plan.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::clock::Nanos;
use crate::gate::{Attempt, Completion, Question, Receipt};
use crate::plan::Plan;
use crate::recycled::{Recycle, Recycled, repoint, spares};

#[derive(Default)]
pub(crate) struct Held {
    plan: Option<Arc<Plan>>,
    pub(crate) count: u64,
    /// How long the call must queue, until it starts.
    pub(crate) wait: Nanos,
    /// What token servers have yet to answer. The lock only makes the futures `Sync`.
    pub(crate) questions: Mutex<Vec<Question>>,
    receipts: Vec<Receipt>,
}

impl Recycle for Held {
    spares!(Held);

    fn shed(&mut self) {
        self.plan = None;
    }
}

impl Held {
    #[inline]
    pub(crate) fn of(plan: &Arc<Plan>, attempt: &mut Attempt<'_>) -> Recycled<Self> {
        let mut recycled = Recycled::<Self>::NONE;
        let held = recycled.fill();
        repoint(&mut held.plan, plan);
        (held.count, held.wait) = (attempt.ask.count, attempt.wait);
        if !attempt.questions.is_empty() {
            held.questions.get_mut().append(&mut attempt.questions);
        }
        // A queued call keeps every receipt, as it may yet be cancelled.
        let queued = held.is_queued();
        held.receipts.clear();
        for &receipt in attempt.receipts.iter().filter(|receipt| receipt.held || queued) {
            held.receipts.push(receipt);
        }
        recycled
    }

    #[inline]
    pub(crate) fn plan(&self) -> &Plan {
        self.plan.as_deref().expect("only a spare has no plan")
    }

    #[inline]
    pub(crate) fn is_queued(&mut self) -> bool {
        self.wait > 0 || !self.questions.get_mut().is_empty()
    }

    #[inline]
    pub(crate) fn complete(&self, completion: &Completion) {
        self.held().for_each(|receipt| self.plan().gate(receipt).complete(receipt, completion));
    }

    #[inline]
    pub(crate) fn release(&self) {
        self.held().for_each(|receipt| self.plan().gate(receipt).release(receipt));
    }

    /// Gives back all that the call took, as it will not run.
    pub(crate) fn refund(&mut self) {
        self.questions.get_mut().clear();
        while let Some(receipt) = self.receipts.pop() {
            self.plan().gate(receipt).refund(receipt, self.count);
        }
    }

    #[inline]
    fn held(&self) -> impl Iterator<Item = Receipt> {
        self.receipts.iter().copied().filter(|receipt| receipt.held)
    }
}
