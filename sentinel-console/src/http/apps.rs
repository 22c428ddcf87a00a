//! How apps, their nodes and their resources are doing now.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use axum::extract::{Path, Query, State};
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer;
use crate::console::{Parts, Shared};
use crate::error::Result;
use crate::fleet::{App, Node, TOTAL};
use crate::point::Point;
use crate::rules;

/// The seconds that "now" is taken over.
const NOW: i64 = 5;
const PAGE: usize = 50;

fn now(console: &Parts, app: &App, name: &str) -> Point {
    app.traffic.sum(name, console.settled_s() - NOW..console.settled_s())
}

/// Calls and blocked calls a second over the last minute, in 20 steps.
fn trend(console: &Parts, app: &App, name: &str) -> Vec<[f64; 2]> {
    let start_s = console.settled_s() / 3 * 3 - 60;
    let steps = (start_s..).step_by(3).take(20).map(|from| app.traffic.sum(name, from..from + 3));
    steps
        .map(|point| [point.calls(), point.blocked].map(|it| (it as f64 / 0.3).round() / 10.0))
        .collect()
}

fn summary(console: &Parts, name: &str) -> Result<Value> {
    let (app, version) = (console.fleet.app(name)?, console.store.latest(name)?);
    let (app, now_ms) = (app.lock(), console.now_ms());
    Ok(json!({
        "name": name,
        "version": version,
        "nodes_up": app.up(now_ms).count(),
        "nodes_known": app.nodes.len(),
        "now": now(console, &app, TOTAL).rates(NOW),
        "trend": trend(console, &app, TOTAL),
        "open_breakers": app.breakers(now_ms).values().filter(|it| it.refuses()).count(),
        "firing": console.alarms.firing(name, console.now_s()),
    }))
}

pub(super) async fn list(State(console): State<Shared>) -> Result<Response> {
    answer(&console, |console| {
        console.fleet.apps().keys().map(|name| summary(console, name)).collect::<Result<Vec<_>>>()
    })
    .await
}

pub(super) async fn overview(
    State(console): State<Shared>,
    Path(name): Path<String>,
) -> Result<Response> {
    answer(&console, move |console| {
        let describe = |node: &Node| {
            let silence = node.is_silent(console.now_ms()).then_some("its heartbeats have stopped");
            let description = json!({
                "address": node.contact.address,
                "hostname": node.hostname,
                "java": node.contact.is_java,
                "heartbeat_ms": node.heartbeat_ms,
                "error": silence.or(node.error.as_deref()),
                "cpu": node.cpu,
                "memory_bytes": node.memory_bytes,
                "sources": node.sources,
            });
            (description, node.digests.clone())
        };
        let nodes: Vec<_> = console.fleet.app(&name)?.lock().nodes.values().map(describe).collect();
        let (mut described, mut versions) = (Vec::new(), HashMap::new());
        for (mut node, digests) in nodes {
            if !versions.contains_key(&digests) {
                versions.insert(digests.clone(), console.store.version_with(&name, &digests)?);
            }
            node["version"] = json!(versions[&digests]);
            described.push(node);
        }
        let mut overview = summary(console, &name)?;
        overview["nodes"] = described.into();
        overview["targets"] = json!(rules::deliveries(console, &name)?);
        Ok(overview)
    })
    .await
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Listing {
    search: String,
    sort: Order,
    offset: usize,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    /// Open breakers, then refused and failed calls.
    #[default]
    Trouble,
    Name,
    Passed,
    Blocked,
    Errors,
    P99,
}

pub(super) async fn resources(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Query(Listing { search, sort, offset }): Query<Listing>,
) -> Result<Response> {
    answer(&console, move |console| {
        let (stored, app) = (console.store.resources(&app)?, console.fleet.app(&app)?);
        let (app, search) = (app.lock(), search.to_lowercase());
        let breakers = app.breakers(console.now_ms());
        let names = app.traffic.names().chain(stored.iter().map(String::as_str));
        let names: BTreeSet<_> =
            names.filter(|name| name.to_lowercase().contains(&search)).collect();
        let mut rows: Vec<_> = names.into_iter().map(|it| (it, now(console, &app, it))).collect();
        rows.sort_by_cached_key(|(name, point)| {
            let is_open = breakers.get(name).is_some_and(|state| state.refuses());
            Reverse(match sort {
                Order::Trouble => [is_open.into(), point.blocked + point.errors, point.passed],
                Order::Name => [0; 3],
                Order::Passed => [point.passed; 3],
                Order::Blocked => [point.blocked; 3],
                Order::Errors => [point.errors; 3],
                Order::P99 => [point.p99_us; 3],
            })
        });
        let page = rows.iter().skip(offset).take(PAGE).map(|(name, point)| {
            let (now, trend) = (point.rates(NOW), trend(console, &app, name));
            json!({ "name": name, "now": now, "trend": trend, "breaker": breakers.get(name) })
        });
        Ok(json!({ "total": rows.len(), "resources": Vec::from_iter(page) }))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Named {
    name: String,
}

pub(super) async fn resource(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Query(Named { name }): Query<Named>,
) -> Result<Response> {
    answer(&console, move |console| {
        let (app, now_ms) = (console.fleet.app(&app)?, console.now_ms());
        let app = app.lock();
        Ok(json!({
            "now": now(console, &app, &name).rates(NOW),
            "breaker": app.breakers(now_ms).get(name.as_str()),
            "keys": app.top_keys(&name, now_ms),
            "rules": app.rule_totals(now_ms, |resource, _| resource == name),
        }))
    })
    .await
}
