//! Builds a [`Value`] from any format, within bounds and without repeated keys.

use std::cell::{Cell, OnceCell};
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::map::{Entry, Map};
use serde_json::{Number, Value};

use crate::rules::bounds::{FIELDS_PER_MAP, MAX_DEPTH, MAX_MAPS, MAX_VALUES};

/// The `toml` crate hands over a date or a time without quotes as a map with this one key.
const TOML_TIME: &str = "$__toml_private_datetime";

#[derive(Default)]
pub(super) struct Budget {
    values: Cell<usize>,
    maps: Cell<usize>,
    breach: OnceCell<String>,
}

impl Budget {
    pub(super) fn seed(&self) -> Tree<'_> {
        Tree { budget: self, depth: 0 }
    }

    /// The bound that stopped the reading, if one did.
    pub(super) fn breach(&self) -> Option<&str> {
        self.breach.get().map(String::as_str)
    }

    fn check<E: de::Error>(&self, used: usize, most: usize, what: &str) -> Result<(), E> {
        if used <= most {
            return Ok(());
        }
        Err(E::custom(self.breach.get_or_init(|| format!("the document has over {most} {what}"))))
    }

    fn spend<E: de::Error>(&self, used: &Cell<usize>, most: usize, what: &str) -> Result<(), E> {
        used.set(used.get() + 1);
        self.check(used.get(), most, what)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tree<'a> {
    budget: &'a Budget,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        let Self { budget, depth } = self;
        budget.check(depth, MAX_DEPTH, "levels of nesting")?;
        budget.spend(&budget.values, MAX_VALUES, "values")?;
        deserializer.deserialize_any(Self { budget, depth: depth + 1 })
    }
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a list or a map")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Number::from_f64(value).map_or_else(|| value.to_string().into(), Value::Number))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        // Most lists in a policy have one item.
        let mut items = Vec::with_capacity(1);
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if key == TOML_TIME {
                return access.next_value().map(Value::String);
            }
            if fields.len().is_multiple_of(FIELDS_PER_MAP) {
                self.budget.spend(&self.budget.maps, MAX_MAPS, "maps")?;
            }
            match fields.entry(key) {
                Entry::Vacant(field) => field.insert(access.next_value_seed(self)?),
                Entry::Occupied(field) => {
                    return Err(de::Error::custom(format!("duplicate key `{}`", field.key())));
                }
            };
        }
        Ok(fields.into())
    }
}
