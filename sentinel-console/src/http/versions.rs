//! The history of an app's rules, and every way to add to it.

use std::time::Duration;

use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::{Extension, Json};
use sentinel_core::rules::{Canary, KeySource};
use serde::Deserialize;
use serde_json::json;

use super::answer;
use crate::accounts::Session;
use crate::console::Shared;
use crate::error::{Error, Result, require};
use crate::rules::edit::KeyLimit;
use crate::rules::{self, Change, Current, canary, diff};

#[derive(Deserialize)]
pub(super) struct Page {
    before: Option<i64>,
}

pub(super) async fn list(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Query(Page { before }): Query<Page>,
) -> Result<Response> {
    console.fleet.app(&app)?;
    answer(&console, move |it| it.store.versions(&app, before.unwrap_or(i64::MAX), 50)).await
}

pub(super) async fn show(
    State(console): State<Shared>,
    Path((app, number)): Path<(String, i64)>,
) -> Result<Response> {
    answer(&console, move |console| {
        let published = console.store.published(&app, number)?;
        let mut shown = json!(published);
        shown["diff"] = diff(&Current::at(console, &app, number - 1)?.text, &published.text).into();
        Ok(shown)
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Publishing {
    base: i64,
    text: String,
    #[serde(default)]
    message: String,
    canary: Option<Canary>,
}

pub(super) async fn publish(
    State(console): State<Shared>,
    Extension(Session { name: author, .. }): Extension<Session>,
    Path(app): Path<String>,
    Json(Publishing { base, text, message, canary }): Json<Publishing>,
) -> Result<Response> {
    answer(&console, move |console| {
        let current = Current::expecting(console, &app, base)?.without_canary()?;
        let change = Change::new(&author, &message, &text);
        let Some(canary) = canary else { return current.publish(console, &app, &change) };
        let (stable, goal) = (rules::parse(&current.text)?, rules::parse(&text)?);
        let trial = rules::spell(canary::trial(&stable, &goal, &canary, base + 1)?)?;
        current.publish(console, &app, &Change { text: &trial, goal: Some(&text), ..change })
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rollback {
    base: i64,
    to: i64,
}

pub(super) async fn roll_back(
    State(console): State<Shared>,
    Extension(Session { name: author, .. }): Extension<Session>,
    Path(app): Path<String>,
    Json(Rollback { base, to }): Json<Rollback>,
) -> Result<Response> {
    answer(&console, move |console| {
        let (current, old) =
            (Current::expecting(console, &app, base)?, Current::at(console, &app, to)?);
        require(old.goal.is_none(), "that version was a canary; pick the one before or after it")?;
        let message = match to {
            0 => "Roll back to no rules".into(),
            _ => format!("Roll back to version {to}"),
        };
        let change = Change::new(&author, &message, &old.text);
        current.publish(console, &app, &change)
    })
    .await
}

pub(super) async fn canary(
    State(console): State<Shared>,
    Path(app): Path<String>,
) -> Result<Response> {
    answer(&console, move |console| {
        let live = console.fleet.app(&app)?;
        let Some(version) = console.store.latest(&app)?.filter(|it| it.canary) else {
            return Ok(None);
        };
        let prefix = canary::prefix(version.number);
        let mut rules =
            live.lock().rule_totals(console.now_ms(), |_, rule| rule.starts_with(&prefix));
        rules.iter_mut().for_each(|it| it.rule.replace_range(..prefix.len(), ""));
        Ok(Some(json!({ "version": version, "rules": rules })))
    })
    .await
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Promote,
    Abort,
}

#[derive(Deserialize)]
pub(super) struct Base {
    base: i64,
}

pub(super) async fn end_canary(
    State(console): State<Shared>,
    Extension(Session { name: author, .. }): Extension<Session>,
    Path((app, verdict)): Path<(String, Verdict)>,
    Json(Base { base }): Json<Base>,
) -> Result<Response> {
    answer(&console, move |console| {
        let current = Current::expecting(console, &app, base)?;
        let goal = current.goal.clone().ok_or(Error::Missing("canary"))?;
        let (verb, text) = match verdict {
            Verdict::Promote => ("Promote", goal),
            Verdict::Abort => ("Abort", Current::at(console, &app, base - 1)?.text),
        };
        let message = format!("{verb} the canary of version {base}");
        current.publish(console, &app, &Change::new(&author, &message, &text))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Limiting {
    resource: String,
    key: Vec<KeySource>,
    label: String,
    per_second: u64,
    minutes: Option<u32>,
}

/// It only adds, so it goes on top of whichever version is the newest.
pub(super) async fn limit_key(
    State(console): State<Shared>,
    Extension(Session { name: author, .. }): Extension<Session>,
    Path(app): Path<String>,
    Json(Limiting { resource, key, label, per_second, minutes }): Json<Limiting>,
) -> Result<Response> {
    answer(&console, move |console| {
        let minutes = minutes.unwrap_or(60);
        require((1..=43_200).contains(&minutes), "`minutes` is from 1 to 43,200")?;
        let current = Current::of(console, &app)?.without_canary()?;
        let keys = console.fleet.app(&app)?.lock().top_keys(&resource, console.now_ms());
        let mut tops = keys.into_iter().filter(|it| it.key == key).flat_map(|it| it.top);
        let value = tops.find(|it| it.label == label).ok_or(Error::Missing("top key"))?.value;
        let hidden =
            "the app hides this value; give it and the console the same $SENTINEL_ADMIN_TOKEN";
        let value = value.ok_or(Error::invalid(hidden))?;

        let until = console.engine.now() + Duration::from_mins(minutes.into());
        let mut policy = rules::parse(&current.text)?;
        KeyLimit { resource: &resource, key: &key, value: &value, per_second, until }
            .add_to(&mut policy)?;
        let message =
            format!("Limit {label:.100} on {resource:.200} to {per_second}/s for {minutes} min");
        let text = rules::spell(policy)?;
        current.publish(console, &app, &Change::new(&author, &message, &text))
    })
    .await
}
