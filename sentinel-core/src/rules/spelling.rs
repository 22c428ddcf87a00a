//! Serde helpers that read a value however it is quoted.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::RuleError;
use super::error::invalid;
use super::units::{self, Span};

/// A single value of a document.
pub trait Scalar: Sized {
    /// Reads the value, however it is quoted.
    fn read(value: &Value) -> Result<Self, RuleError>;
    /// Spells the value.
    fn write(&self) -> Value;
}

fn text_of(value: &Value) -> Result<Cow<'_, str>, RuleError> {
    match value {
        Value::String(text) => Ok(text.into()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string().into()),
        Value::Null => Err(invalid!("has no value")),
        Value::Array(_) => Err(invalid!("must be a single value, not a list")),
        Value::Object(_) => Err(invalid!("must be a single value, not a map; put text in quotes")),
    }
}

impl Scalar for String {
    fn read(value: &Value) -> Result<Self, RuleError> {
        // The parser has already turned 1.10 into 1.1, so the text meant is unknown.
        if value.is_f64() {
            return Err(invalid!("{value} is read as a number: put it in quotes"));
        }
        text_of(value).map(Cow::into_owned)
    }

    fn write(&self) -> Value {
        self.as_str().into()
    }
}

impl Scalar for bool {
    fn read(value: &Value) -> Result<Self, RuleError> {
        match text_of(value)?.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(invalid!("must be true or false, not {value}")),
        }
    }

    fn write(&self) -> Value {
        (*self).into()
    }
}

impl Scalar for Duration {
    fn read(value: &Value) -> Result<Self, RuleError> {
        units::duration(&text_of(value)?)
    }

    fn write(&self) -> Value {
        Span(*self).to_string().into()
    }
}

macro_rules! numbers {
    ($($number:ty: $parse:path),+) => {$(
        impl Scalar for $number {
            fn read(value: &Value) -> Result<Self, RuleError> {
                $parse(&text_of(value)?)
            }

            fn write(&self) -> Value {
                (*self).into()
            }
        }
    )+};
}

numbers!(f64: units::number, i32: units::whole, i64: units::whole);
numbers!(u32: units::whole, u64: units::whole, usize: units::whole);

/// Text that may look like any number, because it is parsed as one.
pub(super) struct Numeric(String);

impl Scalar for Numeric {
    fn read(value: &Value) -> Result<Self, RuleError> {
        text_of(value).map(|text| Self(text.into_owned()))
    }

    fn write(&self) -> Value {
        self.0.write()
    }
}

impl AsRef<str> for Numeric {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

pub(super) fn deserialize_text<'de, Text, T, D>(deserializer: D) -> Result<T, D::Error>
where
    Text: Scalar + AsRef<str>,
    T: FromStr<Err = RuleError>,
    D: Deserializer<'de>,
{
    scalar::required::<Text, D>(deserializer)?.as_ref().parse().map_err(de::Error::custom)
}

/// Serde through `Display` and `FromStr`, reading the text as the given [`Scalar`].
macro_rules! serde_as_text {
    ($type:ty, $text:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::rules::spelling::deserialize_text::<$text, _, _>(from)
            }
        }
    };
}

/// Whether two words differ at most in letter case and in how their parts are joined.
pub(super) fn same_word(a: &str, b: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// Spells an enum's variants as words, the first of each being the one that is written.
macro_rules! keywords {
    ($type:ident { $($variant:ident = $word:literal $(| $alias:literal)*),+ $(,)? }) => {
        impl $type {
            /// The word that stands for this in a document.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::rules::RuleError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let is = |word: &&str| $crate::rules::spelling::same_word(word, text);
                $(if [$word $(, $alias)*].iter().any(is) {
                    return Ok(Self::$variant);
                })+
                Err($crate::rules::error::unknown("value", text, [$($word),+]))
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        $crate::rules::spelling::serde_as_text!($type, String);

        #[cfg(feature = "schema")]
        $crate::rules::schema::spelled!($type: { "enum": [$($word $(, $alias)*),+] });
    };
}

pub(super) use {keywords, serde_as_text};

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An optional [`Scalar`].
pub(super) mod scalar {
    use super::*;

    pub(in crate::rules) fn serialize<T: Scalar, S: Serializer>(
        value: &Option<T>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        value.as_ref().map(T::write).serialize(serializer)
    }

    pub(in crate::rules) fn deserialize<'de, T: Scalar, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<T>, D::Error> {
        required(deserializer).map(Some)
    }

    pub(in crate::rules) fn write<T: Scalar, S: Serializer>(
        value: &T,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        value.write().serialize(serializer)
    }

    /// Reads a [`Scalar`].
    pub fn required<'de, T: Scalar, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        T::read(&Value::deserialize(from)?).map_err(de::Error::custom)
    }

    pub(in crate::rules) fn list<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Vec<String>>, D::Error> {
        let Value::Array(items) = Value::deserialize(from)? else {
            return Err(de::Error::custom("must be a list, such as `[web, batch]`"));
        };
        texts(&items).map(Some)
    }

    /// A list of names, or one without brackets.
    pub(in crate::rules) fn names<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<String>, D::Error> {
        match Value::deserialize(from)? {
            Value::Array(items) => texts(&items),
            one => texts(&[one]),
        }
    }

    pub(in crate::rules) fn map<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<BTreeMap<String, String>, D::Error> {
        let fields = BTreeMap::<String, Value>::deserialize(from)?.into_iter();
        fields.map(|(name, it)| Ok((name, String::read(&it).map_err(de::Error::custom)?))).collect()
    }

    pub(in crate::rules) fn texts<E: de::Error>(items: &[Value]) -> Result<Vec<String>, E> {
        items.iter().map(|item| String::read(item).map_err(E::custom)).collect()
    }
}

/// An optional share of a whole: `0.5` or `50%`.
pub(super) mod share {
    pub(in crate::rules) use super::scalar::serialize;
    use super::*;

    /// Reads `0.5` or `50%`.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
        let Numeric(text) = scalar::required(from)?;
        let share = match text.trim().strip_suffix('%') {
            Some(percent) => units::number(percent).map(|percent| percent / 100.0),
            None => units::number(&text),
        };
        let hint = |error| de::Error::custom(format!("{error}; a share is `0.5` or `50%`"));
        share.map(Some).map_err(hint)
    }
}

/// A list whose brackets may be left out around a single item.
pub(super) mod one_or_many {
    use std::fmt;
    use std::marker::PhantomData;

    use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};

    use super::*;

    pub(in crate::rules) fn serialize<T: Serialize, S: Serializer>(
        items: &[T],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        match items {
            [one] => one.serialize(serializer),
            many => many.serialize(serializer),
        }
    }

    /// Reads a list, or a single item without brackets.
    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<T>, D::Error> {
        deserializer.deserialize_any(OneOrMany(PhantomData))
    }

    struct OneOrMany<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> de::Visitor<'de> for OneOrMany<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("one item or a list")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
            Ok(vec![T::deserialize(StrDeserializer::new(text))?])
        }

        fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
            Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(items))
        }
    }
}
