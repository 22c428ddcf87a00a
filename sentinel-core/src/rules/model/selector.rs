//! Names, routes and globs.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use crate::rules::RuleError;
use crate::rules::bounds::check_text;
use crate::rules::error::invalid;
use crate::rules::spelling::serde_as_text;

const METHODS: [&str; 9] =
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE"];

/// A resource name or a glob, optionally for one HTTP method: `GET /users/{id}`.
///
/// `*` matches any run of characters, slashes included. A backslash makes the next star, space or
/// backslash literal. Java's spelling, `GET:/users/{id}`, applies on top of other entries instead
/// of replacing them.
///
/// ```
/// let selector: sentinel_core::rules::Selector = "GET /users/*".parse()?;
/// assert_eq!(selector.method(), Some("GET"));
/// assert!(selector.matches("/users/{id}/posts"));
/// # Ok::<(), sentinel_core::rules::RuleError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Selector {
    text: String,
    method: Option<&'static str>,
    on_top: bool,
    pattern_start: usize,
    /// The text around the stars, unescaped. A name has one piece.
    pieces: Vec<String>,
}

impl Selector {
    /// The selector as written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The upper-case HTTP method in front of the name, if any.
    pub fn method(&self) -> Option<&str> {
        self.method
    }

    /// Whether this is Java's `METHOD:/path` spelling, which replaces no other entry.
    pub fn applies_on_top(&self) -> bool {
        self.on_top
    }

    /// The one name that this selects, without method or escapes, unless it is a glob.
    pub fn name(&self) -> Option<&str> {
        match self.pieces.as_slice() {
            [name] => Some(name),
            _ => None,
        }
    }

    /// The selector without its method.
    pub fn pattern(&self) -> &str {
        &self.text[self.pattern_start..]
    }

    /// Whether `name` fits, whatever the method.
    pub fn matches(&self, name: &str) -> bool {
        let [first, middle @ .., last] = self.pieces.as_slice() else {
            return self.name() == Some(name);
        };
        let between = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        between.is_some_and(|between| {
            middle.iter().try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
        })
    }

    /// Ranks selectors that match one name, ignoring the method: a name beats every glob, and a
    /// glob with more literal text beats one with less.
    pub fn specificity(&self) -> usize {
        match self.name() {
            Some(_) => usize::MAX,
            None => self.pieces.iter().map(|piece| piece.chars().count()).sum(),
        }
    }

    /// The literal text around the stars.
    pub(in crate::rules) fn pieces(&self) -> &[String] {
        &self.pieces
    }

    /// The names of a route's parameters: `id` and `rest` in `/users/{id}/{*rest}`.
    #[doc(hidden)]
    pub fn parameters(route: &str) -> impl Iterator<Item = &str> {
        let names = route.split('{').skip(1).filter_map(|rest| rest.split([':', '}']).next());
        names.map(|name| name.trim_start_matches('*'))
    }

    /// The text in which none of a name's characters is a wildcard. A leading method stays one.
    pub fn escape(name: &str) -> String {
        name.replace('\\', r"\\").replace('*', r"\*")
    }

    /// Selects the resource of this name. As in Java, nothing is special but a leading `METHOD:`.
    pub fn literal(name: &str) -> Result<Self, RuleError> {
        let text = Self::escape(name);
        match split_method(&text) {
            Some((_, false, _)) => text.replacen(' ', r"\ ", 1).parse(),
            _ => text.parse(),
        }
    }
}

/// The method, whether it is in Java's spelling, and the rest.
fn split_method(text: &str) -> Option<(&'static str, bool, &str)> {
    let (word, rest) = text.split_once([' ', ':'])?;
    let method = *METHODS.iter().find(|method| method.eq_ignore_ascii_case(word))?;
    if text[word.len()..].starts_with(':') {
        return (word == method && rest.starts_with('/')).then_some((method, true, rest));
    }
    // `get /users` has a method, but `delete user` and `delete *` are names.
    let rest = rest.trim_start_matches(' ');
    let is_route = rest.starts_with('/') || (word == method && rest.starts_with('*'));
    is_route.then_some((method, false, rest))
}

impl FromStr for Selector {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        check_text(text)?;
        let (method, on_top, pattern) = match split_method(text) {
            Some((method, on_top, rest)) => (Some(method), on_top, rest),
            None => (None, false, text),
        };
        let (mut pieces, mut piece) = (Vec::with_capacity(1), String::with_capacity(pattern.len()));
        let mut chars = pattern.chars().peekable();
        while let Some(next) = chars.next() {
            match next {
                '*' => pieces.push(std::mem::take(&mut piece)),
                '\\' => {
                    piece.push(chars.next_if(|c| matches!(c, '*' | ' ' | '\\')).unwrap_or(next));
                }
                _ => piece.push(next),
            }
        }
        pieces.push(piece);
        if pieces.len() > 33 {
            return Err(invalid!("has more than 32 stars"));
        }
        let pattern_start = text.len() - pattern.len();
        Ok(Self { text: text.into(), method, on_top, pattern_start, pieces })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Two spellings of one selector, such as `get /a` and `GET /a`, are equal.
impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        (self.method, self.on_top, &self.pieces) == (other.method, other.on_top, &other.pieces)
    }
}

impl Eq for Selector {}

impl Hash for Selector {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.method, &self.pieces).hash(state);
    }
}

serde_as_text!(Selector, String);
