//! Callers that the document does not list, behind a cache.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use quick_cache::sync::Cache;
use sentinel_core::Caller;
use tokio::sync::{Semaphore, SetOnce};
use tokio::time::timeout;

use crate::{Answer, BoxError, KeyHash, LookUp};

/// Looks up the keys that the document does not have, as in a database. It never sees a key.
///
/// ```
/// use sentinel_access::{App, BoxError, Directory, KeyHash};
///
/// struct Partners;
///
/// impl Directory for Partners {
///     async fn find(&self, key: KeyHash) -> Result<Option<App>, BoxError> {
///         let is_known = key == KeyHash::of("the partner's key");
///         Ok(is_known.then(|| App::new("partner").role("reader").attribute("level", "gold")))
///     }
/// }
/// ```
pub trait Directory: Send + Sync + 'static {
    /// The app that has this key, if any. An error refuses the calls that wait for the answer.
    fn find(&self, key: KeyHash) -> impl Future<Output = Result<Option<App>, BoxError>> + Send;
}

/// An app that a [`Directory`] found.
#[derive(Clone, Debug)]
#[must_use]
pub struct App {
    pub(crate) caller: Arc<Caller>,
    pub(crate) roles: Vec<String>,
    pub(crate) expires: Option<Duration>,
}

impl App {
    /// An app with no roles.
    pub fn new(id: impl Into<String>) -> Self {
        let caller = Caller { id: id.into(), ..Caller::default() }.into();
        Self { caller, roles: Vec::new(), expires: None }
    }

    /// Gives it a role of the document. One that the document lacks grants nothing.
    pub fn role(mut self, role: impl Into<String>) -> Self {
        self.roles.push(role.into());
        self
    }

    /// Gives it what policies know as `attr:NAME`.
    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.caller).attributes.insert(name.into(), value.into());
        self
    }

    /// Ends the key's life at this time, even while it is cached.
    pub fn expires(self, at: SystemTime) -> Self {
        Self {
            expires: Some(at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()),
            ..self
        }
    }
}

/// How the answers of a [`Directory`] are kept. A failure never is.
#[derive(Clone, Copy, Debug)]
pub struct CacheOptions {
    /// How many answers are kept: 10,000.
    pub capacity: usize,
    /// How long an app is kept: 5 minutes.
    pub keep_found: Duration,
    /// How long it is kept that no app has a key: 10 seconds.
    pub keep_unknown: Duration,
    /// How many look-ups run at once: 64. Others queue.
    pub concurrency: usize,
    /// How long a look-up may queue and run: 2 seconds.
    pub timeout: Duration,
}

impl Default for CacheOptions {
    fn default() -> Self {
        Self {
            capacity: 10_000,
            keep_found: Duration::from_mins(5),
            keep_unknown: Duration::from_secs(10),
            concurrency: 64,
            timeout: Duration::from_secs(2),
        }
    }
}

/// Which cached answers of a [`Directory`] are out of date.
#[derive(Clone, Copy, Debug)]
pub enum Stale<'a> {
    /// The one for this key.
    Key(KeyHash),
    /// Those for every key of the app with this id.
    App(&'a str),
    /// All.
    All,
}

type Finding = Pin<Box<dyn Future<Output = Result<Option<App>, BoxError>> + Send>>;

pub(crate) struct CachedDirectory {
    find: Box<dyn Fn(KeyHash) -> Finding + Send + Sync>,
    cache: Cache<KeyHash, Arc<Inquiry>>,
    options: CacheOptions,
}

/// One look-up. It is cached from its start, which is what merges concurrent ones, and what lets
/// an invalidation reach an answer that is still on its way.
struct Inquiry {
    began: Duration,
    answer: SetOnce<Answer>,
}

/// The directory's word on a key.
#[derive(Clone, Debug)]
pub(crate) enum Word {
    Found(Arc<App>),
    Unknown,
    Failed,
}

impl CachedDirectory {
    pub(crate) fn new(directory: impl Directory, options: CacheOptions) -> Self {
        let turns = Semaphore::new(options.concurrency.clamp(1, Semaphore::MAX_PERMITS));
        let shared = Arc::new((directory, turns));
        let find = move |key| -> Finding {
            let shared = shared.clone();
            Box::pin(async move {
                let (directory, turns) = &*shared;
                let _turn = turns.acquire().await?;
                directory.find(key).await
            })
        };
        Self { find: Box::new(find), cache: Cache::new(options.capacity), options }
    }

    /// The cached answer, or else the look-up to wait for.
    pub(crate) fn ask(&self, key: KeyHash, now: Duration) -> Result<Answer, LookUp> {
        let is_fresh = |inquiry: &Arc<Inquiry>| self.is_fresh(inquiry, now);
        let inquiry = self.cache.get(&key).filter(is_fresh).unwrap_or_else(|| {
            self.cache.remove_if(&key, |inquiry| !is_fresh(inquiry));
            let start = || Ok::<_, Infallible>(self.start(key, now));
            let Ok(inquiry) = self.cache.get_or_insert_with(&key, start);
            inquiry
        });
        let limit = self.options.timeout;
        inquiry.answer.get().cloned().ok_or_else(|| -> LookUp {
            // The look-up has its own time limit, but it can panic.
            Box::pin(async move {
                let answer = timeout(limit, inquiry.answer.wait()).await;
                answer.cloned().unwrap_or(Answer(Word::Failed))
            })
        })
    }

    fn is_fresh(&self, inquiry: &Inquiry, now: Duration) -> bool {
        let life = match inquiry.answer.get() {
            None => self.options.timeout,
            Some(Answer(Word::Found(_))) => self.options.keep_found,
            Some(Answer(Word::Unknown)) => self.options.keep_unknown,
            Some(Answer(Word::Failed)) => Duration::ZERO,
        };
        now.saturating_sub(inquiry.began) < life
    }

    /// Runs on a task of its own, so that a client that hangs up does not fail the others.
    fn start(&self, key: KeyHash, now: Duration) -> Arc<Inquiry> {
        let inquiry = Arc::new(Inquiry { began: now, answer: SetOnce::new() });
        let (own, finding, limit) = (inquiry.clone(), (self.find)(key), self.options.timeout);
        tokio::spawn(async move {
            let found = timeout(limit, finding).await.unwrap_or_else(|late| Err(late.into()));
            let word = match found {
                Ok(Some(app)) if app.caller.id.is_empty() => failed(&"it gave an app with no id"),
                Ok(Some(app)) => Word::Found(app.into()),
                Ok(None) => Word::Unknown,
                Err(error) => failed(&error),
            };
            own.answer.set(Answer(word))
        });
        inquiry
    }

    pub(crate) fn invalidate(&self, stale: Stale<'_>) {
        match stale {
            Stale::Key(key) => drop(self.cache.remove(&key)),
            Stale::App(id) => self.cache.retain(|_, inquiry| {
                matches!(inquiry.answer.get(), Some(Answer(Word::Found(app))) if app.caller.id != id)
            }),
            Stale::All => self.cache.clear(),
        }
    }
}

fn failed(error: &dyn std::fmt::Display) -> Word {
    tracing::error!(%error, "the directory failed, so the call is refused");
    Word::Failed
}
