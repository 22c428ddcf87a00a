//! The settings of an [`Admin`].

use std::collections::BTreeMap;
use std::fmt;

use ipnet::IpNet;
use sentinel_core::Sentinel;
use sentinel_core::rules::{JavaKind, KeySource};
use sentinel_datasource::{Source, Status, Watch};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch::Receiver;

use crate::editor::Store;
use crate::http::Access;
use crate::keys::Secrecy;
use crate::{Admin, HotKeys};

type Readings<T> = BTreeMap<String, Box<dyn Fn() -> T + Send + Sync>>;

/// Settings for an [`Admin`].
#[must_use]
pub struct Builder {
    pub(crate) sentinel: Sentinel,
    pub(crate) app: String,
    pub(crate) access: Access,
    pub(crate) secrecy: Secrecy,
    pub(crate) watches: Vec<Receiver<Vec<Status>>>,
    pub(crate) stores: Vec<Store>,
    pub(crate) gauges: Readings<f64>,
    pub(crate) statuses: Readings<Value>,
    pub(crate) hot_keys: Option<HotKeys>,
    pub(crate) top_keys: usize,
    pub(crate) max_resources: usize,
    pub(crate) max_history: usize,
    pub(crate) ticks_itself: bool,
}

impl Builder {
    pub(crate) fn new(sentinel: &Sentinel) -> Self {
        let program = std::env::current_exe().unwrap_or_default();
        Self {
            sentinel: sentinel.clone(),
            app: program.file_stem().map_or("app".into(), |name| name.to_string_lossy().into()),
            access: Access::default(),
            secrecy: Secrecy::default(),
            watches: Vec::new(),
            stores: Vec::new(),
            gauges: Readings::new(),
            statuses: Readings::new(),
            hot_keys: None,
            top_keys: 10,
            max_resources: 2_000,
            max_history: 1_000_000,
            ticks_itself: true,
        }
    }

    /// The name under which dashboards list the app; by default, the program's.
    pub fn app(self, name: impl Into<String>) -> Self {
        Self { app: name.into(), ..self }
    }

    /// Lets callers that send `Authorization: Bearer TOKEN` read and write. A blank one is none.
    pub fn token(mut self, token: impl AsRef<str>) -> Self {
        self.access.token = Some(token.as_ref().trim().to_owned()).filter(|it| !it.is_empty());
        self
    }

    /// Lets these addresses read and write with no token, which Java's dashboard cannot send.
    pub fn allow(mut self, dashboard: impl Into<IpNet>) -> Self {
        self.access.writers.push(dashboard.into());
        self
    }

    /// Lets these addresses read `/metrics`, and nothing else, with no token.
    pub fn allow_scrape(mut self, prometheus: impl Into<IpNet>) -> Self {
        self.access.scrapers.push(prometheus.into());
        self
    }

    /// Reports the versions and errors of these sources.
    pub fn sources(mut self, watch: &Watch) -> Self {
        self.watches.push(watch.subscribe());
        self
    }

    /// Saves edits of this source's rules back to it, and adds a dashboard's new rules to it.
    /// Comments in the document are lost.
    pub fn write_through(mut self, source: impl Source) -> Self {
        self.stores.push(Store::new(source, None));
        self
    }

    /// The same for a source that holds a bare Java array of one kind.
    pub fn write_kind_through(mut self, kind: JavaKind, source: impl Source) -> Self {
        self.stores.push(Store::new(source, Some(kind)));
        self
    }

    /// Reports a number of the app's own, such as a pool's idle connections. `read` is called for
    /// each scrape and snapshot.
    pub fn gauge(mut self, name: &str, read: impl Fn() -> f64 + Send + Sync + 'static) -> Self {
        self.gauges.insert(name.into(), Box::new(read));
        self
    }

    /// Puts the state of another part of the app in each snapshot.
    pub fn status<T: Serialize>(
        mut self,
        name: &str,
        read: impl Fn() -> T + Send + Sync + 'static,
    ) -> Self {
        let read = move || serde_json::to_value(read()).unwrap_or_else(|it| it.to_string().into());
        self.statuses.insert(name.into(), Box::new(read));
        self
    }

    /// Finds keys that surge, and limits them or suggests a limit.
    pub fn hot_keys(self, hot_keys: HotKeys) -> Self {
        Self { hot_keys: Some(hot_keys), ..self }
    }

    /// Says that this key's values are no secret, so logs and events may show them. By default
    /// that holds for `ip`, `host`, `origin`, `path:` and `attr:`.
    pub fn reveal(mut self, key: KeySource) -> Self {
        self.secrecy.set(key, false);
        self
    }

    /// Says that this key's values are secret, as a token in a path is.
    pub fn conceal(mut self, key: KeySource) -> Self {
        self.secrecy.set(key, true);
        self
    }

    /// How many of a key's busiest values are reported: 10 by default, at most 100.
    pub fn top_keys(self, count: usize) -> Self {
        Self { top_keys: count.min(100), ..self }
    }

    /// How many resources are reported under their own names; 2,000 by default. Later ones are
    /// summed as `<overflow>`.
    pub fn max_resources(self, max_resources: usize) -> Self {
        Self { max_resources, ..self }
    }

    /// How many seconds of history all resources keep together, at 56 bytes each; 1,000,000 by
    /// default. A second without calls takes none. Past this, history is shorter than its hour.
    pub fn max_history(self, seconds: usize) -> Self {
        Self { max_history: seconds, ..self }
    }

    /// Starts no thread, for a test that moves a manual clock and calls [`Admin::tick`].
    pub fn manual_ticks(self) -> Self {
        Self { ticks_itself: false, ..self }
    }

    /// Starts counting.
    pub fn build(self) -> Admin {
        Admin::start(self)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("app", &self.app).finish_non_exhaustive()
    }
}
