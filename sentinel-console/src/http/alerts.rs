//! Alerts and their rules.

use axum::Json;
use axum::extract::{Path, State};
use axum::response::Response;
use serde_json::json;

use super::answer;
use crate::alerts::AlertRule;
use crate::console::Shared;
use crate::error::{Result, require};

const MOST_RULES: usize = 100;

pub(super) async fn list(
    State(console): State<Shared>,
    Path(app): Path<String>,
) -> Result<Response> {
    console.fleet.app(&app)?;
    answer(&console, move |console| {
        Ok(json!({
            "alerts": console.store.alerts(&app)?,
            "firing": console.alarms.firing(&app, console.now_s()),
            "rules": console.store.alert_rules(&app)?,
            "webhook": console.settings.webhook.is_some(),
        }))
    })
    .await
}

pub(super) async fn add_rule(
    State(console): State<Shared>,
    Path(app): Path<String>,
    Json(rule): Json<AlertRule>,
) -> Result<Response> {
    console.fleet.app(&app)?;
    rule.validate()?;
    answer(&console, move |console| {
        let has_room = console.store.alert_rules(&app)?.len() < MOST_RULES;
        require(has_room, "an app has at most 100 alert rules")?;
        Ok(AlertRule { id: console.store.add_alert_rule(&app, &rule)?, ..rule })
    })
    .await
}

pub(super) async fn remove_rule(
    State(console): State<Shared>,
    Path((app, id)): Path<(String, i64)>,
) -> Result<Response> {
    answer(&console, move |console| console.store.remove_alert_rule(&app, id)).await
}
