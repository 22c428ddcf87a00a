//! Prometheus's view. No label holds a key.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;
use sentinel_core::Reason;

use crate::admin::Inner;
use crate::report::{Breaker, Cohort, HotKeyState, Resource, Rule, Snapshot, Source};

/// The latency histogram's bounds, in seconds.
const BOUNDS: [f64; 14] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, f64::INFINITY];

type Labels<'a> = Vec<(&'static str, &'a str)>;

pub(super) fn text(app: &Inner) -> String {
    let (mut registry, mut text) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Scrape(app.totals(None, None))));
    prometheus_text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}

#[derive(Debug)]
struct Scrape(Snapshot);

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut page = Page(encoder);
        page.calls(&self.0.resources)?;
        page.latencies(&self.0.resources)?;
        page.rules(&self.0.resources)?;
        page.breakers(&self.0.resources)?;
        page.sources(&self.0.sources)?;
        page.app(&self.0)
    }
}

struct Page<'a>(DescriptorEncoder<'a>);

impl Page<'_> {
    fn family<'a>(
        &mut self,
        (kind, name, help): (MetricType, &str, &str),
        samples: impl IntoIterator<Item = (Labels<'a>, f64)>,
    ) -> fmt::Result {
        let mut samples = samples.into_iter().peekable();
        if samples.peek().is_none() {
            return Ok(());
        }
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        samples.try_for_each(|(labels, value)| {
            let mut sample = family.encode_family(&labels)?;
            match kind {
                // Without a `.0`, for those who read it with grep.
                Counter if value.fract() == 0.0 => ConstCounter::new(value as u64).encode(sample),
                Counter => ConstCounter::new(value).encode(sample),
                _ if value.fract() == 0.0 && value.abs() < 1e15 => {
                    sample.encode_gauge(&(value as i64))
                }
                _ => sample.encode_gauge(&value),
            }
        })
    }

    fn calls(&mut self, resources: &[Resource]) -> fmt::Result {
        let each = |value: fn(&Resource) -> u64| {
            resources.iter().map(move |it| (vec![("resource", &*it.name)], value(it) as f64))
        };
        self.family((Counter, "sentinel_passed", "Calls admitted."), each(|it| it.passed))?;
        let blocked = resources.iter().flat_map(|it| {
            Reason::ALL.map(Reason::as_str).map(|reason| {
                let calls = it.blocked_by.get(reason).copied().unwrap_or(0);
                (vec![("resource", &*it.name), ("reason", reason)], calls as f64)
            })
        });
        self.family((Counter, "sentinel_blocked", "Calls refused, by kind of rule."), blocked)?;
        self.family((Counter, "sentinel_errors", "Calls that failed."), each(|it| it.failed))?;
        let cancelled = (Counter, "sentinel_cancelled", "Calls that were given up.");
        self.family(cancelled, each(|it| it.cancelled))?;
        let in_flight = (Gauge, "sentinel_in_flight", "Admitted calls that are not over yet.");
        self.family(in_flight, each(|it| it.in_flight))
    }

    fn latencies(&mut self, resources: &[Resource]) -> fmt::Result {
        let (name, help) = ("sentinel_latency_seconds", "Time from admission to outcome.");
        let mut family = self.0.encode_descriptor(name, help, None, Histogram)?;
        for resource in resources {
            let mut buckets = BOUNDS.map(|bound| (bound, 0));
            for &(micros, calls) in &resource.latency_buckets {
                buckets[BOUNDS.partition_point(|&bound| bound < micros as f64 / 1e6)].1 += calls;
            }
            let sum = resource.latency_us as f64 / 1e6;
            let calls = buckets.iter().map(|(_, calls)| calls).sum();
            let labels = [("resource", &*resource.name)];
            let mut sample = family.encode_family(&labels)?;
            sample.encode_histogram::<NoLabelSet>(sum, calls, &buckets, None)?;
        }
        Ok(())
    }

    fn rules(&mut self, resources: &[Resource]) -> fmt::Result {
        let rules = || {
            resources.iter().flat_map(|resource| {
                resource.rules.iter().map(|it| {
                    let names = ["resource", "reason", "source", "rule"];
                    let values = [&*resource.name, &it.reason, &it.source, &it.rule];
                    (Vec::from_iter(names.into_iter().zip(values)), it)
                })
            })
        };
        let each = |value: fn(&Rule) -> u64| {
            rules().map(move |(labels, it)| (labels, value(it) as f64)).filter(|it| it.1 > 0.0)
        };
        let blocked = (Counter, "sentinel_rule_blocked", "Calls that a rule refused.");
        self.family(blocked, each(|it| it.blocked))?;
        let dry = (Counter, "sentinel_rule_would_block", "Calls that a dry run would refuse.");
        self.family(dry, each(|it| it.would_block))?;

        let groups = |value: fn(Cohort) -> f64| {
            let canaries = rules().filter(|(_, it)| it.canary.calls + it.control.calls > 0);
            canaries.flat_map(move |(labels, it)| {
                [("canary", it.canary), ("control", it.control)]
                    .map(|(group, it)| ([&labels[..], &[("group", group)]].concat(), value(it)))
            })
        };
        let calls = (Counter, "sentinel_canary_calls", "Ended calls on each side of a canary.");
        self.family(calls, groups(|it| it.calls as f64))?;
        let errors = (Counter, "sentinel_canary_errors", "Failed calls on each side of a canary.");
        self.family(errors, groups(|it| it.failed as f64))?;
        let time = (Counter, "sentinel_canary_latency_seconds", "Their latencies, summed.");
        self.family(time, groups(|it| it.latency_us as f64 / 1e6))
    }

    fn breakers(&mut self, resources: &[Resource]) -> fmt::Result {
        let each = |value: fn(&Breaker) -> f64| {
            resources.iter().flat_map(move |resource| {
                let breakers = resource.breakers.iter();
                breakers.map(move |it| {
                    (vec![("resource", &*resource.name), ("rule", &it.rule)], value(it))
                })
            })
        };
        let help = "0 closed, 1 open, 2 half open, 3 forced open, 4 forced closed, 5 recovering.";
        self.family((Gauge, "sentinel_breaker_state", help), each(|it| (it.state as u8).into()))?;
        let open = (Counter, "sentinel_breaker_open_seconds", "Time spent refusing calls.");
        self.family(open, each(|it| it.open_ms as f64 / 1e3))
    }

    fn sources(&mut self, sources: &[Source]) -> fmt::Result {
        let each = |value: fn(&Source) -> f64| {
            sources.iter().map(move |it| (vec![("source", &*it.name)], value(it)))
        };
        let up = (Gauge, "sentinel_source_up", "Whether the source's latest answer was good.");
        self.family(up, each(|it| it.error.is_none().into()))?;
        let rules = (Gauge, "sentinel_source_rules", "The source's rules in force.");
        self.family(rules, each(|it| it.rules as f64))?;
        let loads = (Counter, "sentinel_source_loads", "Documents put in force.");
        self.family(loads, each(|it| it.version as f64))
    }

    fn app(&mut self, app: &Snapshot) -> fmt::Result {
        let hot = [("limited", HotKeyState::Limited), ("suggested", HotKeyState::Suggested)];
        let hot = hot.map(|(label, state)| {
            let keys = app.hot_keys.iter().filter(|hot| hot.state == state);
            (vec![("state", label)], keys.count() as f64)
        });
        self.family((Gauge, "sentinel_hot_keys", "Keys that have surged."), hot)?;
        let gauges = app.gauges.iter().map(|(name, &value)| (vec![("name", &**name)], value));
        self.family((Gauge, "sentinel_gauge", "A gauge that the app registered."), gauges)?;

        let process = app.process;
        let single = [
            (Gauge, "sentinel_cpu_usage_ratio", "Share of the available CPU in use.", process.cpu),
            (Counter, "process_cpu_seconds", "CPU time spent.", Some(process.cpu_seconds)),
            (
                Gauge,
                "process_resident_memory_bytes",
                "Resident memory.",
                Some(process.memory_bytes as f64),
            ),
        ];
        single.into_iter().try_for_each(|(kind, name, help, value)| {
            self.family((kind, name, help), value.map(|value| (Vec::new(), value)))
        })
    }
}
