//! The responses that are made up rather than fetched.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderName, HeaderValue, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use sentinel_core::rules::FixedResponse;
use sentinel_core::{Blocked, ErrorBody};

use super::{Reply, Trouble};
use crate::rejection::{DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, UNAVAILABLE};
use crate::{Ending, RequestId};

/// What `grpc-message` escapes, apart from all that is not ASCII.
const GRPC_ESCAPES: &AsciiSet = &CONTROLS.add(b'%');
const JSON: &str = "application/json";

pub(crate) fn timed_out(resource: &str, grpc: bool) -> Reply {
    const TEXT: &str = "Timed out";
    if grpc {
        return grpc_error(DEADLINE_EXCEEDED, TEXT);
    }
    error(ErrorBody { code: 504, msg: TEXT, reason: "timeout", resource, ..ErrorBody::default() })
}

pub(super) fn fixed(fixed: &FixedResponse, trouble: &Trouble) -> Reply {
    let kind = if fixed.json.is_some() { JSON } else { "text/plain; charset=utf-8" };
    let mut reply = reply(fixed.status.unwrap_or(200) as u16, kind, fixed.content());
    if let (Trouble::Blocked(blocked), 429 | 503) = (trouble, reply.status().as_u16()) {
        reply.headers_mut().insert(RETRY_AFTER, blocked.retry_after_secs().into());
    }
    for (name, value) in &fixed.headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.try_into()) {
            reply.headers_mut().insert(name, value);
        }
    }
    reply
}

/// The usual error for this trouble, with the operator's text and the request's id.
pub(super) fn message(
    text: &str,
    id: &RequestId,
    resource: &str,
    trouble: &Trouble,
    status: u16,
    grpc: bool,
) -> Reply {
    let (reason, code, blocked) = match trouble {
        Trouble::Blocked(it) => (it.reason().as_str(), RESOURCE_EXHAUSTED, Some(it)),
        Trouble::Failed(Ending::Grpc(code @ 1..)) => ("failure", u64::from(*code), None),
        Trouble::Failed(_) => ("failure", UNAVAILABLE, None),
        Trouble::TimedOut => ("timeout", DEADLINE_EXCEEDED, None),
    };
    let rule = blocked.map(Blocked::rule);
    tracing::debug!(request_id = %id, resource, reason, rule, "answered with a fallback's message");
    let mut reply = if grpc {
        grpc_error(code, text)
    } else {
        let (retry_after_ms, request_id) =
            (blocked.map(Blocked::retry_after_ms), Some(id.as_str()));
        error(ErrorBody { code: status, msg: text, reason, resource, retry_after_ms, request_id })
    };
    let headers = reply.headers_mut();
    headers.extend(id.as_str().parse().map(|id| (HeaderName::from_static(RequestId::HEADER), id)));
    match blocked {
        Some(it) if grpc => headers.insert("grpc-retry-pushback-ms", it.retry_after_ms().into()),
        Some(it) => headers.insert(RETRY_AFTER, it.retry_after_secs().into()),
        None => None,
    };
    reply
}

fn error(body: ErrorBody<'_>) -> Reply {
    reply(body.code, JSON, body.to_json())
}

fn grpc_error(code: u64, text: &str) -> Reply {
    let mut reply = reply(200, "application/grpc", String::new());
    reply.headers_mut().insert("grpc-status", code.into());
    let text = utf8_percent_encode(text, GRPC_ESCAPES).to_string().parse();
    reply.headers_mut().extend(text.map(|text| (HeaderName::from_static("grpc-message"), text)));
    reply
}

fn reply(status: u16, kind: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Reply::new(body.into());
    *reply.status_mut() = status.try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    // A cache further out would go on serving it after the trouble has ended.
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    reply
}
