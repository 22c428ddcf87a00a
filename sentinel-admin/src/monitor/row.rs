//! What is known of one resource.

use std::cmp::Reverse;
use std::time::Duration;

use sentinel_core::{CircuitBreaker, Latencies, Reason, Resource, RuleStats, Stats};

use crate::EventKind;
use crate::report::{self, Breaker, BreakerState, Cohort, KeyValue, Percentiles, Rule, Second};

/// A rule that keeps blocking says so this often.
const QUIET_SECONDS: u64 = 10;
/// Recent percentiles reach back between one and two of these.
const PERCENTILE_SECONDS: u64 = 30;
const MOST_RULES: usize = 64;

pub(crate) struct Row {
    pub(crate) name: String,
    /// One resource, or all those that overflow.
    pub(super) members: Vec<Resource>,
    pub(crate) stats: Stats,
    latencies: Latencies,
    breakers: Vec<Breaker>,
    rules: Vec<RuleRow>,
    /// The totals when the running second began.
    closed: (Stats, Latencies),
    /// The latencies at the start of the last two spans, and the number of the later span.
    marks: ([Latencies; 2], u64),
    read_ms: u64,
    changed_ms: u64,
}

pub(super) struct RuleRow {
    totals: Rule,
    /// The blocks and dry-run blocks that no event has told of.
    untold: (u64, u64),
    quiet_until: u64,
}

impl Row {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            members: Vec::new(),
            stats: Stats::default(),
            latencies: Latencies::default(),
            breakers: Vec::new(),
            rules: Vec::new(),
            closed: Default::default(),
            marks: Default::default(),
            read_ms: 0,
            changed_ms: 0,
        }
    }

    /// Reads the engine. What it returns is for [`set_rules`](Self::set_rules).
    pub(super) fn read(&mut self, now_ms: u64) -> Vec<RuleStats> {
        let mut stats = Stats::default();
        self.members.iter().for_each(|member| stats.merge(&member.stats()));
        if stats != self.stats {
            self.latencies = Latencies::default();
            self.members.iter().for_each(|member| self.latencies.merge(&member.latencies()));
            (self.stats, self.changed_ms) = (stats, now_ms);
        }
        self.read_breakers(now_ms);
        self.read_ms = now_ms;
        self.members.iter().flat_map(Resource::rule_stats).collect()
    }

    fn read_breakers(&mut self, now_ms: u64) {
        let before = std::mem::take(&mut self.breakers);
        let [resource] = &self.members[..] else { return };
        for (rule, breaker) in named_breakers(resource) {
            let old = before.iter().find(|old| old.rule == rule);
            let (state, was_open) = (breaker.state().into(), old.and_then(|it| it.open_since_ms));
            self.breakers.push(Breaker {
                rule,
                state,
                open_since_ms: BreakerState::refuses(state).then(|| was_open.unwrap_or(now_ms)),
                open_ms: old.map_or(0, |old| old.open_ms)
                    + was_open.map_or(0, |_| now_ms - self.read_ms),
            });
        }
        if self.breakers != before {
            self.changed_ms = now_ms;
        }
    }

    pub(super) fn set_rules(
        &mut self,
        readings: Vec<RuleStats>,
        key_value: impl Fn(&RuleStats, &str) -> KeyValue,
    ) {
        let mut rules = Vec::<Rule>::new();
        for reading in readings {
            let new = Rule {
                key: reading.key.as_deref().map(|value| key_value(&reading, value)),
                rule: reading.rule,
                source: reading.source,
                reason: reading.reason.as_str().into(),
                ..Rule::default()
            };
            let known = rules.iter().position(|rule| is_same(rule, &new));
            let rule = match known {
                Some(position) => &mut rules[position],
                None if rules.len() < MOST_RULES => rules.push_mut(new),
                None => continue,
            };
            rule.blocked += reading.blocked;
            rule.would_block += reading.would_block;
            rule.canary += cohort(reading.canary);
            rule.control += cohort(reading.control);
        }
        let mut before = std::mem::take(&mut self.rules);
        for totals in rules {
            let old = before.iter().position(|old| is_same(&old.totals, &totals));
            self.rules.push(RuleRow::after(old.map(|old| before.swap_remove(old)), totals));
        }
    }

    /// The second before `second`, unless nothing happened in it.
    pub(super) fn close_second(&mut self, second: u64) -> Option<Second> {
        let ([older, newer], span) = &mut self.marks;
        let (stats, latencies) = &mut self.closed;
        if std::mem::replace(span, second / PERCENTILE_SECONDS) != *span {
            *older = std::mem::replace(newer, latencies.clone());
        }
        if self.stats == *stats && stats.in_flight == 0 {
            return None;
        }
        let new = self.stats.since(stats);
        let latency = percentiles(&self.latencies.since(latencies)).unwrap_or_default();
        self.closed = (self.stats.clone(), self.latencies.clone());
        self.changed_ms = self.changed_ms.max((second - 1) * 1000);
        Some(Second {
            time_ms: (second - 1) * 1000,
            passed: narrow(new.passed),
            blocked: narrow(new.blocked()),
            succeeded: narrow(new.succeeded),
            failed: narrow(new.failed),
            cancelled: narrow(new.cancelled),
            in_flight: narrow(new.in_flight),
            mean_us: narrow(micros(new.mean_latency().unwrap_or_default())),
            latency,
        })
    }

    /// Starts from the totals so far.
    pub(super) fn skip_past(&mut self) {
        self.closed = (self.stats.clone(), self.latencies.clone());
        self.marks.0 = [self.latencies.clone(), self.latencies.clone()];
        self.rules.iter_mut().for_each(|rule| rule.untold = (0, 0));
    }

    /// The rules that have something to tell and have been quiet for long enough.
    pub(super) fn due(&mut self, second: u64) -> impl Iterator<Item = (&str, &mut RuleRow)> {
        let is_due = move |rule: &&mut RuleRow| rule.untold != (0, 0) && rule.quiet_until <= second;
        self.rules.iter_mut().filter(is_due).map(|rule| (self.name.as_str(), rule))
    }

    pub(super) fn has_news(&self, since_ms: u64) -> bool {
        self.changed_ms >= since_ms || self.breakers.iter().any(|it| it.state.refuses())
    }

    pub(super) fn report(&self) -> report::Resource {
        let stats = &self.stats;
        let blocked_by = Reason::ALL.into_iter().filter(|&reason| stats.blocked_by(reason) > 0);
        let buckets = self.latencies.buckets();
        report::Resource {
            name: self.name.clone(),
            passed: stats.passed,
            blocked: stats.blocked(),
            blocked_by: blocked_by.map(|it| (it.as_str().into(), stats.blocked_by(it))).collect(),
            succeeded: stats.succeeded,
            failed: stats.failed,
            cancelled: stats.cancelled,
            in_flight: stats.in_flight,
            latency_us: micros(stats.total_latency),
            latency_buckets: buckets.map(|(middle, calls)| (micros(middle), calls)).collect(),
            recent_latency: percentiles(&self.latencies.since(&self.marks.0[0])),
            rules: self.rules.iter().map(|rule| rule.totals.clone()).collect(),
            breakers: self.breakers.clone(),
            keys: Vec::new(),
            seconds: Vec::new(),
        }
    }
}

impl RuleRow {
    fn after(old: Option<Self>, mut totals: Rule) -> Self {
        let Self { totals: old, untold, quiet_until } =
            old.unwrap_or(Self { totals: Rule::default(), untold: (0, 0), quiet_until: 0 });
        totals.key = totals.key.or(old.key);
        let blocked = untold.0 + totals.blocked.saturating_sub(old.blocked);
        let would_block = untold.1 + totals.would_block.saturating_sub(old.would_block);
        Self { totals, untold: (blocked, would_block), quiet_until }
    }

    /// Sorts the longest quiet first, and among those the one that blocked most.
    pub(super) fn urgency(&self) -> impl Ord + use<> {
        (self.quiet_until, Reverse(self.untold))
    }

    pub(super) fn announce(&mut self, resource: &str, second: u64) -> EventKind {
        self.quiet_until = second + QUIET_SECONDS;
        let (blocked, would_block) = std::mem::take(&mut self.untold);
        let Rule { rule, source, reason, key, .. } = self.totals.clone();
        let (resource, key) = (resource.into(), key.map(|key| key.label));
        EventKind::Block { resource, rule, source, reason, key, blocked, would_block }
    }
}

/// Two sources can each have a breaker of one name, but labels and commands must tell them apart.
pub(crate) fn named_breakers(resource: &Resource) -> Vec<(String, CircuitBreaker)> {
    let breakers = resource.breakers();
    let named = breakers.iter().enumerate().map(|(position, breaker)| {
        let namesakes = breakers[..position].iter().filter(|it| it.rule() == breaker.rule());
        match namesakes.count() {
            0 => (breaker.rule().into(), breaker.clone()),
            earlier => (format!("{}#{}", breaker.rule(), earlier + 1), breaker.clone()),
        }
    });
    named.collect()
}

fn is_same(a: &Rule, b: &Rule) -> bool {
    (&a.rule, &a.source, &a.reason) == (&b.rule, &b.source, &b.reason)
}

fn cohort(side: sentinel_core::Cohort) -> Cohort {
    Cohort { calls: side.calls, failed: side.failed, latency_us: micros(side.total_latency) }
}

fn percentiles(latencies: &Latencies) -> Option<Percentiles> {
    let at = |share| latencies.quantile(share).map(micros).map(narrow);
    Some(Percentiles { p50_us: at(0.5)?, p95_us: at(0.95)?, p99_us: at(0.99)? })
}

fn micros(time: Duration) -> u64 {
    time.as_micros().try_into().unwrap_or(u64::MAX)
}

fn narrow(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
