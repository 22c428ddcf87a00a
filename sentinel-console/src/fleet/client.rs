//! Requests to nodes.

use std::error::Error as _;
use std::iter;
use std::time::Duration;

use reqwest::Client;
use reqwest::redirect::Policy;
use serde::de::DeserializeOwned;

use super::Contact;
use crate::console::Parts;
use crate::error::{Error, Result};

const LONGEST_ANSWER: usize = 64 << 20;

/// Takes no proxy and follows no redirect, so it reaches registered addresses and nothing else.
pub(super) fn new() -> Result<Client> {
    let builder = Client::builder().no_proxy().redirect(Policy::none()).tls_certs_only([]);
    builder.timeout(Duration::from_secs(5)).build().map_err(Error::internal)
}

pub(super) async fn get(console: &Parts, node: Contact, path: &str) -> Result<Vec<u8>, String> {
    let mut request = console.fleet.client.get(format!("http://{}{path}", node.address));
    if let Some(token) = console.settings.admin_token.as_ref().filter(|_| !node.is_java) {
        request = request.bearer_auth(token);
    }
    let mut response = request.send().await.map_err(cause)?;
    match response.status() {
        status if status.is_success() => {}
        status if matches!(status.as_u16(), 401 | 403) => {
            return Err(format!("it answered {status}; give both the same $SENTINEL_ADMIN_TOKEN"));
        }
        status => return Err(format!("it answered {status}")),
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        body.extend_from_slice(&chunk);
        if body.len() > LONGEST_ANSWER {
            return Err("its answer is larger than 64 MiB".into());
        }
    }
    Ok(body)
}

pub(super) async fn get_json<T: DeserializeOwned>(
    console: &Parts,
    node: Contact,
    path: &str,
) -> Result<T, String> {
    serde_json::from_slice(&get(console, node, path).await?)
        .map_err(|error| format!("its answer cannot be read: {error}"))
}

/// The innermost cause. The outer ones say only that a request failed, and to which URL.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}
