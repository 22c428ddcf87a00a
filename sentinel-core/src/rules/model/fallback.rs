//! What a web request gets instead of a block or a failure.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Place;
use crate::rules::RuleError;
use crate::rules::bounds::check_text;
use crate::rules::error::invalid;
#[cfg(feature = "schema")]
use crate::rules::schema;
use crate::rules::spelling::{Numeric, is_default, keywords, one_or_many, scalar, serde_as_text};
use crate::rules::units;

/// Answers for a web request that is blocked or fails. They are tried in this order, until one
/// answers: `cached`, `backup`, `handler`, then `response` or `message`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a fallback, such as `message: Try again soon`")]
pub struct Fallback {
    /// The requests that it is for: by default both the blocked and the failing ones.
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<Occasion>"))]
    pub when: Vec<Occasion>,
    /// The last good response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<Cached>,
    /// Another service's response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
    /// The response of the handler that the application has registered under this name.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    pub handler: Option<String>,
    /// A fixed response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<FixedResponse>,
    /// An error with this text and a request id.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    pub message: Option<String>,
    /// Where the fallback stands in its document.
    #[serde(skip)]
    pub place: Place,
}

impl Fallback {
    /// Whether it is for such requests.
    pub fn is_for(&self, occasion: Occasion) -> bool {
        self.when.is_empty() || self.when.contains(&occasion)
    }

    /// The fields of the answers that are set, in the order in which they are tried.
    pub fn kinds(&self) -> impl Iterator<Item = &'static str> + use<> {
        let kinds = [
            ("cached", self.cached.is_some()),
            ("backup", self.backup.is_some()),
            ("handler", self.handler.is_some()),
            ("response", self.response.is_some()),
            ("message", self.message.is_some()),
        ];
        kinds.into_iter().filter_map(|(kind, is_set)| is_set.then_some(kind))
    }

    /// Whether it has an answer for every request that it is for.
    pub fn always_answers(&self) -> bool {
        self.response.is_some() || self.message.is_some()
    }
}

/// Why a request needs a fallback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A rule has refused it, other than an allow or deny list.
    Blocked,
    /// It has failed or timed out.
    Failing,
}

keywords!(Occasion { Blocked = "blocked", Failing = "failing" | "failed" });

/// Keeps the last good response to each GET request, where a shared HTTP cache could.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "settings, such as `{ max_age: 24h }`")]
pub struct Cached {
    /// The oldest copy that is served: 1 h by default.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub max_age: Option<Duration>,
    /// The memory for all copies together: 16 MiB by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_memory: Option<Size>,
    /// The largest body that is kept: by default 1 MiB, or a quarter of `max_memory` if less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_body: Option<Size>,
    /// Headers that make a request private, as `Authorization`, `Cookie` and `X-API-Key` do.
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<String>"))]
    pub credentials: Vec<String>,
    /// Keeps private responses too, each for requests with the very same credentials.
    #[serde(deserialize_with = "scalar::required", skip_serializing_if = "is_default")]
    pub private: bool,
    /// Fetches the copies that traffic has not renewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh: Option<Refresh>,
}

impl Cached {
    /// The age in force.
    pub fn max_age(&self) -> Duration {
        self.max_age.unwrap_or(Duration::from_hours(1))
    }

    /// The memory in force, in bytes.
    pub fn max_memory(&self) -> u64 {
        self.max_memory.map_or(16 << 20, |size| size.0)
    }

    /// The body size in force, in bytes.
    pub fn max_body(&self) -> u64 {
        self.max_body.map_or((self.max_memory() / 4).min(1 << 20), |size| size.0)
    }
}

/// Renews copies in the background.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(
    deny_unknown_fields,
    expecting = "a refresh, such as `{ every: 5m, from: 'http://127.0.0.1:8080' }`"
)]
pub struct Refresh {
    /// The time between rounds.
    #[serde(serialize_with = "scalar::write", deserialize_with = "scalar::required")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub every: Duration,
    /// The service to ask, which is usually the application's own address.
    pub from: BaseUrl,
}

/// A service that answers GET and HEAD requests in the application's place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a backup, such as `{ url: 'http://standby:8080' }`")]
pub struct Backup {
    /// What the request's path and query are added to.
    pub url: BaseUrl,
    /// How long its whole response may take: 2 s by default.
    #[serde(default, with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Duration"))]
    pub timeout: Option<Duration>,
    /// Further headers of the request to pass on, such as `authorization`.
    #[serde(default, with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::OneOrMany<String>"))]
    pub headers: Vec<String>,
}

impl Backup {
    /// The time-out in force.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(2))
    }
}

/// A response that is the same for every request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a response, such as `{ json: { items: [] } }`")]
pub struct FixedResponse {
    /// Its status: 200 by default.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u32"))]
    pub status: Option<u32>,
    /// Its headers.
    #[serde(deserialize_with = "scalar::map", skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, schema::Text>"))]
    pub headers: BTreeMap<String, String>,
    /// Its body as text.
    #[serde(with = "scalar", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Text"))]
    pub body: Option<String>,
    /// Its body as a value, which is sent as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
}

impl FixedResponse {
    /// The body as it is sent.
    pub fn content(&self) -> String {
        self.json.as_ref().map(Value::to_string).or_else(|| self.body.clone()).unwrap_or_default()
    }
}

/// A number of bytes, such as `512KiB`, `64MiB` or `1GB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        units::bytes(text).map(Self)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut units = units::BYTE_UNITS.into_iter();
        let (unit, size) = units.find(|(_, size)| self.0.is_multiple_of(*size)).unwrap_or(("B", 1));
        write!(f, "{}{unit}", self.0 / size)
    }
}

serde_as_text!(Size, Numeric);

/// The start of URLs, such as `http://standby:8080` or `https://example.com/v1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BaseUrl(String);

impl BaseUrl {
    /// The URL, without a final slash.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for BaseUrl {
    type Err = RuleError;

    // No message repeats the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, RuleError> {
        check_text(text)?;
        let url = text.trim().trim_end_matches('/');
        if url.contains(['@', '?', '#']) {
            return Err(invalid!("must not have a user, a password, a query or a fragment"));
        }
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let authority = rest.split('/').next().unwrap_or_default();
        let with_port = authority.rsplit_once(':').filter(|_| !authority.ends_with(']'));
        let (host, port) = with_port.unwrap_or((authority, "80"));
        let is_url = ["http", "https"].iter().any(|known| known.eq_ignore_ascii_case(scheme))
            && url.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
            && !host.is_empty()
            && port.parse::<u16>().is_ok();
        let wrong = || invalid!("must be a URL such as `http://standby:8080`");
        is_url.then(|| Self(url.into())).ok_or_else(wrong)
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!(BaseUrl, String);
