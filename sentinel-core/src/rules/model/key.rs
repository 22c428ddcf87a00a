//! What a limit counts by.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Regex;
use crate::rules::RuleError;
use crate::rules::error::{invalid, unknown};
#[cfg(feature = "schema")]
use crate::rules::schema;
use crate::rules::spelling::{keywords, scalar, serde_as_text};

/// Where one part of a key comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum KeySource {
    /// `ip`: the client's address.
    Ip,
    /// `host`: the request's host.
    Host,
    /// `header:NAME`, with the name in lower case.
    Header(String),
    /// `query:NAME`.
    Query(String),
    /// `cookie:NAME`.
    Cookie(String),
    /// `path:NAME`: a parameter of the route.
    Path(String),
    /// `custom:NAME`: a closure that the application gave its middleware.
    Custom(String),
    /// `attr:NAME`: an attribute of the checked [`Caller`](crate::Caller).
    Attribute(String),
    /// `origin`: the calling application.
    Origin,
    /// `arg:0`: an argument by position, from the end if negative.
    Arg(i32),
    /// `arg:NAME`: an argument by name.
    NamedArg(String),
}

/// Selects values of a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(into = "Filter", try_from = "Filter")]
pub enum ValueFilter {
    /// Exactly this text.
    Equals(String),
    /// Starts with this text.
    Prefix(String),
    /// Contains this text.
    Contains(String),
    /// Matches this expression whole.
    Regex(Regex),
}

impl ValueFilter {
    /// Whether `value` is selected.
    pub fn matches(&self, value: &str) -> bool {
        match self {
            Self::Equals(text) => value == text,
            Self::Prefix(text) => value.starts_with(text),
            Self::Contains(text) => value.contains(text),
            Self::Regex(regex) => regex.matches(value),
        }
    }
}

/// What a keyed limit does with a call that lacks the key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissingKey {
    /// All such calls share one allowance, so leaving the key out is no way round the limit.
    #[default]
    Share,
    /// They pass, as in Java.
    Pass,
    /// They are refused.
    Block,
}

keywords!(MissingKey { Share = "share", Pass = "pass", Block = "block" });

impl FromStr for KeySource {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        const SOURCES: [&str; 10] =
            ["ip", "host", "origin", "header", "query", "cookie", "path", "custom", "attr", "arg"];
        let (source, name) = text.split_once(':').unwrap_or((text, ""));
        let (source, name) = (source.trim().to_ascii_lowercase(), name.trim().to_owned());
        Ok(match (source.as_str(), name.is_empty()) {
            (other, _) if !SOURCES.contains(&other) => return Err(unknown("key", other, SOURCES)),
            ("ip", true) => Self::Ip,
            ("host", true) => Self::Host,
            ("origin", true) => Self::Origin,
            (_, true) => return Err(invalid!("`{source}` needs a name: write `{source}:NAME`")),
            ("header", _) => Self::Header(name.to_ascii_lowercase()),
            ("query", _) => Self::Query(name),
            ("cookie", _) => Self::Cookie(name),
            ("path", _) => Self::Path(name),
            ("custom", _) => Self::Custom(name),
            ("attr", _) => Self::Attribute(name),
            ("arg", _) => name.parse().map_or(Self::NamedArg(name), Self::Arg),
            _ => return Err(invalid!("`{source}` takes no name")),
        })
    }
}

impl fmt::Display for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip => f.write_str("ip"),
            Self::Host => f.write_str("host"),
            Self::Origin => f.write_str("origin"),
            Self::Header(name) => write!(f, "header:{name}"),
            Self::Query(name) => write!(f, "query:{name}"),
            Self::Cookie(name) => write!(f, "cookie:{name}"),
            Self::Path(name) => write!(f, "path:{name}"),
            Self::Custom(name) => write!(f, "custom:{name}"),
            Self::Attribute(name) => write!(f, "attr:{name}"),
            Self::Arg(index) => write!(f, "arg:{index}"),
            Self::NamedArg(name) => write!(f, "arg:{name}"),
        }
    }
}

serde_as_text!(KeySource, String);

/// A [`ValueFilter`] as a file spells it.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a filter, such as `{ prefix: free- }`")]
struct Filter {
    /// Exactly this text.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    equals: Option<String>,
    /// Starts with this text.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    prefix: Option<String>,
    /// Contains this text.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    contains: Option<String>,
    /// Matches this expression whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    regex: Option<Regex>,
}

impl TryFrom<Filter> for ValueFilter {
    type Error = &'static str;

    fn try_from(filter: Filter) -> Result<Self, Self::Error> {
        match (filter.equals, filter.prefix, filter.contains, filter.regex) {
            (Some(text), None, None, None) => Ok(Self::Equals(text)),
            (None, Some(text), None, None) => Ok(Self::Prefix(text)),
            (None, None, Some(text), None) => Ok(Self::Contains(text)),
            (None, None, None, Some(regex)) => Ok(Self::Regex(regex)),
            _ => Err("needs exactly one of `equals`, `prefix`, `contains` and `regex`"),
        }
    }
}

impl From<ValueFilter> for Filter {
    fn from(filter: ValueFilter) -> Self {
        match filter {
            ValueFilter::Equals(text) => Self { equals: Some(text), ..Self::default() },
            ValueFilter::Prefix(text) => Self { prefix: Some(text), ..Self::default() },
            ValueFilter::Contains(text) => Self { contains: Some(text), ..Self::default() },
            ValueFilter::Regex(regex) => Self { regex: Some(regex), ..Self::default() },
        }
    }
}
