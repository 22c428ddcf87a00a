//! The document that says where the token server is.

use std::fmt;
use std::str::FromStr;

use sentinel_core::rules::reader;
use sentinel_datasource::{Refusal, Sources, Watch, watch_with};
use serde::Deserialize;
use tokio::sync::watch::Sender;

use crate::{Error, json};

/// A host and a port, written `10.0.0.5:18730`, `tokens.internal:18730` or `[::1]:18730`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (host, port) = text.rsplit_once(':').unwrap_or_default();
        let host = host.trim_start_matches('[').trim_end_matches(']');
        Self::new(host, port).ok_or_else(|| {
            Error::Settings("a token server's address is HOST:PORT, as in 10.0.0.5:18730".into())
        })
    }
}

impl Endpoint {
    fn new(host: &str, port: &str) -> Option<Self> {
        let is_host = (1..=255).contains(&host.len())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:".contains(c));
        let port = port.parse().ok().filter(|&port| port > 0 && is_host)?;
        Some(Self { host: host.into(), port })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

#[derive(Deserialize)]
struct Entry {
    ip: String,
    #[serde(deserialize_with = "reader::scalar")]
    port: String,
}

/// Keeps `leader` at the first entry of a map, which need not exist yet.
pub(crate) async fn follow(map: Sources, leader: Sender<Option<Endpoint>>) -> Result<Watch, Error> {
    let watch = watch_with(map.optional(), move |update| {
        let first = first_entry(update.text)?;
        let count = usize::from(first.is_some());
        leader.send_if_modified(|known| std::mem::replace(known, first.clone()) != first);
        Ok(count)
    });
    Ok(watch.await?)
}

fn first_entry(text: &str) -> Result<Option<Endpoint>, Refusal> {
    const SHAPE: &str = r#"a cluster map is [{"ip": "10.0.0.5", "port": 18730}]"#;
    let entries: Vec<Entry> = json::read(text).map_err(|error| format!("{SHAPE}: {error}"))?;
    let Some(Entry { ip, port }) = entries.first() else { return Ok(None) };
    let endpoint = Endpoint::new(ip.trim(), port.trim());
    Ok(Some(endpoint.ok_or_else(|| format!("{SHAPE}: the first entry is no host and port"))?))
}
