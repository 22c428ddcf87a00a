//! The rule model and its two spellings: the policy file and Java Sentinel's JSON.

mod bounds;
mod document;
mod error;
mod java;
mod lint;
mod model;
mod overlap;
#[cfg(feature = "schema")]
mod schema;
mod spelling;
mod typed;
mod units;
mod validate;

use std::str::FromStr;

pub use self::bounds::MAX_DOCUMENT_BYTES;
pub use self::document::{Document, Format, Syntax};
pub use self::error::{RuleError, RuleErrorKind, Warning};
pub use self::java::{JavaBundle, JavaKind};
pub use self::model::*;
#[cfg(feature = "schema")]
pub use self::schema::json_schema;

/// For documents of other kinds, which get the formats, limits and messages of rules by reading
/// a [`Document::tree`] with these.
#[doc(hidden)]
pub mod reader {
    pub use super::error::unknown;
    pub use super::spelling::Scalar;
    pub use super::spelling::one_or_many::deserialize as one_or_many;
    pub use super::spelling::scalar::required as scalar;
    pub use super::spelling::share::deserialize as share;
    pub use super::typed::read;
}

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
        let document = Document::new(text, syntax.format)?;
        let tree = document.tree()?;
        let rules = if java::is_java(&tree) {
            java::read(tree, syntax.kind)
        } else {
            typed::policy(tree).and_then(Self::new)
        };
        rules.map_err(|error| document.located(error))
    }

    /// The rules in the model's form.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// How many rules there are. Each limit, breaker, fallback, origin list and path group is one,
    /// and so are the system limits together.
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

    /// Finds rules that conflict or can never act. They load all the same.
    ///
    /// ```
    /// # use sentinel_core::rules::Rules;
    /// let text = r#"{"flow": [{"resource": "a", "count": 5}, {"resource": "a", "count": 9}]}"#;
    /// assert_eq!(text.parse::<Rules>()?.lint()[0].rule(), Some("flow[1]"));
    /// # Ok::<(), sentinel_core::rules::RuleError>(())
    /// ```
    pub fn lint(&self) -> Vec<Warning> {
        lint::policy(&self.policy, crate::clock::wall())
    }

    /// The rules as a policy file. For JSON, serialize [`policy`](Self::policy).
    #[cfg(feature = "yaml")]
    pub fn to_yaml(&self) -> String {
        let options = serde_saphyr::ser_options! {
            compact_list_indent: false,
            prefer_block_scalars: false,
        };
        serde_saphyr::to_string_with_options(&self.policy, options)
            .expect("a policy is text, finite numbers, lists and maps")
    }

    /// The rules as Java Sentinel's JSON. Fails on the first rule that Java cannot express.
    pub fn to_java(&self) -> Result<JavaBundle, RuleError> {
        JavaBundle::of(&self.policy)
    }
}

/// Rules are equal if their policies are, whatever their warnings.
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
