//! The trait that every source implements.

use std::{pin::Pin, sync::Arc, time::Duration};

use sentinel_core::rules::Format;

use crate::{Error, ErrorKind};

/// A place that holds one document.
///
/// A source only yields text. [`watch`](crate::watch) calls [`fetch`](Self::fetch) and
/// [`changed`](Self::changed) in turn, and does the parsing, retrying, saving and reporting.
///
/// ```
/// use sentinel_datasource::{Document, Error, Source};
/// use tokio::sync::watch;
///
/// struct Channel(watch::Receiver<String>);
///
/// impl Source for Channel {
///     fn name(&self) -> String {
///         "channel".into()
///     }
///
///     async fn fetch(&mut self) -> Result<Document, Error> {
///         Ok(Document::new(self.0.borrow_and_update().as_str()))
///     }
///
///     async fn changed(&mut self) {
///         if self.0.changed().await.is_err() {
///             std::future::pending().await
///         }
///     }
/// }
/// ```
pub trait Source: Send + 'static {
    /// The name that owns this source's rules. It shows in logs, so it must hold no secret, and
    /// no other source may have it.
    fn name(&self) -> String;

    /// Reads the document as it is now. Returning the same text again costs nothing.
    ///
    /// After a [`Missing`](ErrorKind::Missing) or [`Invalid`](ErrorKind::Invalid) error the next
    /// call waits for [`changed`](Self::changed). Any other error is retried with back-off.
    fn fetch(&mut self) -> impl Future<Output = Result<Document, Error>> + Send;

    /// Waits until the document may differ from the last one fetched.
    fn changed(&mut self) -> impl Future<Output = ()> + Send;

    /// Replaces the document, unchecked. [`publish`](crate::publish) checks the rules first.
    fn store(&mut self, text: &str) -> impl Future<Output = Result<(), Error>> + Send {
        let _ = text;
        async { Err(Error::settings("this kind of source cannot be published to")) }
    }

    /// The document's format, if the source knows it. Otherwise the text decides.
    fn format(&self) -> Option<Format> {
        None
    }

    /// Whether an app must not start without this document, as with a local file.
    fn is_required(&self) -> bool {
        false
    }

    /// The longest pause between attempts while [`fetch`](Self::fetch) fails.
    fn max_backoff(&self) -> Duration {
        Duration::from_secs(30)
    }
}

/// One version of a source's text. Clones share it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub(crate) text: Arc<str>,
    pub(crate) revision: Option<String>,
}

impl Document {
    /// A document with no revision.
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        Self { text: text.into(), revision: None }
    }

    /// Sets what the source calls this version, such as an ETag.
    #[must_use]
    pub fn with_revision(mut self, revision: impl Into<String>) -> Self {
        self.revision = Some(revision.into());
        self
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What the source calls this version.
    pub fn revision(&self) -> Option<&str> {
        self.revision.as_deref()
    }

    pub(crate) fn from_utf8(bytes: &[u8]) -> Result<Self, Error> {
        str::from_utf8(bytes).map(Self::new).map_err(|error| {
            Error::new(ErrorKind::Invalid, format!("the document must be saved as UTF-8: {error}"))
        })
    }
}

pub(crate) fn check_size(bytes: u64, limit: usize) -> Result<(), Error> {
    if bytes <= limit as u64 {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Invalid, format!("the document is over the limit of {limit} bytes")))
}

type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The async part of [`Source`], in a form that can be boxed.
pub(crate) trait DynSource: Send {
    fn fetch(&mut self) -> BoxFuture<'_, Result<Document, Error>>;
    fn changed(&mut self) -> BoxFuture<'_, ()>;
    fn store<'a>(&'a mut self, text: &'a str) -> BoxFuture<'a, Result<(), Error>>;
}

impl<S: Source> DynSource for S {
    fn fetch(&mut self) -> BoxFuture<'_, Result<Document, Error>> {
        Box::pin(Source::fetch(self))
    }

    fn changed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(Source::changed(self))
    }

    fn store<'a>(&'a mut self, text: &'a str) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(Source::store(self, text))
    }
}
