//! The one loop behind every source: fetch, apply, save, report, wait.
//!
//! It knows nothing of rules. What a document means is up to the [`Apply`] that it is given.

use std::sync::Arc;

use sentinel_core::rules::RuleError;
use tokio::{sync::watch, time::sleep};
use tracing::{error, info, warn};

use crate::{
    Document, Error, ErrorKind, Status,
    backoff::Backoff,
    disk::blocking,
    snapshot::Snapshot,
    sources::{Feed, Need},
    status::wall_clock,
    update::{self, Apply},
};

pub(crate) struct Follower {
    feed: Feed,
    apply: Apply,
    snapshot: Option<Snapshot>,
    /// The last text tried and how that went, so that no text is parsed twice running.
    tried: Option<(Arc<str>, Result<(), Error>)>,
    /// The text that the snapshot is known to hold.
    saved: Option<Arc<str>>,
    status: Status,
    board: watch::Sender<Vec<Status>>,
    row: usize,
}

impl Follower {
    /// Adds a row for the feed to `board`.
    pub(crate) fn new(feed: Feed, apply: Apply, board: watch::Sender<Vec<Status>>) -> Self {
        let status = Status { source: feed.name.clone(), ..Status::default() };
        let row = board.borrow().len();
        board.send_modify(|rows| rows.push(status.clone()));
        let snapshot = feed.snapshot_dir.as_ref().map(|dir| Snapshot::new(dir, &feed.name));
        Self { feed, apply, snapshot, tried: None, saved: None, status, board, row }
    }

    pub(crate) async fn run(mut self) {
        self.restore().await;
        let mut backoff = Backoff::new(self.feed.max_backoff);
        loop {
            let outcome = self.refresh().await;
            let answered = outcome.as_ref().err().is_none_or(|error| {
                matches!(error.kind(), ErrorKind::Missing | ErrorKind::Invalid)
            });
            self.report(outcome);
            if answered {
                backoff.reset();
                self.feed.source.changed().await;
            } else {
                sleep(backoff.next_pause()).await;
            }
        }
    }

    async fn restore(&mut self) {
        let Some(snapshot) = &self.snapshot else { return };
        let restored = match snapshot.load().await {
            Ok(document) => self.load(&document).await.map(|()| document.text),
            Err(error) => Err(error),
        };
        match restored {
            Ok(text) => {
                self.saved = Some(text);
                self.status.from_snapshot = true;
                self.show_status();
            }
            Err(error) if error.kind() == ErrorKind::Missing => {}
            Err(error) => warn!(source = self.feed.name, "ignoring the snapshot: {error}"),
        }
    }

    async fn refresh(&mut self) -> Result<(), Error> {
        let may_be_missing = self.feed.need == Need::Optional && self.status.version == 0;
        let document = match self.feed.source.fetch().await {
            Err(error) if may_be_missing && error.kind() == ErrorKind::Missing => return Ok(()),
            fetched => fetched?,
        };
        self.load(&document).await?;
        self.status.from_snapshot = false;
        self.status.revision.clone_from(&document.revision);
        self.save(document).await;
        Ok(())
    }

    async fn load(&mut self, document: &Document) -> Result<(), Error> {
        if let Some((text, outcome)) = &self.tried
            && *text == document.text
        {
            return outcome.clone();
        }
        let (apply, text) = (self.apply.clone(), document.text.clone());
        let (source, syntax) = (self.feed.name.clone(), self.feed.syntax);
        let offer = move || update::offer(&apply, &source, &text, syntax);
        let outcome = blocking(offer).await.map(|rules| {
            self.status.version += 1;
            self.status.rules = rules;
            info!(source = self.feed.name, version = self.status.version, rules, "loaded");
        });
        self.tried = Some((document.text.clone(), outcome.clone()));
        outcome
    }

    async fn save(&mut self, document: Document) {
        let Some(snapshot) = &self.snapshot else { return };
        // A failed save is not repeated at each poll; the next version tries again.
        if self.saved.replace(document.text.clone()).as_ref() != Some(&document.text)
            && let Err(error) = snapshot.save(document).await
        {
            warn!(source = self.feed.name, "the snapshot was not saved: {error}");
        }
    }

    /// Logs only what is new, so that an outage is two lines however long it lasts.
    fn report(&mut self, outcome: Result<(), Error>) {
        let previous = self.status.last_error.take();
        match outcome {
            Ok(()) => {
                if previous.is_some() {
                    info!(source = self.feed.name, "recovered");
                }
                self.status.last_success = Some(wall_clock());
            }
            Err(error) => {
                if previous.is_none_or(|previous| previous.message() != error.message()) {
                    self.log(&error);
                }
                self.status.last_failure = Some(wall_clock());
                self.status.last_error = Some(error.of_source(&self.feed.name));
            }
        }
        self.show_status();
    }

    fn log(&self, error: &Error) {
        let place = error.rule_error();
        error!(
            source = self.feed.name,
            line = place.and_then(RuleError::line),
            rule = place.and_then(RuleError::rule),
            field = place.and_then(RuleError::field),
            error = error.message(),
            "{}",
            if self.status.version > 0 {
                "keeping the last good version"
            } else {
                "nothing loaded"
            },
        );
    }

    fn show_status(&self) {
        self.board.send_modify(|rows| rows[self.row] = self.status.clone());
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.report(Err(Error::unavailable("the source panicked and is no longer followed")));
        }
    }
}
