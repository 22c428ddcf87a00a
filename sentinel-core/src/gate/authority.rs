use foldhash::HashSet;

use super::{Attempt, Gate, Refusal};

/// An allow list or a deny list of origins.
pub(crate) struct Authority {
    pub(crate) origins: HashSet<String>,
    pub(crate) allows: bool,
}

impl Gate for Authority {
    fn admit(&self, attempt: &mut Attempt<'_>) -> Result<(), Refusal> {
        let origin = attempt.subject.origin;
        if origin.is_some_and(|origin| self.origins.contains(origin)) == self.allows {
            return Ok(());
        }
        Err(Refusal::after(None).of_key(origin))
    }
}
