//! The settings of a limit that many nodes share.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::rules::spelling::{Scalar, scalar};

/// How a rate is shared by many nodes. A file's `cluster: true` is the default of this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Cluster {
    /// The limit's id in the token store. Validation replaces 0 by one of [`Self::DERIVED_IDS`].
    #[serde(deserialize_with = "written_id")]
    #[cfg_attr(
        feature = "schema",
        schemars(range(min = 1), skip_serializing_if = "crate::rules::spelling::is_default")
    )]
    pub id: u64,
    /// Whether the rate is for all nodes together, or else is multiplied by their number.
    #[serde(deserialize_with = "scalar::required")]
    pub global: bool,
    /// Whether a node that has no token store enforces its share, or else admits every call.
    #[serde(deserialize_with = "scalar::required")]
    pub local_fallback: bool,
    /// The other numbers of Java's `clusterConfig`, such as `windowIntervalMs`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub java: BTreeMap<String, i64>,
}

impl Cluster {
    /// The ids that limits get from what they count. Any JSON reader holds them exactly.
    pub const DERIVED_IDS: Range<u64> = 1 << 52..1 << 53;

    /// Reads the settings, or a yes or no in their place.
    pub(super) fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Self>, D::Error> {
        from.deserialize_any(FlagOrSettings)
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self { id: 0, global: true, local_fallback: true, java: BTreeMap::new() }
    }
}

fn written_id<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    match scalar::required(from)? {
        0 => Err(de::Error::custom("must be at least 1; leave it out to have one derived")),
        id => Ok(id),
    }
}

struct FlagOrSettings;

impl<'de> de::Visitor<'de> for FlagOrSettings {
    type Value = Option<Cluster>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`true`, or settings such as `{ id: 1 }`")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(flag.then(Cluster::default))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.visit_bool(bool::read(&Value::from(text)).map_err(E::custom)?)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Cluster::deserialize(MapAccessDeserializer::new(map)).map(Some)
    }
}
