//! The answer to a request that fails the check.

use std::time::Duration;

use sentinel_core::{ErrorBody, Reason};
use sentinel_http::{HeaderText, RequestId};

/// Why a request was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// It has no key, and its route is not public.
    MissingKey,
    /// No app has its key.
    UnknownKey,
    /// Its key has expired.
    ExpiredKey,
    /// No role of its app grants its method and route.
    NotGranted,
    /// An address list keeps its client out.
    Address,
    /// Its client is banned for this much longer.
    Banned(Duration),
    /// No document has loaded yet, or the directory did not answer.
    Unavailable,
}

impl Cause {
    /// The word in an audit record.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::MissingKey => "missing_key",
            Self::UnknownKey => "unknown_key",
            Self::ExpiredKey => "expired_key",
            Self::NotGranted => "not_granted",
            Self::Address => "address",
            Self::Banned(_) => "banned",
            Self::Unavailable => "unavailable",
        }
    }

    /// The HTTP status, the gRPC code and the message. They don't tell that a key was once good.
    fn answer(self) -> (u16, u64, &'static str) {
        match self {
            Self::MissingKey => (401, 16, "An API key is required"),
            Self::UnknownKey | Self::ExpiredKey => (401, 16, "The API key is not valid"),
            Self::NotGranted => (403, 7, "This operation is not granted"),
            Self::Address => (403, 7, "This address is not allowed"),
            Self::Banned(_) => (403, 7, "This address is banned"),
            Self::Unavailable => (503, 14, "Access cannot be checked now"),
        }
    }

    /// Zero where waiting does not help.
    fn retry_after_ms(self) -> u64 {
        match self {
            Self::Banned(left) => left.as_nanos().div_ceil(1_000_000) as u64,
            Self::Unavailable => 1000,
            _ => 0,
        }
    }
}

/// The response to a refused request: JSON in the shape of a block, or a status for gRPC.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub(crate) cause: Cause,
    pub(crate) resource: String,
    pub(crate) request_id: Option<RequestId>,
    pub(crate) grpc: bool,
}

impl Refusal {
    /// Why the request was refused.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// The response's status.
    pub fn status(&self) -> u16 {
        if self.grpc { 200 } else { self.cause.answer().0 }
    }

    /// Calls `add` with each of the response's headers, named in lower case.
    pub fn headers(&self, mut add: impl FnMut(&'static str, HeaderText)) {
        use HeaderText::{Number, Owned, Static};
        let (status, grpc_code, message) = self.cause.answer();
        if let Some(id) = &self.request_id {
            add(RequestId::HEADER, Owned(id.to_string()));
        }
        if self.grpc {
            add("content-type", Static("application/grpc"));
            add("grpc-status", Number(grpc_code));
            return add("grpc-message", Static(message));
        }
        add("content-type", Static("application/json"));
        if status == 401 {
            add("www-authenticate", Static("Bearer"));
        }
        if let wait @ 1.. = self.cause.retry_after_ms() {
            add("retry-after", Number(wait.div_ceil(1000)));
        }
    }

    /// The response's body.
    pub fn body(&self) -> Vec<u8> {
        if self.grpc {
            return Vec::new();
        }
        let ((code, _, msg), reason) = (self.cause.answer(), Reason::Authority.as_str());
        let (resource, retry_after_ms) = (&*self.resource, Some(self.cause.retry_after_ms()));
        ErrorBody { code, msg, reason, resource, retry_after_ms, request_id: None }.to_json()
    }
}
