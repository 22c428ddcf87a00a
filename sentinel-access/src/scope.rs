//! Which rows of its data a handler may give a caller.

use std::array;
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

/// A role's scope: a row has one of these values in each of these fields.
pub(crate) type Condition = BTreeMap<String, Vec<Value>>;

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
    /// The condition of each role. There are none if some role has no scope.
    pub(crate) Vec<Arc<Condition>>,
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
        let mut alternatives = Vec::new();
        for condition in &self.0 {
            let mut rows = vec![[None; N]];
            for (field, values) in condition.iter() {
                if !fields.contains(&field.as_str()) {
                    return Err(UnboundField(field.clone()));
                }
                let pairs = rows.iter().flat_map(|row| values.iter().map(move |it| (row, it)));
                rows = Vec::from_iter(pairs.map(|(row, value)| {
                    array::from_fn(|at| if fields[at] == field { Some(value) } else { row[at] })
                }));
            }
            alternatives.append(&mut rows);
        }
        Ok(alternatives)
    }
}
