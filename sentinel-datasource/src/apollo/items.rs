//! The items of a release, in bounded memory.

use std::{collections::HashMap, fmt};

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::{Error, ErrorKind};

const MAX_ITEMS: usize = 100_000;

/// `None` if there are too many.
pub(super) struct Items(Option<HashMap<String, String>>);

impl Items {
    pub(super) fn get(&self, key: &str) -> Result<Option<&str>, Error> {
        let items = self.0.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Invalid, format!("the namespace has over {MAX_ITEMS} items"))
        })?;
        Ok(items.get(key).map(String::as_str))
    }
}

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Bounded)
    }
}

struct Bounded;

impl<'de> Visitor<'de> for Bounded {
    type Value = Items;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of texts")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Items, A::Error> {
        let mut items = HashMap::new();
        while let Some((key, text)) = entries.next_entry()? {
            items.insert(key, text);
            if items.len() > MAX_ITEMS {
                return IgnoredAny.visit_map(entries).map(|_| Items(None));
            }
        }
        Ok(Items(Some(items)))
    }
}
