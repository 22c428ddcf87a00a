//! The server's rules, namespaces and counts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use parking_lot::Mutex;
use sentinel_core::rules::{Rate, Rules};
use sentinel_core::{Key, ManualClock};

use crate::counter::Counter;
use crate::error::check_namespace;
use crate::protocol::{Code, Verdict};
use crate::terms::{RuleId, Terms};
use crate::{DEFAULT_NAMESPACE, Error};

pub(super) struct Ledger {
    clock: Option<ManualClock>,
    max_allowed_qps: Option<u32>,
    table: ArcSwap<Table>,
    /// Open connections by the namespace that they named. Whoever changes the table holds this.
    members: Mutex<HashMap<String, u32>>,
}

/// The rules in force.
#[derive(Clone, Default)]
pub(super) struct Table {
    namespaces: BTreeMap<String, Arc<Namespace>>,
    /// Only a derived id can have several limits, each in another namespace.
    limits: HashMap<RuleId, Vec<Arc<Served>>>,
}

pub(super) struct Namespace {
    name: String,
    nodes: AtomicU32,
    requests: Option<Counter>,
}

struct Served {
    terms: Terms,
    label: String,
    source: String,
    namespace: Arc<Namespace>,
    counter: Arc<Counter>,
}

/// A connection's place among the nodes.
pub(super) struct Membership<'a> {
    ledger: &'a Ledger,
    pub(super) namespace: String,
}

impl Ledger {
    pub(super) fn new(clock: Option<ManualClock>, max_allowed_qps: Option<u32>) -> Self {
        let (table, members) = Default::default();
        let ledger = Self { clock, max_allowed_qps, table, members };
        let namespaces = [(DEFAULT_NAMESPACE.into(), ledger.new_namespace(DEFAULT_NAMESPACE))];
        ledger.table.store(Table { namespaces: namespaces.into(), ..Table::default() }.into());
        ledger
    }

    pub(super) fn table(&self) -> Arc<Table> {
        self.table.load_full()
    }

    pub(super) fn load(&self, name: &str, source: &str, rules: &Rules) -> Result<usize, Error> {
        check_namespace(name)?;
        let members = self.members.lock();
        let before = self.table();
        let mut table = before.without(|it| it.namespace.name == name && it.source == source);
        let namespace = table.namespaces.entry(name.into());
        let namespace = namespace.or_insert_with(|| self.new_namespace(name)).clone();
        let mut loaded = Vec::new();
        for (terms, label) in Terms::all(source, rules) {
            let id = terms.id;
            let is_rival = |it: &&Arc<Served>| !id.is_derived() || it.namespace.name == name;
            let alike = table.limits.entry(id).or_default();
            if let Some(rival) = alike.iter().find(is_rival) {
                let first = rival.label.clone();
                return Err(Error::DuplicateId { id: id.number, first, second: label });
            }
            let counter = match before.limits.get(&id).into_iter().flatten().find(is_rival) {
                Some(earlier) => earlier.counter.clone(),
                None => Counter::new(self.clock.as_ref()).into(),
            };
            let (source, namespace) = (source.into(), namespace.clone());
            loaded.push(Arc::new(Served { terms, label, source, namespace, counter }));
            alike.extend(loaded.last().cloned());
        }
        table.count(&members);
        self.table.store(table.into());
        loaded.iter().for_each(|served| served.resize(self));
        Ok(loaded.len())
    }

    pub(super) fn unload(&self, name: &str) {
        let members = self.members.lock();
        let mut table = self.table().without(|it| it.namespace.name == name);
        table.namespaces.retain(|other, _| other != name || other == DEFAULT_NAMESPACE);
        table.count(&members);
        self.table.store(table.into());
    }

    pub(super) fn namespaces(&self) -> Vec<(String, u32)> {
        self.table().namespaces.values().map(|it| (it.name.clone(), it.nodes())).collect()
    }

    pub(super) fn enrol(&self, namespace: &str) -> Membership<'_> {
        let mut members = self.members.lock();
        *members.entry(namespace.into()).or_default() += 1;
        self.table().namespace(namespace).nodes.fetch_add(1, Relaxed);
        Membership { ledger: self, namespace: namespace.into() }
    }

    /// Decides a request of a node in the namespace `from`.
    pub(super) fn decide(&self, table: &Table, from: &str, wish: &Wish<'_>) -> Verdict {
        let (Ok(number @ 1..), Ok(count @ 1..)) = (wish.id.try_into(), wish.count.try_into())
        else {
            return Code::BAD_REQUEST.into();
        };
        let id = RuleId { number, keyed: wish.values.is_some() };
        let Some(served) = table.find(id, from) else { return Code::NO_RULE.into() };
        if served.namespace.requests.as_ref().is_some_and(|guard| guard.take(&(), 1).is_err()) {
            return Code::TOO_MANY_REQUESTS.into();
        }
        let (counter, key) = (served.counter(self), wish.values.unwrap_or(&()));
        let (taken, quota) = (counter.take(key, count), counter.quota(key));
        let clamped = |number: u128| i32::try_from(number).unwrap_or(i32::MAX);
        let remaining = quota.as_ref().map_or(0, |quota| clamped(quota.remaining.into()));
        if taken.is_ok() {
            return Verdict { code: Code::OK, remaining, wait_ms: 0 };
        }
        let wait = quota.and_then(|quota| quota.reset).unwrap_or_default();
        let wait_ms = clamped(wait.as_nanos().div_ceil(1_000_000));
        Verdict { code: Code::BLOCKED, remaining, wait_ms }
    }

    fn new_namespace(&self, name: &str) -> Arc<Namespace> {
        let requests = self.max_allowed_qps.map(|count| {
            let terms = Terms::plain(Rate::per_second(count.into()), false);
            let counter = Counter::new(self.clock.as_ref());
            counter.sized(1, || terms.scaled(1.0));
            counter
        });
        Arc::new(Namespace { name: name.into(), nodes: 0.into(), requests })
    }
}

/// A request for tokens.
pub(super) struct Wish<'a> {
    pub(super) id: i64,
    pub(super) count: i32,
    pub(super) values: Option<&'a dyn Key>,
}

impl Table {
    pub(super) fn namespace(&self, name: &str) -> &Namespace {
        self.namespaces.get(name).unwrap_or_else(|| &self.namespaces[DEFAULT_NAMESPACE])
    }

    fn find(&self, id: RuleId, from: &str) -> Option<&Arc<Served>> {
        let alike = self.limits.get(&id)?;
        let within = |name| alike.iter().find(|it| it.namespace.name == name);
        if id.is_derived() {
            within(from).or_else(|| within(DEFAULT_NAMESPACE))
        } else {
            alike.first()
        }
    }

    fn without(&self, is_gone: impl Fn(&Served) -> bool) -> Self {
        let mut table = self.clone();
        table.limits.retain(|_, alike| {
            alike.retain(|served| !is_gone(served));
            !alike.is_empty()
        });
        table
    }

    /// A namespace that comes or goes takes nodes from `default`, or leaves them to it.
    fn count(&self, members: &HashMap<String, u32>) {
        let mut counts = HashMap::<&str, u32>::default();
        for (name, nodes) in members {
            *counts.entry(&self.namespace(name).name).or_default() += nodes;
        }
        for (name, namespace) in &self.namespaces {
            namespace.nodes.store(counts.get(name.as_str()).copied().unwrap_or(0), Relaxed);
        }
    }
}

impl Namespace {
    pub(super) fn nodes(&self) -> u32 {
        self.nodes.load(Relaxed)
    }
}

impl Served {
    fn counter(&self, ledger: &Ledger) -> &Counter {
        let nodes = if self.terms.global { 1 } else { self.namespace.nodes() };
        self.counter.sized(nodes, || {
            // A connection may still hold the table from before a reload.
            let table = ledger.table();
            let newest = table.find(self.terms.id, &self.namespace.name).map_or(self, |it| it);
            newest.terms.scaled(newest.terms.whole(nodes))
        })
    }

    fn resize(&self, ledger: &Ledger) {
        self.counter.invalidate();
        self.counter(ledger);
    }
}

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        let mut members = self.ledger.members.lock();
        match members.get_mut(&self.namespace) {
            Some(nodes @ 2..) => *nodes -= 1,
            _ => drop(members.remove(&self.namespace)),
        }
        self.ledger.table().namespace(&self.namespace).nodes.fetch_sub(1, Relaxed);
    }
}
