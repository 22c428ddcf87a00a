//! The operating system's notices about one path.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
    event::ModifyKind,
};
use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};
use tracing::warn;

use super::links;
use crate::{Error, disk::blocking};

/// Only inotify says when a writer closes the file.
const REPORTS_CLOSE: bool = cfg!(any(target_os = "linux", target_os = "android"));

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Activity {
    pub(super) writer_is_open: bool,
}

#[derive(Debug)]
pub(super) struct Events {
    directories: Arc<Mutex<Directories>>,
    activity: watch::Receiver<Activity>,
    working: bool,
}

impl Default for Events {
    fn default() -> Self {
        let filter = Arc::new(Filter::default());
        let activity = filter.activity.subscribe();
        let directories = Directories { watcher: None, watched: Vec::new(), filter };
        Self { directories: Arc::new(Mutex::new(directories)), activity, working: true }
    }
}

impl Events {
    /// Aims at whatever `path` leads to now.
    pub(super) async fn follow(&mut self, path: &Path) {
        let (directories, owned) = (self.directories.clone(), path.to_owned());
        let aim = move || directories.lock().aim(&owned).map_err(Error::unavailable);
        let outcome = blocking(aim).await;
        if let (Err(error), true) = (&outcome, self.working) {
            warn!(source = %path.display(), "cannot watch the file, so polling it: {error}");
        }
        self.working = outcome.is_ok();
    }

    pub(super) fn are_working(&self) -> bool {
        self.working
    }

    /// Forgets the events so far, and returns where they left off.
    pub(super) fn clear(&mut self) -> Activity {
        *self.activity.borrow_and_update()
    }

    pub(super) fn are_pending(&self) -> bool {
        self.activity.has_changed().unwrap_or(false)
    }

    pub(super) async fn happen_within(&mut self, limit: Duration) -> bool {
        timeout(limit, self.activity.changed()).await.is_ok()
    }
}

/// Directories are watched, because a watch on a file ends when the file is replaced.
#[derive(Debug)]
struct Directories {
    watcher: Option<RecommendedWatcher>,
    watched: Vec<PathBuf>,
    filter: Arc<Filter>,
}

impl Directories {
    fn aim(&mut self, path: &Path) -> notify::Result<()> {
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            None => {
                let filter = self.filter.clone();
                let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
                let config = Config::default().with_event_kinds(kinds);
                let handler = move |event: notify::Result<Event>| filter.pass(event.ok().as_ref());
                self.watcher.insert(RecommendedWatcher::new(handler, config)?)
            }
        };
        let entries = links::entries(path);
        let wanted: Vec<PathBuf> =
            entries.iter().filter_map(|entry| entry.parent()).map(Into::into).collect();
        *self.filter.entries.lock() = entries;
        for stale in self.watched.iter().filter(|dir| !wanted.contains(dir)) {
            // It fails if the directory is gone, and the watch with it.
            let _ = watcher.unwatch(stale);
        }
        self.watched = wanted;
        // Each is watched anew, since the same name may be a new directory.
        self.watched.iter().try_for_each(|dir| watcher.watch(dir, RecursiveMode::NonRecursive))
    }
}

#[derive(Debug, Default)]
struct Filter {
    entries: Mutex<Vec<PathBuf>>,
    activity: watch::Sender<Activity>,
}

impl Filter {
    /// Passes on what concerns the file. `None` means that events were lost.
    fn pass(&self, event: Option<&Event>) {
        let Some(event) = event.filter(|event| !event.need_rescan()) else {
            return self.activity.send_modify(|activity| activity.writer_is_open = false);
        };
        let entries = self.entries.lock();
        if event.paths.iter().any(|path| entries.iter().any(|entry| entry.starts_with(path))) {
            self.activity.send_modify(|activity| match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) => activity.writer_is_open = REPORTS_CLOSE,
                EventKind::Modify(ModifyKind::Metadata(_)) => {}
                _ => activity.writer_is_open = false,
            });
        }
    }
}
