//! Reads the fields of one Java object as leniently as Java does, under Java's names.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::{Map, Value};

use super::JavaKind;
use crate::rules::bounds::{MAX_COUNT, MAX_DURATION, check_text};
use crate::rules::error::{ensure, invalid, nearest};
use crate::rules::spelling::{Scalar, same_word};
use crate::rules::{RuleError, Selector, Target};

/// Fields that dashboards add, or that Java writes for kinds that make no use of them.
const BOOKKEEPING: [&str; 10] = [
    "id",
    "app",
    "ip",
    "port",
    "gmtCreate",
    "gmtModified",
    "resource",
    "limitApp",
    "regex",
    "rule",
];

/// What a rule is warned of: the field, which may be empty, and the message.
pub(super) type Remarks = RefCell<Vec<(String, String)>>;

#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    fields: &'a Map<String, Value>,
    remarks: &'a Remarks,
}

impl<'a> Fields<'a> {
    /// A rule, taken out of the `rule` field in which dashboards store some kinds.
    pub(super) fn rule(value: &'a Value, remarks: &'a Remarks) -> Result<Self, RuleError> {
        let rule = value.get("rule").filter(|rule| rule.is_object()).unwrap_or(value);
        let fields = rule.as_object().ok_or_else(|| invalid!("must be an object"))?;
        Ok(Self { fields, remarks })
    }

    /// An object inside this one.
    pub(super) fn nested(&self, value: &'a Value) -> Result<Self, RuleError> {
        Self::rule(value, self.remarks)
    }

    pub(super) fn warn(&self, field: &str, message: impl Into<String>) {
        self.remarks.borrow_mut().push((field.into(), message.into()));
    }

    /// Java ignores unknown fields, but a misspelt one or another kind's is worth a word.
    pub(super) fn warn_of_strays(&self, kind: JavaKind) {
        let own = kind.fields();
        let is_plain = |key: &str| own.contains(&key) || BOOKKEEPING.contains(&key);
        for (key, value) in self.fields.iter().take(100) {
            if is_plain(key) || value.is_null() || own.iter().any(|it| same_word(it, key)) {
                continue;
            }
            if let Some(other) = JavaKind::ALL.iter().find(|it| it.fields().contains(&&**key)) {
                self.warn(key, format!("is ignored: it belongs to {other} rules, not {kind}"));
            } else if let Some(meant) = nearest(key, own.iter().copied()) {
                self.warn(key, format!("is ignored; did you mean `{meant}`?"));
            }
        }
    }

    /// A field in any letter case, as fastjson finds it. Null is the same as absent.
    pub(super) fn value(&self, field: &str) -> Option<&'a Value> {
        let respelt = || self.fields.iter().find(|(key, _)| same_word(key, field)).map(|it| it.1);
        self.fields.get(field).or_else(respelt).filter(|value| !value.is_null())
    }

    pub(super) fn list(&self, field: &str) -> Result<&'a [Value], RuleError> {
        match self.value(field) {
            None => Ok(&[]),
            Some(Value::Array(items)) => Ok(items),
            Some(_) => Err(invalid!("must be a list").in_field(field)),
        }
    }

    /// A number or a flag. Forms store one that was left blank as empty text.
    pub(super) fn get<T: Scalar>(&self, field: &str) -> Result<Option<T>, RuleError> {
        let value = self.value(field).filter(|value| value.as_str() != Some(""));
        value.map(T::read).transpose().map_err(|error| error.in_field(field))
    }

    pub(super) fn required<T: Scalar>(&self, field: &str) -> Result<T, RuleError> {
        self.get(field)?.ok_or_else(|| missing(field))
    }

    pub(super) fn flag(&self, field: &str) -> Result<bool, RuleError> {
        Ok(self.get(field)?.unwrap_or(false))
    }

    /// Text that is not blank.
    pub(super) fn text(&self, field: &str) -> Result<Option<String>, RuleError> {
        Ok(self.get::<String>(field)?.filter(|text| !text.trim().is_empty()))
    }

    pub(super) fn name(&self, field: &str) -> Result<String, RuleError> {
        let name = self.text(field)?.ok_or_else(|| missing(field))?;
        check_text(&name).map_err(|error| error.in_field(field))?;
        Ok(name)
    }

    /// A name that calls must give exactly, so that a space around it is probably a slip.
    pub(super) fn exact_name(&self, field: &str) -> Result<String, RuleError> {
        self.name(field).inspect(|name| self.warn_if_padded(field, name))
    }

    pub(super) fn warn_if_padded(&self, field: &str, name: &str) {
        if name.trim() != name {
            self.warn(field, format!("the space in `{name}` is part of the name, as in Java"));
        }
    }

    /// A numeric enum whose meanings, in order from 0, are `choices`.
    pub(super) fn code(
        &self,
        field: &str,
        default: usize,
        choices: &[&str],
    ) -> Result<usize, RuleError> {
        match self.get::<usize>(field) {
            Ok(code) if code.is_none_or(|code| code < choices.len()) => Ok(code.unwrap_or(default)),
            _ => {
                let choices = choices.iter().enumerate().map(|(code, it)| format!("{code} ({it})"));
                Err(invalid!("must be one of {}", Vec::from_iter(choices).join(", "))
                    .in_field(field))
            }
        }
    }

    pub(super) fn within(
        &self,
        field: &str,
        default: Option<u64>,
        range: RangeInclusive<u64>,
    ) -> Result<u64, RuleError> {
        let number = self.get(field)?.or(default).ok_or_else(|| missing(field))?;
        let (least, most) = (range.start(), range.end());
        ensure!(range.contains(&number), field, "must be from {least} to {most}");
        Ok(number)
    }

    pub(super) fn seconds(&self, field: &str, default: Option<u64>) -> Result<Duration, RuleError> {
        self.within(field, default, 1..=MAX_DURATION.as_secs()).map(Duration::from_secs)
    }

    pub(super) fn millis(
        &self,
        field: &str,
        default: u64,
        least: u64,
    ) -> Result<Duration, RuleError> {
        let range = least..=MAX_DURATION.as_secs() * 1000;
        self.within(field, Some(default), range).map(Duration::from_millis)
    }

    /// The rule's `count`. People write huge ones for "no limit", which our largest is too.
    pub(super) fn count(&self) -> Result<f64, RuleError> {
        let count: f64 = self.required("count")?;
        ensure!(count >= 0.0, "count", "must not be negative");
        Ok(count.min(MAX_COUNT as f64))
    }

    /// The rule's `count` where Java drops the fraction.
    pub(super) fn whole_count(&self) -> Result<u64, RuleError> {
        let count = self.count()?;
        if count > 0.0 && count < 1.0 {
            self.warn("count", format!("{count} counts as 0 and blocks every call, as in Java"));
        }
        Ok(count as u64)
    }

    /// What `resource` and `regex` select.
    pub(super) fn target(&self) -> Result<Target, RuleError> {
        if self.flag("regex")? {
            return self.name("resource")?.parse().map(Target::Regex);
        }
        self.named_target()
    }

    pub(super) fn named_target(&self) -> Result<Target, RuleError> {
        let selector = Selector::literal(&self.name("resource")?);
        selector.map(Target::Match).map_err(|error| error.in_field("resource"))
    }
}

fn missing(field: &str) -> RuleError {
    invalid!("is missing").in_field(field)
}
