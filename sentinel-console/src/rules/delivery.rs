//! Carries the newest version to Nacos, Apollo and files, until it has arrived.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use parking_lot::Mutex;
use sentinel_core::rules::{Format, JavaKind, Rules};
use serde::Serialize;

use crate::accounts::digest;
use crate::console::{Parts, Shared};
use crate::error::{Error, Result, require, require_name};

const RETRY_AFTER_MS: i64 = 5000;
const TIMEOUT: Duration = Duration::from_secs(15);

/// Where rules are published: `APP=SOURCE` for one app, or for all of them a source with `{app}`
/// in it. A source is an address of `sentinel-datasource`.
///
/// ```
/// # use sentinel_console::Target;
/// let every_app: Target = "nacos://10.0.0.1:8848/{app}-policy#group=SENTINEL_GROUP".parse()?;
/// let java_app: Target = "orders=rules/flow.json#type=flow".parse()?;
/// assert!("rules.yaml".parse::<Target>().is_err());
/// # Ok::<(), sentinel_console::Error>(())
/// ```
#[derive(Clone)]
pub struct Target {
    app: Option<String>,
    address: String,
    kind: Option<JavaKind>,
    format: Option<Format>,
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = text.split_once('=').filter(|(app, _)| require_name("", app).is_ok());
        let (app, address) = named.map_or((None, text), |(app, rest)| (Some(app.into()), rest));
        let is_apart = app.is_some() || address.contains("{app}");
        require(is_apart, "expected APP=SOURCE, or a source with {app} in it")?;
        let (place, options) = address.split_once('#').unwrap_or((address, ""));
        let option = |name| form_urlencoded::parse(options.as_bytes()).find(|it| it.0 == name);
        let kind = option("type").map(|it| it.1.parse()).transpose()?;
        let format = option("format").map(|it| it.1.parse()).transpose()?;
        let format = format.or_else(|| Format::from_path(place));
        require(format != Some(Format::Toml), "rules are published as YAML or JSON, not TOML")?;
        Ok(Self { app, address: address.into(), kind, format })
    }
}

/// Leaves out the options and any credentials.
impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.address.split('#').next().unwrap_or_default();
        match place.split_once("://") {
            Some((scheme, rest)) => {
                write!(f, "{scheme}://{}", rest.rsplit('@').next().unwrap_or(rest))
            }
            None => f.write_str(place),
        }
    }
}

impl Target {
    fn spell(&self, text: &str, rules: &Rules) -> Result<String> {
        let is_yaml_policy =
            || !text.trim_start_matches('\u{feff}').trim_start().starts_with(['{', '/']);
        Ok(match (self.kind, self.format) {
            (Some(kind), _) => {
                let refuse =
                    |error| Error::invalid(format!("{self:?} takes Java's rules: {error}"));
                rules.to_java().map_err(refuse)?.array(kind)
            }
            (None, Some(Format::Json)) => format!("{:#}\n", serde_json::json!(rules.policy())),
            _ if is_yaml_policy() => text.into(),
            _ => rules.to_yaml(),
        })
    }

    fn id(&self) -> String {
        digest(&self.address)
    }
}

fn targets(console: &Parts, app: &str) -> Vec<Target> {
    let targets = console.settings.publish.iter();
    let own = targets.filter(|target| target.app.as_ref().is_none_or(|only| only == app));
    own.map(|it| Target { address: it.address.replace("{app}", app), ..it.clone() }).collect()
}

/// Refuses rules that one of the app's targets could not take.
pub(super) fn check(console: &Parts, app: &str, text: &str, rules: &Rules) -> Result {
    targets(console, app).iter().try_for_each(|target| target.spell(text, rules).map(drop))
}

/// When and why each target's last delivery failed.
#[derive(Default)]
pub(crate) struct Courier(Mutex<HashMap<String, (i64, String)>>);

#[derive(Serialize)]
pub(crate) struct Delivery {
    target: String,
    version: Option<i64>,
    error: Option<String>,
}

pub(crate) fn deliveries(console: &Parts, app: &str) -> Result<Vec<Delivery>> {
    let delivery = |target: Target| {
        let error = console.courier.0.lock().get(&target.id()).map(|(_, error)| error.clone());
        let version = console.store.delivered(app, &target.id())?;
        Ok(Delivery { target: format!("{target:?}"), version, error })
    };
    targets(console, app).into_iter().map(delivery).collect()
}

/// Tries each target that is behind.
pub(crate) async fn deliver(console: &Shared) -> Result {
    let mut tries = tokio::task::JoinSet::new();
    for app in console.fleet.apps().into_keys() {
        for target in targets(console, &app) {
            tries.spawn(catch_up(console.clone(), app.clone(), target));
        }
    }
    tries.join_all().await.into_iter().collect()
}

async fn catch_up(console: Shared, app: String, target: Target) -> Result {
    let id = target.id();
    let failed_ms = console.courier.0.lock().get(&id).map(|failure| failure.0);
    if failed_ms.is_some_and(|failed_ms| console.now_ms() < failed_ms + RETRY_AFTER_MS) {
        return Ok(());
    }
    let (name, key) = (app.clone(), id.clone());
    let due = console.blocking(move |Parts { store, .. }| {
        let delivered = store.delivered(&name, &key)?;
        let latest = store.latest(&name)?.filter(|it| Some(it.number) != delivered);
        latest.map(|it| store.published(&name, it.number)).transpose()
    });
    let Some(due) = due.await? else { return Ok(()) };
    let send = async {
        let text = target.spell(&due.text, &due.text.parse()?)?;
        let sent =
            tokio::time::timeout(TIMEOUT, sentinel_datasource::publish(&target.address, &text));
        sent.await.map_err(|_| Error::internal("no answer in 15 s"))?.map_err(Error::internal)
    };
    if let Err(error) = send.await {
        if failed_ms.is_none() {
            tracing::warn!(app, ?target, %error, "cannot deliver the rules; retrying");
        }
        console.courier.0.lock().insert(id, (console.now_ms(), error.to_string()));
        return Ok(());
    }
    console.courier.0.lock().remove(&id);
    console.blocking(move |it| it.store.set_delivered(&app, &id, due.version.number)).await
}
