//! One Nacos document.

use std::{sync::Arc, time::Duration};

use sentinel_core::rules::Format;
use tokio::{
    sync::watch,
    task::AbortHandle,
    time::{Instant, timeout},
};

use super::{
    Key, Target,
    connection::{Connection, PROBE_EVERY},
};
use crate::{Document, Error, Source};

/// One data id, made by [`Nacos::data_id`](crate::Nacos::data_id).
#[derive(Debug)]
pub struct NacosSource {
    target: Target,
    key: Key,
    interval: Duration,
    open: Option<Open>,
}

#[derive(Debug)]
struct Open {
    connection: Arc<Connection>,
    hints: watch::Receiver<()>,
    /// Started by the first wait, so that a single read or write subscribes to nothing.
    subscribing: Option<AbortHandle>,
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Some(subscribing) = &self.subscribing {
            subscribing.abort();
        }
    }
}

impl NacosSource {
    pub(super) fn new(target: Target, key: Key, interval: Duration) -> Self {
        Self { target, key, interval, open: None }
    }

    fn open(&mut self) -> Result<&mut Open, Error> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                self.key.check()?;
                let connection = Connection::shared(&self.target)?;
                Open { hints: connection.hints(), connection, subscribing: None }
            }
        };
        Ok(self.open.insert(open))
    }
}

impl Source for NacosSource {
    fn name(&self) -> String {
        let Key { data_id, group } = &self.key;
        let name = format!("nacos://{}/{data_id}#group={group}", self.target.server_list());
        match self.target.namespace.as_str() {
            "" => name,
            namespace => format!("{name}&namespace={namespace}"),
        }
    }

    async fn fetch(&mut self) -> Result<Document, Error> {
        let key = self.key.clone();
        let open = self.open()?;
        open.hints.mark_unchanged();
        open.connection.read(&key).await
    }

    async fn changed(&mut self) {
        let Some(Open { connection, hints, subscribing }) = &mut self.open else {
            return tokio::time::sleep(self.interval).await;
        };
        let subscribing = subscribing.get_or_insert_with(|| {
            tokio::spawn(connection.clone().subscribe(self.key.clone())).abort_handle()
        });
        let began = Instant::now();
        while timeout(PROBE_EVERY.min(self.interval), hints.changed()).await.is_err()
            && began.elapsed() < self.interval
            && subscribing.is_finished()
            && !connection.wants_a_read()
        {}
    }

    async fn store(&mut self, text: &str) -> Result<(), Error> {
        let key = self.key.clone();
        self.open()?.connection.write(&key, text).await
    }

    fn format(&self) -> Option<Format> {
        Format::from_path(&self.key.data_id)
    }

    fn max_backoff(&self) -> Duration {
        PROBE_EVERY
    }
}

impl Key {
    /// Nacos's own rule. It also keeps nacos-sdk's cache file, named after these, in its folder.
    fn check(&self) -> Result<(), Error> {
        let allowed = |c: char| c.is_alphanumeric() || "-_.:".contains(c);
        if [&self.data_id, &self.group].iter().all(|s| !s.is_empty() && s.chars().all(allowed)) {
            return Ok(());
        }
        Err(Error::settings("a data id and a group are made of letters, digits and - _ . :"))
    }
}
