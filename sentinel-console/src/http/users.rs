//! Managing other users.

use axum::extract::{Path, State};
use axum::response::Response;
use axum::{Extension, Json};
use serde::Deserialize;

use super::answer;
use crate::accounts::Session;
use crate::console::Shared;
use crate::error::{Result, require};
use crate::store::Role;

/// It also means that an editor always remains.
const NOT_YOURSELF: &str = "you cannot replace or remove yourself";

#[derive(Deserialize)]
pub(super) struct Account {
    role: Role,
    password: String,
}

pub(super) async fn list(State(console): State<Shared>) -> Result<Response> {
    answer(&console, |console| console.store.users()).await
}

pub(super) async fn set(
    State(console): State<Shared>,
    Extension(session): Extension<Session>,
    Path(name): Path<String>,
    Json(Account { role, password }): Json<Account>,
) -> Result<Response> {
    require(name != session.name, NOT_YOURSELF)?;
    answer(&console, move |it| it.accounts.set(&it.store, &name, role, &password)).await
}

pub(super) async fn remove(
    State(console): State<Shared>,
    Extension(session): Extension<Session>,
    Path(name): Path<String>,
) -> Result<Response> {
    require(name != session.name, NOT_YOURSELF)?;
    answer(&console, move |it| it.accounts.remove(&it.store, &name)).await
}
