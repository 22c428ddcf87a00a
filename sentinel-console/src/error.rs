//! What can go wrong, and the status that each kind is answered with.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use sentinel_core::rules::RuleError;
use serde_json::json;

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why the console could not start, or could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The caller is not known.
    #[error("{0}")]
    Unknown(&'static str),
    /// The caller may not do this.
    #[error("{0}")]
    Forbidden(&'static str),
    /// There is no such thing.
    #[error("there is no such {0}")]
    Missing(&'static str),
    /// Something has changed since the caller looked.
    #[error("{0}")]
    Conflict(String),
    /// The caller has asked too often.
    #[error("too many tries; wait a minute")]
    Busy,
    /// The database has failed.
    #[error("the database failed: {0}")]
    Database(#[from] rusqlite::Error),
    /// The system has failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::Invalid(cause.to_string())
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::Io(std::io::Error::other(cause.to_string()))
    }
}

impl From<RuleError> for Error {
    fn from(error: RuleError) -> Self {
        Self::invalid(error)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::Unknown(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::Missing(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Database(_) | Self::Io(_) => {
                tracing::error!(error = %self, "a request failed");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        (status, Json(json!({ "error": self.to_string() }))).into_response()
    }
}

/// Refuses input unless `holds`.
pub(crate) fn require(holds: bool, otherwise: &str) -> Result {
    if holds { Ok(()) } else { Err(Error::invalid(otherwise)) }
}

/// Names of apps and users go into addresses and file names as they are.
pub(crate) fn require_name(what: &str, name: &str) -> Result {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c));
    let fits = (1..=100).contains(&name.len()) && !name.starts_with('.');
    require(is_plain && fits, &format!("{what} is 1 to 100 letters, digits and `._-@`"))
}
