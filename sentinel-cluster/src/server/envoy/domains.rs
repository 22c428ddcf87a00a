//! Envoy's descriptors and their limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use parking_lot::Mutex;
use sentinel_core::ManualClock;
use sentinel_core::rules::{Document, Rate, reader};
use sentinel_datasource::{Refusal, Update};
use serde::{Deserialize, Deserializer};

use super::messages::{Descriptor, OK, OVER_LIMIT, RateLimit, Request, Response, Span, Status};
use crate::counter::{Counter, rules};
use crate::terms::Terms;

/// Each has an engine of its own, of some 6 KB.
const MAX_DESCRIPTORS: usize = 10_000;

/// Java's rule file, where `value` may be left out and `rate` may stand for `count`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(deserialize_with = "reader::scalar")]
    domain: String,
    descriptors: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    resources: Vec<Part>,
    #[serde(default, deserialize_with = "optional")]
    count: Option<f64>,
    rate: Option<Rate>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    #[serde(deserialize_with = "reader::scalar")]
    key: String,
    #[serde(default, deserialize_with = "optional")]
    value: Option<String>,
}

fn optional<'de, T: reader::Scalar, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    reader::scalar(from).map(Some)
}

#[derive(Default)]
pub(in crate::server) struct Domains {
    by_name: ArcSwap<HashMap<String, Arc<Domain>>>,
    loading: Mutex<()>,
}

#[derive(Default)]
struct Domain {
    source: String,
    /// Limits by their shape, then by the values that they name.
    shapes: BTreeMap<Shape, HashMap<Vec<String>, Limit>>,
}

/// Keys, and whether each has a value. One that has sorts after one that leaves it open.
type Shape = Vec<(String, bool)>;

struct Limit {
    rate: Rate,
    counter: Arc<Counter>,
}

impl Domains {
    pub(super) fn load(
        &self,
        update: Update<'_>,
        clock: Option<&ManualClock>,
    ) -> Result<usize, Refusal> {
        let document = Document::new(update.text, update.syntax.format)?;
        let tree = document.tree()?;
        if tree["descriptors"].as_array().is_some_and(|all| all.len() > MAX_DESCRIPTORS) {
            return Err(format!("a domain holds at most {MAX_DESCRIPTORS} descriptors").into());
        }
        let file = reader::read(&tree).map_err(|error| document.located(error))?;
        let File { domain: name, descriptors } = file;
        let _one_at_a_time = self.loading.lock();
        let mut by_name = HashMap::clone(&self.by_name.load());
        let before = by_name.get(&name).cloned();
        if let Some(other) = before.as_ref().filter(|other| other.source != update.source) {
            return Err(format!("the domain {name:?} is also in {}", other.source).into());
        }
        if name.trim().is_empty() {
            return Err("`domain` must not be blank".into());
        }
        let mut domain = Domain { source: update.source.into(), ..Domain::default() };
        for (index, rule) in descriptors.iter().enumerate() {
            let added = domain.add(rule, before.as_deref(), clock);
            added.map_err(|why| format!("descriptors[{index}]: {why}"))?;
        }
        for Limit { rate, counter } in domain.shapes.values().flat_map(HashMap::values) {
            counter.invalidate();
            counter.sized(1, || Terms::plain(*rate, true).scaled(1.0));
        }
        by_name.retain(|_, other| other.source != update.source);
        by_name.insert(name, domain.into());
        self.by_name.store(by_name.into());
        Ok(descriptors.len())
    }

    /// Each descriptor is counted alone, as in Envoy's own service.
    pub(super) fn decide(&self, request: &Request) -> Response {
        let domain = self.by_name.load().get(&request.domain).cloned();
        let status = |descriptor: &Descriptor| {
            let hits = descriptor.hits_addend.unwrap_or(request.hits_addend.max(1).into());
            let hits = if descriptor.is_negative_hits { 0 } else { hits };
            match domain.as_ref().and_then(|domain| domain.find(descriptor)) {
                Some(limit) => limit.take(descriptor, saturated(hits)),
                None => Status { code: OK, ..Status::default() },
            }
        };
        let statuses: Vec<_> = request.descriptors.iter().map(status).collect();
        let is_over = statuses.iter().any(|status| status.code == OVER_LIMIT);
        Response { overall_code: if is_over { OVER_LIMIT } else { OK }, statuses }
    }
}

impl Domain {
    fn add(
        &mut self,
        rule: &Rule,
        before: Option<&Self>,
        clock: Option<&ManualClock>,
    ) -> Result<(), Refusal> {
        let rate = match (rule.count, rule.rate) {
            (Some(count), None) => Rate::per_second(count),
            (None, Some(rate)) => rate,
            _ => return Err("needs exactly one of `count` and `rate`".into()),
        };
        rules(sentinel_core::rules::Limit { rate: Some(rate), ..Default::default() })
            .map_err(|error| error.message().to_owned())?;
        let parts = &rule.resources;
        if parts.is_empty() || parts.iter().any(|part| part.key.trim().is_empty()) {
            return Err("needs `resources`, each with a `key`".into());
        }
        let shape: Vec<_> = parts.iter().map(|it| (it.key.clone(), it.value.is_some())).collect();
        let values: Vec<_> = parts.iter().filter_map(|part| part.value.clone()).collect();
        let earlier = before.and_then(|before| before.shapes.get(&shape)?.get(&values));
        let counter = earlier.map_or_else(|| Counter::new(clock).into(), |it| it.counter.clone());
        match self.shapes.entry(shape).or_default().insert(values, Limit { rate, counter }) {
            Some(_) => Err("has the `resources` of an earlier descriptor".into()),
            None => Ok(()),
        }
    }

    fn find(&self, Descriptor { entries, .. }: &Descriptor) -> Option<&Limit> {
        let keys = || entries.iter().map(|entry| &entry.key);
        let shapes = self.shapes.iter().rev();
        shapes.filter(|(shape, _)| shape.iter().map(|(key, _)| key).eq(keys())).find_map(
            |(shape, limits)| {
                let named = entries.iter().zip(shape).filter(|(_, (_, is_named))| *is_named);
                limits.get(&named.map(|(entry, _)| entry.value.clone()).collect::<Vec<_>>())
            },
        )
    }
}

impl Limit {
    fn take(&self, descriptor: &Descriptor, hits: u32) -> Status {
        let values = descriptor.entries.iter().map(|it| format!("{}:{}", it.value.len(), it.value));
        let key: String = values.collect();
        let (taken, quota) = (self.counter.take(&key, hits), self.counter.quota(&key));
        let reset = quota.as_ref().and_then(|quota| quota.reset);
        Status {
            code: if taken.is_ok() { OK } else { OVER_LIMIT },
            current_limit: Some(self.in_envoys_units()),
            limit_remaining: quota.map_or(0, |quota| saturated(quota.remaining)),
            duration_until_reset: reset
                .map(|reset| Span { seconds: reset.as_secs(), nanos: reset.subsec_nanos() }),
        }
    }

    /// The rate in the shortest unit that holds its period.
    fn in_envoys_units(&self) -> RateLimit {
        let period = self.rate.period.as_secs_f64();
        let units = [(1, 1.0), (2, 60.0), (3, 3600.0), (4, 86_400.0), (7, 604_800.0)];
        let fitting = units.into_iter().find(|&(_, seconds)| seconds >= period);
        let (unit, seconds) = fitting.unwrap_or((6, 365.0 * 86_400.0));
        RateLimit { requests_per_unit: (self.rate.count * seconds / period) as u32, unit }
    }
}

fn saturated(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
