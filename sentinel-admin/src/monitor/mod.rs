//! Turns the engine's running totals into history and events.

mod history;
mod row;
mod sources;

use foldhash::HashMap;

use self::history::History;
pub(crate) use self::row::{Row, named_breakers};
use self::sources::Sources;
use crate::Builder;
use crate::admin::millis;
use crate::events::{Events, MOST_PER_SECOND};
use crate::report::{Resource, Second};

/// The engine's name for the resources that it has no room for. Ours join them.
const OVERFLOW: &str = "<overflow>";

/// An answer ends with the second in which it reaches this many, of all resources together.
pub(crate) const SECONDS_PER_ANSWER: u64 = 50_000;

pub(crate) struct Monitor {
    /// A row keeps its position for good.
    rows: Vec<Row>,
    positions: HashMap<String, usize>,
    /// How many resources the engine had when last asked. It never forgets one.
    known: usize,
    history: History,
    sources: Sources,
    /// The second that is running.
    second: u64,
}

impl Monitor {
    pub(crate) fn new(settings: &Builder) -> Self {
        let mut monitor = Self {
            rows: Vec::new(),
            positions: HashMap::default(),
            known: 0,
            history: History::new(settings.max_history),
            sources: Sources::default(),
            second: settings.sentinel.now().as_secs(),
        };
        // What happened before belongs to no second, and is no news.
        monitor.read(settings, &Events::new());
        monitor.rows.iter_mut().for_each(Row::skip_past);
        monitor
    }

    /// Brings the totals up to now.
    pub(crate) fn read(&mut self, settings: &Builder, events: &Events) {
        self.find_resources(settings);
        let now_ms = millis(settings.sentinel.now());
        let rule_stats: Vec<_> = self.rows.iter_mut().map(|row| row.read(now_ms)).collect();
        // Only after the keys, so that none is judged by rules older than itself.
        self.sources.read(settings, events);
        for (row, rule_stats) in self.rows.iter_mut().zip(rule_stats) {
            row.set_rules(rule_stats, |rule, value| {
                settings.secrecy.value(value, self.sources.is_secret(rule, settings))
            });
        }
    }

    /// Files all that happened since the last call under the second before `second`.
    pub(crate) fn close_second(&mut self, second: u64, settings: &Builder, events: &Events) {
        if second <= self.second {
            return;
        }
        self.read(settings, events);
        self.second = second;
        let rows = self.rows.iter_mut().zip(0..);
        let busy = rows.filter_map(|(row, position)| Some((position, row.close_second(second)?)));
        self.history.push((second - 1) * 1000, busy.collect());

        // Those that must wait keep their counts, and come first next time.
        let mut due: Vec<_> = self.rows.iter_mut().flat_map(|row| row.due(second)).collect();
        due.sort_by_key(|(_, rule)| rule.urgency());
        for (resource, rule) in due.into_iter().take(MOST_PER_SECOND) {
            events.push(rule.announce(resource, second));
        }
        events.flush((second - 1) * 1000);
    }

    pub(crate) fn until_ms(&self) -> u64 {
        self.second * 1000
    }

    /// By name.
    pub(crate) fn rows(&self) -> Vec<(usize, &Row)> {
        let mut rows: Vec<_> = self.rows.iter().enumerate().collect();
        rows.sort_unstable_by_key(|(_, row)| &row.name);
        rows
    }

    /// The busy seconds that began at `time_ms` or later, in order, each with its row's position.
    pub(crate) fn seconds(&self, time_ms: u64) -> impl Iterator<Item = (usize, &Second)> {
        self.history.since(time_ms)
    }

    pub(crate) fn name(&self, position: usize) -> &str {
        &self.rows[position].name
    }

    /// The resources, and the time at which their seconds end.
    pub(crate) fn report(&self, since_ms: Option<u64>, only: Option<&str>) -> (Vec<Resource>, u64) {
        let wanted = |row: &Row| match only {
            Some(name) => row.name == name,
            None => since_ms.is_none_or(|since| row.has_news(since)),
        };
        let mut reports: Vec<_> =
            self.rows.iter().map(|row| wanted(row).then(|| row.report())).collect();
        let (mut seconds, mut until_ms) = (0, self.until_ms());
        for (position, second) in since_ms.into_iter().flat_map(|since| self.seconds(since)) {
            if second.time_ms >= until_ms {
                break;
            }
            let Some(report) = &mut reports[position] else { continue };
            report.seconds.push(*second);
            seconds += 1;
            if seconds == SECONDS_PER_ANSWER {
                until_ms = second.time_ms + 1000;
            }
        }
        let mut reports: Vec<_> = reports.into_iter().flatten().collect();
        reports.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        (reports, until_ms)
    }

    fn find_resources(&mut self, settings: &Builder) {
        let resources = settings.sentinel.resources();
        if std::mem::replace(&mut self.known, resources.len()) == resources.len() {
            return;
        }
        self.rows.iter_mut().for_each(|row| row.members.clear());
        for resource in resources {
            let named = self.rows.len() - usize::from(self.positions.contains_key(OVERFLOW));
            let fits =
                named < settings.max_resources || self.positions.contains_key(resource.name());
            let name = if fits { resource.name() } else { OVERFLOW };
            let position = self.positions.get(name).copied().unwrap_or_else(|| {
                self.positions.insert(name.into(), self.rows.len());
                self.rows.push(Row::new(name));
                self.rows.len() - 1
            });
            self.rows[position].members.push(resource);
        }
    }
}
