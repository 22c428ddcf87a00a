//! The handle on running sources, and how an app starts from them.

use std::{sync::Arc, time::Duration};

use parking_lot::RwLock;
use sentinel_core::{Sentinel, rules::Rules};
use tokio::{
    sync::watch::{Receiver, Sender},
    task::JoinSet,
    time::{Instant, timeout},
};
use tracing::{error, warn};

use crate::{
    Error, ErrorKind, Sources, Status,
    follow::{Apply, Follower},
    sources::{Feed, Need},
};

/// How long a silent source holds up an app that did not ask to wait.
const FIRST_ANSWER: Duration = Duration::from_secs(3);

/// Loads rules from `sources` and keeps them current until the handle is dropped.
///
/// It returns once every source has had its first try. A remote source that is down is logged
/// and retried while the app runs; see [`Sources::wait`] and [`Sources::snapshot_dir`] for the
/// alternatives. Later failures keep the last good rules and show in [`Watch::status`].
///
/// ```no_run
/// # async fn run() -> Result<(), sentinel_datasource::Error> {
/// let sentinel = sentinel_core::Sentinel::new();
/// let _watch = sentinel_datasource::watch(&sentinel, ["base.yaml", "flow.json#type=flow"]).await?;
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// A bad address, a missing or bad file, refused credentials, or a wait that ran out. None of
/// these sources' rules are then in force.
pub async fn watch(sentinel: &Sentinel, sources: impl Into<Sources>) -> Result<Watch, Error> {
    let feeds = sources.into().into_feeds()?;
    let starts: Vec<_> = feeds.iter().map(|feed| (feed.need, feed.wait)).collect();
    let watch = Watch::spawn(sentinel, feeds);
    let began = Instant::now();
    for (row, (need, wait)) in starts.into_iter().enumerate() {
        if let Err(error) = watch.start(row, need, wait, began).await {
            watch.unload();
            return Err(error);
        }
    }
    watch.announce();
    Ok(watch)
}

/// Running sources. Dropping it stops them; the rules last loaded stay in force.
#[derive(Debug)]
#[must_use = "dropping the handle stops the updates; keep it, as in `let _watch = ...`"]
pub struct Watch {
    /// Emptied on drop, since a parse that has begun cannot be cancelled.
    target: Arc<RwLock<Option<Sentinel>>>,
    board: Sender<Vec<Status>>,
    _tasks: JoinSet<()>,
}

impl Watch {
    /// The state of each source, in the order given.
    pub fn status(&self) -> Vec<Status> {
        self.board.borrow().clone()
    }

    /// The state after every attempt, for a task that does not own the handle.
    pub fn subscribe(&self) -> Receiver<Vec<Status>> {
        self.board.subscribe()
    }

    /// Waits until the sources' state meets `condition`, and returns that state.
    ///
    /// ```no_run
    /// # async fn run(watch: sentinel_datasource::Watch) {
    /// watch.until(|sources| sources.iter().all(|source| source.version > 0)).await;
    /// # }
    /// ```
    pub async fn until(&self, mut condition: impl FnMut(&[Status]) -> bool) -> Vec<Status> {
        let mut updates = self.subscribe();
        let met = updates.wait_for(|rows| condition(rows)).await;
        met.expect("the handle holds a sender").clone()
    }

    /// Stops the sources and takes their rules out of force.
    pub fn unload(self) {
        let sentinel = self.target.write().take();
        if let Some(sentinel) = sentinel {
            for status in self.status() {
                sentinel.unload(&status.source);
            }
        }
    }

    fn spawn(sentinel: &Sentinel, feeds: Vec<Feed>) -> Self {
        let target = Arc::new(RwLock::new(Some(sentinel.clone())));
        let board = Sender::new(Vec::new());
        let mut tasks = JoinSet::new();
        for feed in feeds {
            let apply = load_rules(&feed, target.clone());
            tasks.spawn(Follower::new(feed, apply, board.clone()).run());
        }
        Self { target, board, _tasks: tasks }
    }

    /// Waits for one source as long as its settings say, and judges whether the app may start.
    async fn start(
        &self,
        row: usize,
        need: Need,
        wait: Option<Duration>,
        began: Instant,
    ) -> Result<(), Error> {
        let first_try = match wait {
            None if need == Need::Required => Duration::MAX,
            _ => FIRST_ANSWER.min(wait.unwrap_or(FIRST_ANSWER)),
        };
        let until = async |limit: Duration, done: fn(&Status) -> bool| {
            let left = limit.saturating_sub(began.elapsed());
            let _ = timeout(left, self.until(|rows| done(&rows[row]))).await;
        };
        until(first_try, Status::is_attempted).await;
        until(wait.unwrap_or_default(), Status::is_ready).await;

        let status = self.board.borrow()[row].clone();
        if status.is_ready() {
            return Ok(());
        }
        let error = status
            .last_error
            .unwrap_or_else(|| Error::unavailable("no answer in time").of_source(&status.source));
        let fatal = need == Need::Required
            || wait.is_some()
            || matches!(error.kind(), ErrorKind::Denied | ErrorKind::Settings);
        if fatal { Err(error) } else { Ok(()) }
    }

    fn announce(&self) {
        let statuses = self.status();
        for status in &statuses {
            let source = &status.source;
            if status.from_snapshot {
                warn!(source, "starting from the snapshot until the source gives good rules");
            } else if !status.is_ready() {
                error!(source, "STARTING WITHOUT THIS SOURCE'S RULES; they apply once it has them");
            }
        }
        if !statuses.is_empty() && statuses.iter().all(|s| s.is_ready() && s.version == 0) {
            let sources: Vec<_> = statuses.iter().map(|status| &status.source).collect();
            warn!(?sources, "starting with no rules: none of these documents exists yet");
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.target.write().take();
    }
}

fn load_rules(feed: &Feed, target: Arc<RwLock<Option<Sentinel>>>) -> Apply {
    let (source, syntax) = (feed.name.clone(), feed.syntax);
    Arc::new(move |text| {
        let rules = Rules::parse(text, syntax)?;
        for warning in rules.warnings() {
            warn!(source, "{warning}");
        }
        let count = rules.len();
        if let Some(sentinel) = &*target.read() {
            sentinel.load_from(&source, rules);
        }
        Ok(count)
    })
}
