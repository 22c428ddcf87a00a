//! Who may call.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use crate::rules::spelling::{same_word, scalar};

/// The origins that an entry admits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Allow {
    /// `anyone`: lifts a wider entry's list.
    Anyone,
    /// Only these. An empty list admits nobody.
    Only(Vec<String>),
}

impl Allow {
    pub(in crate::rules) const ANYONE: &str = "anyone";

    /// The list, if there is one.
    pub fn origins(&self) -> Option<&[String]> {
        match self {
            Self::Anyone => None,
            Self::Only(origins) => Some(origins),
        }
    }
}

impl Serialize for Allow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Anyone => serializer.serialize_str(Self::ANYONE),
            Self::Only(origins) => origins.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Allow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(word) if same_word(&word, Self::ANYONE) => Ok(Self::Anyone),
            Value::Array(items) => scalar::texts(&items).map(Self::Only),
            _ => Err(de::Error::custom("must be a list, such as `[web, batch]`, or `anyone`")),
        }
    }
}
