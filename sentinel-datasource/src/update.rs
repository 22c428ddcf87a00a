//! What stands between the shared loop and the code that knows what a document means.

use std::sync::Arc;

use sentinel_core::rules::{MAX_DOCUMENT_BYTES, RuleError, Syntax};

use crate::{Error, ErrorKind, source::check_size};

/// Why a document was refused. It is logged, so it must not quote a secret. A [`RuleError`] keeps
/// its line, rule and field.
pub type Refusal = Box<dyn std::error::Error + Send + Sync>;

/// Puts a document in force, whole or not at all, and counts its entries. It may block.
pub(crate) type Apply = Arc<dyn Fn(Update<'_>) -> Result<usize, Refusal> + Send + Sync>;

/// A new version of a document, as [`watch_with`](crate::watch_with) hands it over.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Update<'a> {
    /// The name of the source that it comes from.
    pub source: &'a str,
    /// The text. It is not blank and has no byte order mark.
    pub text: &'a str,
    /// The format and the kind of Java rule, where the source's name or options give them.
    pub syntax: Syntax,
}

pub(crate) fn offer(
    apply: &Apply,
    source: &str,
    text: &str,
    syntax: Syntax,
) -> Result<usize, Error> {
    check_size(text.len() as u64, MAX_DOCUMENT_BYTES)?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // Many parsers take no text for no entries, but it is what a failed write leaves behind.
    if text.trim().is_empty() {
        let message = "the document is empty; to clear it, write an empty list such as `[]`";
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    apply(Update { source, text, syntax }).map_err(|why| match why.downcast::<RuleError>() {
        Ok(rule_error) => Error::from(*rule_error),
        Err(other) => Error::new(ErrorKind::Invalid, other),
    })
}
