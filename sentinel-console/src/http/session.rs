//! Logging in, and the guard in front of the API.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::HeaderMap;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::answer;
use crate::accounts::{self, SESSION_SECONDS, Session};
use crate::console::{Parts, Shared};
use crate::error::{Error, Result};
use crate::store::Role;

const NAME: &str = "sentinel_session=";
/// The requests other than reads that a viewer may make. None changes an app.
const FOR_VIEWERS: [&str; 3] = ["/logout", "/password", "/check"];

pub(super) async fn guard(
    State(console): State<Shared>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let session =
        cookie(request.headers()).and_then(|it| console.accounts.session(it, console.now_s()));
    let session = session.ok_or(Error::Unknown("log in first"))?;
    if !request.method().is_safe() {
        let sent = request.headers().get("x-csrf-token").map_or(&[][..], |it| it.as_bytes());
        if !bool::from(sent.ct_eq(session.csrf.as_bytes())) {
            return Err(Error::Forbidden("send the session's `csrf` as X-CSRF-Token"));
        }
        if session.role != Role::Editor && !FOR_VIEWERS.contains(&request.uri().path()) {
            return Err(Error::Forbidden("only an editor may do this"));
        }
    }
    request.extensions_mut().insert(session);
    Ok(next.run(request).await)
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(NAME))
}

fn set_cookie(request: &HeaderMap, value: &str, seconds: i64) -> String {
    let is_secure = request.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let secure = if is_secure { "; Secure" } else { "" };
    format!("{NAME}{value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}")
}

/// Checks a password, but only so often for one address.
fn verify(console: &Parts, peer: SocketAddr, name: &str, password: &str) -> Result<Option<Role>> {
    let address = peer.ip().to_string();
    let turn = console.engine.prepare("password").args(&[&address]).try_enter();
    let _turn = turn.map_err(|_| Error::Busy)?;
    accounts::verify(&console.store, name, password)
}

#[derive(Deserialize)]
pub(super) struct Login {
    name: String,
    password: String,
}

/// It takes only JSON, which a form on another site cannot send.
pub(super) async fn log_in(
    State(console): State<Shared>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Json(Login { name, password }): Json<Login>,
) -> Result<Response> {
    let started = console.blocking(move |console| {
        let role = verify(console, peer, &name, &password)?;
        let role = role.ok_or(Error::Unknown("the name or the password is wrong"))?;
        console.accounts.start(name, role, console.now_s())
    });
    let (cookie, session) = started.await?;
    let cookie = set_cookie(&headers, &cookie, SESSION_SECONDS);
    Ok(([(SET_COOKIE, cookie)], Json(session)).into_response())
}

pub(super) async fn show(Extension(session): Extension<Session>) -> Json<Session> {
    Json(session)
}

pub(super) async fn log_out(State(console): State<Shared>, headers: HeaderMap) -> Response {
    cookie(&headers).into_iter().for_each(|cookie| console.accounts.end(cookie));
    ([(SET_COOKIE, set_cookie(&headers, "", 0))], Json(())).into_response()
}

#[derive(Deserialize)]
pub(super) struct PasswordChange {
    old: String,
    new: String,
}

pub(super) async fn change_password(
    State(console): State<Shared>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Extension(Session { name, .. }): Extension<Session>,
    Json(PasswordChange { old, new }): Json<PasswordChange>,
) -> Result<Response> {
    answer(&console, move |console| {
        let role = verify(console, peer, &name, &old)?;
        let role = role.ok_or(Error::Forbidden("the current password is wrong"))?;
        console.accounts.set(&console.store, &name, role, &new)
    })
    .await
}
