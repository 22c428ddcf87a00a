//! A record of every decision, written off the request path.
//!
//! ```no_run
//! use sentinel_access::Access;
//! use sentinel_access::audit::{Audit, JsonLines};
//!
//! # let sentinel = sentinel_core::Sentinel::new();
//! let audit = Audit::new(JsonLines::append("audit.jsonl")?)?;
//! let access = Access::builder(&sentinel).audit(&audit).build();
//! // Serve, and then:
//! let counts = audit.close(std::time::Duration::from_secs(10));
//! assert_eq!(counts.lost, 0);
//! # Ok::<(), std::io::Error>(())
//! ```

mod json_lines;
#[cfg(feature = "kafka")]
mod kafka;
mod spool;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fmt, io, thread};

#[cfg(feature = "kafka")]
pub use rdkafka;
use sentinel_http::RequestId;
use serde::{Serialize, Serializer, ser};

pub use self::json_lines::JsonLines;
#[cfg(feature = "kafka")]
pub use self::kafka::Kafka;
pub(crate) use self::spool::Spool;
use crate::BoxError;

const DEFAULT_CAPACITY: usize = 100_000;
const PATIENCE_ON_DROP: Duration = Duration::from_secs(5);

/// One decision. Nothing in it comes from a key, a raw path or a query.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Record {
    /// When it was made. It is written in UTC, to the millisecond.
    #[serde(serialize_with = "rfc3339")]
    pub time: SystemTime,
    /// The app, if the key was recognised.
    pub caller: Option<String>,
    /// The client's address, if the server tells it.
    pub address: Option<IpAddr>,
    /// The method and the route, such as `GET /users/{id}`.
    pub operation: String,
    /// `allowed`, `withheld`, or the [cause](crate::Cause::as_str) of a refusal.
    pub decision: &'static str,
    /// The request's `X-Request-Id`.
    #[serde(serialize_with = "text")]
    pub request_id: RequestId,
}

fn rfc3339<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
    let time = jiff::Timestamp::try_from(*time).map_err(ser::Error::custom)?;
    to.collect_str(&format_args!("{time:.3}"))
}

fn text<S: Serializer>(id: &RequestId, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(id.as_str())
}

/// Where records go. It runs on the audit's own thread, and may block.
pub trait Sink: Send + 'static {
    /// Stores the records. After an error, those still in the list are offered again, so take
    /// out any that did get stored.
    fn write(&mut self, records: &mut Vec<Record>) -> Result<(), BoxError>;
}

/// What has become of the records so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// The sink has stored them.
    pub written: u64,
    /// They wait in the spool.
    pub waiting: u64,
    /// The spool was full, or closed before the sink confirmed them.
    pub lost: u64,
}

/// A bounded spool, and the thread that empties it into a [`Sink`].
///
/// Keep it until the server has stopped. Dropping it [closes](Self::close) it within 5 seconds.
#[must_use = "dropping the audit closes it"]
pub struct Audit(Arc<Spool>);

impl Audit {
    /// An audit whose spool holds 100,000 records. It fails if no thread can be started.
    pub fn new(sink: impl Sink) -> io::Result<Self> {
        Self::with_capacity(sink, DEFAULT_CAPACITY)
    }

    /// An audit whose spool holds this many records, at some 250 bytes each.
    pub fn with_capacity(sink: impl Sink, capacity: usize) -> io::Result<Self> {
        let spool = Arc::new(Spool::new(capacity));
        let own = spool.clone();
        thread::Builder::new().name("sentinel-audit".into()).spawn(move || own.drain_into(sink))?;
        Ok(Self(spool))
    }

    /// The counts so far.
    pub fn counts(&self) -> Counts {
        self.0.counts()
    }

    /// Blocks until the spool is empty, for at most `patience`. What is left then counts as lost,
    /// as do later records. Any loss is logged.
    pub fn close(&self, patience: Duration) -> Counts {
        self.0.close(patience)
    }

    pub(crate) fn spool(&self) -> Arc<Spool> {
        self.0.clone()
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        self.close(PATIENCE_ON_DROP);
    }
}

impl fmt::Debug for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Audit").field(&self.counts()).finish()
    }
}
