//! Steps that decide together, for a rule whose gates do not simply each have a veto.

use super::{Own, Plan};
use crate::gate::{Attempt, Refusal};
use crate::held::Held;

/// It stands on the first of its steps, which all have the same conditions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Unit {
    pub(super) steps: u32,
    /// Whether it takes all of them to refuse a call.
    pub(super) unanimous: bool,
    /// Whether a refusal is only counted, and a wait ignored.
    pub(super) dry_run: bool,
}

impl Plan {
    /// Leaves the attempt at the unit's last step.
    #[inline(never)]
    pub(super) fn admit_unit(&self, unit: Unit, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        let (first, wait) = (attempt.step, attempt.wait);
        let mark = attempt.held.get_mut().map(Held::mark).unwrap_or_default();
        (attempt.may_undo, attempt.ask.overdraws) = (true, unit.unanimous);
        let mut verdicts = (first..first + unit.steps).map(|step| {
            attempt.step = step;
            self.steps[step as usize].gate.admit(attempt)
        });
        let verdict = match unit.unanimous {
            // Every member counts the call, so none may be skipped.
            true => verdicts.reduce(Result::or).unwrap_or(Ok(())),
            false => verdicts.try_for_each(|verdict| verdict),
        };
        (attempt.step, attempt.ask.overdraws) = (first + unit.steps - 1, false);
        if !unit.dry_run {
            return verdict;
        }
        attempt.wait = wait;
        if let Some(held) = attempt.held.get_mut() {
            held.forget_questions(mark);
            if verdict.is_err() {
                held.undo(mark, self, attempt.ask.count);
            }
        }
        if let Err(refusal) = verdict {
            let Own { cause, tally } = self.own(&self.steps[first as usize]);
            tally.would_block.add(true, 1);
            refusal.by(cause).key().inspect(|key| tally.note_key(key));
        }
        Ok(())
    }
}
