//! What the Nacos and Apollo sources have in common.

use std::{fmt, iter};

use reqwest::{Response, Url};
use sentinel_core::rules::MAX_DOCUMENT_BYTES;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind, address, net};

/// A document grows when it is quoted, and shares the reply with other fields.
pub(crate) const DOCUMENT_REPLY_BYTES: usize = 2 * MAX_DOCUMENT_BYTES;
/// For a reply that holds no document.
pub(crate) const SHORT_REPLY_BYTES: usize = 1 << 20;

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq)]
pub(crate) struct Secret(pub(crate) String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// A variable that is set and not empty.
pub(crate) fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Splits `host,host/a/b` into the hosts and the decoded parts of the path. `variables` names
/// where credentials belong, for a user who put them in the address.
pub(crate) fn split_address<'a>(
    address: &'a str,
    variables: &str,
) -> Result<(&'a str, Vec<String>), Error> {
    if address.contains('@') {
        return Err(Error::settings(format!("set {variables}; the address takes no credentials")));
    }
    if address.contains('?') {
        return Err(Error::settings("options follow `#`, not `?`"));
    }
    let (hosts, path) = address.split_once('/').unwrap_or((address, ""));
    let parts = path.split('/').filter(|part| !part.is_empty()).map(address::decode);
    Ok((hosts, parts.collect::<Result<_, _>>()?))
}

/// Parses a comma-separated list of servers. `complete` turns each into a URL.
pub(crate) fn parse_servers(
    list: &str,
    complete: impl Fn(&str) -> String,
) -> Result<Vec<Url>, Error> {
    let parse = |server: &str| {
        let url = net::parse_url(&complete(server.trim()))?;
        if url.authority().contains('@') || url.query().is_some() {
            return Err(Error::settings("a server's address takes no credentials and no query"));
        }
        Ok(url)
    };
    list.split(',').map(parse).collect()
}

/// `base` with more of a path, each part escaped.
pub(crate) fn join(base: &Url, parts: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(parts);
    }
    url
}

/// Tries each of `count` servers, starting at `first`, until one is available. Returns which.
pub(crate) async fn first_available<T, F: Future<Output = Result<T, Error>>>(
    first: usize,
    count: usize,
    mut ask: impl FnMut(usize) -> F,
) -> (usize, Result<T, Error>) {
    let mut outcome = (first, Err(Error::unavailable("there is no server to ask")));
    for index in iter::chain(first..count, 0..first) {
        outcome = (index, ask(index).await);
        if !matches!(&outcome.1, Err(error) if error.kind() == ErrorKind::Unavailable) {
            break;
        }
    }
    outcome
}

pub(crate) async fn json<T: DeserializeOwned>(
    response: Response,
    limit: usize,
) -> Result<T, Error> {
    parse_reply(&net::body(response, limit).await?)
}

pub(crate) fn parse_reply<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    // serde's own message would quote the reply, which may hold a token.
    serde_json::from_slice(body)
        .map_err(|_| Error::unavailable("the reply is not what this API sends; check the address"))
}

/// The status and the start of the server's explanation, on one line.
pub(crate) async fn refusal(response: Response) -> String {
    let status = response.status();
    let body = net::body(response, 64 << 10).await.unwrap_or_default();
    let reply: Option<serde_json::Value> = serde_json::from_slice(&body).ok();
    let text = String::from_utf8_lossy(&body);
    let reason = reply.as_ref().and_then(|reply| reply["message"].as_str()).unwrap_or(&text);
    let reason: String = reason.trim().chars().take(200).collect();
    if reason.is_empty() { status.to_string() } else { format!("{status}, {reason:?}") }
}
