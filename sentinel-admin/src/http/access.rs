//! Who may do what. Each handler takes the proof that it needs as an argument.

use std::net::{IpAddr, SocketAddr};

use axum::Json;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::header::{AUTHORIZATION, FORWARDED, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use ipnet::IpNet;
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::Admin;

#[derive(Default)]
pub(crate) struct Access {
    pub(crate) token: Option<String>,
    pub(crate) writers: Vec<IpNet>,
    pub(crate) scrapers: Vec<IpNet>,
}

/// May read `/metrics`.
pub(super) struct Scraper;

/// May read everything.
pub(super) struct Reader {
    /// Whether that includes keys which may be credentials.
    pub(super) trusted: bool,
}

/// May change rules.
pub(super) struct Writer;

pub(super) struct Denied(StatusCode, &'static str);

impl Access {
    fn has_token(&self, request: &Parts) -> Result<bool, Denied> {
        let (Some(token), Some(given)) = (&self.token, request.headers.get(AUTHORIZATION)) else {
            return Ok(false);
        };
        let given = given.to_str().ok().and_then(|given| given.split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        match given.is_some_and(|(_, it)| it.trim().as_bytes().ct_eq(token.as_bytes()).into()) {
            true => Ok(true),
            false => Err(Denied(StatusCode::UNAUTHORIZED, "the token is wrong")),
        }
    }

    fn stranger(&self, why: &'static str) -> Denied {
        let can_log_in = self.token.is_some();
        Denied(if can_log_in { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN }, why)
    }

    fn reader(&self, request: &Parts) -> Result<Reader, Denied> {
        if self.has_token(request)? {
            return Ok(Reader { trusted: true });
        }
        // A page can point its own host name at this address, and then read the answers.
        let host = host(request);
        let by_address = host.as_deref().is_none_or(|it| it == "localhost" || ip(it).is_some());
        if is_among(request, &self.writers) && by_address {
            return Ok(Reader { trusted: true });
        }
        // A sidecar proxy connects from loopback too, but on behalf of the pod's address.
        let to_loopback =
            host.is_none_or(|it| it == "localhost" || ip(&it).is_some_and(|ip| ip.is_loopback()));
        if to_loopback && peer(request).is_some_and(|peer| peer.is_loopback()) {
            return Ok(Reader { trusted: false });
        }
        Err(self.stranger(
            "send the token, or call by IP address and with no proxy from loopback or an allowed \
             address",
        ))
    }

    fn writer(&self, request: &Parts) -> Result<Writer, Denied> {
        if self.has_token(request)? {
            return Ok(Writer);
        }
        if !is_among(request, &self.writers) {
            return Err(self.stranger("a change needs the token or an allowed address"));
        }
        // Browsers put `Origin` on all but GET and HEAD, and no page can take it off.
        let marked = [ORIGIN.as_str(), "sec-fetch-site"].map(|it| request.headers.contains_key(it));
        if marked.contains(&true) || matches!(request.method, Method::GET | Method::HEAD) {
            let why = "a web page could have sent this: use POST with no Origin, or the token";
            return Err(Denied(StatusCode::FORBIDDEN, why));
        }
        Ok(Writer)
    }
}

/// The caller's address, unless it is a proxy's.
fn peer(request: &Parts) -> Option<IpAddr> {
    let proxy_headers = [FORWARDED.as_str(), "x-forwarded-for", "x-real-ip", "via"];
    let ConnectInfo(peer) = request.extensions.get::<ConnectInfo<SocketAddr>>()?;
    let is_proxy = proxy_headers.iter().any(|name| request.headers.contains_key(*name));
    (!is_proxy).then(|| peer.ip().to_canonical())
}

fn is_among(request: &Parts, networks: &[IpNet]) -> bool {
    peer(request).is_some_and(|peer| networks.iter().any(|network| network.contains(&peer)))
}

/// It is empty if it cannot be read.
pub(super) fn host(request: &Parts) -> Option<String> {
    let header = request.headers.get(HOST).map(|host| Authority::try_from(host.as_bytes()).ok());
    let authority = header.or_else(|| request.uri.authority().cloned().map(Some))?;
    Some(authority.map(|it| it.host().to_ascii_lowercase()).unwrap_or_default())
}

fn ip(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

impl FromRequestParts<Admin> for Scraper {
    type Rejection = Denied;

    async fn from_request_parts(request: &mut Parts, admin: &Admin) -> Result<Self, Denied> {
        let access = &admin.0.settings.access;
        if !is_among(request, &access.scrapers) {
            access.reader(request)?;
        }
        Ok(Self)
    }
}

impl FromRequestParts<Admin> for Reader {
    type Rejection = Denied;

    async fn from_request_parts(request: &mut Parts, admin: &Admin) -> Result<Self, Denied> {
        admin.0.settings.access.reader(request)
    }
}

impl FromRequestParts<Admin> for Writer {
    type Rejection = Denied;

    async fn from_request_parts(request: &mut Parts, admin: &Admin) -> Result<Self, Denied> {
        admin.0.settings.access.writer(request)
    }
}

impl IntoResponse for Denied {
    fn into_response(self) -> Response {
        let challenge =
            (self.0 == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (self.0, challenge, Json(json!({ "error": self.1 }))).into_response()
    }
}
