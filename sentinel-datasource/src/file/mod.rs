//! The file source.

mod events;
mod links;

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use sentinel_core::rules::Format;
use tokio::time::Instant;

use self::events::Events;
use crate::{
    Document, Error, Source,
    disk::{self, Readers, blocking},
};

/// How long a file must rest before it is read, in case it is written in several goes.
const SETTLE: Duration = Duration::from_millis(40);
/// A file that has not rested for this long never will: take it between two writes.
const PATIENCE: Duration = Duration::from_millis(120);
const BRIEF_SETTLE: Duration = Duration::from_millis(1);
/// A writer that keeps the file open but is silent for this long is taken to have finished.
const STALLED_WRITER: Duration = Duration::from_secs(5);
/// Network and container mounts may send no events, so the file is also looked at this often.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const LOOK_EVERY_UNWATCHED: Duration = Duration::from_millis(200);

/// A file on disk, followed through renames, deletion and changes of symbolic links.
#[derive(Debug)]
pub struct File {
    path: PathBuf,
    events: Events,
    fetched: Option<Stamp>,
}

impl File {
    /// A relative path is taken from the current directory as it is now.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().into());
        Self { path, events: Events::default(), fetched: None }
    }

    async fn stamp(&self) -> Option<Stamp> {
        let path = self.path.clone();
        blocking(move || Ok(Stamp::of(&path))).await.ok()?
    }

    /// Returns `None` if the file was touched while it settled or was read.
    async fn read_at_rest(&mut self, settle: Duration) -> Option<Result<Document, Error>> {
        // `follow` makes a round trip to the watcher's thread. In this order, a write before the
        // stamp has had its event, and a write after it changes the stamp.
        self.fetched = self.stamp().await;
        self.events.follow(&self.path).await;
        let rest = if self.events.clear().writer_is_open { STALLED_WRITER } else { settle };
        if self.events.happen_within(rest).await {
            return None;
        }
        let path = self.path.clone();
        let document = blocking(move || disk::read(&path)).await;
        (self.stamp().await == self.fetched && !self.events.are_pending()).then_some(document)
    }
}

impl Source for File {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    async fn fetch(&mut self) -> Result<Document, Error> {
        let began = Instant::now();
        loop {
            let settle = if began.elapsed() < PATIENCE { SETTLE } else { BRIEF_SETTLE };
            if let Some(document) = self.read_at_rest(settle).await {
                return document;
            }
        }
    }

    async fn changed(&mut self) {
        let interval = if self.events.are_working() { LOOK_EVERY } else { LOOK_EVERY_UNWATCHED };
        while !self.events.happen_within(interval).await && self.stamp().await == self.fetched {}
    }

    async fn store(&mut self, text: &str) -> Result<(), Error> {
        let (path, text) = (self.path.clone(), text.to_owned());
        blocking(move || disk::write(&path, &text, Readers::Usual)).await
    }

    fn format(&self) -> Option<Format> {
        Format::from_path(&self.path)
    }

    fn is_required(&self) -> bool {
        true
    }

    fn max_backoff(&self) -> Duration {
        LOOK_EVERY_UNWATCHED
    }
}

/// Tells two states of a file apart without reading it.
#[derive(Debug, PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    real_path: PathBuf,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let real_path = fs::canonicalize(path).ok()?;
        let metadata = fs::metadata(&real_path).ok()?;
        Some(Self { len: metadata.len(), modified: metadata.modified().ok(), real_path })
    }
}
