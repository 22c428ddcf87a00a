//! The JSON endpoints.

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use sentinel_core::rules::{Force, JavaKind, Rules, Syntax};
use serde::Deserialize;
use serde_json::json;
use tracing::info;

use super::access::{Reader, Writer};
use crate::editor::{self, EditError, editable};
use crate::monitor::named_breakers;
use crate::report::{HotKey, HotKeyState, SourcePolicy};
use crate::{Admin, Event};

pub(super) fn routes() -> Router<Admin> {
    Router::new()
        .route("/api/snapshot", get(snapshot))
        .route("/api/events", get(events))
        .route("/api/policies", get(policies))
        .route("/api/policy", put(put_policy))
        .route("/api/breaker", post(breaker))
        .route("/api/hot-key", post(hot_key))
}

struct Error(StatusCode, String);

type Result<T> = std::result::Result<T, Error>;
type Params<T> = std::result::Result<Query<T>, QueryRejection>;

impl From<QueryRejection> for Error {
    fn from(rejection: QueryRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SnapshotParams {
    since: Option<u64>,
    resource: Option<String>,
}

async fn snapshot(
    reader: Reader,
    State(admin): State<Admin>,
    params: Params<SnapshotParams>,
) -> Result<Response> {
    let SnapshotParams { since, resource } = params?.0;
    let answer = admin.blocking(move |inner| {
        let mut snapshot = inner.snapshot(since, resource.as_deref());
        if !reader.trusted {
            snapshot.conceal();
        }
        Json(snapshot).into_response()
    });
    Ok(answer.await)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EventParams {
    #[serde(default)]
    since: u64,
}

async fn events(
    _: Reader,
    State(admin): State<Admin>,
    params: Params<EventParams>,
) -> Result<Json<Vec<Event>>> {
    Ok(Json(admin.0.events.within(params?.since..)))
}

async fn policies(_: Reader, State(admin): State<Admin>) -> Response {
    let answer = admin.blocking(|inner| {
        let sources = editable(&inner.settings.sentinel).into_iter();
        let policies =
            sources.map(|(source, rules)| SourcePolicy { source, policy: rules.policy().clone() });
        Json(Vec::from_iter(policies)).into_response()
    });
    answer.await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyParams {
    source: Option<String>,
    #[serde(rename = "type")]
    kind: Option<JavaKind>,
}

async fn put_policy(
    _: Writer,
    State(admin): State<Admin>,
    params: Params<PolicyParams>,
    text: String,
) -> Result<StatusCode> {
    let PolicyParams { source, kind } = params?.0;
    let source = source.unwrap_or_else(|| editor::SOURCE.into());
    let is_loaded = editable(&admin.0.settings.sentinel).iter().any(|(name, _)| *name == source);
    if !is_loaded && source != editor::SOURCE {
        return Err(Error(StatusCode::NOT_FOUND, format!("no source is named {source:?}")));
    }
    let syntax = Syntax { format: None, kind };
    match admin.edit(move |_| Ok(vec![(source, Rules::parse(&text, syntax)?)])).await {
        Ok(()) => Ok(StatusCode::NO_CONTENT),
        Err(EditError::Refused(why)) => Err(Error(StatusCode::BAD_REQUEST, why)),
        Err(EditError::Unsaved(why)) => {
            Err(Error(StatusCode::BAD_GATEWAY, format!("in force, but not saved: {why}")))
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BreakerParams {
    resource: String,
    rule: Option<String>,
    state: Position,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Position {
    Open,
    Closed,
    Auto,
}

async fn breaker(
    _: Writer,
    State(admin): State<Admin>,
    params: Params<BreakerParams>,
) -> Result<StatusCode> {
    let BreakerParams { resource, rule, state } = params?.0;
    // A resource that has had no call yet can have a breaker all the same.
    let mut breakers = named_breakers(&admin.0.settings.sentinel.resource(&resource));
    breakers.retain(|(name, _)| rule.as_ref().is_none_or(|rule| rule == name));
    if breakers.is_empty() {
        return Err(Error(StatusCode::NOT_FOUND, format!("{resource:?} has no such breaker")));
    }
    let force = match state {
        Position::Open => Some(Force::Open),
        Position::Closed => Some(Force::Closed),
        Position::Auto => None,
    };
    let mut outcome = Ok(StatusCode::NO_CONTENT);
    for (rule, breaker) in breakers {
        force.map_or_else(|| breaker.reset(), |force| breaker.force(force));
        match breaker.state() {
            sentinel_core::BreakerState::Forced(held) if Some(held) != force => {
                let why = format!("the rule {rule:?} itself says `force: {held}`");
                outcome = Err(Error(StatusCode::CONFLICT, why));
            }
            _ => info!(resource, rule, ?state, "an operator has set a circuit breaker"),
        }
    }
    outcome
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HotKeyParams {
    id: u64,
    action: Action,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Limit,
    Lift,
}

async fn hot_key(
    _: Writer,
    State(admin): State<Admin>,
    params: Params<HotKeyParams>,
) -> Result<Json<HotKey>> {
    let HotKeyParams { id, action } = params?.0;
    let state = match action {
        Action::Limit => HotKeyState::Limited,
        Action::Lift => HotKeyState::Lifted,
    };
    let hot = admin.0.guard.decide(id, state, &admin.0.settings, &admin.0.events);
    let why = || format!("there is no hot key {id}, or no rule can single it out");
    hot.map(Json).ok_or_else(|| Error(StatusCode::NOT_FOUND, why()))
}
