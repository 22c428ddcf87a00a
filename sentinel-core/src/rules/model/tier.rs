//! Other numbers for some callers.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{Adjustment, KeySource, Rate};
use crate::rules::RuleError;
use crate::rules::error::invalid;
#[cfg(feature = "schema")]
use crate::rules::schema;
use crate::rules::spelling::{is_default, one_or_many, scalar, serde_as_text, share};

/// Callers with an allowance of their own. Exactly one of `ip`, `origin`, `attr` and `region`
/// picks them, and exactly one of `rate`, `concurrency`, `scale` and `exempt` says what they get.
///
/// A call is in the first tier that fits, by address, then by application, then by region.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a tier, such as `{ origin: partner, rate: 100/s }`"
)]
pub struct Tier {
    /// Clients in these address ranges.
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<Network>"))]
    pub ip: Vec<Network>,
    /// These applications.
    #[serde(deserialize_with = "scalar::names", serialize_with = "one_or_many::serialize")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<schema::Text>"))]
    pub origin: Vec<String>,
    /// Checked callers that have all of these attributes.
    #[serde(deserialize_with = "scalar::map", skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, schema::Text>"))]
    pub attr: BTreeMap<String, String>,
    /// Calls from these regions.
    #[serde(deserialize_with = "scalar::names", serialize_with = "one_or_many::serialize")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<schema::Text>"))]
    pub region: Vec<String>,
    /// Their rate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// Their calls in flight.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub concurrency: Option<u64>,
    /// This share of what they would otherwise get.
    #[serde(with = "share", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Share"))]
    pub scale: Option<f64>,
    /// Whether the limit lets them all pass.
    #[serde(deserialize_with = "scalar::required", skip_serializing_if = "is_default")]
    pub exempt: bool,
}

impl Tier {
    pub(crate) fn adjustment(&self) -> Adjustment {
        let Self { rate, concurrency, scale, exempt, .. } = *self;
        Adjustment { rate, concurrency, scale, exempt }
    }

    /// The callers in words, which also identify the tier across reloads.
    pub(crate) fn label(&self) -> String {
        let ranges = self.ip.iter().map(Network::to_string);
        let attributes = self.attr.iter().map(|(name, value)| format!("{name}={value}"));
        let regions = self.region.iter().map(|region| format!("region {region}"));
        Vec::from_iter(ranges.chain(self.origin.clone()).chain(attributes).chain(regions))
            .join(", ")
    }
}

/// How a call's region is found: by its address, or else from a key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "regions, such as `from: header:x-region`")]
pub struct Regions {
    /// The address ranges of each region. The narrowest range that fits wins.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ranges: BTreeMap<String, Vec<Network>>,
    /// What names the region of any other call, such as `header:x-region` or `custom:region`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<KeySource>,
}

/// An address range, such as `10.0.0.0/8`, or one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network(pub(crate) IpNet);

impl FromStr for Network {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let text = text.trim();
        let network = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        let wrong = || invalid!("`{text}` is not an address or a range such as `10.0.0.0/8`");
        network.map(Self).ok_or_else(wrong)
    }
}

impl From<Network> for IpNet {
    fn from(network: Network) -> Self {
        network.0
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

serde_as_text!(Network, String);
