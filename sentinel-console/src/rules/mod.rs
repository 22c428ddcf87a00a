//! Everything that is done to an app's rules between typing and running them.

pub(crate) mod canary;
mod check;
mod coverage;
mod delivery;
pub(crate) mod edit;
pub(crate) mod preview;
mod publish;
mod replay;

use sentinel_core::rules::{Policy, Rules};

pub(crate) use self::check::{Checked, diff};
pub(crate) use self::coverage::{Coverage, resource_of};
pub use self::delivery::Target;
pub(crate) use self::delivery::{Courier, deliver, deliveries};
pub(crate) use self::publish::{Change, Current};
use crate::accounts::digest;
use crate::error::Result;

/// What an app has before its first version.
const NO_RULES: &str = "resources: []\n";

/// The same for equal policies, however they were written.
pub(crate) fn fingerprint(policy: &Policy) -> String {
    digest(&serde_json::json!(policy).to_string())
}

pub(crate) fn parse(text: &str) -> Result<Policy> {
    Ok(text.parse::<Rules>()?.policy().clone())
}

/// Validates a policy, and writes it out.
pub(crate) fn spell(policy: Policy) -> Result<String> {
    Ok(Rules::new(policy)?.to_yaml())
}
