//! Recorded calls, one JSON object a line, read as they are needed.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use sentinel_core::rules::{ErrorKind, KeySource};
use sentinel_core::{Caller, Key, Outcome, Request};
use serde::Deserialize;

use crate::field::Field;

const MAX_LINE_BYTES: usize = 1 << 20;

/// A stream of calls in time order.
#[derive(Debug)]
pub struct Trace<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    number: usize,
}

/// A line of a trace that cannot be replayed.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct TraceError {
    line: usize,
    message: String,
}

impl TraceError {
    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }
}

/// One line. What is wrong with a value is found when it is used, where its name is known.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub(crate) struct TracedCall<'a> {
    pub(crate) t: Field<'a>,
    pub(crate) resource: Field<'a>,
    pub(crate) rt: Field<'a>,
    pub(crate) error: Field<'a>,
    pub(crate) origin: Field<'a>,
    pub(crate) entrance: Field<'a>,
    pub(crate) args: Field<'a>,
    pub(crate) count: Field<'a>,
    pub(crate) inbound: Field<'a>,
    pub(crate) prioritized: Field<'a>,
    pub(crate) method: Field<'a>,
    pub(crate) path: Field<'a>,
    pub(crate) keys: Option<HashMap<KeySource, Field<'a>>>,
}

impl TracedCall<'_> {
    pub(crate) fn outcome(&self) -> Result<Outcome, String> {
        match &self.error {
            Field::Text(kind) if let Ok(kind) = kind.parse() => Ok(match kind {
                ErrorKind::Timeout => Outcome::TimedOut,
                ErrorKind::Connection => Outcome::Unreachable,
            }),
            flag => match flag.flag("error") {
                Ok(failed) => Ok(if failed { Outcome::Failure } else { Outcome::Success }),
                Err(rule) => Err(format!(r#"{rule}, or "timeout" or "connection""#)),
            },
        }
    }

    /// A checked caller, if the call has attributes.
    pub(crate) fn caller(&self) -> Option<Caller> {
        let mut caller = None::<Caller>;
        for (source, value) in self.keys.iter().flatten() {
            let KeySource::Attribute(name) = source else { continue };
            let attributes = &mut caller.get_or_insert_default().attributes;
            value.values(&mut |value| drop(attributes.insert(name.clone(), value.into())));
        }
        caller
    }
}

impl<R: Read> Trace<R> {
    /// Reads calls from `reader`, which need not be buffered.
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(1 << 16, reader), line: Vec::new(), number: 0 }
    }

    /// Whether the next call has yet to arrive, so that this is the time to flush output.
    pub fn is_drained(&self) -> bool {
        self.reader.buffer().is_empty()
    }

    /// Gives the next call to `replay`, or returns `None` at the end.
    pub(crate) fn with_next<T>(
        &mut self,
        replay: impl FnOnce(&TracedCall<'_>) -> Result<T, String>,
    ) -> Result<Option<T>, TraceError> {
        let replayed = self.advance().and_then(|has_line| {
            has_line.then(|| parse(content(&self.line)).and_then(|call| replay(&call))).transpose()
        });
        replayed.map_err(|message| TraceError { line: self.number, message })
    }

    /// Moves on to the next line that is not blank, if there is one.
    fn advance(&mut self) -> Result<bool, String> {
        loop {
            self.line.clear();
            self.number += 1;
            let mut bounded = (&mut self.reader).take(MAX_LINE_BYTES as u64 + 1);
            match bounded.read_until(b'\n', &mut self.line).map_err(|error| error.to_string())? {
                0 => return Ok(false),
                length if length > MAX_LINE_BYTES => return Err("is longer than 1 MiB".into()),
                _ if content(&self.line).is_empty() => {}
                _ => return Ok(true),
            }
        }
    }
}

fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

fn parse(line: &[u8]) -> Result<TracedCall<'_>, String> {
    let line = str::from_utf8(line).map_err(|_| "is not UTF-8 text; save the file as UTF-8")?;
    if !(line.starts_with('{') && line.ends_with('}')) {
        return Err("is not a call: a trace has one whole JSON object on each line".into());
    }
    serde_json::from_str(line).map_err(|error| {
        let lead = if error.is_data() { "" } else { "is not one JSON object: " };
        format!("{lead}{error}").replace("at line 1 column", "at column")
    })
}

/// What a traced call says of its HTTP request.
pub(crate) struct TracedRequest<'a> {
    pub(crate) method: Option<&'a str>,
    pub(crate) path: Option<&'a str>,
    pub(crate) keys: Option<&'a HashMap<KeySource, Field<'a>>>,
}

impl Request for TracedRequest<'_> {
    fn key(&self, source: &KeySource, found: &mut dyn FnMut(&str)) {
        let Some(field) = self.keys.and_then(|keys| keys.get(source)) else { return };
        field.values(&mut |value| match source {
            KeySource::Host => found(&value.to_ascii_lowercase()),
            _ => found(value),
        });
    }

    fn method(&self) -> Option<&str> {
        self.method
    }

    fn path(&self) -> Option<&str> {
        self.path.and_then(|path| path.split('?').next())
    }
}
