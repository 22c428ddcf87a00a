//! How many calls passed, queued and were blocked, by resource and rule.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use sentinel_core::rules::Occasion;
use sentinel_core::{Blocked, Cohort, LoadedFallback, Reason, Resource, RuleStats};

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
    /// The rules that have a dry run or a canary to report on.
    trials: Vec<RuleStats>,
    /// How many calls fell back, by why and by the kinds of answer that would be tried.
    fallbacks: BTreeMap<(&'static str, Vec<&'static str>), u64>,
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

    pub(crate) fn add_trials(&mut self, resource: &Resource) {
        let tally = self.resources.get_mut(resource.name()).unwrap_or(&mut self.others);
        let is_trial = |it: &RuleStats| it.would_block + it.canary.calls + it.control.calls > 0;
        tally.trials.extend(resource.rule_stats().into_iter().filter(is_trial));
    }

    pub(crate) fn count_fallback(
        &mut self,
        resource: &str,
        occasion: Occasion,
        fallbacks: &[Arc<LoadedFallback>],
    ) {
        let mut kinds = Vec::new();
        for fallback in fallbacks.iter().filter(|it| it.is_for(occasion)) {
            kinds.extend(fallback.kinds());
            if fallback.always_answers() {
                break;
            }
        }
        if !kinds.is_empty() {
            let tally = self.resources.get_mut(resource).unwrap_or(&mut self.others);
            *tally.fallbacks.entry((occasion.as_str(), kinds)).or_default() += 1;
        }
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

fn describe_trial(stats: &RuleStats) -> impl Iterator<Item = String> {
    let RuleStats { rule, would_block, canary, control, .. } = stats;
    let side = |Cohort { calls, failed, total_latency, .. }: &Cohort| {
        let mean = total_latency.as_secs_f64() * 1000.0 / (*calls).max(1) as f64;
        format!("{calls} calls, {failed} failed, mean {mean:.1} ms")
    };
    let dry_run =
        (*would_block > 0).then(|| format!("  {rule} (dry run): would block {would_block}"));
    let sides = (canary.calls + control.calls > 0)
        .then(|| format!("  {rule} (canary): {}; the rest: {}", side(canary), side(control)));
    dry_run.into_iter().chain(sides)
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
            for line in tally.trials.iter().flat_map(describe_trial) {
                row(Default::default(), &line)?;
            }
            for ((occasion, kinds), calls) in &tally.fallbacks {
                let line = format!("  fallback for {calls} {occasion}: {}", kinds.join(", then "));
                row(Default::default(), &line)?;
            }
        }
        row(total.map(|count| count.to_string()), "total")
    }
}
