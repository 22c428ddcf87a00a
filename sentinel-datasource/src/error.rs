//! What can go wrong with a source.

use std::{fmt, sync::Arc};

use sentinel_core::rules::RuleError;

/// Why a source could not be opened, read or written. Its text holds no secrets.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    source_name: Option<Arc<str>>,
    message: Arc<str>,
    rule_error: Option<Arc<RuleError>>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The source's address or settings cannot work.
    Settings,
    /// The source cannot be reached, or failed to answer.
    Unavailable,
    /// The source refused the credentials.
    Denied,
    /// The source answered, and has no such document.
    Missing,
    /// The document is not valid.
    Invalid,
}

impl Error {
    /// An error for a [`Source`](crate::Source) of your own to return. The message is logged.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, source_name: None, message: message.to_string().into(), rule_error: None }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The line, rule and field at fault, if the document was read but its rules were refused.
    pub fn rule_error(&self) -> Option<&RuleError> {
        self.rule_error.as_deref()
    }

    pub(crate) fn settings(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Settings, message)
    }

    pub(crate) fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn of_source(mut self, name: &str) -> Self {
        self.source_name = Some(name.into());
        self
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }
}

impl From<RuleError> for Error {
    fn from(error: RuleError) -> Self {
        let invalid = Self::new(ErrorKind::Invalid, &error);
        Self { rule_error: Some(Arc::new(error)), ..invalid }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.source_name {
            write!(f, "{name}: ")?;
        }
        f.write_str(&self.message)
    }
}

// This is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.kind)
    }
}

impl std::error::Error for Error {}
