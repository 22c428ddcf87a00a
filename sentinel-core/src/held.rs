//! What an admitted call owes to the gates of its plan.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::clock::Nanos;
use crate::gate::{Completion, Hold, Question, Receipt};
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
    pub(crate) receipts: Vec<Receipt>,
}

/// How far an attempt had come.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    receipts: usize,
    questions: usize,
}

impl Recycle for Held {
    spares!(Held);

    fn shed(&mut self) {
        self.plan = None;
    }
}

impl Held {
    /// What is in `slot`, which starts out with no receipts.
    #[inline]
    pub(crate) fn open(slot: &mut Recycled<Self>) -> &mut Self {
        if slot.get().is_none() {
            slot.fill().receipts.clear();
        }
        slot.fill()
    }

    #[inline]
    pub(crate) fn bind(&mut self, plan: &Arc<Plan>, count: u64, wait: Nanos) {
        repoint(&mut self.plan, plan);
        (self.count, self.wait) = (count, wait);
    }

    pub(crate) fn mark(&mut self) -> Mark {
        Mark { receipts: self.receipts.len(), questions: self.questions.get_mut().len() }
    }

    pub(crate) fn forget_questions(&mut self, since: Mark) {
        self.questions.get_mut().truncate(since.questions);
    }

    /// Hands back what a call has just taken, as a later gate has refused it.
    pub(crate) fn undo(&mut self, since: Mark, plan: &Plan, count: u64) {
        self.forget_questions(since);
        let receipts = self.receipts.drain(since.receipts..).rev();
        receipts.for_each(|receipt| plan.gate(&receipt).undo(&receipt, count));
    }

    pub(crate) fn timeout(&self) -> Option<Nanos> {
        self.receipts.iter().filter_map(|receipt| self.plan().gate(receipt).timeout()).min()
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
        for receipt in &self.receipts {
            match receipt.hold {
                Hold::Outcome | Hold::Both => {
                    self.plan().gate(receipt).complete(receipt, completion);
                }
                Hold::Cohort => self.plan().count_in_cohort(receipt, completion),
                Hold::Nothing | Hold::Slot => {}
            }
        }
    }

    #[inline]
    pub(crate) fn release(&self) {
        let slots = self.receipts.iter().filter(|it| matches!(it.hold, Hold::Slot | Hold::Both));
        slots.for_each(|receipt| self.plan().gate(receipt).release(receipt));
    }

    /// Gives back all that the call took, as it will not run.
    pub(crate) fn refund(&mut self) {
        self.questions.get_mut().clear();
        while let Some(receipt) = &self.receipts.pop() {
            self.plan().gate(receipt).refund(receipt, self.count);
        }
    }
}
