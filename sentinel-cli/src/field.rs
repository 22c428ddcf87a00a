//! A value in a trace, borrowed from its line and read however it is quoted.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use sentinel_core::Key;
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};

#[derive(Debug, Default)]
pub(crate) enum Field<'a> {
    #[default]
    Absent,
    Text(Cow<'a, str>),
    Whole(i128),
    Fraction(f64),
    Flag(bool),
    List(Vec<Self>),
}

impl Field<'_> {
    pub(crate) fn text(&self, name: &str) -> Result<Option<Cow<'_, str>>, String> {
        match self {
            Self::Absent => Ok(None),
            Self::Text(text) => Ok((!text.is_empty()).then_some(Cow::Borrowed(text))),
            Self::Whole(number) => Ok(Some(number.to_string().into())),
            _ => Err(format!("`{name}` must be text")),
        }
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool, String> {
        match self {
            Self::Absent | Self::Whole(0) => Ok(false),
            Self::Whole(1) => Ok(true),
            Self::Flag(flag) => Ok(*flag),
            Self::Text(text) if let Ok(flag) = text.trim().to_lowercase().parse() => Ok(flag),
            _ => Err(format!("`{name}` must be true or false")),
        }
    }

    fn number(&self, name: &str) -> Result<Option<f64>, String> {
        let number = match self {
            Self::Absent => return Ok(None),
            Self::Whole(number) => Some(*number as f64),
            Self::Fraction(number) => Some(*number),
            Self::Text(text) => text.trim().parse().ok(),
            _ => None,
        };
        let number = number.filter(|number| *number >= 0.0);
        number.map(Some).ok_or_else(|| format!("`{name}` must be a number, 0 or more"))
    }

    pub(crate) fn count(&self, name: &str) -> Result<Option<u32>, String> {
        match self.number(name)? {
            Some(number) if f64::from(number as u32) != number => {
                Err(format!("`{name}` must be a whole number up to {}", u32::MAX))
            }
            number => Ok(number.map(|number| number as u32)),
        }
    }

    /// Milliseconds, to the microsecond.
    pub(crate) fn millis(&self, name: &str) -> Result<Option<Duration>, String> {
        // An epoch time in a finer unit is far above this, which is the year 2100.
        const MOST: f64 = 4_102_444_800_000.0;
        match self.number(name)? {
            Some(millis) if millis > MOST => Err(format!("`{name}` is too large for milliseconds")),
            millis => Ok(millis.map(|it| Duration::from_micros((it * 1000.0).round() as u64))),
        }
    }

    pub(crate) fn list(&self, name: &str) -> Result<&[Self], String> {
        match self {
            Self::Absent => Ok(&[]),
            Self::List(items) => Ok(items),
            _ => Err(format!("`{name}` must be a list")),
        }
    }
}

impl Key for Field<'_> {
    fn values(&self, found: &mut dyn FnMut(&str)) {
        match self {
            Self::Absent => {}
            Self::Text(text) => found(text),
            Self::Whole(number) => number.values(found),
            Self::Fraction(number) => number.values(found),
            Self::Flag(flag) => flag.values(found),
            Self::List(items) => items.values(found),
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Field<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyField)
    }
}

struct AnyField;

impl<'de> Visitor<'de> for AnyField {
    type Value = Field<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, true, false or a list")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Field::Absent)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Field::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Field::Whole(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Field::Whole(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Field::Fraction(number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Field::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Field::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Field::List)
    }
}
