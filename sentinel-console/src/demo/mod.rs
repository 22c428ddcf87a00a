//! A sample shop of two nodes, which registers and reads its rules as any app would.

mod shop;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use sentinel_admin::{Admin, Dashboard};
use sentinel_core::Sentinel;
use sentinel_datasource::Http;
use serde_json::json;
use tempfile::TempDir;

use crate::accounts::{FIRST_USER, secret};
use crate::error::{Error, Result};
use crate::rules::{Change, Current};
use crate::{Console, Settings, openapi};

const APP: &str = "shop";

/// The sample app, and the folder that a console showing it can use.
#[derive(Debug)]
pub struct Demo {
    folder: TempDir,
}

impl Demo {
    /// Makes a temporary folder, which is removed when this is dropped.
    pub fn new() -> Result<Self> {
        Ok(Self { folder: tempfile::Builder::new().prefix("sentinel-demo-").tempdir()? })
    }

    /// Fills in the folder, unless `keep_data`, and the tokens that the sample app needs.
    pub fn adapt(&self, settings: &mut Settings, keep_data: bool) -> Result {
        if !keep_data {
            settings.data = self.folder.path().into();
        }
        settings.registry_token.get_or_insert(secret()?);
        settings.admin_token.get_or_insert(secret()?);
        Ok(())
    }

    /// Runs the app for good, against the console that is served at `address`.
    pub async fn run(&self, console: &Console, mut address: SocketAddr) -> Result {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        furnish(console)?;
        let settings = &console.0.settings;
        tokio::try_join!(node(settings, address, 1), node(settings, address, 2)).map(drop)
    }
}

/// Gives a new shop its rules, its catalogue and some alerts.
fn furnish(Console(console): &Console) -> Result {
    console.fleet.admit(&console.store, APP)?;
    let current = Current::of(console, APP)?;
    if current.number > 0 {
        return Ok(());
    }
    let change = Change::new(FIRST_USER, "Protect the shop", include_str!("rules.yaml"));
    current.publish(console, APP, &change)?;
    console.store.import_apis(APP, &openapi::read(include_str!("openapi.yaml"))?.0)?;
    for rule in [
        json!({ "resource": "/checkout", "metric": "p99_ms", "threshold": 250 }),
        json!({ "resource": "*", "metric": "error_percent", "threshold": 10 }),
        json!({ "resource": "/search", "metric": "calls" }),
    ] {
        let rule = serde_json::from_value(rule).map_err(Error::internal)?;
        console.store.add_alert_rule(APP, &rule)?;
    }
    Ok(())
}

async fn node(settings: &Settings, console: SocketAddr, seed: u64) -> Result {
    let token = settings.registry_token.as_deref().unwrap_or_default();
    let sentinel = Sentinel::new();
    let source = Http::new(&format!("http://{console}/rules/{APP}"))
        .and_then(|source| source.header("authorization", &format!("Bearer {token}")))
        .map_err(Error::internal)?;
    let watch = sentinel_datasource::watch(&sentinel, source.interval(Duration::from_secs(1)));
    let watch = watch.await.map_err(Error::internal)?;

    let database = sentinel.resource(shop::DATABASE);
    let admin = Admin::builder(&sentinel)
        .app(APP)
        .token(settings.admin_token.as_deref().unwrap_or_default())
        .sources(&watch)
        .gauge("db_connections", move || database.stats().in_flight as f64)
        .build();
    let server = admin.serve("127.0.0.1:0").await?;
    let _heartbeat =
        admin.heartbeat(Dashboard::new(&console.to_string())?.token(token), server.address());
    shop::run(&sentinel, seed).await
}
