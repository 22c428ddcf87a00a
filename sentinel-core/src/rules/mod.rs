//! The rule model and its two spellings: the policy file and Java Sentinel's JSON.

mod model;

pub use model::*;

/// A policy that is known to work, ready to load.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    policy: Policy,
}

impl Rules {
    /// The rules in the model's form.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }
}
