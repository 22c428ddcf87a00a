//! Apollo's client API for one namespace: discovery, reads, long polls and their signatures.

use std::{
    collections::BTreeMap,
    time::{Duration, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, Response, StatusCode, Url, header::AUTHORIZATION, redirect::Policy};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use sha1::Sha1;

use super::{Apollo, items::Items};
use crate::{
    Error, ErrorKind,
    config_server::{
        self, DOCUMENT_REPLY_BYTES, SHORT_REPLY_BYTES, first_available, join, refusal,
    },
    net,
    status::wall_clock,
};

/// A server holds a poll for 60 s, or up to 90 s if told to.
const POLL_TIMEOUT: Duration = Duration::from_secs(95);

#[derive(Debug)]
pub(super) struct ConfigService {
    pub(super) apollo: Apollo,
    pub(super) namespace: String,
    client: Option<Client>,
    /// Emptied when none answers, so that they are discovered anew.
    nodes: Vec<Url>,
    /// Reads stay with the node that sent the notice, which is sure to have the release.
    current: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Release {
    pub(super) release_key: String,
    pub(super) configurations: Option<Items>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Notice {
    pub(super) notification_id: i64,
    messages: Option<Messages>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
struct Messages {
    details: BTreeMap<String, i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Instance {
    homepage_url: String,
}

impl Notice {
    pub(super) fn none() -> Self {
        Self { notification_id: -1, messages: None }
    }

    /// Keeps the highest of each id, and returns whether `newer` was news.
    pub(super) fn advance(&mut self, newer: Self) -> bool {
        for (key, id) in newer.messages.unwrap_or_default().details {
            let known = self.messages.get_or_insert_default().details.entry(key).or_insert(id);
            *known = id.max(*known);
        }
        let is_news = newer.notification_id > self.notification_id;
        self.notification_id = self.notification_id.max(newer.notification_id);
        is_news
    }
}

impl Apollo {
    /// The optional settings that choose between releases, by their names in a query.
    pub(super) fn selectors(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [("dataCenter", &self.data_center), ("label", &self.label), ("ip", &self.ip)];
        all.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }
}

impl ConfigService {
    pub(super) fn new(apollo: Apollo, namespace: String) -> Self {
        Self { apollo, namespace, client: None, nodes: Vec::new(), current: 0 }
    }

    /// `None` means that the release named by `known` is still current.
    pub(super) async fn read(
        &mut self,
        known: Option<&str>,
        seen: &Notice,
    ) -> Result<Option<Release>, Error> {
        let client = self.client()?;
        if self.nodes.is_empty() {
            (self.nodes, self.current) = (self.discover(&client).await, 0);
        }
        // These ids make a node reload a cache that is behind them.
        let messages = seen.messages.as_ref().map(|messages| json!(messages).to_string());
        let query = [("releaseKey", known), ("messages", messages.as_deref())];
        let query = query.map(|(name, value)| Some((name, value?)));
        let path = ["configs", &self.apollo.app_id, &self.apollo.cluster, &self.namespace];
        let (node, release) = first_available(self.current, self.nodes.len(), |node| {
            let url = self.url(&self.nodes[node], &path, query.into_iter().flatten());
            self.get(&client, url, net::REQUEST_TIMEOUT, DOCUMENT_REPLY_BYTES)
        })
        .await;
        self.current = node;
        if matches!(&release, Err(error) if error.kind() == ErrorKind::Unavailable) {
            self.nodes.clear();
        }
        release
    }

    /// Waits for a notice newer than `seen`. `None` means that the hold ended without one.
    pub(super) async fn poll(&mut self, seen: &Notice) -> Result<Option<Notice>, Error> {
        let client = self.client()?;
        let node = self.nodes.get(self.current).unwrap_or(&self.apollo.servers[0]);
        let wanted =
            json!([{ "namespaceName": self.namespace, "notificationId": seen.notification_id }]);
        let query = [
            ("appId", self.apollo.app_id.as_str()),
            ("cluster", &self.apollo.cluster),
            ("notifications", &wanted.to_string()),
        ];
        let url = self.url(node, &["notifications", "v2"], query);
        let notices: Option<Vec<Notice>> =
            self.get(&client, url, POLL_TIMEOUT, SHORT_REPLY_BYTES).await?;
        Ok(notices.into_iter().flatten().next())
    }

    fn client(&mut self) -> Result<Client, Error> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let client = net::client(&self.apollo.servers[0], |b| b.redirect(Policy::none()))?;
        Ok(self.client.insert(client).clone())
    }

    /// The given servers come last. A meta server is usually a config service too, and is often
    /// the only one in reach from outside a container network.
    async fn discover(&self, client: &Client) -> Vec<Url> {
        let mut given = self.apollo.servers.clone();
        fastrand::shuffle(&mut given);
        if !self.apollo.discover {
            return given;
        }
        let ask = async |meta: &Url| {
            let mut url = join(meta, &["services", "config"]);
            url.query_pairs_mut().append_pair("appId", &self.apollo.app_id);
            let response = net::send(client.get(url)).await?;
            config_server::json::<Vec<Instance>>(response, SHORT_REPLY_BYTES).await
        };
        let (meta, instances) = first_available(0, given.len(), |meta| ask(&given[meta])).await;
        let mut nodes: Vec<Url> = instances
            .iter()
            .flatten()
            .filter_map(|instance| net::parse_url(&instance.homepage_url).ok())
            // A user who asked for TLS is not led away from it.
            .filter(|node| node.scheme() == "https" || given[meta].scheme() == "http")
            .filter(|node| !given.contains(node))
            .collect();
        fastrand::shuffle(&mut nodes);
        nodes.extend(given);
        nodes
    }

    fn url<'a>(
        &'a self,
        node: &Url,
        path: &[&str],
        query: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Url {
        let mut url = join(node, path);
        // Pair by pair, since an empty query must leave no `?` to be signed.
        for (name, value) in query {
            url.query_pairs_mut().append_pair(name, value);
        }
        for (name, value) in self.apollo.selectors() {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    async fn get<T: DeserializeOwned>(
        &self,
        client: &Client,
        url: Url,
        timeout: Duration,
        max_bytes: usize,
    ) -> Result<Option<T>, Error> {
        let mut request = client.get(url.clone()).timeout(timeout);
        if let Some(secret) = &self.apollo.secret {
            let now = wall_clock().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
            let credentials =
                format!("Apollo {}:{}", self.apollo.app_id, sign(&secret.0, now, &url));
            request = request
                .header("Timestamp", now.to_string())
                .header(AUTHORIZATION, net::secret_header(&credentials)?);
        }
        let response = net::send(request).await?;
        match response.status() {
            StatusCode::OK => config_server::json(response, max_bytes).await.map(Some),
            StatusCode::NOT_MODIFIED => Ok(None),
            _ => Err(explain(response).await),
        }
    }
}

async fn explain(response: Response) -> Error {
    let error = net::status_error(response.status());
    let message = match error.kind() {
        ErrorKind::Missing => "Apollo has no release of this namespace for this app".into(),
        ErrorKind::Denied => format!(
            "Apollo refused the request ({}); check the access key's secret and the clock",
            refusal(response).await
        ),
        _ => return error,
    };
    Error::new(error.kind(), message)
}

fn sign(secret: &str, timestamp: u128, url: &Url) -> String {
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut mac = Hmac::<Sha1>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key");
    mac.update(format!("{timestamp}\n{}{query}", url.path()).as_bytes());
    BASE64_STANDARD.encode(mac.finalize().into_bytes())
}

#[cfg(test)]
mod tests {
    #[test]
    fn signature_matches_a_known_answer() {
        let url = "http://localhost/configs/demo/default/application?ip=10.0.0.1".parse().unwrap();
        assert_eq!(super::sign("secret", 1_700_000_000_000, &url), "o3WcUswcznBrJZSZzKg/fZUUXNs=");
    }
}
