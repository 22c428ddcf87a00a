//! The console's parts, and the work that it does unasked.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use axum::Router;
use sentinel_core::{Builder, Sentinel};
use tokio::net::TcpListener;
use tokio::time::{MissedTickBehavior, interval};

use crate::accounts::Accounts;
use crate::alerts::Alarms;
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::rules::Courier;
use crate::store::Store;
use crate::{Settings, alerts, fleet, http, rules};

/// An open console. Clones share everything.
#[derive(Clone)]
pub struct Console(pub(crate) Shared);

#[derive(Clone)]
pub(crate) struct Shared(Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) settings: Settings,
    pub(crate) store: Store,
    pub(crate) accounts: Accounts,
    pub(crate) fleet: Fleet,
    pub(crate) courier: Courier,
    pub(crate) alarms: Alarms,
    /// Tells the time, and limits logins and previews.
    pub(crate) engine: Sentinel,
}

const OWN_RULES: &str = "
resources:
  - { match: password, limits: [{ rate: 20/min, key: 'arg:0' }, { concurrency: 8 }] }
  - { match: preview, limits: [{ concurrency: 4 }] }";

impl Console {
    /// Opens the database, brings its schema up to date and makes sure that someone can log in.
    pub fn open(settings: Settings) -> Result<Self> {
        let engine = settings.clock.iter().cloned().fold(Sentinel::builder(), Builder::clock);
        let engine = engine.build();
        engine.load(OWN_RULES.parse()?);
        let store = Store::open(&settings.data)?;
        Ok(Self(Shared(Arc::new(Parts {
            accounts: Accounts::open(&store, &settings)?,
            fleet: Fleet::new(store.apps()?)?,
            courier: Courier::default(),
            alarms: Alarms::new(settings.webhook.as_deref())?,
            settings,
            store,
            engine,
        }))))
    }

    /// The file that holds the made-up password of `admin`, until that is changed.
    pub fn first_password(&self) -> Option<PathBuf> {
        Some(self.0.accounts.first_password.clone()).filter(|path| path.exists())
    }

    /// The pages and the API. They need `ConnectInfo<SocketAddr>`, and someone to [`tick`](Self::tick).
    pub fn router(&self) -> Router {
        http::router(self.0.clone())
    }

    /// Does once what [`serve`](Self::serve) does all the time: polls the apps, saves and prunes
    /// history, judges alerts and delivers rules.
    pub async fn tick(&self) -> Result {
        fleet::poll(&self.0).await?;
        self.prune().await?;
        alerts::judge(&self.0).await?;
        rules::deliver(&self.0).await
    }

    /// Runs the console for good.
    pub async fn serve(&self, listener: TcpListener) -> io::Result<()> {
        let service = self.router().into_make_service_with_connect_info::<SocketAddr>();
        tokio::select! {
            failed = axum::serve(listener, service) => failed,
            never = every(1, || fleet::poll(&self.0)) => never,
            never = every(1, || rules::deliver(&self.0)) => never,
            never = every(5, || alerts::judge(&self.0)) => never,
            never = every(3600, || self.prune()) => never,
        }
    }

    async fn prune(&self) -> Result {
        self.0.blocking(|console| console.store.prune(console.now_s())).await
    }
}

async fn every<F: Future<Output = Result>>(seconds: u64, job: impl Fn() -> F) -> io::Result<()> {
    let mut ticks = interval(Duration::from_secs(seconds));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        ticks.tick().await;
        if let Err(error) = job().await {
            tracing::error!(%error, "background work failed");
        }
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Console").field(&self.0.settings).finish()
    }
}

impl Shared {
    /// Runs what reads the database or computes for long, off the threads that serve.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Parts) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let parts = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || work(&parts)).await.map_err(Error::internal)?
    }
}

impl Deref for Shared {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Parts {
    pub(crate) fn now_ms(&self) -> i64 {
        self.engine.now().as_millis() as i64
    }

    pub(crate) fn now_s(&self) -> i64 {
        self.now_ms() / 1000
    }

    /// The end of the seconds that every node has had time to report.
    pub(crate) fn settled_s(&self) -> i64 {
        self.now_s() - 2
    }
}
