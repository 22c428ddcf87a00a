use std::borrow::Cow;

use bytes::{Buf, BufMut};
use sentinel_core::Key;

use super::{FLOW, FrameError, PARAM, PING, put_frame};

/// What a client sends.
#[derive(Clone, Debug, PartialEq)]
pub struct Request<'a> {
    /// The number that the response will carry.
    pub xid: i32,
    /// What is asked.
    pub ask: Ask<'a>,
}

/// The body of a [`Request`].
#[derive(Clone, Debug, PartialEq)]
pub enum Ask<'a> {
    /// Counts the connection as a node of a namespace.
    Ping {
        /// The namespace, which in Java is the application's name.
        namespace: Cow<'a, str>,
    },
    /// Tokens of a flow rule, all or none.
    Flow {
        /// The rule.
        id: i64,
        /// How many.
        count: i32,
        /// Whether the call would rather wait than be refused.
        prioritized: bool,
    },
    /// Tokens of a hot-parameter rule for each of some values, all or none.
    Param {
        /// The rule.
        id: i64,
        /// How many for each value.
        count: i32,
        /// The values.
        values: Vec<Value<'a>>,
    },
}

/// A hot parameter, by its Java type. As a [`Key`] it is its text, whatever the type.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the variants are Java's types")]
pub enum Value<'a> {
    Int(i32),
    Long(i64),
    Byte(i8),
    Double(f64),
    Float(f32),
    Short(i16),
    Boolean(bool),
    String(Cow<'a, str>),
}

impl<'a> Request<'a> {
    /// Reads a frame's payload. What it allocates is bounded by the payload's size.
    pub fn decode(mut payload: &'a [u8]) -> Result<Self, FrameError> {
        let body = &mut payload;
        let xid = body.try_get_i32()?;
        let ask = match body.try_get_u8()? {
            PING => Ask::Ping { namespace: text(body)? },
            FLOW => Ask::Flow {
                id: body.try_get_i64()?,
                count: body.try_get_i32()?,
                prioritized: body.first().is_some_and(|&flag| flag != 0),
            },
            PARAM => {
                let (id, count, length) =
                    (body.try_get_i64()?, body.try_get_i32()?, body.try_get_u32()?);
                let values = (0..length).map(|_| Value::decode(body));
                Ask::Param { id, count, values: values.collect::<Result<_, _>>()? }
            }
            other => return Err(FrameError::UnknownType(other)),
        };
        Ok(Self { xid, ask })
    }

    /// Appends the frame, unless its text makes it too long.
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<(), FrameError> {
        put_frame(out, |out| {
            out.put_i32(self.xid);
            match &self.ask {
                Ask::Ping { namespace } => put_text(out, PING, namespace),
                Ask::Flow { id, count, prioritized } => {
                    put_tagged(out, FLOW, &id.to_be_bytes());
                    out.put_i32(*count);
                    out.put_u8(u8::from(*prioritized));
                }
                Ask::Param { id, count, values } => {
                    put_tagged(out, PARAM, &id.to_be_bytes());
                    out.put_i32(*count);
                    out.put_u32(values.len() as u32);
                    values.iter().for_each(|value| value.encode(out));
                }
            }
        })
    }
}

impl<'a> Value<'a> {
    fn decode(body: &mut &'a [u8]) -> Result<Self, FrameError> {
        Ok(match body.try_get_u8()? {
            0 => Self::Int(body.try_get_i32()?),
            1 => Self::Long(body.try_get_i64()?),
            2 => Self::Byte(body.try_get_i8()?),
            3 => Self::Double(body.try_get_f64()?),
            4 => Self::Float(body.try_get_f32()?),
            5 => Self::Short(body.try_get_i16()?),
            6 => Self::Boolean(body.try_get_u8()? != 0),
            7 => Self::String(text(body)?),
            other => return Err(FrameError::UnknownValue(other)),
        })
    }

    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Int(number) => put_tagged(out, 0, &number.to_be_bytes()),
            Self::Long(number) => put_tagged(out, 1, &number.to_be_bytes()),
            Self::Byte(number) => put_tagged(out, 2, &number.to_be_bytes()),
            Self::Double(number) => put_tagged(out, 3, &number.to_be_bytes()),
            Self::Float(number) => put_tagged(out, 4, &number.to_be_bytes()),
            Self::Short(number) => put_tagged(out, 5, &number.to_be_bytes()),
            Self::Boolean(flag) => put_tagged(out, 6, &[u8::from(*flag)]),
            Self::String(text) => put_text(out, 7, text),
        }
    }
}

impl Key for Value<'_> {
    fn values(&self, found: &mut dyn FnMut(&str)) {
        match self {
            Self::Int(number) => number.values(found),
            Self::Long(number) => number.values(found),
            Self::Byte(number) => number.values(found),
            Self::Double(number) => number.values(found),
            Self::Float(number) => number.values(found),
            Self::Short(number) => number.values(found),
            Self::Boolean(flag) => flag.values(found),
            Self::String(text) => found(text),
        }
    }
}

/// Java writes in its platform's charset, so bytes that are not UTF-8 are no fault in the frame.
fn text<'a>(body: &mut &'a [u8]) -> Result<Cow<'a, str>, FrameError> {
    let length = body.try_get_u32()? as usize;
    body.split_off(..length).map(String::from_utf8_lossy).ok_or(FrameError::Truncated)
}

fn put_text(out: &mut Vec<u8>, tag: u8, text: &str) {
    put_tagged(out, tag, &(text.len() as u32).to_be_bytes());
    out.put_slice(text.as_bytes());
}

fn put_tagged(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.put_u8(tag);
    out.put_slice(bytes);
}
