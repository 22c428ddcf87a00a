//! Java Sentinel's command API.

use std::collections::HashMap;
use std::fmt::Write;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Json, Router};
use sentinel_core::rules::JavaKind;
use serde_json::{Value, json};

use super::access::{Reader, Writer};
use super::nodes::Nodes;
use crate::Admin;
use crate::admin::Inner;
use crate::editor::{EditError, java_rules, replace_java_rules};
use crate::monitor::SECONDS_PER_ANSWER;
use crate::process::host_name;

/// The release whose protocol this speaks. The dashboard chooses its calls by it.
pub(crate) const JAVA_VERSION: &str = "1.8.9";

const GET_OR_POST: MethodFilter = MethodFilter::GET.or(MethodFilter::POST);

type Reply = Result<Response, Refusal>;

#[derive(Clone, Copy)]
enum Command {
    Read(fn(&Inner, &Params) -> Reply),
    /// With no kind, the parameter `type` names one.
    GetRules(Option<JavaKind>),
    SetRules(Option<JavaKind>),
    Refuse(&'static str),
}

use Command::{GetRules, Read, Refuse, SetRules};

const NO_CLUSTER: Command = Refuse("this app's cluster role is set in its own configuration");

#[rustfmt::skip]
const COMMANDS: &[(&str, &str, Command)] = &[
    ("/getRules", "rules of one type", GetRules(None)),
    ("/setRules", "replace the rules of one type", SetRules(None)),
    ("/getParamFlowRules", "hot-parameter rules", GetRules(Some(JavaKind::ParamFlow))),
    ("/setParamFlowRules", "replace the hot-parameter rules", SetRules(Some(JavaKind::ParamFlow))),
    ("/gateway/getRules", "gateway rules", GetRules(Some(JavaKind::GatewayFlow))),
    ("/gateway/updateRules", "replace the gateway rules", SetRules(Some(JavaKind::GatewayFlow))),
    ("/gateway/getApiDefinitions", "API groups", GetRules(Some(JavaKind::GatewayApi))),
    ("/gateway/updateApiDefinitions", "replace the API groups", SetRules(Some(JavaKind::GatewayApi))),
    ("/metric", "a line for each second and resource", Read(metric)),
    ("/jsonTree", "the call tree", Read(|app, _| reply(nodes(app).tree()))),
    ("/tree", "the call tree as text", Read(|app, _| text(nodes(app).tree_text()))),
    ("/clusterNode", "every resource", Read(cluster_nodes)),
    ("/clusterNodeById", "one resource", Read(|app, it| reply(nodes(app).one(it.need("id")?)))),
    ("/cnode", "matching resources as text", Read(|app, it| text(nodes(app).table(it.need("id")?)))),
    ("/systemStatus", "all outermost calls", Read(|app, _| reply(nodes(app).system_status()))),
    ("/version", "the protocol's version", Read(|_, _| text(JAVA_VERSION.into()))),
    ("/basicInfo", "the host", Read(|_, it| reply(json!({ "machine": host_name(), "ip": it.host })))),
    ("/api", "these commands", Read(list)),
    ("/getSwitch", "whether rules apply", Read(|_, _| text("Sentinel switch value: true".into()))),
    ("/setSwitch", "not supported", Refuse("protection cannot be switched off; change the rules")),
    ("/getClusterMode", "the cluster role that the dashboard manages", Read(cluster_mode)),
    ("/setClusterMode", "not supported", NO_CLUSTER),
];

pub(super) fn routes() -> Router<Admin> {
    let routes = COMMANDS.iter().map(|&(path, _, command)| (path, handler(command)));
    let router = routes.fold(Router::new(), |router, (path, handler)| router.route(path, handler));
    // The dashboard reads these words as "this app lacks the feature".
    router.fallback(async |_: Reader, uri: Uri| {
        Refusal(format!("Unknown command `{}`", uri.path().trim_start_matches('/')))
    })
}

fn handler(command: Command) -> MethodRouter<Admin> {
    match command {
        Read(read) => {
            on(GET_OR_POST, async move |_: Reader, State(admin): State<Admin>, params| {
                admin.blocking(move |app| read(app, &params)).await
            })
        }
        GetRules(kind) => {
            on(GET_OR_POST, async move |_: Reader, State(admin): State<Admin>, params: Params| {
                let kind = params.kind(kind)?;
                admin.blocking(move |app| reply(java_rules(&app.settings.sentinel, kind))).await
            })
        }
        SetRules(kind) => {
            on(GET_OR_POST, async move |_: Writer, State(admin): State<Admin>, params: Params| {
                let (kind, data) = (params.kind(kind)?, params.need("data")?.to_owned());
                match admin.edit(move |settings| replace_java_rules(settings, kind, &data)).await {
                    Ok(()) => Ok("success"),
                    Err(EditError::Unsaved(_)) => Ok("partial success (write data source failed)"),
                    Err(EditError::Refused(why)) => Err(Refusal(why)),
                }
            })
        }
        Refuse(why) => on(GET_OR_POST, async move |_: Reader| Refusal(why.into())),
    }
}

fn nodes(app: &Inner) -> Nodes {
    Nodes::of(&app.monitor())
}

fn cluster_nodes(app: &Inner, params: &Params) -> Reply {
    let busy_only = params.get("type").is_some_and(|it| it.eq_ignore_ascii_case("notZero"));
    reply(nodes(app).flat(busy_only))
}

fn cluster_mode(_: &Inner, _: &Params) -> Reply {
    reply(json!({
        "mode": -1, "lastModified": 0, "clientAvailable": false, "serverAvailable": false,
    }))
}

fn list(_: &Inner, _: &Params) -> Reply {
    reply(Vec::from_iter(COMMANDS.iter().map(|(url, desc, _)| json!({ "url": url, "desc": desc }))))
}

fn metric(app: &Inner, params: &Params) -> Reply {
    let Some(start) = params.number("startTime")? else { return text(String::new()) };
    let (end, most) = match params.number("endTime")? {
        Some(end) => (end, SECONDS_PER_ANSWER),
        None => (u64::MAX, params.number("maxLines")?.unwrap_or(6_000).min(12_000)),
    };
    let (identity, monitor) = (params.get("identity"), app.monitor());
    let seconds = monitor.seconds(start - start % 1000).take_while(|(_, it)| it.time_ms <= end);
    let named = seconds.map(|(position, second)| (monitor.name(position), second));
    let wanted = named.filter(|(name, _)| identity.is_none_or(|identity| identity == *name));
    let (mut lines, mut last) = (String::new(), None);
    for ((name, second), count) in wanted.zip(0..) {
        // A second is never cut short, or the next poll would start after its rest.
        if last.replace(second.time_ms) != Some(second.time_ms) && count >= most {
            break;
        }
        let _ = writeln!(
            lines,
            "{}|{}|{}|{}|{}|{}|{}|0|{}|{}",
            second.time_ms,
            name.replace(['|', '\n', '\r'], "_"),
            second.passed,
            second.blocked,
            second.ended(),
            second.failed,
            second.mean_us / 1000,
            second.in_flight,
            u8::from(name.starts_with('/')),
        );
    }
    text(lines)
}

fn reply(value: impl Into<Value>) -> Reply {
    Ok(Json(value.into()).into_response())
}

fn text(text: String) -> Reply {
    Ok(text.into_response())
}

struct Refusal(String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::BAD_REQUEST, self.0).into_response()
    }
}

/// The query and the form together, decoded once.
struct Params {
    values: HashMap<String, String>,
    /// The address by which the caller reached the app.
    host: Option<String>,
}

impl Params {
    fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    fn need(&self, name: &str) -> Result<&str, Refusal> {
        self.get(name).ok_or_else(|| Refusal(format!("`{name}` is missing")))
    }

    fn number(&self, name: &str) -> Result<Option<u64>, Refusal> {
        let number = self.get(name).map(str::parse).transpose();
        number.map_err(|_| Refusal(format!("`{name}` must be a whole number")))
    }

    fn kind(&self, fixed: Option<JavaKind>) -> Result<JavaKind, Refusal> {
        let named = || self.get("type")?.parse().ok().filter(|&it| it != JavaKind::DefaultDegrade);
        fixed.or_else(named).ok_or_else(|| Refusal("invalid type".into()))
    }
}

impl FromRequest<Admin> for Params {
    type Rejection = Response;

    async fn from_request(request: Request, admin: &Admin) -> Result<Self, Response> {
        const FORM: &str = "application/x-www-form-urlencoded";
        let (head, body) = request.into_parts();
        let (uri, host) = (head.uri.clone(), super::access::host(&head));
        let content_type = head.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let is_form = content_type.is_some_and(|it| it.to_ascii_lowercase().starts_with(FORM));
        let body = Bytes::from_request(Request::from_parts(head, body), admin).await;
        let body = body.map_err(IntoResponse::into_response)?;
        if !is_form && !body.is_empty() {
            let why = format!("the body must be {FORM}");
            return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, why).into_response());
        }
        let query = uri.query().unwrap_or_default().as_bytes();
        let pairs = [query, &body].into_iter().flat_map(form_urlencoded::parse);
        Ok(Self { values: pairs.map(|(name, value)| (name.into(), value.into())).collect(), host })
    }
}
