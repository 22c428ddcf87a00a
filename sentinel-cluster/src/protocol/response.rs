use bytes::{Buf, BufMut};

use super::{FLOW, FrameError, PARAM, PING, put_frame};

/// What a server sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Response {
    /// The number of the request.
    pub xid: i32,
    /// The answer.
    pub reply: Reply,
}

/// The body of a [`Response`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// To a ping.
    Ping {
        /// Whether the ping was accepted.
        code: Code,
        /// If so, how many nodes the namespace has.
        nodes: Option<i32>,
    },
    /// To a flow request.
    Flow(Verdict),
    /// To a hot-parameter request.
    Param(Verdict),
}

/// The answer to a request for tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// Whether they are granted.
    pub code: Code,
    /// How many are left. With a refusal Java's server always says 0.
    pub remaining: i32,
    /// How long to wait. With a refusal this server says when more are due, and Java's says 0.
    pub wait_ms: i32,
}

/// A response's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub i8);

impl Code {
    /// Granted.
    pub const OK: Self = Self(0);
    /// Refused by the rule.
    pub const BLOCKED: Self = Self(1);
    /// Granted, for after the wait.
    pub const SHOULD_WAIT: Self = Self(2);
    /// The server has no such rule.
    pub const NO_RULE: Self = Self(3);
    /// The server cannot decide.
    pub const FAIL: Self = Self(-1);
    /// The server takes no more requests for now.
    pub const TOO_MANY_REQUESTS: Self = Self(-2);
    /// The id or the count is not positive.
    pub const BAD_REQUEST: Self = Self(-4);
}

impl From<Code> for Verdict {
    fn from(code: Code) -> Self {
        Self { code, remaining: 0, wait_ms: 0 }
    }
}

impl Response {
    /// Reads a frame's payload.
    pub fn decode(mut payload: &[u8]) -> Result<Self, FrameError> {
        let (xid, kind) = (payload.try_get_i32()?, payload.try_get_u8()?);
        let code = Code(payload.try_get_i8()?);
        let verdict = |mut body: &[u8]| match body {
            [] => Ok::<_, FrameError>(Verdict::from(code)),
            _ => Ok(Verdict { code, remaining: body.try_get_i32()?, wait_ms: body.try_get_i32()? }),
        };
        let reply = match (kind, payload) {
            (PING, []) => Reply::Ping { code, nodes: None },
            // Java's older servers count in one byte.
            (PING, &[nodes]) => Reply::Ping { code, nodes: Some(nodes.into()) },
            (PING, _) => Reply::Ping { code, nodes: Some(payload.try_get_i32()?) },
            (FLOW, _) => Reply::Flow(verdict(payload)?),
            (PARAM, _) => Reply::Param(verdict(payload)?),
            _ => return Err(FrameError::UnknownType(kind)),
        };
        Ok(Self { xid, reply })
    }

    /// Appends the frame.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let tokens = |kind, it: Verdict| (kind, it.code, [Some(it.remaining), Some(it.wait_ms)]);
        let (kind, code, numbers) = match self.reply {
            Reply::Ping { code, nodes } => (PING, code, [nodes, None]),
            Reply::Flow(verdict) => tokens(FLOW, verdict),
            Reply::Param(verdict) => tokens(PARAM, verdict),
        };
        let written = put_frame(out, |out| {
            out.put_i32(self.xid);
            out.put_u8(kind);
            out.put_i8(code.0);
            numbers.into_iter().flatten().for_each(|number| out.put_i32(number));
        });
        written.expect("a response is a few numbers");
    }
}
