//! Publishing through the Open API of Apollo's portal.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    RequestBuilder, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue},
    redirect::Policy,
};
use serde_json::{Value, json};

use super::Apollo;
use crate::{
    Error, ErrorKind,
    config_server::{join, parse_servers, refusal},
    net,
};

/// Where and as whom to publish. See [`Apollo::portal`].
#[derive(Clone, Debug)]
pub struct ApolloPortal {
    url: Url,
    env: String,
    operator: String,
    token: HeaderValue,
}

impl ApolloPortal {
    /// Takes the portal's URL, an environment such as `PRO`, the portal user to record as the
    /// author, and a token with the rights to modify and release.
    pub fn new(url: &str, env: &str, operator: &str, token: &str) -> Result<Self, Error> {
        // A user's token is sent as a bearer, and an app's token bare.
        let scheme = if token.starts_with("apollo_pat_") { "Bearer " } else { "" };
        Ok(Self {
            url: parse_servers(url, str::to_owned)?.swap_remove(0),
            env: env.into(),
            operator: operator.into(),
            token: net::secret_header(&format!("{scheme}{token}"))?,
        })
    }

    pub(super) async fn publish(
        &self,
        apollo: &Apollo,
        namespace: &str,
        key: &str,
        text: &str,
    ) -> Result<(), Error> {
        let client = net::client(&self.url, |builder| builder.redirect(Policy::none()))?;
        let app = join(&self.url, &["openapi", "v1", "envs", &self.env, "apps", &apollo.app_id]);
        let base = join(&app, &["clusters", &apollo.cluster, "namespaces", namespace]);

        let mut item = if key.contains(['/', '\\']) {
            join(&base, &["encodedItems", &BASE64_STANDARD.encode(key)])
        } else {
            join(&base, &["items", key])
        };
        item.set_query(Some("createIfNotExists=true"));
        let draft = json!({
            "key": key,
            "value": text,
            "dataChangeCreatedBy": self.operator,
            "dataChangeLastModifiedBy": self.operator,
        });
        self.call(client.put(item), &draft, "the item was not saved").await?;

        let release = json!({ "releaseTitle": "Sentinel rules", "releasedBy": self.operator });
        let request = client.post(join(&base, &["releases"]));
        self.call(request, &release, "the item is saved as a draft, but was not released").await
    }

    async fn call(
        &self,
        request: RequestBuilder,
        body: &Value,
        failure: &str,
    ) -> Result<(), Error> {
        let request = request
            .header(AUTHORIZATION, self.token.clone())
            .header(CONTENT_TYPE, "application/json;charset=UTF-8")
            .body(body.to_string());
        let (kind, reason) = match net::send(request).await {
            Ok(response) if response.status().is_success() => return Ok(()),
            Ok(response) if response.status() == 400 => {
                (ErrorKind::Invalid, refusal(response).await)
            }
            Ok(response) => (net::status_error(response.status()).kind(), refusal(response).await),
            Err(error) => (error.kind(), error.to_string()),
        };
        Err(Error::new(kind, format!("{failure}: {reason}")))
    }
}
