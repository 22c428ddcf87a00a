//! How many calls passed, queued and were blocked, by resource and rule.

use std::fmt;

use foldhash::HashMap;
use sentinel_core::{Blocked, Reason};

use crate::Decision;
use crate::input::Printable;

/// Further resources, and those with longer names, are counted together.
const MAX_RESOURCES: usize = 100_000;
const MAX_NAME_BYTES: usize = 1024;

/// The counts of a simulation. It displays as a table.
#[derive(Debug)]
pub struct Summary {
    resources: HashMap<String, Tally>,
    others: Tally,
    names_sources: bool,
}

#[derive(Debug, Default)]
struct Tally {
    passed: u64,
    queued: u64,
    blocked: Vec<RuleTally>,
}

#[derive(Debug)]
struct RuleTally {
    reason: Reason,
    source: String,
    rule: String,
    blocked: u64,
}

impl Summary {
    pub(crate) fn new(names_sources: bool) -> Self {
        Self { resources: HashMap::default(), others: Tally::default(), names_sources }
    }

    pub(crate) fn count(&mut self, resource: &str, decision: &Decision) {
        if let Some(tally) = self.resources.get_mut(resource) {
            tally.count(decision);
        } else if self.resources.len() < MAX_RESOURCES && resource.len() <= MAX_NAME_BYTES {
            self.resources.entry(resource.into()).or_default().count(decision);
        } else {
            self.others.count(decision);
        }
    }
}

impl Tally {
    fn count(&mut self, decision: &Decision) {
        match decision {
            Decision::Pass => self.passed += 1,
            Decision::Wait(_) => self.queued += 1,
            Decision::Block(blocked) => self.count_block(blocked),
        }
    }

    fn count_block(&mut self, by: &Blocked) {
        let (reason, source, rule) = (by.reason(), by.rule_source(), by.rule());
        let is_same =
            |it: &&mut RuleTally| (it.reason, &*it.rule, &*it.source) == (reason, rule, source);
        match self.blocked.iter_mut().find(is_same) {
            Some(tally) => tally.blocked += 1,
            None => {
                let (source, rule) = (source.into(), rule.into());
                self.blocked.push(RuleTally { reason, source, rule, blocked: 1 });
            }
        }
    }

    /// Calls, passed, queued and blocked.
    fn columns(&self) -> [u64; 4] {
        let blocked = self.blocked.iter().map(|rule| rule.blocked).sum();
        [self.passed + self.queued + blocked, self.passed, self.queued, blocked]
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Vec::from_iter(self.resources.iter().map(|(name, it)| (name.as_str(), it)));
        rows.sort_unstable_by_key(|(name, _)| *name);
        rows.extend((self.others.columns()[0] > 0).then_some(("<others>", &self.others)));
        let total: [u64; 4] =
            std::array::from_fn(|at| rows.iter().map(|(_, tally)| tally.columns()[at]).sum());
        let width = total[0].to_string().len().max("blocked".len());
        // Names come last, so that wide characters cannot push the numbers out of line.
        let mut row = |cells: [String; 4], label: &str| {
            cells.iter().try_for_each(|cell| write!(f, "{cell:>width$}  "))?;
            writeln!(f, "{}", Printable(label))
        };

        row(["calls", "passed", "queued", "blocked"].map(Into::into), "resource and rule")?;
        for (name, tally) in rows {
            row(tally.columns().map(|count| count.to_string()), name)?;
            let mut rules = Vec::from_iter(&tally.blocked);
            rules.sort_unstable_by_key(|it| (it.reason, &it.source, &it.rule));
            for RuleTally { reason, source, rule, blocked } in rules {
                let source =
                    if self.names_sources { format!(" in {source}") } else { String::new() };
                let cells = [String::new(), String::new(), String::new(), blocked.to_string()];
                row(cells, &format!("  {rule}{source} ({reason})"))?;
            }
        }
        row(total.map(|count| count.to_string()), "total")
    }
}
