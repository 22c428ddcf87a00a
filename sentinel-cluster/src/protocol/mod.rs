//! Java Sentinel's token protocol, with no socket: bytes in, messages out, and back.
//!
//! A frame is a 16-bit length and a payload, all big-endian. Requests are pipelined, and a
//! response carries its request's `xid`.
//!
//! ```
//! use sentinel_cluster::protocol::{Ask, Request, split_frame};
//!
//! let request = Request { xid: 1, ask: Ask::Flow { id: 111, count: 5, prioritized: false } };
//! let mut wire = Vec::new();
//! request.encode(&mut wire)?;
//!
//! let payload = split_frame(&mut &wire[..])?.expect("a whole frame");
//! assert_eq!(Request::decode(payload)?, request);
//! # Ok::<(), sentinel_cluster::protocol::FrameError>(())
//! ```

mod request;
mod response;

use bytes::{BufMut, TryGetError};

pub use self::request::{Ask, Request, Value};
pub use self::response::{Code, Reply, Response, Verdict};

/// The longest frame in bytes, with its length prefix.
pub const MAX_FRAME: usize = 1024;
/// The port that Java's token server uses.
pub const DEFAULT_PORT: u16 = 18730;

const PREFIX: usize = 2;
const PING: u8 = 0;
const FLOW: u8 = 1;
const PARAM: u8 = 2;

/// Why bytes are not a frame. The stream that they came from cannot be read any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    /// It is longer than [`MAX_FRAME`].
    #[error("a frame of {0} bytes is over the limit of {MAX_FRAME}")]
    TooLong(usize),
    /// It ends inside a field.
    #[error("a frame ends inside a field")]
    Truncated,
    /// It is neither a ping nor about tokens.
    #[error("a frame has the unknown type {0}")]
    UnknownType(u8),
    /// A hot parameter is of no known type.
    #[error("a value has the unknown type {0}")]
    UnknownValue(u8),
}

impl From<TryGetError> for FrameError {
    fn from(_: TryGetError) -> Self {
        Self::Truncated
    }
}

/// Takes the first frame off `input` and returns its payload, or leaves `input` as it is if the
/// frame has not all arrived. A length over the limit is refused at once.
pub fn split_frame<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, FrameError> {
    let Some((prefix, rest)) = input.split_first_chunk() else { return Ok(None) };
    let length = checked(u16::from_be_bytes(*prefix).into())?;
    let Some((payload, rest)) = rest.split_at_checked(length.into()) else { return Ok(None) };
    *input = rest;
    Ok(Some(payload))
}

/// Appends a frame, or nothing if it would be too long.
fn put_frame(out: &mut Vec<u8>, payload: impl FnOnce(&mut Vec<u8>)) -> Result<(), FrameError> {
    let start = out.len();
    out.put_u16(0);
    payload(out);
    let length = checked(out.len() - start - PREFIX).inspect_err(|_| out.truncate(start))?;
    out[start..start + PREFIX].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

fn checked(payload_length: usize) -> Result<u16, FrameError> {
    match PREFIX + payload_length {
        ..=MAX_FRAME => Ok(payload_length as u16),
        length => Err(FrameError::TooLong(length)),
    }
}
