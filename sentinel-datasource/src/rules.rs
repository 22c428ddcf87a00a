//! Following documents that are rules.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use sentinel_core::{
    Sentinel,
    rules::{RuleError, Rules},
};
use tracing::warn;

use crate::{Error, Sources, Update, Watch, watch_with};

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
    let target = Target { sentinel: sentinel.clone(), loaded: BTreeSet::new() };
    let slot = Arc::new(Mutex::new(Some(target)));
    let loading = Loading(slot.clone());
    match watch_with(sources, move |update| Ok(load(&slot, update)?)).await {
        Ok(watch) => Ok(watch.holding(loading)),
        Err(error) => {
            loading.undo();
            Err(error)
        }
    }
}

#[derive(Debug)]
struct Target {
    sentinel: Sentinel,
    loaded: BTreeSet<String>,
}

/// Rules reach the engine only while this lives, since a parse that has begun cannot be cancelled.
#[derive(Debug)]
pub(crate) struct Loading(Arc<Mutex<Option<Target>>>);

impl Loading {
    pub(crate) fn undo(self) {
        let Some(Target { sentinel, loaded }) = self.0.lock().take() else { return };
        for source in loaded {
            sentinel.unload(&source);
        }
    }
}

impl Drop for Loading {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}

fn load(target: &Mutex<Option<Target>>, update: Update<'_>) -> Result<usize, RuleError> {
    let (source, rules) = (update.source, Rules::parse(update.text, update.syntax)?);
    for warning in rules.warnings() {
        warn!(source, "{warning}");
    }
    let count = rules.len();
    if let Some(Target { sentinel, loaded }) = &mut *target.lock() {
        sentinel.load_from(source, rules);
        loaded.insert(source.into());
    }
    Ok(count)
}
