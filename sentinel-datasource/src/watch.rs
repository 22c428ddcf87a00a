//! The handle on running sources, and how an app starts from them.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch::{Receiver, Sender},
    task::JoinSet,
    time::{Instant, timeout},
};
use tracing::{error, warn};

use crate::{
    Error, ErrorKind, Refusal, Sources, Status, Update,
    follow::Follower,
    rules::Loading,
    sources::{Feed, Need},
    update::Apply,
};

/// How long a silent source holds up an app that did not ask to wait.
const FIRST_ANSWER: Duration = Duration::from_secs(3);

/// Follows documents that are not rules, with the start, retries, snapshots and status of
/// [`watch`](crate::watch).
///
/// `apply` gets each new version on a thread where it may block. It either puts the whole of it in
/// force and returns the number of entries, or changes nothing and refuses it. One source's
/// versions come one at a time, in order. A call that has begun may outlast the handle.
///
/// ```no_run
/// # async fn run() -> Result<(), sentinel_datasource::Error> {
/// use std::net::IpAddr;
///
/// let (sender, banned) = tokio::sync::watch::channel(Vec::new());
/// let _watch = sentinel_datasource::watch_with("banned.json", move |update| {
///     let addresses: Vec<IpAddr> = serde_json::from_str(update.text)?;
///     let count = addresses.len();
///     sender.send_replace(addresses);
///     Ok(count)
/// })
/// .await?;
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// A bad address, a missing or refused file, refused credentials, or a wait that ran out.
pub async fn watch_with(
    sources: impl Into<Sources>,
    apply: impl Fn(Update<'_>) -> Result<usize, Refusal> + Send + Sync + 'static,
) -> Result<Watch, Error> {
    let feeds = sources.into().into_feeds()?;
    let starts: Vec<_> = feeds.iter().map(|feed| (feed.need, feed.wait)).collect();
    let watch = Watch::spawn(feeds, &(Arc::new(apply) as Apply));
    let began = Instant::now();
    for (row, (need, wait)) in starts.into_iter().enumerate() {
        watch.start(row, need, wait, began).await?;
    }
    watch.announce();
    Ok(watch)
}

/// Running sources. Dropping it stops them; what they last gave stays in force.
#[derive(Debug)]
#[must_use = "dropping the handle stops the updates; keep it, as in `let _watch = ...`"]
pub struct Watch {
    rules: Option<Loading>,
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

    /// Stops the sources and takes their rules out of force. After [`watch_with`] it only stops.
    pub fn unload(self) {
        if let Some(rules) = self.rules {
            rules.undo();
        }
    }

    pub(crate) fn holding(self, rules: Loading) -> Self {
        Self { rules: Some(rules), ..self }
    }

    fn spawn(feeds: Vec<Feed>, apply: &Apply) -> Self {
        let board = Sender::new(Vec::new());
        let mut tasks = JoinSet::new();
        for feed in feeds {
            tasks.spawn(Follower::new(feed, apply.clone(), board.clone()).run());
        }
        Self { rules: None, board, _tasks: tasks }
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
        until(wait.unwrap_or_default(), Status::is_settled).await;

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
                warn!(source, "starting from the snapshot until the source gives a good version");
            } else if !status.is_ready() {
                error!(source, "STARTING WITHOUT THIS SOURCE: nothing from it is in force yet");
            }
        }
        if !statuses.is_empty() && statuses.iter().all(|s| s.is_ready() && s.version == 0) {
            let sources: Vec<_> = statuses.iter().map(|status| &status.source).collect();
            warn!(?sources, "starting with nothing in force: none of these documents exists yet");
        }
    }
}
