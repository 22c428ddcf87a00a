//! The answer to a blocked request.

use sentinel_core::{Blocked, Reason};

use crate::exchange::Judging;

pub(crate) const DEADLINE_EXCEEDED: u64 = 4;
const PERMISSION_DENIED: u64 = 7;
pub(crate) const RESOURCE_EXHAUSTED: u64 = 8;
pub(crate) const UNAVAILABLE: u64 = 14;

/// A header's value, in a form that each framework converts without parsing. It is printable ASCII.
#[derive(Clone, Debug)]
pub enum HeaderText {
    /// Fixed text.
    Static(&'static str),
    /// A number.
    Number(u64),
    /// Text that was put together.
    Owned(String),
}

impl HeaderText {
    /// Makes the framework's header value, given its constructor for fixed text.
    #[inline]
    pub fn convert<V: From<u64> + TryFrom<String>>(
        self,
        fixed: fn(&'static str) -> V,
    ) -> Option<V> {
        match self {
            Self::Static(text) => Some(fixed(text)),
            Self::Number(number) => Some(number.into()),
            Self::Owned(text) => text.try_into().ok(),
        }
    }
}

/// The default response to a block: JSON, or a gRPC status for a gRPC request.
#[derive(Clone, Debug)]
pub struct Rejection {
    blocked: Blocked,
    status: u16,
    grpc: bool,
}

impl Rejection {
    #[inline]
    pub(crate) fn new(blocked: Blocked, judging: Option<&Judging>, grpc: bool) -> Self {
        let reason = blocked.reason();
        let custom = judging.and_then(|judging| judging.statuses[reason as usize]);
        let status = if grpc { 200 } else { custom.unwrap_or(reason.status()) };
        Self { blocked, status, grpc }
    }

    /// The block, for a handler of the application's own.
    pub fn into_blocked(self) -> Blocked {
        self.blocked
    }

    /// The response's status, from 200 to 599.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// Calls `add` with each of the response's headers, named in lower case.
    #[inline]
    pub fn headers(&self, mut add: impl FnMut(&'static str, HeaderText)) {
        use HeaderText::{Number, Static};
        let reason = self.blocked.reason();
        if !self.grpc {
            add("content-type", Static("application/json"));
            return add("retry-after", Number(self.blocked.retry_after_secs()));
        }
        let code = if reason == Reason::Authority { PERMISSION_DENIED } else { RESOURCE_EXHAUSTED };
        add("content-type", Static("application/grpc"));
        add("grpc-status", Number(code));
        add("grpc-message", Static(reason.message()));
        add("grpc-retry-pushback-ms", Number(self.blocked.retry_after_ms()));
    }

    /// The response's body.
    #[inline]
    pub fn body(&self) -> Vec<u8> {
        if self.grpc { Vec::new() } else { self.blocked.body(self.status).to_json() }
    }
}
