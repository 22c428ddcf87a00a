//! Which rows of its data a handler may give a caller.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

/// A value that a field must have. Bind it to a placeholder; it has no form as SQL text.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// Text.
    Text(String),
    /// A whole number.
    Integer(i64),
    /// `true` or `false`.
    Bool(bool),
}

/// One way for a row to be in scope: it has all these values.
pub(crate) type Condition = BTreeMap<String, Value>;

/// The data that the roles which grant a request let it reach.
///
/// ```
/// use sentinel_access::{Permit, UnboundField};
///
/// fn print_filters(permit: &Permit) -> Result<(), UnboundField> {
///     for [region, shop] in permit.scope().bind(["region", "shop"])? {
///         println!("rows with region {region:?} and shop {shop:?}");
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Scope(
    /// The conditions of each role. There are none if some role has no scope.
    pub(crate) Vec<Arc<[Condition]>>,
);

/// A scope restricts a field that the handler does not filter by.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the caller's scope restricts `{0}`, which this handler does not filter by")]
pub struct UnboundField(String);

impl Scope {
    pub(crate) const EVERYTHING: Self = Self(Vec::new());

    /// Whether every row is in scope.
    pub fn is_everything(&self) -> bool {
        self.0.is_empty()
    }

    /// The one of the two that is within the other, where that is plain.
    pub(crate) fn narrower(self, other: Self) -> Option<Self> {
        if self.is_everything() {
            return Some(other);
        }
        (other.is_everything() || self == other).then_some(self)
    }

    /// The values of these fields, once for each alternative. There is at least one. A row is in
    /// scope if it equals any of them, where `None` equals everything.
    ///
    /// # Errors
    ///
    /// If the scope restricts a field that is not among these: ignoring it would show too much.
    pub fn bind<const N: usize>(
        &self,
        fields: [&str; N],
    ) -> Result<Vec<[Option<&Value>; N]>, UnboundField> {
        if self.is_everything() {
            return Ok(vec![[None; N]]);
        }
        let conditions = self.0.iter().flat_map(|conditions| conditions.iter());
        let bound = conditions.map(|condition| {
            match condition.keys().find(|field| !fields.contains(&field.as_str())) {
                Some(field) => Err(UnboundField(field.clone())),
                None => Ok(fields.map(|field| condition.get(field))),
            }
        });
        bound.collect()
    }
}
