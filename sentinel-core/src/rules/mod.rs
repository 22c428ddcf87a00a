//! The rule model and its two spellings: the policy file and Java Sentinel's JSON.

mod bounds;
mod document;
mod error;
mod java;
mod model;
mod policy;
mod spelling;
mod units;
mod validate;

use std::str::FromStr;

pub use self::bounds::MAX_DOCUMENT_BYTES;
use self::document::Document;
pub use self::document::{Format, Syntax};
pub use self::error::{RuleError, RuleErrorKind, Warning};
pub use self::java::JavaKind;
pub use self::model::*;

/// A policy that is known to work, ready to load.
///
/// ```
/// use sentinel_core::rules::Rules;
///
/// let java: Rules = r#"{"flow": [{"resource": "db", "count": 100}]}"#.parse()?;
/// assert_eq!(java.len(), 1);
///
/// let policy = r#"{"resources": [{"match": "db", "limits": [{"rate": 100}]}]}"#;
/// let error = policy.parse::<Rules>().unwrap_err();
/// assert_eq!(error.rule(), Some("resources[0].limits[0]"));
/// assert_eq!(error.field(), Some("rate"));
/// # Ok::<(), sentinel_core::rules::RuleError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Rules {
    policy: Policy,
    warnings: Vec<Warning>,
}

impl Rules {
    /// Validates a policy built in code, and gives a [`Place`] to each rule that has none.
    pub fn new(mut policy: Policy) -> Result<Self, RuleError> {
        let warnings = validate::policy(&mut policy)?;
        Ok(Self { policy, warnings })
    }

    /// Reads a policy, a Java bundle or, given its [`Syntax::kind`], a bare Java array.
    ///
    /// One bad rule refuses the whole document, and so does text that says nothing: only an
    /// explicit empty list gives empty rules.
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self, RuleError> {
        Self::read(&Document::new(text, syntax.format)?, syntax.kind)
    }

    fn read(document: &Document<'_>, kind: Option<JavaKind>) -> Result<Self, RuleError> {
        let tree = document.tree()?;
        let read = if java::is_java(&tree) {
            java::read(&tree, kind)
        } else {
            policy::read(&tree).map(|policy| (policy, Vec::new()))
        };
        drop(tree);
        let rules = read.and_then(|(mut policy, mut warnings)| {
            warnings.extend(validate::policy(&mut policy)?);
            Ok(Self { policy, warnings })
        });
        rules.map_err(|mut error| {
            document.locate(&mut error.finding);
            error
        })
    }

    /// The rules in the model's form.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// How many rules there are. Each limit, breaker, origin list and path group is one, and so
    /// are the system limits together.
    pub fn len(&self) -> usize {
        validate::count_rules(&self.policy)
    }

    /// Whether there are no rules.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What was skipped, or will not act as its author may think. Worth logging at each load.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// Rules are equal if they decide alike by saying the same, whatever their warnings.
impl PartialEq for Rules {
    fn eq(&self, other: &Self) -> bool {
        self.policy == other.policy
    }
}

impl FromStr for Rules {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        Self::parse(text, Syntax::default())
    }
}
