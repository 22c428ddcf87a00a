//! From text in any format to a tree, and from a place in the tree back to its line.

mod locate;
mod parsers;
mod tree;

use std::borrow::Cow;
use std::path::Path;

use serde::de::DeserializeSeed;
use serde_json::Value;

use self::parsers::{plain_json, syntax};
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
        if content.starts_with("```") {
            return Err(syntax("the text is in a Markdown code fence; remove the lines with ```"));
        }
        let guess = if content.starts_with(['{', '[']) { Format::Json } else { Format::Yaml };
        let format = format.unwrap_or(guess);
        let text = if format == Format::Json { plain_json(text) } else { text.into() };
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
                None => self.with_lookalike(error),
            }),
        }
    }

    /// Web pages and input methods bring spaces and marks that look like those a parser wants.
    fn with_lookalike(&self, mut error: RuleError) -> RuleError {
        let Some(last) = error.line() else { return error };
        let hint = (1..=last).zip(self.text.lines()).find_map(|(line, text)| {
            if text.contains(['\u{a0}', '\u{3000}']) {
                return Some(format!("; line {line} has a no-break or full-width space"));
            }
            // On other lines they are more likely the punctuation of a comment or a message.
            let mark = text.matches(['“', '”', '‘', '’', '，', '：']).find(|_| line == last)?;
            Some(format!("; the line's `{mark}` is not the ASCII mark"))
        });
        error.finding.message.extend(hint);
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
        let mut paths =
            [Some(path.as_str()), place].into_iter().flatten().filter(|it| !it.is_empty());
        finding.line = paths.find_map(|path| self.read(locate::StopAt::root(path)).err()?.line());
    }

    fn read<T>(&self, seed: impl for<'de> DeserializeSeed<'de, Value = T>) -> Result<T, RuleError> {
        match self.format {
            Format::Json => parsers::json(&self.text, seed),
            #[cfg(feature = "yaml")]
            Format::Yaml => parsers::yaml(&self.text, seed),
            #[cfg(feature = "toml")]
            Format::Toml => parsers::toml(&self.text, seed),
            #[cfg(not(all(feature = "yaml", feature = "toml")))]
            off => Err(syntax(format!("this build of sentinel-core lacks the `{off}` feature"))),
        }
    }
}

fn empty() -> RuleError {
    let message = "the document is empty; to have no rules, write `resources: []` or `[]`";
    RuleError::new(RuleErrorKind::Empty, message)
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
