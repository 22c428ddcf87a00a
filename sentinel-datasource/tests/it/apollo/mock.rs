//! A meta server, config service and portal, as Apollo documents them.

use std::{collections::HashMap, time::UNIX_EPOCH};

use axum::{
    Json, Router,
    extract::{Path, Query, Request, State},
    http::{HeaderMap, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post, put},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use tokio::sync::watch::Sender;

use crate::support::serve;

pub(super) const TOKEN: &str = "portal-token";
/// The app that owns the namespaces named `shared.*`, which every app may read.
pub(super) const OWNER: &str = "platform";

type Params = Query<HashMap<String, String>>;
type Items = HashMap<String, String>;

#[derive(Clone, Default)]
pub(super) struct Mock(pub(super) Sender<World>);

#[derive(Default)]
pub(super) struct World {
    /// By app and namespace: the release's id and items.
    releases: HashMap<(String, String), (i64, Items)>,
    drafts: HashMap<(String, String), Items>,
    last_id: i64,
    pub(super) nodes: Vec<String>,
    pub(super) secret: Option<&'static str>,
    pub(super) incremental: bool,
    /// Serves the known release as current unless `messages` shows a newer one.
    pub(super) stale_cache: bool,
    /// Ends every poll with this status, in place of a notice.
    pub(super) poll_status: Option<StatusCode>,
    pub(super) silent: bool,
    pub(super) polls: usize,
    pub(super) reads: Vec<HashMap<String, String>>,
}

impl World {
    fn release_of(&self, app: &str, namespace: &str) -> Option<&(i64, Items)> {
        let owner = if namespace.starts_with("shared.") { OWNER } else { app };
        self.releases.get(&(owner.into(), namespace.into()))
    }

    fn release(&mut self, place: (String, String)) {
        self.last_id += 1;
        let items = self.drafts.get(&place).cloned().unwrap_or_default();
        self.releases.insert(place, (self.last_id, items));
    }
}

impl Mock {
    /// Starts one more node, and returns its `host:port`.
    pub(super) async fn node(&self) -> String {
        let base = "/openapi/v1/envs/PRO/apps/{app}/clusters/default/namespaces/{namespace}";
        let app = Router::new()
            .route("/configs/{app}/{cluster}/{namespace}", get(read))
            .route("/notifications/v2", get(poll))
            .layer(middleware::from_fn_with_state(self.clone(), check_signature))
            .route("/services/config", get(discover))
            .route(&format!("{base}/{{form}}/{{key}}"), put(edit))
            .route(&format!("{base}/releases"), post(release));
        serve(app.with_state(self.clone())).await
    }

    pub(super) fn with(&self, change: impl FnOnce(&mut World)) {
        self.0.send_modify(change);
    }

    pub(super) fn release(&self, app: &str, namespace: &str, key: &str, value: &str) {
        self.with(|world| {
            let place = (app.to_owned(), namespace.to_owned());
            world.drafts.insert(place.clone(), [(key.into(), value.into())].into());
            world.release(place);
        });
    }

    pub(super) async fn until(&self, condition: impl FnMut(&World) -> bool) {
        self.0.subscribe().wait_for(condition).await.unwrap();
    }
}

async fn check_signature(State(mock): State<Mock>, request: Request, next: Next) -> Response {
    let secret = mock.0.borrow().secret;
    if secret.is_some_and(|secret| is_signed(secret, &request) != Some(true)) {
        return (StatusCode::UNAUTHORIZED, "Unauthorized").into_response();
    }
    next.run(request).await
}

fn is_signed(secret: &str, request: &Request) -> Option<bool> {
    let header = |name| request.headers().get(name)?.to_str().ok();
    let timestamp: u128 = header("timestamp")?.parse().ok()?;
    let signature =
        BASE64_STANDARD.decode(header("authorization")?.strip_prefix("Apollo orders:")?);
    let mac = Hmac::<sha1::Sha1>::new_from_slice(secret.as_bytes()).ok()?;
    let mac = mac.chain_update(format!("{timestamp}\n{}", request.uri()));
    let is_fresh = UNIX_EPOCH.elapsed().ok()?.as_millis().abs_diff(timestamp) < 60_000;
    Some(is_fresh && mac.verify_slice(&signature.ok()?).is_ok())
}

async fn discover(State(mock): State<Mock>) -> Json<Value> {
    let world = mock.0.borrow();
    Json(
        world
            .nodes
            .iter()
            .map(|node| json!({ "homepageUrl": format!("http://{node}/") }))
            .collect(),
    )
}

async fn read(
    State(mock): State<Mock>,
    Path((app, _, namespace)): Path<(String, String, String)>,
    Query(params): Params,
) -> Response {
    mock.with(|world| world.reads.push(params.clone()));
    let world = mock.0.borrow();
    let Some((id, items)) = world.release_of(&app, &namespace) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let release_key = format!("own{id}+public{id}");
    let is_told = params.get("messages").is_some_and(|text| text.contains(&format!(":{id}}}")));
    match params.get("releaseKey") {
        Some(known) if *known == release_key || world.stale_cache && !is_told => {
            StatusCode::NOT_MODIFIED.into_response()
        }
        Some(_) if world.incremental => Json(json!({
            "releaseKey": release_key, "configSyncType": "IncrementalSync", "configurationChanges": [],
        }))
        .into_response(),
        _ => Json(json!({ "releaseKey": release_key, "configurations": items })).into_response(),
    }
}

async fn poll(State(mock): State<Mock>, Query(params): Params) -> Response {
    mock.with(|world| world.polls += 1);
    let [wanted]: [Value; 1] = serde_json::from_str(&params["notifications"]).unwrap();
    let (app, namespace) = (&params["appId"], wanted["namespaceName"].as_str().unwrap());
    let news = |world: &World| {
        let id = world.release_of(app, namespace)?.0;
        Some(id).filter(|&id| !world.silent && Some(id) > wanted["notificationId"].as_i64())
    };
    let mut changes = mock.0.subscribe();
    let world = changes.wait_for(|w| w.poll_status.is_some() || news(w).is_some()).await.unwrap();
    if let Some(status) = world.poll_status {
        return status.into_response();
    }
    let (id, watch_key) = (news(&world), format!("{app}+{}+{namespace}", params["cluster"]));
    let messages = json!({ "details": { watch_key: id } });
    Json(json!([{ "namespaceName": namespace, "notificationId": id, "messages": messages }]))
        .into_response()
}

fn check_portal_call(headers: &HeaderMap, user: &Value) -> Result<(), (StatusCode, Json<Value>)> {
    if headers["authorization"] != TOKEN {
        return Err((StatusCode::UNAUTHORIZED, Json(json!({ "message": "Unauthorized" }))));
    }
    if user != "apollo" {
        return Err((StatusCode::BAD_REQUEST, Json(json!({ "message": "user not exists" }))));
    }
    Ok(())
}

async fn edit(
    State(mock): State<Mock>,
    Path((app, namespace, form, key)): Path<(String, String, String, String)>,
    Query(params): Params,
    headers: HeaderMap,
    Json(item): Json<Value>,
) -> impl IntoResponse {
    let key = match form.as_str() {
        "encodedItems" => String::from_utf8(BASE64_STANDARD.decode(key).unwrap()).unwrap(),
        _ => key,
    };
    assert_eq!((&item["key"], params["createIfNotExists"].as_str()), (&json!(key), "true"));
    assert_eq!(item["dataChangeCreatedBy"], item["dataChangeLastModifiedBy"]);
    check_portal_call(&headers, &item["dataChangeCreatedBy"]).map(|()| {
        let value = item["value"].as_str().unwrap().into();
        mock.with(|world| {
            world.drafts.entry((app, namespace)).or_default().insert(key, value);
        });
    })
}

async fn release(
    State(mock): State<Mock>,
    Path(place): Path<(String, String)>,
    headers: HeaderMap,
    Json(release): Json<Value>,
) -> impl IntoResponse {
    assert!(release["releaseTitle"].is_string());
    check_portal_call(&headers, &release["releasedBy"]).map(|()| mock.with(|w| w.release(place)))
}
