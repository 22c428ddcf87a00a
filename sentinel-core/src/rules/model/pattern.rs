//! Regular expressions and path patterns.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use regex_automata::meta;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::hir::{Hir, Look};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use crate::rules::RuleError;
use crate::rules::bounds::{MAX_REGEX_BYTES, check_text};
use crate::rules::error::invalid;
use crate::rules::spelling::{Scalar, serde_as_text};

/// A regular expression that must match a whole text.
///
/// The syntax is the `regex` crate's, with Java's `\Q…\E` and its ASCII-only `\d`, `\s` and `\w`.
/// [`Rules::new`](crate::rules::Rules::new) compiles it and refuses one that is wrong or too
/// large; on its own, such an expression matches nothing.
#[derive(Clone)]
pub struct Regex {
    text: String,
    /// Compiled late, so that validation can stop at a document's budget for all expressions.
    whole: Arc<OnceLock<Result<meta::Regex, RuleError>>>,
}

impl Regex {
    /// The expression as written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether all of `text` matches.
    pub fn matches(&self, text: &str) -> bool {
        self.compiled().as_ref().is_ok_and(|whole| whole.is_match(text))
    }

    /// Compiles the expression and tells how many bytes that takes.
    pub(in crate::rules) fn compile(&self) -> Result<usize, RuleError> {
        self.compiled().as_ref().map(meta::Regex::memory_usage).map_err(Clone::clone)
    }

    fn syntax(&self) -> Result<Hir, RuleError> {
        let text = &self.text;
        regex_syntax::parse(&from_java_dialect(text)).map_err(|error| {
            let cause: &dyn fmt::Display = match &error {
                regex_syntax::Error::Parse(error) => error.kind(),
                regex_syntax::Error::Translate(error) => error.kind(),
                other => other,
            };
            invalid!("`{text}` is not a regular expression: {cause}")
        })
    }

    fn compiled(&self) -> &Result<meta::Regex, RuleError> {
        self.whole.get_or_init(|| {
            let text = &self.text;
            let hir = self.syntax()?;
            let whole = Hir::concat(vec![Hir::look(Look::Start), hir, Hir::look(Look::End)]);
            let config = meta::Config::new()
                .nfa_size_limit(Some(MAX_REGEX_BYTES))
                .which_captures(WhichCaptures::Implicit);
            meta::Builder::new().configure(config).build_from_hir(&whole).map_err(|_| {
                RuleError::too_large(format!("`{text}` takes more than 1 MiB once compiled"))
            })
        })
    }
}

fn from_java_dialect(mut rest: &str) -> String {
    let mut out = String::new();
    while let Some((before, after)) = rest.split_once('\\') {
        out += before;
        let escaped;
        (escaped, rest) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
        match escaped {
            "d" => out += "[[:digit:]]",
            "D" => out += "[[:^digit:]]",
            "s" => out += "[[:space:]]",
            "S" => out += "[[:^space:]]",
            "w" => out += "[[:word:]]",
            "W" => out += "[[:^word:]]",
            "b" | "B" => out.extend([r"(?-u:\", escaped, ")"]),
            "<" | ">" => out += escaped,
            "Q" => {
                let quoted;
                (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                regex_syntax::escape_into(quoted, &mut out);
            }
            _ => out.extend(["\\", escaped]),
        }
    }
    out + rest
}

impl FromStr for Regex {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        check_text(text)?;
        Ok(Self { text: text.into(), whole: Arc::default() })
    }
}

impl fmt::Display for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Regex").field(&self.text).finish()
    }
}

impl PartialEq for Regex {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Regex {}

impl Hash for Regex {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

serde_as_text!(Regex, String);

/// One member of a path group: exact, Ant-style or a regular expression.
///
/// Plain text is Ant-style: `?` is one character, `*` part of a segment, `{name}` one segment and
/// `**` any number of segments. A file spells the others `{ exact: … }` and `{ regex: … }`.
#[derive(Clone, Debug, PartialEq)]
pub struct PathPattern {
    pub(in crate::rules) kind: PathKind,
    text: String,
    pub(in crate::rules) regex: Option<Regex>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::rules) enum PathKind {
    Exact,
    Ant,
    Regex,
}

const WILDCARDS: [char; 3] = ['*', '?', '{'];

impl PathPattern {
    /// The pattern as written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether a request path, without its query, is in the group.
    pub fn matches(&self, path: &str) -> bool {
        self.regex.as_ref().map_or_else(|| self.text == path, |regex| regex.matches(path))
    }

    pub(in crate::rules) fn new(kind: PathKind, text: &str) -> Result<Self, RuleError> {
        check_text(text)?;
        let (kind, regex) = match kind {
            PathKind::Regex => (kind, Some(text.parse()?)),
            _ if !text.starts_with('/') => {
                return Err(invalid!("`{text}` matches no request: a path starts with `/`"));
            }
            PathKind::Ant if text.contains(WILDCARDS) => {
                (kind, Some(Regex { text: ant_to_regex(text), whole: Arc::default() }))
            }
            _ => (PathKind::Exact, None),
        };
        Ok(Self { kind, text: text.into(), regex })
    }
}

fn ant_to_regex(pattern: &str) -> String {
    let mut out = String::new();
    for mut rest in pattern.split('/').skip(1) {
        if rest == "**" {
            out += "(?:/.*)?";
            continue;
        }
        out.push('/');
        while let Some(at) = rest.find(WILDCARDS) {
            regex_syntax::escape_into(&rest[..at], &mut out);
            let wildcard;
            (wildcard, rest) = rest[at..].split_at(1);
            match (wildcard, rest.split_once('}')) {
                ("*", _) => out += "[^/]*",
                ("?", _) => out += "[^/]",
                (_, None) => out += r"\{",
                (_, Some((variable, after))) => {
                    let shape = variable.split_once(':').map_or("[^/]+", |(_, shape)| shape);
                    out.extend(["(?:", shape, ")"]);
                    rest = after;
                }
            }
        }
        regex_syntax::escape_into(rest, &mut out);
    }
    out
}

impl FromStr for PathPattern {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        Self::new(PathKind::Ant, text)
    }
}

impl Serialize for PathPattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.kind {
            PathKind::Regex => json!({ "regex": self.text }),
            PathKind::Exact if self.text.contains(WILDCARDS) => json!({ "exact": self.text }),
            _ => json!(self.text),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PathPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let (kind, text) = match (value.as_object(), value.get("exact"), value.get("regex")) {
            (None, ..) => (PathKind::Ant, &value),
            (Some(map), Some(text), _) if map.len() == 1 => (PathKind::Exact, text),
            (Some(map), _, Some(text)) if map.len() == 1 => (PathKind::Regex, text),
            _ => return Err(de::Error::custom("must be a path, `{ exact: … }` or `{ regex: … }`")),
        };
        String::read(text).and_then(|text| Self::new(kind, &text)).map_err(de::Error::custom)
    }
}
