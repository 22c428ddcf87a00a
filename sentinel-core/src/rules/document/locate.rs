//! Finds the line of a path in any format, by failing there and letting the parser say where.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Fails at a path such as `resources[0].limits[1].rate`, and succeeds if there is no such path.
#[derive(Clone, Copy)]
pub(super) struct StopAt<'a> {
    path: &'a str,
    is_root: bool,
}

impl<'a> StopAt<'a> {
    pub(super) fn root(path: &'a str) -> Self {
        Self { path, is_root: true }
    }

    fn below(path: &'a str) -> Self {
        Self { path: path.strip_prefix('.').unwrap_or(path), is_root: false }
    }

    fn check<E: de::Error>(self) -> Result<(), E> {
        if self.path.is_empty() && !self.is_root { Err(E::custom("found")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for StopAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($visit:ident($($type:ty)?)),+) => {$(
        fn $visit<E: de::Error>(self $(, _: $type)?) -> Result<(), E> {
            self.check()
        }
    )+};
}

impl<'de> Visitor<'de> for StopAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(visit_unit(), visit_bool(bool), visit_str(&str));
    visit_scalars!(visit_i64(i64), visit_u64(u64), visit_f64(f64));
    visit_scalars!(visit_i128(i128), visit_u128(u128));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.check()?;
        // A bare Java array has no key for its kind, and a lone breaker has no index.
        let kind = if self.is_root { self.path.find('[').unwrap_or(0) } else { 0 };
        let indexed = self.path[kind..].strip_prefix('[').and_then(|path| path.split_once(']'));
        let (index, rest) = indexed.unwrap_or(("0", self.path));
        for _ in 0..index.parse().unwrap_or(0) {
            if items.next_element::<IgnoredAny>()?.is_none() {
                return Ok(());
            }
        }
        if items.next_element_seed(Self::below(rest))?.is_some() {
            while items.next_element::<IgnoredAny>()?.is_some() {}
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        self.check()?;
        while let Some(rest) = fields.next_key_seed(Key(self.path))? {
            match rest {
                Some(rest) => fields.next_value_seed(rest)?,
                None => fields.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

/// Reads a key and gives the path that remains below it, if the path goes through it.
struct Key<'a>(&'a str);

impl<'de, 'a> DeserializeSeed<'de> for Key<'a> {
    type Value = Option<StopAt<'a>>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        let key: String = de::Deserialize::deserialize(deserializer)?;
        match self.0.strip_prefix(&key) {
            Some("") => Err(de::Error::custom("found")),
            Some(rest) if rest.starts_with(['.', '[']) => Ok(Some(StopAt::below(rest))),
            // Dashboards wrap some Java rules in `rule`, which is no part of their path.
            _ => Ok((key == "rule").then(|| StopAt::below(self.0))),
        }
    }
}
