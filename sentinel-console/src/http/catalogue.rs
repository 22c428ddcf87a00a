//! The API catalogue.

use axum::Json;
use axum::extract::{Path, State};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answer;
use crate::console::Shared;
use crate::error::{Result, require};
use crate::rules::{self, Coverage, Current, edit, resource_of};
use crate::store::Api;
use crate::{catalogue, openapi};

#[derive(Serialize)]
struct Listed {
    resource: String,
    /// The targets of the published entries that name it.
    rules: Vec<String>,
    #[serde(flatten)]
    api: Api,
}

pub(super) async fn list(
    State(console): State<Shared>,
    Path(app): Path<String>,
) -> Result<Response> {
    answer(&console, move |console| {
        let policy = rules::parse(&Current::of(console, &app)?.text)?;
        let coverage = Coverage::of(&policy);
        let listed = catalogue::list(console, &app)?.into_iter().map(|api| {
            let resource = resource_of(&api.name);
            let method = |name: &str| name.strip_suffix(resource_of(name)).unwrap_or("").to_owned();
            let own = method(&api.name);
            let targets = coverage.entries(resource).map(|entry| entry.target.as_str());
            let fitting = targets.filter(|it| own.is_empty() || ["", &own].contains(&&*method(it)));
            let mut rules: Vec<_> = fitting.map(String::from).collect();
            rules.dedup();
            Listed { resource: resource.into(), rules, api }
        });
        Ok(Vec::from_iter(listed))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Tagging {
    name: String,
    tags: Vec<String>,
}

pub(super) async fn set_tags(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Json(Tagging { name, tags }): Json<Tagging>,
) -> Result<Response> {
    answer(&console, move |console| {
        console.fleet.app(&app)?;
        require((1..=4096).contains(&name.len()), "an API's name has 1 to 4,096 bytes")?;
        console.store.set_tags(&app, &name, &catalogue::tidy(tags.iter().map(String::as_str))?)
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Import {
    document: String,
    /// The draft to add the policies to, if not the published rules.
    text: Option<String>,
}

pub(super) async fn import(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Json(Import { document, text }): Json<Import>,
) -> Result<Response> {
    answer(&console, move |console| {
        let current = Current::of(console, &app)?;
        let (apis, entries) = openapi::read(&document)?;
        let (mut text, policies) =
            (text.unwrap_or_else(|| current.editable().into()), entries.len());
        if policies > 0 {
            let mut policy = rules::parse(&text)?;
            edit::replace(&mut policy, entries);
            text = rules::spell(policy)?;
        }
        console.store.import_apis(&app, &apis)?;
        let (operations, base) = (apis.len(), current.number);
        Ok(json!({ "operations": operations, "policies": policies, "text": text, "base": base }))
    })
    .await
}
