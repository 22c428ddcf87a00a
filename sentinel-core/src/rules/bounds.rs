//! How large a document and its parts may be.

use std::time::Duration;

use super::RuleError;
use super::error::invalid;

/// The largest document that is read, in bytes: 16 MiB.
pub const MAX_DOCUMENT_BYTES: usize = 16 << 20;
/// Its parser builds a tree of its own first, of up to 600 times the size of the text.
#[cfg(feature = "toml")]
pub(super) const MAX_TOML_BYTES: usize = 256 << 10;
pub(super) const MAX_DEPTH: usize = 32;
pub(super) const MAX_RULES: usize = 100_000;
/// With [`MAX_MAPS`], holds the tree of any document to about 200 MB.
pub(super) const MAX_VALUES: usize = 1_000_000;
pub(super) const MAX_MAPS: usize = 220_000;
/// A map takes memory by the B-tree node, and a node may be no fuller than this.
pub(super) const FIELDS_PER_MAP: usize = 6;
pub(super) const MAX_MAPS_PER_ENTRY: usize = 10_000;
pub(super) const MAX_PATHS: usize = 100_000;
/// How many values YAML aliases may stand for: this many, and two for each byte of the document.
#[cfg(feature = "yaml")]
pub(super) const FREE_ALIASED_VALUES: usize = 20_000;
#[cfg(feature = "yaml")]
pub(super) const MAX_ALIASED_VALUES: usize = 500_000;
pub(super) const MAX_TEXT_BYTES: usize = 4096;
pub(super) const MAX_REGEX_BYTES: usize = 1 << 20;
pub(super) const MAX_TOTAL_REGEX_BYTES: usize = 32 << 20;
pub(super) const MAX_COUNT: u64 = 1_000_000_000_000;
pub(super) const MAX_KEYS: usize = 10_000_000;
pub(super) const MAX_KEY_PARTS: usize = 8;
pub(super) const MAX_MEMBERS: usize = 8;
pub(super) const MAX_TIERS: usize = 1000;
pub(super) const MAX_PERIODS: usize = 100;
pub(super) const MAX_STEPS: u128 = 1000;
pub(super) const MAX_PROBES: u32 = 1000;
pub(super) const MAX_FALLBACKS: usize = 8;
pub(super) const MAX_HEADERS: usize = 32;
pub(super) const MAX_FIXED_BODY_BYTES: u64 = 1 << 20;
pub(super) const MAX_CACHE_BYTES: u64 = 64 << 30;
/// Ten years, so that nanoseconds since the epoch plus several of these fit a `u64`.
pub(super) const MAX_DURATION: Duration = Duration::from_secs(315_576_000);

/// Checks a name or a pattern.
pub(super) fn check_text(text: &str) -> Result<(), RuleError> {
    if text.len() > MAX_TEXT_BYTES {
        Err(RuleError::too_large(format!("is longer than {MAX_TEXT_BYTES} bytes")))
    } else if text.trim().is_empty() {
        Err(invalid!("must not be blank"))
    } else {
        Ok(())
    }
}

pub(super) fn check_rule_count(count: usize) -> Result<(), RuleError> {
    if count > MAX_RULES {
        return Err(RuleError::too_large(format!("the document has more than {MAX_RULES} rules")));
    }
    Ok(())
}
