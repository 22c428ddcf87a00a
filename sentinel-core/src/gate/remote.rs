use std::pin::Pin;
use std::sync::Arc;

use super::{Attempt, Express, Gate, Keying, Receipt, Refusal, Value};
use crate::clock::nanos;
use crate::cluster::{Allowance, Answer, Demand, Grant};
use crate::limiter::Ask;

/// A limit that a cluster decides.
pub(crate) struct Remote {
    allowance: Arc<dyn Allowance>,
    stock: Option<Arc<dyn Gate>>,
    keying: Option<Keying>,
}

/// A decision that a call has to await.
pub(crate) struct Question {
    pub(crate) step: u32,
    pub(crate) key: Option<String>,
    pub(crate) answer: Pin<Box<dyn Future<Output = Answer> + Send>>,
}

impl Remote {
    pub(crate) fn new(allowance: Arc<dyn Allowance>, keying: Option<Keying>) -> Self {
        let stock = allowance.stock().filter(|_| keying.is_none());
        Self { stock: stock.map(|stock| stock.0.clone() as _), allowance, keying }
    }

    fn ask(&self, key: Option<&str>, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        let Ask { count, prioritized, can_wait, .. } = attempt.ask;
        let retry_after = match self.allowance.take(Demand { count, key, prioritized, can_wait }) {
            Grant::Now(Answer::Pass) => return Ok(()),
            Grant::Now(Answer::Wait(wait)) if can_wait => {
                attempt.queue_for(nanos(wait));
                return Ok(());
            }
            Grant::Later(answer) if can_wait => {
                let (step, key) = (attempt.step, key.map(Into::into));
                attempt.ask(Question { step, key, answer });
                return Ok(());
            }
            Grant::Now(Answer::Refuse(retry_after)) => retry_after,
            Grant::Now(Answer::Wait(wait)) => Some(wait),
            Grant::Later(_) => None,
        };
        Err(Refusal::after(retry_after.map(nanos)).of_key(key))
    }
}

impl Gate for Remote {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        match (&self.keying, &self.stock) {
            (Some(keying), _) => keying.admit_each(attempt, |value: Value<'_>, attempt| {
                value.with_text(|text| self.ask(Some(text.unwrap_or_default()), attempt))
            }),
            (None, Some(stock)) if stock.admit(attempt).is_ok() => Ok(()),
            (None, _) => self.ask(None, attempt),
        }
    }

    fn refund(&self, receipt: &Receipt, count: u64) {
        self.stock.iter().for_each(|stock| stock.refund(receipt, count));
    }

    fn undo(&self, receipt: &Receipt, count: u64) {
        self.stock.iter().for_each(|stock| stock.undo(receipt, count));
    }

    fn for_thread(&self) -> Option<Arc<dyn Gate>> {
        let stock = Some(self.stock.as_ref()?.for_thread()?);
        Some(Arc::new(Self { allowance: self.allowance.clone(), stock, keying: None }))
    }

    fn express(self: Arc<Self>) -> Option<Express> {
        self.stock.clone()?.express()
    }
}
