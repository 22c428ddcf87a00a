//! The access document as it is written.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use sentinel_core::rules::reader::{one_or_many, scalar, share};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::{Deserialize, Deserializer, de};

use crate::addresses::Range;
use crate::operation::Operation;
use crate::{KeyHash, Value};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map with `apps`, `roles` or `public`")]
pub(crate) struct Document {
    pub(crate) apps: Vec<App>,
    pub(crate) roles: BTreeMap<String, ShortOr<List<Operation>, Role>>,
    pub(crate) public: List<Operation>,
    pub(crate) addresses: Vec<AddressRule>,
    pub(crate) bans: Bans,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an app with an `id`")]
pub(crate) struct App {
    pub(crate) id: Text<String>,
    pub(crate) key_sha256: Option<Text<KeyHash>>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub(crate) keys: Vec<ShortOr<Text<KeyHash>, Key>>,
    #[serde(default)]
    pub(crate) roles: List<String>,
    #[serde(default)]
    pub(crate) attributes: BTreeMap<String, Text<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Key {
    pub(crate) sha256: Text<KeyHash>,
    pub(crate) expires: Option<Text<Moment>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Role {
    pub(crate) routes: List<Operation>,
    pub(crate) scope: Option<BTreeMap<String, Values>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `allow` or `deny`")]
pub(crate) struct AddressRule {
    pub(crate) routes: Option<List<Operation>>,
    pub(crate) allow: Option<List<Range>>,
    pub(crate) allow_file: Option<List<PathBuf>>,
    pub(crate) deny: Option<List<Range>>,
    pub(crate) deny_file: Option<List<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map such as `{ enabled: false }`")]
pub(crate) struct Bans {
    #[serde(deserialize_with = "scalar")]
    pub(crate) enabled: bool,
    #[serde(deserialize_with = "scalar")]
    pub(crate) requests_over: u32,
    #[serde(deserialize_with = "required_share")]
    pub(crate) failures_over: f64,
    #[serde(deserialize_with = "scalar")]
    pub(crate) window: Duration,
    #[serde(deserialize_with = "scalar")]
    pub(crate) ban_for: Duration,
    #[serde(deserialize_with = "scalar")]
    pub(crate) max_bans: usize,
    pub(crate) exempt: List<Range>,
}

impl Default for Bans {
    fn default() -> Self {
        Self {
            enabled: true,
            requests_over: 100,
            failures_over: 0.8,
            window: Duration::from_mins(10),
            ban_for: Duration::from_hours(1),
            max_bans: 10_000,
            exempt: List::default(),
        }
    }
}

fn required_share<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    share(from)?.ok_or_else(|| de::Error::custom("has no value"))
}

/// The time since the epoch.
pub(crate) struct Moment(pub(crate) Duration);

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let start_of_day = || {
            let date = Date::strptime("%Y-%m-%d", text).ok().filter(|date| date.year() >= 1970)?;
            Offset::UTC.to_timestamp(date.at(0, 0, 0, 0)).ok()
        };
        let moment = text.parse::<Timestamp>().ok().or_else(start_of_day).ok_or_else(|| {
            format!("`{text}` is not a date such as `2030-06-30` or `2030-06-30T18:00:00+08:00`")
        })?;
        Ok(Self(moment.as_duration().try_into().unwrap_or_default()))
    }
}

/// A single value, parsed from its text however it is quoted.
pub(crate) struct Text<T>(pub(crate) T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        scalar::<String, D>(from)?.parse().map(Self).map_err(de::Error::custom)
    }
}

/// A list of [`Text`], whose brackets may be left out around a single item.
pub(crate) struct List<T>(pub(crate) Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(one_or_many(from)?.into_iter().map(|Text(item)| item).collect()))
    }
}

/// The values that a scope allows in one field.
pub(crate) struct Values(pub(crate) Vec<Value>);

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        use serde_json::Value as Json;
        let items = match Json::deserialize(from)? {
            Json::Array(items) => items,
            one => vec![one],
        };
        let typed = items.into_iter().map(|item| match item {
            Json::String(text) => Some(Value::Text(text)),
            Json::Bool(truth) => Some(Value::Bool(truth)),
            other => other.as_i64().map(Value::Integer),
        });
        let values = typed.collect::<Option<Vec<_>>>().filter(|values| !values.is_empty());
        let expected = "must be text, a whole number, true or false, or a list of one or more";
        values.map(Self).ok_or_else(|| de::Error::custom(expected))
    }
}

/// A map in full, or only its main field.
pub(crate) enum ShortOr<S, F> {
    Short(S),
    Full(F),
}

impl<'de, S: Deserialize<'de>, F: Deserialize<'de>> Deserialize<'de> for ShortOr<S, F> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ByShape(PhantomData))
    }
}

/// Unlike an untagged enum, this keeps the place and the cause of an error.
struct ByShape<T>(PhantomData<T>);

impl<'de, S: Deserialize<'de>, F: Deserialize<'de>> de::Visitor<'de> for ByShape<ShortOr<S, F>> {
    type Value = ShortOr<S, F>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list or a map")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        S::deserialize(StrDeserializer::new(text)).map(ShortOr::Short)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        S::deserialize(SeqAccessDeserializer::new(items)).map(ShortOr::Short)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        F::deserialize(MapAccessDeserializer::new(fields)).map(ShortOr::Full)
    }
}
