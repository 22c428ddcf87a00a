//! Posts alerts to the operator's URL, which may hold a secret and is never shown.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Client, Response, Url};
use serde_json::json;

use super::Alert;
use crate::console::Shared;
use crate::error::{Error, Result};
use crate::fleet::cause;

/// The seconds to wait before each try.
const PAUSES: [u64; 3] = [0, 2, 10];

pub(super) struct Webhook {
    url: Url,
    client: Client,
}

impl Webhook {
    pub(super) fn new(url: &str) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(Error::invalid("the webhook is not an http:// or https:// URL"))?;
        let client = Client::builder().redirect(Policy::none()).timeout(Duration::from_secs(10));
        Ok(Self { url, client: client.build().map_err(Error::internal)? })
    }

    async fn post(&self, alert: &Alert) -> Result<(), String> {
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let sent = request.body(json!(alert).to_string()).send().await;
        match sent.as_ref().map(Response::status) {
            Ok(status) if !status.is_success() => Err(format!("it answered {status}")),
            _ => sent.map(drop).map_err(cause),
        }
    }
}

/// If every try fails, the alert says so on the page.
pub(super) async fn send(console: Shared, id: i64, alert: Alert) -> Result {
    let Some(webhook) = &console.alarms.webhook else { return Ok(()) };
    let mut error = String::new();
    for pause in PAUSES {
        tokio::time::sleep(Duration::from_secs(pause)).await;
        match webhook.post(&alert).await {
            Ok(()) => return Ok(()),
            Err(failure) => error = failure,
        }
    }
    tracing::warn!(error, "the webhook failed");
    console.blocking(move |console| console.store.set_webhook_error(id, &error)).await
}
