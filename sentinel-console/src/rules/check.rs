//! What `sentinel check` would say about a draft, and how two texts differ.

use std::time::Duration;

use sentinel_core::rules::{Document, Policy, Rules, reader};
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use crate::error::{Error, Result};

/// A draft in both of its forms.
#[derive(Serialize)]
pub(crate) struct Checked {
    text: String,
    /// `None` if the text is refused.
    policy: Option<Policy>,
    problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Problem {
    severity: &'static str,
    line: Option<usize>,
    rule: Option<String>,
    message: String,
}

/// Errors and warnings have the same methods, and no trait in common.
macro_rules! problem {
    ($severity:literal, $found:expr) => {
        Problem {
            severity: $severity,
            line: $found.line(),
            rule: $found.rule().map(String::from),
            message: $found.to_string(),
        }
    };
}

impl Checked {
    pub(crate) fn text(text: String) -> Result<Self> {
        let (policy, problems) = match text.parse::<Rules>() {
            Ok(rules) => {
                let mut warnings = [rules.warnings(), &rules.lint()].concat();
                if !warnings.is_empty() {
                    Document::new(&text, None)?.locate_all(&mut warnings);
                }
                let problems = warnings.iter().map(|it| problem!("warning", it)).collect();
                (Some(rules.policy().clone()), problems)
            }
            Err(error) => (None, vec![problem!("error", error)]),
        };
        Ok(Self { text, policy, problems })
    }

    /// Writes out what the builder has made, also if it is wrong, so that the error has a line.
    pub(crate) fn tree(tree: &Value) -> Result<Self> {
        Self::text(match reader::read(tree).and_then(Rules::new) {
            Ok(rules) => rules.to_yaml(),
            Err(_) => serde_saphyr::to_string(tree).map_err(Error::invalid)?,
        })
    }
}

/// A unified diff, without its file names.
pub(crate) fn diff(old: &str, new: &str) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_millis(100)).diff_lines(old, new);
    diff.unified_diff().missing_newline_hint(false).to_string()
}
