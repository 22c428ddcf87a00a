//! Resources as Java's nodes, flat and as a call tree.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use serde_json::{Value, json};

use crate::monitor::Monitor;

/// Java's name for the entrance of calls that came through none.
const DEFAULT_CONTEXT: &str = "sentinel_default_context";

pub(super) struct Nodes {
    resources: BTreeMap<String, (Counts, Vec<String>)>,
    time_ms: u64,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    in_flight: u64,
    /// Passed, blocked, ended and failed in the last second, then in the last minute.
    second: [u64; 4],
    minute: [u64; 4],
    latency_us: u64,
}

/// A line of the tree, which lists parents first.
struct Branch<'a> {
    name: &'a str,
    counts: Counts,
    parent: Option<usize>,
    depth: usize,
}

impl Nodes {
    pub(super) fn of(monitor: &Monitor) -> Self {
        let (rows, time_ms) = (monitor.rows(), monitor.until_ms());
        let mut counts = vec![Counts::default(); rows.len()];
        for (position, it) in monitor.seconds(time_ms.saturating_sub(60_000)) {
            let minute = [it.passed.into(), it.blocked.into(), it.ended(), it.failed.into()];
            let mut more = Counts { minute, ..Counts::default() };
            if it.time_ms + 1000 == time_ms {
                (more.second, more.latency_us) = (minute, u64::from(it.mean_us) * it.ended());
            }
            counts[position] = counts[position].plus(more);
        }
        let resources = rows.into_iter().map(|(position, row)| {
            let counts = Counts { in_flight: row.stats.in_flight, ..counts[position] };
            (row.name.clone(), (counts, row.stats.entrances.clone()))
        });
        Self { resources: resources.collect(), time_ms }
    }

    pub(super) fn flat(&self, busy_only: bool) -> Vec<Value> {
        let shown = self.resources.iter().filter(|(_, (it, _))| !busy_only || it.minute != [0; 4]);
        shown.map(|(name, (counts, _))| counts.node(name, self.time_ms)).collect()
    }

    pub(super) fn one(&self, name: &str) -> Value {
        self.resources.get(name).map_or(json!({}), |(counts, _)| counts.node(name, self.time_ms))
    }

    pub(super) fn table(&self, part_of_name: &str) -> String {
        let matching = self.resources.iter().filter(|(name, _)| name.contains(part_of_name));
        matching.map(|(name, (counts, _))| counts.line(name, 0)).collect()
    }

    pub(super) fn system_status(&self) -> Value {
        let all = self.branches()[0].counts;
        let [passed, blocked, ended, _] = all.second;
        json!({ "qps": passed, "rqps": ended, "b": blocked, "r": all.mean_ms(), "t": all.in_flight })
    }

    pub(super) fn tree(&self) -> Vec<Value> {
        let nodes = self.branches().into_iter().enumerate().map(|(id, branch)| {
            let mut node = branch.counts.node(branch.name, self.time_ms);
            node["id"] = id.to_string().into();
            if let Some(parent) = branch.parent {
                node["parentId"] = parent.to_string().into();
            }
            node
        });
        nodes.collect()
    }

    pub(super) fn tree_text(&self) -> String {
        self.branches().iter().map(|it| it.counts.line(it.name, it.depth)).collect()
    }

    /// The root, its contexts, their resources, and under a route what was called within it.
    fn branches(&self) -> Vec<Branch<'_>> {
        let mut within = BTreeMap::<&str, Vec<&str>>::new();
        for (name, (_, entrances)) in &self.resources {
            let mut parents: Vec<_> = entrances.iter().map(String::as_str).collect();
            // A call is its own entrance when it opens one.
            parents.retain(|parent| parent != name);
            parents.extend(parents.is_empty().then_some(DEFAULT_CONTEXT));
            parents.into_iter().for_each(|parent| within.entry(parent).or_default().push(name));
        }
        let routes: HashSet<_> = within.get(DEFAULT_CONTEXT).into_iter().flatten().collect();
        let mut tree = Vec::new();
        let mut add = |name, parent: Option<usize>, depth| {
            let own = self.resources.get(name).filter(|_| depth > 1);
            let counts = own.map(|(counts, _)| *counts).unwrap_or_default();
            tree.push(Branch { name, counts, parent, depth });
            Some(tree.len() - 1)
        };
        let root = add("machine-root", None, 0);
        let is_context = |name: &&str| *name == DEFAULT_CONTEXT || !routes.contains(name);
        for (context, members) in within.iter().filter(|(name, _)| is_context(name)) {
            let context = add(context, root, 1);
            for member in members {
                let parent = add(member, context, 2);
                for nested in
                    within.get(member).filter(|_| !is_context(member)).into_iter().flatten()
                {
                    add(nested, parent, 3);
                }
            }
        }
        for position in (1..tree.len()).rev() {
            if let Branch { counts, parent: Some(parent), depth: ..=2, .. } = tree[position] {
                tree[parent].counts = tree[parent].counts.plus(counts);
            }
        }
        tree
    }
}

impl Counts {
    fn plus(self, other: Self) -> Self {
        let sum = |a: [u64; 4], b: [u64; 4]| std::array::from_fn(|index| a[index] + b[index]);
        Self {
            in_flight: self.in_flight + other.in_flight,
            second: sum(self.second, other.second),
            minute: sum(self.minute, other.minute),
            latency_us: self.latency_us + other.latency_us,
        }
    }

    fn mean_ms(&self) -> u64 {
        let [_, _, ended, _] = self.second;
        self.latency_us.checked_div(ended * 1000).unwrap_or(0)
    }

    fn node(&self, name: &str, time_ms: u64) -> Value {
        let [passed, blocked, ended, failed] = self.second;
        let [minute_passed, minute_blocked, _, minute_failed] = self.minute;
        json!({
            "resource": name,
            "threadNum": self.in_flight,
            "passQps": passed,
            "blockQps": blocked,
            "totalQps": passed + blocked,
            "successQps": ended,
            "exceptionQps": failed,
            "averageRt": self.mean_ms(),
            "oneMinutePass": minute_passed,
            "oneMinuteBlock": minute_blocked,
            "oneMinuteException": minute_failed,
            "oneMinuteTotal": minute_passed + minute_blocked,
            "timestamp": time_ms,
        })
    }

    fn line(&self, name: &str, depth: usize) -> String {
        let ([passed, blocked, _, failed], mut line) = (self.second, "  ".repeat(depth));
        let _ = writeln!(
            line,
            "{}  passed {passed}/s, blocked {blocked}/s, failed {failed}/s, {} ms, {} in flight",
            name.escape_debug(),
            self.mean_ms(),
            self.in_flight,
        );
        line
    }
}
