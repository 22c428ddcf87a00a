//! Errors and warnings that say where in a document they belong.

use std::fmt::{self, Write as _};

use super::Place;

/// Why a document, or a value in one, was refused.
///
/// It displays on one line: ``line 4: resources[0].limits[0] (/hello): `rate`: …``.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleError {
    kind: RuleErrorKind,
    pub(super) finding: Box<Finding>,
}

/// The broad cause of a [`RuleError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuleErrorKind {
    /// The text says nothing, as a file does while it is being saved.
    Empty,
    /// The text is not well-formed YAML, JSON or TOML.
    Syntax,
    /// The document is past a limit of size, nesting or number.
    TooLarge,
    /// A rule is misspelt or cannot work.
    Invalid,
    /// A rule is valid, but has no form in the spelling asked for.
    Inexpressible,
}

/// Something in a valid document that its author should know. It displays like a [`RuleError`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub(super) finding: Box<Finding>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Finding {
    pub(super) line: Option<usize>,
    pub(super) place: Option<String>,
    pub(super) name: Option<String>,
    pub(super) field: Option<String>,
    pub(super) message: String,
}

/// A [`RuleErrorKind::Invalid`] from a format string.
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::rules::RuleError::new($crate::rules::RuleErrorKind::Invalid, format!($($message)+))
    };
}

/// Returns an error about a field unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $field:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::rules::error::invalid!($($message)+).in_field($field));
        }
    };
}

pub(super) use {ensure, invalid};

impl RuleError {
    /// The broad cause.
    pub fn kind(&self) -> RuleErrorKind {
        self.kind
    }

    /// An error that does not say yet where it belongs.
    pub fn new(kind: RuleErrorKind, message: impl Into<String>) -> Self {
        Self { kind, finding: Box::new(Finding { message: message.into(), ..Finding::default() }) }
    }

    pub(super) fn too_large(message: impl Into<String>) -> Self {
        Self::new(RuleErrorKind::TooLarge, message)
    }

    /// Names the field, or the field that holds the one already named.
    pub fn in_field(mut self, field: &str) -> Self {
        self.finding.field = Some(match self.finding.field.take() {
            Some(inner) => format!("{field}.{inner}"),
            None => field.into(),
        });
        self
    }

    /// Names the rule, unless one is named already.
    pub fn in_rule(mut self, place: &Place, name: Option<&str>) -> Self {
        if self.finding.place.is_none() {
            self.finding.place = Some(place.as_str().into());
            self.finding.name = name.map(Into::into);
        }
        self
    }

    pub(super) fn on_line(mut self, line: Option<usize>) -> Self {
        self.finding.line = line;
        self
    }
}

impl Warning {
    /// A warning about a rule, or about one field of it if `field` is not empty.
    pub(super) fn new(place: &Place, name: Option<&str>, field: &str, message: String) -> Self {
        let (place, name) = (Some(place.as_str().into()), name.map(Into::into));
        let field = (!field.is_empty()).then(|| field.into());
        Self { finding: Box::new(Finding { line: None, place, name, field, message }) }
    }
}

macro_rules! finding_accessors {
    ($($owner:ty),+) => {$(
        impl $owner {
            /// The line in the document, from 1, where known.
            pub fn line(&self) -> Option<usize> {
                self.finding.line
            }

            /// The place of the rule, such as `resources[0].limits[1]` or `flow[2]`.
            pub fn rule(&self) -> Option<&str> {
                self.finding.place.as_deref()
            }

            /// The rule's name or, if it has none, its resource.
            pub fn name(&self) -> Option<&str> {
                self.finding.name.as_deref()
            }

            /// The field of the rule, such as `rate` or `paramItem.fieldName`.
            pub fn field(&self) -> Option<&str> {
                self.finding.field.as_deref()
            }

            /// What is the matter, without saying where.
            pub fn message(&self) -> &str {
                &self.finding.message
            }
        }

        impl fmt::Display for $owner {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.finding.fmt(f)
            }
        }
    )+};
}

finding_accessors!(RuleError, Warning);

impl std::error::Error for RuleError {}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        match (&self.place, &self.name) {
            (Some(place), Some(name)) => write!(f, "{} ({}): ", OneLine(place), OneLine(name))?,
            (Some(place), None) => write!(f, "{}: ", OneLine(place))?,
            (None, _) => {}
        }
        if let Some(field) = &self.field {
            write!(f, "`{}`: ", OneLine(field))?;
        }
        OneLine(&self.message).fmt(f)
    }
}

/// A document's own text, made safe for a log line or a terminal.
struct OneLine<'a>(&'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chars = self.0.chars();
        for c in chars.by_ref().take(400) {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }?;
        }
        chars.next().map_or(Ok(()), |_| f.write_char('…'))
    }
}

/// The known word that `word` is most likely a misspelling of.
pub(super) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word[..word.floor_char_boundary(64)].to_lowercase();
    let scored = known.into_iter().map(|it| (strsim::jaro_winkler(&word, &it.to_lowercase()), it));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it)
}

/// An error for a word that is none of those known, with the nearest or else all of them.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> RuleError {
    let known = Vec::from_iter(known);
    match nearest(word, known.iter().copied()) {
        Some(nearest) => invalid!("unknown {what} `{word}`; did you mean `{nearest}`?"),
        None => invalid!("unknown {what} `{word}`; expected one of `{}`", known.join("`, `")),
    }
}
