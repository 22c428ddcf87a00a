//! One Apollo document.

use std::time::Duration;

use sentinel_core::rules::Format;
use tokio::time::{Instant, sleep, timeout};
use tracing::debug;

use super::{
    Apollo, FILE_KEY,
    config_service::{ConfigService, Notice, Release},
};
use crate::{Document, Error, ErrorKind, Source, backoff::Backoff};

/// Where long polls never work, this is how often the namespace is read instead.
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// The least time between polls that bring no news, should the server not hold them.
const MIN_POLL: Duration = Duration::from_secs(1);

/// One item or file, made by [`Apollo::item`] or [`Apollo::file`].
#[derive(Debug)]
pub struct ApolloSource {
    service: ConfigService,
    key: String,
    seen: Notice,
    held: Option<Held>,
    poll_backoff: Backoff,
}

/// The release that was last read in full.
#[derive(Debug)]
struct Held {
    release_key: String,
    document: Option<Document>,
    since: Instant,
}

impl ApolloSource {
    pub(super) fn new(apollo: Apollo, namespace: String, key: String) -> Self {
        Self {
            service: ConfigService::new(apollo, namespace),
            key,
            seen: Notice::none(),
            held: None,
            poll_backoff: Backoff::new(MAX_BACKOFF),
        }
    }

    fn until_full_read(&self) -> Duration {
        let age = self.held.as_ref().map(|held| held.since.elapsed());
        self.service.apollo.interval.saturating_sub(age.unwrap_or_default())
    }

    async fn refresh(&mut self) -> Result<(), Error> {
        if self.until_full_read().is_zero() {
            // A server that was restored from a backup counts its notices from lower down.
            self.seen.notification_id = Notice::none().notification_id;
            self.held = None;
        }
        // Taken, so that after a failure the next read is a full one.
        let held = self.held.take();
        let known = held.as_ref().map(|held| held.release_key.as_str());
        let mut release = self.service.read(known, &self.seen).await?;
        if release.as_ref().is_some_and(|release| release.configurations.is_none()) {
            // Incremental sync: the server sent only what differs from the known release.
            release = self.service.read(None, &self.seen).await?;
        }
        self.held = match release {
            Some(Release { release_key, configurations: Some(items) }) => {
                let document = items.get(&self.key)?.map(Document::new);
                let document = document.map(|document| document.with_revision(&release_key));
                Some(Held { release_key, document, since: Instant::now() })
            }
            Some(_) => None,
            None => held,
        };
        Ok(())
    }
}

impl Source for ApolloSource {
    fn name(&self) -> String {
        let ConfigService { apollo, namespace, .. } = &self.service;
        let Apollo { servers, app_id, cluster, .. } = apollo;
        let servers = servers.iter().map(|server| [server.authority(), server.path()].concat());
        let servers: Vec<_> =
            servers.map(|server| server.trim_end_matches('/').to_owned()).collect();
        let (servers, key) = (servers.join(","), &self.key);
        let mut name = format!("apollo://{servers}/{app_id}/{namespace}/{key}#cluster={cluster}");
        name.extend(apollo.selectors().map(|(option, value)| format!("&{option}={value}")));
        name
    }

    async fn fetch(&mut self) -> Result<Document, Error> {
        self.refresh().await?;
        let held = self.held.as_ref().ok_or_else(|| Error::unavailable("Apollo sent no items"))?;
        let missing = || Error::new(ErrorKind::Missing, "the namespace's release has no such key");
        held.document.clone().ok_or_else(missing)
    }

    async fn changed(&mut self) {
        let (limit, began) = (self.until_full_read(), Instant::now());
        let poll = async {
            match self.service.poll(&self.seen).await {
                Ok(notice) => {
                    self.poll_backoff.reset();
                    if !notice.is_some_and(|notice| self.seen.advance(notice)) {
                        sleep(MIN_POLL.saturating_sub(began.elapsed())).await;
                    }
                }
                // Proxies cut long polls short. If more is wrong, the read that follows says so.
                Err(error) => {
                    debug!(%error, "Apollo's long poll failed");
                    sleep(self.poll_backoff.next_pause().saturating_sub(began.elapsed())).await;
                }
            }
        };
        let _ = timeout(limit, poll).await;
    }

    async fn store(&mut self, text: &str) -> Result<(), Error> {
        let ConfigService { apollo, namespace, .. } = &self.service;
        let portal = apollo.portal.as_ref().ok_or_else(|| {
            Error::settings("publishing to Apollo needs its `portal`, an `env` and an `operator`")
        })?;
        portal.publish(apollo, namespace, &self.key, text).await
    }

    fn format(&self) -> Option<Format> {
        Format::from_path(if self.key == FILE_KEY { &self.service.namespace } else { &self.key })
    }

    fn max_backoff(&self) -> Duration {
        MAX_BACKOFF
    }
}
