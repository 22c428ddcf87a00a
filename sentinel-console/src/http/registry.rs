//! What apps call: the heartbeat, and their rules.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use axum::body::Bytes;
use axum::extract::{ConnectInfo, Path, RawQuery, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use subtle::ConstantTimeEq;

use super::answer;
use crate::console::{Parts, Shared};
use crate::error::{Error, Result, require};
use crate::fleet::Contact;

/// With one of these, the address is a browser's or a proxy's, and vouches for nobody.
const BORROWED: [&str; 7] =
    ["origin", "referer", "sec-fetch-site", "forwarded", "x-forwarded-for", "x-real-ip", "via"];

#[derive(PartialEq)]
enum Proof {
    Token,
    Address,
}

fn is_allowed(console: &Parts, ip: IpAddr) -> bool {
    console.settings.allow.iter().any(|network| network.contains(&ip.to_canonical()))
}

fn admit(console: &Parts, peer: SocketAddr, headers: &HeaderMap) -> Result<Proof> {
    let sent = headers.get(AUTHORIZATION).and_then(|it| it.as_bytes().strip_prefix(b"Bearer "));
    let token = console.settings.registry_token.as_ref().filter(|token| !token.is_empty());
    if sent.zip(token).is_some_and(|(sent, token)| sent.ct_eq(token.as_bytes()).into()) {
        return Ok(Proof::Token);
    }
    // A browser says so even where it sends none of those headers, as for an image over plain HTTP.
    let is_browser =
        headers.get("user-agent").is_some_and(|it| it.as_bytes().starts_with(b"Mozilla/"));
    let is_borrowed = is_browser || BORROWED.iter().any(|&name| headers.contains_key(name));
    if is_allowed(console, peer.ip()) && !is_borrowed {
        return Ok(Proof::Address);
    }
    Err(Error::Unknown("an app needs the console's token, or an address in its --allow"))
}

/// Java's transports send the fields as a form or as a query.
pub(super) async fn heartbeat(
    State(console): State<Shared>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response> {
    let proof = admit(&console, peer, &headers)?;
    answer(&console, move |console| {
        let query = query.unwrap_or_default();
        let fields: HashMap<_, _> =
            [query.as_bytes(), &body].into_iter().flat_map(form_urlencoded::parse).collect();
        let field = |name| fields.get(name).map_or("", |value| value.as_ref());
        let ip =
            field("ip").parse::<IpAddr>().map_err(|_| Error::invalid("`ip` is not an address"))?;
        let port = field("port").parse().ok().filter(|&port| port > 0);
        let address =
            SocketAddr::new(ip.to_canonical(), port.ok_or(Error::invalid("`port` is not a port"))?);
        require(is_host(address.ip()), "`ip` is not a host's address")?;
        if proof == Proof::Address && !is_allowed(console, ip) {
            return Err(Error::Forbidden("without the token, `ip` must be in --allow too"));
        }
        let contact = Contact { address, is_java: field("admin").is_empty() };
        let app = console.fleet.admit(&console.store, field("app"))?;
        app.lock().register(contact, field("hostname"), console.now_ms())?;
        Ok(json!({ "success": true, "code": 0, "msg": "success" }))
    })
    .await
}

/// Link-local addresses are where clouds keep their metadata services.
fn is_host(ip: IpAddr) -> bool {
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    !(is_link_local || ip.is_unspecified() || ip.is_multicast())
}

/// Before the first version it is 404, not empty rules, so a console that has lost its data
/// clears no app's rules.
pub(super) async fn rules(
    State(console): State<Shared>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Path(app): Path<String>,
    headers: HeaderMap,
) -> Result<Response> {
    admit(&console, peer, &headers)?;
    let respond = move |Parts { store, .. }: &Parts| {
        let latest = store.latest(&app)?.ok_or(Error::Missing("version"))?;
        let tag = format!("\"v{}-{}\"", latest.number, latest.time_ms);
        if headers.get(IF_NONE_MATCH).is_some_and(|known| known == &tag) {
            return Ok((StatusCode::NOT_MODIFIED, [(ETAG, tag)]).into_response());
        }
        let text = store.published(&app, latest.number)?.text;
        Ok(([(ETAG, tag), (CONTENT_TYPE, "application/yaml".into())], text).into_response())
    };
    console.blocking(respond).await
}
