//! Work on a draft, which the browser holds. Nothing here changes the console.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer;
use super::charts::require_span;
use crate::console::Shared;
use crate::error::Result;
use crate::fleet::LIVE_SECONDS;
use crate::rules::{self, Checked, Current, edit};

pub(super) async fn current(
    State(console): State<Shared>,
    Path(app): Path<String>,
) -> Result<Response> {
    answer(&console, move |console| {
        let current = Current::of(console, &app)?;
        let (text, is_canary) = (current.editable(), current.goal.is_some());
        Ok(json!({ "version": current.number, "text": text, "canary": is_canary }))
    })
    .await
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Draft {
    Text(String),
    Policy(Value),
}

pub(super) async fn check(
    State(console): State<Shared>,
    Json(draft): Json<Draft>,
) -> Result<Response> {
    answer(&console, |_| match draft {
        Draft::Text(text) => Checked::text(text),
        Draft::Policy(tree) => Checked::tree(&tree),
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Copying {
    text: String,
    from: String,
    tag: String,
    #[serde(default)]
    rename: BTreeMap<String, String>,
}

pub(super) async fn copy(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Json(Copying { text, from, tag, rename }): Json<Copying>,
) -> Result<Response> {
    answer(&console, move |console| {
        let tagged =
            crate::catalogue::list(console, &app)?.into_iter().filter(|it| it.tags.contains(&tag));
        let apis: Vec<_> = tagged.map(|api| api.name).collect();
        let mut policy = rules::parse(&text)?;
        let copied = edit::copy(&mut policy, &from, &apis, &rename)?;
        Ok(json!({ "text": rules::spell(policy)?, "copied": copied }))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Previewing {
    text: String,
    seconds: Option<i64>,
}

pub(super) async fn preview(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Json(Previewing { text, seconds }): Json<Previewing>,
) -> Result<Response> {
    let seconds = seconds.unwrap_or(LIVE_SECONDS);
    require_span(seconds)?;
    answer(&console, move |console| rules::preview::preview(console, &app, &text, seconds)).await
}
