//! The handle, and the work of each second.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, thread};

use parking_lot::{Mutex, MutexGuard};
use sentinel_core::Sentinel;
use tokio::sync::broadcast;

use crate::editor::Editor;
use crate::events::Events;
use crate::keys::{Guard, Keys};
use crate::monitor::Monitor;
use crate::process::ProcessMeter;
use crate::report::{Snapshot, Source};
use crate::{Builder, Event, EventKind};

/// A cheap handle that watches one [`Sentinel`] until its last clone is dropped.
///
/// A thread of its own reads the engine's counters once a second, so requests do no work for it
/// but to hand over a sample of their keys.
///
/// ```
/// use sentinel_admin::Admin;
///
/// let sentinel = sentinel_core::Sentinel::new();
/// sentinel.load("resources: [{ match: mail, limits: [{ name: daily, rate: 1/day }] }]".parse()?);
/// let admin = Admin::new(&sentinel);
/// for _ in 0..3 {
///     let _ = sentinel.prepare("mail").try_enter();
/// }
///
/// let mail = &admin.snapshot(None).resources[0];
/// assert_eq!((mail.passed, mail.blocked), (1, 2));
/// assert_eq!(mail.rules[0].rule, "daily");
/// # Ok::<(), sentinel_core::rules::RuleError>(())
/// ```
#[derive(Clone)]
pub struct Admin(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) settings: Builder,
    pub(crate) events: Events,
    pub(crate) editor: Editor,
    pub(crate) guard: Guard,
    process: Mutex<ProcessMeter>,
    keys: Keys,
    monitor: Mutex<Monitor>,
    started_ms: u64,
}

impl Admin {
    /// Watches `sentinel` with the default settings.
    pub fn new(sentinel: &Sentinel) -> Self {
        Self::builder(sentinel).build()
    }

    /// Starts from the default settings.
    pub fn builder(sentinel: &Sentinel) -> Builder {
        Builder::new(sentinel)
    }

    /// The state of everything. A poller passes the [`until_ms`](Snapshot::until_ms) of its last
    /// snapshot, and gets each second and event once and no resource that has been idle.
    pub fn snapshot(&self, since_ms: Option<u64>) -> Snapshot {
        self.0.snapshot(since_ms, None)
    }

    /// Events from now on, each within a second. A receiver that falls 1,024 behind loses the
    /// oldest.
    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.0.events.subscribe()
    }

    /// Reports an event from outside the engine, such as a ban. It never waits.
    pub fn report(&self, event: EventKind) {
        self.0.events.push(event);
    }

    /// Closes the second that has ended by the engine's clock, if one has. See
    /// [`Builder::manual_ticks`].
    pub fn tick(&self) {
        let Inner { settings, events, keys, guard, process, monitor, .. } = &*self.0;
        let second = settings.sentinel.now().as_secs();
        let elapsed = second.saturating_sub(monitor.lock().until_ms() / 1000);
        if elapsed == 0 {
            return;
        }
        guard.review(keys.close_second(second, elapsed, settings), settings, events);
        monitor.lock().close_second(second, settings, events);
        process.lock().read();
    }

    pub(crate) fn start(settings: Builder) -> Self {
        let sentinel = settings.sentinel.clone();
        let inner = Arc::new(Inner {
            events: Events::new(),
            editor: Editor::default(),
            guard: Guard::new(&sentinel),
            process: Mutex::new(ProcessMeter::new()),
            keys: Keys::new(settings.max_resources),
            monitor: Mutex::new(Monitor::new(&settings)),
            started_ms: millis(sentinel.now()),
            settings,
        });
        // The engine keeps its listeners for good, so they must not keep the admin alive.
        let weak = Arc::downgrade(&inner);
        sentinel.on_key(move |sample| {
            weak.upgrade().inspect(|inner| inner.keys.count(sample));
        });
        let weak = Arc::downgrade(&inner);
        sentinel.on_breaker_change(move |change| {
            let Some(inner) = weak.upgrade() else { return };
            inner.events.push(EventKind::Breaker {
                resource: change.resource.into(),
                rule: change.rule.into(),
                from: change.from.into(),
                to: change.to.into(),
            });
        });
        if inner.settings.ticks_itself {
            let (weak, thread) = (Arc::downgrade(&inner), thread::Builder::new());
            let spawned = thread.name("sentinel-admin".into()).spawn(move || keep_ticking(&weak));
            spawned.expect("the system can start a thread");
        }
        Self(inner)
    }
}

fn keep_ticking(inner: &Weak<Inner>) {
    while let Some(admin) = inner.upgrade().map(Admin) {
        admin.tick();
        let into_second = admin.0.settings.sentinel.now().subsec_nanos();
        drop(admin);
        thread::sleep(Duration::from_secs(1) - Duration::from_nanos(into_second.into()));
    }
}

impl Inner {
    /// The monitor, with totals as of now.
    pub(crate) fn monitor(&self) -> MutexGuard<'_, Monitor> {
        let mut monitor = self.monitor.lock();
        monitor.read(&self.settings, &self.events);
        monitor
    }

    pub(crate) fn snapshot(&self, since_ms: Option<u64>, resource: Option<&str>) -> Snapshot {
        let mut snapshot = self.totals(since_ms, resource);
        for resource in &mut snapshot.resources {
            resource.keys = self.keys.report(&resource.name, &self.settings);
        }
        let statuses = self.settings.statuses.iter();
        snapshot.status = statuses.map(|(name, read)| (name.clone(), read())).collect();
        snapshot
    }

    /// A snapshot without what Prometheus has no use for.
    pub(crate) fn totals(&self, since_ms: Option<u64>, resource: Option<&str>) -> Snapshot {
        let monitor = self.monitor();
        let (resources, until_ms) = monitor.report(since_ms, resource);
        let events = since_ms.map(|since| self.events.within(since..until_ms)).unwrap_or_default();
        drop(monitor);
        let process = self.process.lock().last;
        Snapshot {
            app: self.settings.app.clone(),
            started_ms: self.started_ms,
            until_ms,
            process,
            gauges: self.gauges(),
            status: BTreeMap::new(),
            sources: self.sources(),
            resources,
            hot_keys: self.guard.report(),
            events,
        }
    }

    /// JSON has no infinity, so a gauge with no finite value is left out.
    fn gauges(&self) -> BTreeMap<String, f64> {
        let values = self.settings.gauges.iter().map(|(name, read)| (name.clone(), read()));
        values.filter(|(_, value)| value.is_finite()).collect()
    }

    fn sources(&self) -> Vec<Source> {
        let mut sources = BTreeMap::new();
        for status in self.settings.watches.iter().flat_map(|watch| watch.borrow().clone()) {
            let source = Source {
                name: status.source.clone(),
                rules: status.rules,
                version: status.version,
                revision: status.revision,
                edited: false,
                from_snapshot: status.from_snapshot,
                last_success_ms: status.last_success.map(epoch_millis),
                error: status.last_error.map(|error| error.to_string()),
            };
            sources.insert(status.source, source);
        }
        for (name, rules) in self.settings.sentinel.rules() {
            let source = sources.entry(name.clone()).or_default();
            (source.rules, source.edited) = (rules.len(), self.editor.has_made(&rules));
            source.name = name;
        }
        sources.into_values().collect()
    }
}

pub(crate) fn millis(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

pub(crate) fn epoch_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, millis)
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("app", &self.0.settings.app).finish_non_exhaustive()
    }
}
