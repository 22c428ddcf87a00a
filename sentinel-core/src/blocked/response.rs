//! A block as an HTTP response. It lives here because only this crate may implement the
//! frameworks' traits for [`Blocked`], which is what lets `?` work in a handler.

use std::time::Duration;

use serde::Serialize;

use super::{Blocked, Reason};

/// The advice where time alone does not decide, as for a concurrency limit.
const TRY_AGAIN_SOON: Duration = Duration::from_secs(1);

impl Reason {
    /// The default HTTP status: 403 for an authority rule and 429 for the rest.
    pub const fn status(self) -> u16 {
        if matches!(self, Self::Authority) { 403 } else { 429 }
    }
}

/// The JSON of the errors that the middleware answers with.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct ErrorBody<'a> {
    /// The response's status.
    pub code: u16,
    /// A sentence for the caller.
    pub msg: &'a str,
    /// A word for programs, such as [`Reason::as_str`].
    pub reason: &'a str,
    /// The resource that was called.
    pub resource: &'a str,
    /// How long to wait before trying again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// What names the request in logs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<&'a str>,
}

impl ErrorBody<'_> {
    /// The bytes to send.
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("strings and integers are valid JSON")
    }
}

impl Blocked {
    /// The wait to advise a client of, rounded up so that it is enough.
    pub fn retry_after_ms(&self) -> u64 {
        let wait = self.retry_after().unwrap_or(TRY_AGAIN_SOON);
        (wait.as_nanos() as u64).div_ceil(1_000_000).max(1)
    }

    /// The same in whole seconds, for `Retry-After`.
    pub fn retry_after_secs(&self) -> u64 {
        self.retry_after_ms().div_ceil(1000)
    }

    /// The body of a response with this status. It names neither the rule nor the key.
    pub fn body(&self, status: u16) -> ErrorBody<'_> {
        ErrorBody {
            code: status,
            msg: self.reason().message(),
            reason: self.reason().as_str(),
            resource: self.resource(),
            retry_after_ms: Some(self.retry_after_ms()),
            request_id: None,
        }
    }
}

#[cfg(feature = "axum")]
mod axum {
    use axum_core::response::{IntoResponse, Response};
    use http::header::{CONTENT_TYPE, RETRY_AFTER};
    use http::{HeaderValue, StatusCode};

    use crate::{Blocked, CallError};

    /// The response carries the block as an extension.
    impl IntoResponse for Blocked {
        fn into_response(self) -> Response {
            let status = self.reason().status();
            let headers = [
                (CONTENT_TYPE, HeaderValue::from_static("application/json")),
                (RETRY_AFTER, self.retry_after_secs().into()),
            ];
            let code = StatusCode::from_u16(status).unwrap_or(StatusCode::TOO_MANY_REQUESTS);
            let mut response = (code, headers, self.body(status).to_json()).into_response();
            response.extensions_mut().insert(self);
            response
        }
    }

    impl<E: IntoResponse> IntoResponse for CallError<E> {
        fn into_response(self) -> Response {
            match self {
                Self::Blocked(blocked) => blocked.into_response(),
                Self::Failed(error) => error.into_response(),
                Self::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT.into_response(),
            }
        }
    }
}

#[cfg(feature = "actix")]
mod actix {
    use actix_web::http::StatusCode;
    use actix_web::http::header::{ContentType, RETRY_AFTER};
    use actix_web::{HttpResponse, ResponseError};

    use crate::{Blocked, CallError};

    /// The response carries the block as an extension.
    impl ResponseError for Blocked {
        fn status_code(&self) -> StatusCode {
            StatusCode::from_u16(self.reason().status()).unwrap_or(StatusCode::TOO_MANY_REQUESTS)
        }

        fn error_response(&self) -> HttpResponse {
            let mut response = HttpResponse::build(self.status_code())
                .insert_header(ContentType::json())
                .insert_header((RETRY_AFTER, self.retry_after_secs()))
                .body(self.body(self.reason().status()).to_json());
            response.extensions_mut().insert(self.clone());
            response
        }
    }

    impl<E: ResponseError> ResponseError for CallError<E> {
        fn status_code(&self) -> StatusCode {
            match self {
                Self::Blocked(blocked) => blocked.status_code(),
                Self::Failed(error) => error.status_code(),
                Self::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            }
        }

        fn error_response(&self) -> HttpResponse {
            match self {
                Self::Blocked(blocked) => blocked.error_response(),
                Self::Failed(error) => error.error_response(),
                Self::TimedOut(_) => HttpResponse::new(self.status_code()),
            }
        }
    }
}
