//! An engine on a fake clock, and the one handler that every route has.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use sentinel_core::{Blocked, Caller, Context, ManualClock, Sentinel};

/// As a status: the handler never answers.
pub(crate) const HANG: u16 = 1;
/// As a status: the handler returns the block of its call to `db`.
pub(crate) const QUERY: u16 = 2;
pub(crate) const SHUT: &str = "limits: [{ rate: 0/s }]";

#[derive(Clone)]
pub(crate) struct Rig {
    pub(crate) sentinel: Sentinel,
    clock: ManualClock,
    status: Arc<AtomicU16>,
    calls: Arc<AtomicUsize>,
    /// The handlers that have not ended hold a clone.
    at_work: Arc<()>,
    last_headers: Arc<Mutex<Vec<(String, String)>>>,
}

pub(crate) struct Page {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) text: String,
}

impl Rig {
    /// One entry for every route, with these fields.
    pub(crate) fn new(fields: &str) -> Self {
        let clock = ManualClock::at(Duration::from_hours(24 * 20_000));
        let rig = Self {
            sentinel: Sentinel::builder().clock(clock.clone()).build(),
            clock,
            status: AtomicU16::new(200).into(),
            calls: Arc::default(),
            at_work: Arc::default(),
            last_headers: Arc::default(),
        };
        rig.load(fields);
        rig
    }

    pub(crate) fn load(&self, fields: &str) {
        self.load_from("main", &format!("match: '/*', {fields}"));
    }

    pub(crate) fn load_from(&self, source: &str, entry: &str) {
        let rules = format!("resources: [{{ {entry} }}]").parse();
        self.sentinel.load_from(source, rules.unwrap_or_else(|error| panic!("{error}")));
    }

    pub(crate) fn advance(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    pub(crate) fn answer_with(&self, status: u16) {
        self.status.store(status, SeqCst);
    }

    pub(crate) fn calls(&self) -> usize {
        self.calls.load(SeqCst)
    }

    pub(crate) fn last_header(&self, name: &str) -> Option<String> {
        let headers = self.last_headers.lock().unwrap();
        headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
    }

    /// Answers with the call's number and target, and with each header `set-NAME` as `NAME`.
    pub(crate) async fn handle(
        &self,
        target: String,
        headers: Vec<(String, String)>,
    ) -> Result<Page, Blocked> {
        let status = self.status.load(SeqCst);
        self.last_headers.lock().unwrap().clone_from(&headers);
        let number = self.calls.fetch_add(1, SeqCst) + 1;
        match status {
            HANG => {
                let _at_work = Arc::downgrade(&self.at_work);
                std::future::pending::<()>().await;
            }
            QUERY => drop(self.sentinel.resource("db").try_enter()?),
            _ => {}
        }
        let set = |(name, value): (String, _)| Some((name.strip_prefix("set-")?.into(), value));
        let headers = headers.into_iter().filter_map(set).collect();
        Ok(Page { status, headers, text: format!("#{number} {target}") })
    }

    pub(crate) fn hanging(&self) -> usize {
        Arc::weak_count(&self.at_work)
    }
}

impl Page {
    pub(crate) fn in_chunks(text: String) -> impl Stream<Item = Result<Bytes, Infallible>> {
        stream::iter(text.into_bytes().into_iter().map(|byte| Ok(vec![byte].into())))
    }
}

/// The context in which access control serves a caller that it has checked, here by `x-caller`.
pub(crate) fn checked(id: Option<&[u8]>) -> Context {
    let id = String::from_utf8_lossy(id.unwrap_or_default()).into();
    Context::new().with_caller(Caller { id, ..Caller::default() }.into())
}

/// Waits for something that a background task does.
pub(crate) async fn until(mut is_done: impl AsyncFnMut() -> bool) {
    let done = async {
        while !is_done().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), done).await.unwrap();
}
