//! Watches traffic for values over their thresholds.

mod pace;
mod related;
mod threshold;
mod webhook;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use sentinel_core::rules::Selector;
use serde::{Deserialize, Serialize};

use self::pace::{Level, Pace};
use self::related::Related;
use self::threshold::{Baselines, Metric};
use self::webhook::Webhook;
use crate::console::{Parts, Shared};
use crate::error::{Result, require};
use crate::fleet;

/// The seconds that a value is taken over.
const WINDOW: i64 = 30;
/// For one app at one time. The rest wait for the next round.
const MOST_AT_ONCE: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AlertRule {
    #[serde(skip_deserializing)]
    pub(crate) id: i64,
    /// A name or a glob.
    pub(crate) resource: String,
    pub(crate) metric: Metric,
    /// `None` to learn it from history.
    pub(crate) threshold: Option<f64>,
}

impl AlertRule {
    pub(crate) fn validate(&self) -> Result {
        self.resource.parse::<Selector>()?;
        let threshold = self.threshold.unwrap_or_default();
        require(threshold >= 0.0, "a threshold is not negative")?;
        let is_share = self.metric == Metric::ErrorPercent;
        require(!is_share || threshold < 100.0, "errors cannot be over 100%")
    }
}

/// A value that is over its threshold.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Breach {
    resource: String,
    metric: Metric,
    value: f64,
    threshold: f64,
    learned: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Alert {
    pub(crate) app: String,
    pub(crate) time_ms: i64,
    #[serde(flatten)]
    breach: Breach,
    level: Level,
    /// In the last ten minutes.
    triggers: usize,
    /// All of it in a sentence.
    text: String,
    related: Vec<Related>,
}

impl Alert {
    fn new(app: &str, time_ms: i64, breach: Breach, level: Level, triggers: usize) -> Self {
        let Breach { resource, metric, value, threshold, .. } = &breach;
        let (is, over) = (metric.spell(*value), metric.spell(*threshold));
        let lead = if level == Level::Escalated { "Escalated: " } else { "" };
        let text = format!("{lead}{app} {resource}: {} {is}, over {over}", metric.name());
        Self { app: app.into(), time_ms, breach, level, triggers, text, related: Vec::new() }
    }
}

pub(crate) struct Alarms {
    /// By app, rule and resource.
    paces: Mutex<BTreeMap<(String, i64, String), Pace>>,
    baselines: Baselines,
    webhook: Option<Webhook>,
}

impl Alarms {
    pub(crate) fn new(webhook: Option<&str>) -> Result<Self> {
        let webhook = webhook.map(Webhook::new).transpose()?;
        Ok(Self { paces: Mutex::default(), baselines: Baselines::default(), webhook })
    }

    /// Up to 100 of an app's values that are over their thresholds now.
    pub(crate) fn firing(&self, app: &str, now_s: i64) -> Vec<Breach> {
        let paces = self.paces.lock();
        let own = paces.iter().filter(|(key, _)| key.0 == app);
        own.filter_map(|(_, pace)| pace.firing(now_s).cloned()).take(100).collect()
    }
}

/// Tries every rule, and sends the alerts that are due.
pub(crate) async fn judge(console: &Shared) -> Result {
    console.alarms.paces.lock().retain(|_, pace| !pace.is_forgotten(console.now_s()));
    for (name, app) in console.fleet.apps() {
        for mut alert in console.blocking(move |console| due(console, &name)).await? {
            let node = app.lock().up(console.now_ms()).next().map(|node| node.contact);
            let downstream = match node {
                Some(node) => fleet::downstream(console, node, &alert.breach.resource).await,
                None => Default::default(),
            };
            let saved = console.blocking(move |console| {
                alert.related = related::find(console, &alert, &downstream)?;
                Ok((console.store.add_alert(&alert)?, alert))
            });
            let (id, alert) = saved.await?;
            tracing::warn!(alert = alert.text, "alert");
            tokio::spawn(webhook::send(console.clone(), id, alert));
        }
    }
    Ok(())
}

fn due(console: &Parts, app: &str) -> Result<Vec<Alert>> {
    let (live, end_s) = (console.fleet.app(app)?, console.settled_s());
    let (mut alerts, mut policy) = (Vec::new(), None);
    for AlertRule { id, resource, metric, threshold: fixed } in console.store.alert_rules(app)? {
        let selector: Selector = resource.parse()?;
        let values: Vec<_> = {
            let traffic = &live.lock().traffic;
            let value = |name| metric.of_seconds(traffic.seconds(name, end_s - WINDOW..end_s));
            let names = traffic.names().filter(|name| selector.matches(name));
            names.filter_map(|name| Some((name.to_owned(), value(name)?))).collect()
        };
        for (resource, value) in values {
            let threshold = match fixed {
                Some(fixed) => Some(fixed),
                None => console.alarms.baselines.threshold(
                    console,
                    app,
                    &resource,
                    metric,
                    &mut policy,
                )?,
            };
            let Some(threshold) = threshold.filter(|&it| value > it) else { continue };
            let breach = Breach { resource, metric, value, threshold, learned: fixed.is_none() };
            let mut paces = console.alarms.paces.lock();
            let pace = paces.entry((app.into(), id, breach.resource.clone())).or_default();
            pace.trigger(breach.clone(), console.now_s());
            if alerts.len() < MOST_AT_ONCE
                && let Some(level) = pace.send(console.now_s())
            {
                alerts.push(Alert::new(app, console.now_ms(), breach, level, pace.triggers()));
            }
        }
    }
    Ok(alerts)
}
