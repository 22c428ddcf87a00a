//! A method and a route as a document spells them: `GET /users/{id}`.

use std::ops::BitOrAssign;
use std::str::FromStr;

use sentinel_core::rules::Selector;
use sentinel_http::Route;

/// In a route, and as many parameters.
const MAX_SEGMENTS: usize = 32;

/// A set of HTTP methods.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Methods(u16);

impl Methods {
    const ALL: Self = Self(u16::MAX);
    const GET_AND_HEAD: Self = Self(0b11);
    /// Stands for every method that is not a standard one.
    pub(crate) const OTHER: Self = Self(1 << 9);

    /// A request's method.
    #[inline]
    pub(crate) fn of(method: &str) -> Self {
        const STANDARD: [&str; 9] =
            ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE"];
        STANDARD.iter().position(|&name| name == method).map_or(Self::OTHER, |bit| Self(1 << bit))
    }

    #[inline]
    pub(crate) fn include(self, method: Self) -> bool {
        self.0 & method.0 != 0
    }
}

impl BitOrAssign for Methods {
    fn bitor_assign(&mut self, more: Self) {
        self.0 |= more.0;
    }
}

pub(crate) struct Operation {
    pub(crate) methods: Methods,
    /// The method that is written out, if one is.
    pub(crate) spelled: Methods,
    /// Starts with a slash.
    pub(crate) template: String,
}

impl Operation {
    pub(crate) fn every() -> Self {
        Self { methods: Methods::ALL, spelled: Methods::default(), template: "/*".into() }
    }
}

/// Whether a template's last segment stands for any rest.
pub(crate) fn is_wildcard(segment: &str) -> bool {
    let name = segment.strip_prefix("{*").and_then(|rest| rest.strip_suffix('}'));
    matches!(segment, "*" | "**") || name.is_some_and(|name| !name.contains(['{', '}']))
}

impl FromStr for Operation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let selector = Selector::from_str(text.trim()).map_err(|error| error.to_string())?;
        let methods = match selector.method() {
            None => Methods::ALL,
            // A HEAD request runs the handler of GET.
            Some("GET") => Methods::GET_AND_HEAD,
            Some(method) => Methods::of(method),
        };
        let spelled = selector.method().map(Methods::of).unwrap_or_default();
        let template = match selector.pattern() {
            "*" => "/*".into(),
            pattern => Route::without_patterns(pattern, true).template.into_owned(),
        };
        match fault(&template) {
            Some(fault) => Err(format!("`{text:.100}` {fault}")),
            None => Ok(Self { methods, spelled, template }),
        }
    }
}

/// Why a template would never fit a route, and so would silently grant or guard nothing.
fn fault(template: &str) -> Option<&'static str> {
    let Some((before, last)) = template.rsplit_once('/').filter(|_| template.starts_with('/'))
    else {
        return Some("is not a route such as `GET /users/{id}`, `/admin/*` or `*`");
    };
    let fixed = if is_wildcard(last) { before } else { template };
    let has_stray_brace = |segment| {
        let braces = String::from_iter(str::matches(segment, ['{', '}']));
        !braces.replace("{}", "").is_empty() || braces.contains("{{")
    };
    if ['/', '{'].iter().any(|&mark| template.matches(mark).nth(MAX_SEGMENTS).is_some()) {
        Some("has more than 32 segments or parameters")
    } else if fixed.contains('*') {
        Some("has a `*` that is not the whole last segment; one segment is `{name}`")
    } else if fixed.contains(|c: char| c.is_whitespace() || matches!(c, '?' | '#' | ',')) {
        Some("must be one route, with no space, comma or query")
    } else if fixed.contains("/:") {
        Some("must spell its parameters as `{name}`")
    } else {
        fixed.split('/').any(has_stray_brace).then_some("has an unmatched brace")
    }
}
