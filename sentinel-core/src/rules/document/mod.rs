//! From text in any format to a tree, and from a place in the tree back to its line.

mod locate;
mod tree;

use std::borrow::Cow;
use std::path::Path;

use serde::de::DeserializeSeed;
use serde_json::Value;

use super::bounds::MAX_DOCUMENT_BYTES;
use super::error::Finding;
use super::spelling::keywords;
use super::{JavaKind, RuleError, RuleErrorKind, Warning};

/// What a document's text cannot say about itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Syntax {
    /// Without one, text that opens with `{` or `[` is JSON and any other is YAML.
    pub format: Option<Format>,
    /// Which rules a bare Java array holds. A bundle or a policy needs none and ignores it.
    pub kind: Option<JavaKind>,
}

/// The notation of a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// YAML 1.2. Needs the `yaml` feature.
    Yaml,
    /// JSON, with comments and trailing commas allowed.
    Json,
    /// TOML. Needs the `toml` feature.
    Toml,
}

keywords!(Format { Yaml = "yaml" | "yml", Json = "json" | "jsonc", Toml = "toml" });

impl Format {
    /// The format that a file's extension names, if it names one.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        path.as_ref().extension()?.to_str()?.parse().ok()
    }
}

/// A document's text, for finding the lines of warnings and of errors that come after parsing.
///
/// ```
/// use sentinel_core::rules::{Document, Rules};
///
/// let text = r#"{"flow": [
///     {"resource": "a", "count": 0.5}
/// ]}"#;
/// let mut warnings = text.parse::<Rules>()?.warnings().to_vec();
/// Document::new(text, None)?.locate_all(&mut warnings);
/// assert_eq!(warnings[0].line(), Some(2));
/// # Ok::<(), sentinel_core::rules::RuleError>(())
/// ```
#[derive(Debug)]
pub struct Document<'a> {
    text: Cow<'a, str>,
    format: Format,
}

impl<'a> Document<'a> {
    /// Takes the text as [`Rules::parse`](super::Rules::parse) does, without reading it yet.
    pub fn new(text: &'a str, format: Option<Format>) -> Result<Self, RuleError> {
        if text.len() > MAX_DOCUMENT_BYTES {
            return Err(RuleError::too_large("the document is larger than 16 MiB"));
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let content = after_comments(text);
        if content.is_empty() {
            return Err(empty());
        }
        let guess = if content.starts_with(['{', '[']) { Format::Json } else { Format::Yaml };
        let format = format.unwrap_or(guess);
        let text = if format == Format::Json { plain_json(text).into() } else { text.into() };
        Ok(Self { text, format })
    }

    /// Reads the text, within the limits of size and nesting.
    pub fn tree(&self) -> Result<Value, RuleError> {
        let budget = tree::Budget::default();
        match self.read(budget.seed()) {
            Ok(Value::Null) => Err(empty()),
            Ok(Value::Object(fields)) if fields.is_empty() => Err(empty()),
            Ok(tree) => Ok(tree),
            Err(error) => Err(match budget.breach() {
                Some(message) => RuleError::too_large(message).on_line(error.line()),
                None => self.with_odd_space(error),
            }),
        }
    }

    /// Text copied from a web page can hold spaces that no parser takes for one, and nobody sees.
    fn with_odd_space(&self, mut error: RuleError) -> RuleError {
        let mut lines = (1..=error.line().unwrap_or(0)).zip(self.text.lines());
        if let Some((line, _)) = lines.find(|(_, text)| text.contains(['\u{a0}', '\u{3000}'])) {
            error.finding.message += &format!("; line {line} has a no-break or full-width space");
        }
        error
    }

    /// The error with the line of the rule that it names.
    pub fn located(&self, mut error: RuleError) -> RuleError {
        self.locate(&mut error.finding);
        error
    }

    /// Gives warnings their lines. Each costs a reading of the text, so in a large document with
    /// very many warnings, only the first get one.
    pub fn locate_all(&self, warnings: &mut [Warning]) {
        let readings = 2 * MAX_DOCUMENT_BYTES / self.text.len();
        warnings.iter_mut().take(readings).for_each(|warning| self.locate(&mut warning.finding));
    }

    /// Gives a finding the line of its field or, if that is not written, of its rule.
    ///
    /// Reads the text again, so that documents without faults pay nothing for line numbers.
    fn locate(&self, finding: &mut Finding) {
        let (place, field) = (finding.place.as_deref(), finding.field.as_deref());
        let path = Vec::from_iter(place.into_iter().chain(field)).join(".");
        let mut paths = [Some(path.as_str()), place].into_iter().flatten();
        finding.line = paths.find_map(|path| self.read(locate::StopAt::root(path)).err()?.line());
    }

    fn read<T>(&self, seed: impl for<'de> DeserializeSeed<'de, Value = T>) -> Result<T, RuleError> {
        match self.format {
            Format::Json => read_json(&self.text, seed),
            #[cfg(feature = "yaml")]
            Format::Yaml => read_yaml(&self.text, seed),
            #[cfg(feature = "toml")]
            Format::Toml => read_toml(&self.text, seed),
            #[cfg(not(all(feature = "yaml", feature = "toml")))]
            off => Err(syntax(format!("this build of sentinel-core lacks the `{off}` feature"))),
        }
    }
}

fn empty() -> RuleError {
    let message = "the document is empty; to have no rules, write `resources: []` or `[]`";
    RuleError::new(RuleErrorKind::Empty, message)
}

fn syntax(message: impl Into<String>) -> RuleError {
    RuleError::new(RuleErrorKind::Syntax, message)
}

fn after_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        text = if text.starts_with('#') || text.starts_with("//") {
            text.split_once(['\n', '\r']).map_or("", |(_, rest)| rest)
        } else if let Some(comment) = text.strip_prefix("/*") {
            comment.split_once("*/").map_or("", |(_, rest)| rest)
        } else {
            return text;
        };
    }
}

/// Blanks comments and trailing commas, keeping every line where it is.
fn plain_json(text: &str) -> String {
    let mut blanked = text.as_bytes().to_vec();
    if json_strip_comments::strip_slice(&mut blanked).is_err() {
        // It stopped after a stray slash, which it blanked. The parser is to report that line.
        let stray = text.bytes().zip(&blanked).rposition(|(was, is)| was != *is);
        blanked[stray.unwrap_or(0)] = b'/';
    }
    text.match_indices('\n').for_each(|(at, _)| blanked[at] = b'\n');
    String::from_utf8_lossy(&blanked).into_owned()
}

/// The parsers append a position to their messages, and we keep it apart.
fn without_position(message: &str) -> &str {
    message.split_once(" at line ").map_or(message, |(cause, _)| cause)
}

fn read_json<T>(
    text: &str,
    seed: impl for<'de> DeserializeSeed<'de, Value = T>,
) -> Result<T, RuleError> {
    let mut parser = serde_json::Deserializer::from_str(text);
    seed.deserialize(&mut parser).and_then(|value| parser.end().map(|()| value)).map_err(|error| {
        syntax(format!("bad JSON: {}", without_position(&error.to_string())))
            .on_line(Some(error.line()))
    })
}

#[cfg(feature = "yaml")]
fn read_yaml<T>(
    text: &str,
    seed: impl for<'de> DeserializeSeed<'de, Value = T>,
) -> Result<T, RuleError> {
    use super::bounds::{FREE_ALIASED_VALUES, MAX_ALIASED_VALUES, MAX_RULES, MAX_VALUES};

    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            // Values are counted for all formats alike, as the tree is built.
            max_events: 4 * MAX_VALUES,
            max_nodes: 4 * MAX_VALUES,
            max_aliases: MAX_RULES,
            max_merge_keys: MAX_RULES,
            max_total_scalar_bytes: 2 * MAX_DOCUMENT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: MAX_ALIASED_VALUES.min(FREE_ALIASED_VALUES + 2 * text.len()),
        },
        // Origins and keys such as `no`, `007` and `1_2` are text.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        with_snippet: false,
    };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |it| seed.deserialize(it))
        .map_err(|error| {
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let line = error.location().map(|location| location.line() as usize);
            if message.contains("too large or too complex") {
                let message = "the document is too large once its aliases are expanded";
                return RuleError::too_large(message).on_line(line);
            }
            let written = line.and_then(|line| text.lines().nth(line.checked_sub(1)?));
            let needs_quotes = written.is_some_and(|it| it.contains(": *") || it.contains("/{"));
            let hint = if needs_quotes { "; put a `*` or a route with `{` in quotes" } else { "" };
            syntax(format!("bad YAML: {}{hint}", without_position(&message))).on_line(line)
        })
}

#[cfg(feature = "toml")]
fn read_toml<T>(
    text: &str,
    seed: impl for<'de> DeserializeSeed<'de, Value = T>,
) -> Result<T, RuleError> {
    toml::Deserializer::parse(text).and_then(|parser| seed.deserialize(parser)).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map(|before| before.matches('\n').count() + 1);
        syntax(format!("bad TOML: {}", error.message())).on_line(line)
    })
}
