//! One app: its nodes, and what they say when put together.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::SocketAddr;

use sentinel_admin::report::{BreakerState, Cohort, Resource};
use sentinel_core::rules::KeySource;
use serde::Serialize;

use super::traffic::Traffic;
use super::{Contact, Node};
use crate::error::{Result, require};

const MOST_NODES: usize = 500;
const TOP_KEYS: usize = 10;

#[derive(Default)]
pub(crate) struct App {
    pub(crate) nodes: BTreeMap<SocketAddr, Node>,
    pub(crate) traffic: Traffic,
}

/// The busiest values of one key, over the last five minutes.
#[derive(Serialize)]
pub(crate) struct TopKeys {
    pub(crate) key: Vec<KeySource>,
    /// Calls a second with any value.
    pub(crate) rate: f64,
    pub(crate) top: Vec<TopKey>,
}

#[derive(Serialize)]
pub(crate) struct TopKey {
    pub(crate) label: String,
    /// It may be a credential, so it never reaches a browser.
    #[serde(skip)]
    pub(crate) value: Option<String>,
    pub(crate) rate: f64,
}

/// What one rule has done to one resource, since the nodes started.
#[derive(Default, Serialize)]
pub(crate) struct RuleTotals {
    resource: String,
    pub(crate) rule: String,
    blocked: u64,
    would_block: u64,
    canary: Cohort,
    control: Cohort,
}

impl App {
    pub(crate) fn register(&mut self, contact: Contact, hostname: &str, now_ms: i64) -> Result {
        let has_room = self.nodes.len() < MOST_NODES || self.nodes.contains_key(&contact.address);
        require(has_room, "an app has at most 500 nodes")?;
        let node = self.nodes.entry(contact.address).or_insert_with(|| Node::new(contact));
        (node.contact, node.heartbeat_ms) = (contact, now_ms);
        node.hostname = hostname.chars().take(255).collect();
        Ok(())
    }

    pub(crate) fn up(&self, now_ms: i64) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(move |node| node.is_up(now_ms))
    }

    fn reports(&self, name: &str, now_ms: i64) -> impl Iterator<Item = &Resource> {
        self.up(now_ms).filter_map(move |node| Some(&node.resources.get(name)?.1))
    }

    fn all_reports(&self, now_ms: i64) -> impl Iterator<Item = &Resource> {
        self.up(now_ms).flat_map(|node| node.resources.values()).map(|(_, resource)| resource)
    }

    /// For each resource that has a breaker, the gravest state on any node.
    pub(crate) fn breakers(&self, now_ms: i64) -> BTreeMap<&str, BreakerState> {
        let mut states = BTreeMap::<_, BreakerState>::new();
        for resource in self.all_reports(now_ms) {
            for breaker in &resource.breakers {
                let state = states.entry(resource.name.as_str()).or_default();
                *state = std::cmp::max_by_key(*state, breaker.state, |&it| gravity(it));
            }
        }
        states
    }

    pub(crate) fn top_keys(&self, name: &str, now_ms: i64) -> Vec<TopKeys> {
        let mut keys = Vec::<TopKeys>::new();
        for reported in self.reports(name, now_ms).flat_map(|resource| &resource.keys) {
            let at = keys.iter().position(|it| it.key == reported.key).unwrap_or_else(|| {
                keys.push(TopKeys { key: reported.key.clone(), rate: 0.0, top: Vec::new() });
                keys.len() - 1
            });
            let (sum, seconds) = (&mut keys[at], reported.recent.seconds.max(1) as f64);
            sum.rate += reported.recent.calls as f64 / seconds;
            for count in &reported.recent.top {
                let (label, rate) = (count.key.label.clone(), count.calls as f64 / seconds);
                // Each node has its own fingerprint for a secret, and any other label is the value.
                let value = count.key.value.clone();
                let value = value.or_else(|| (!label.starts_with('#')).then(|| label.clone()));
                match sum.top.iter_mut().find(|it| value.is_some() && it.value == value) {
                    Some(same) => same.rate += rate,
                    None => sum.top.push(TopKey { label, value, rate }),
                }
            }
        }
        for sum in &mut keys {
            sum.top.sort_by(|a, b| b.rate.total_cmp(&a.rate));
            sum.top.truncate(TOP_KEYS);
        }
        keys
    }

    /// The totals of the rules that `wanted` picks by resource and rule, from the most refusals.
    pub(crate) fn rule_totals(
        &self,
        now_ms: i64,
        wanted: impl Fn(&str, &str) -> bool,
    ) -> Vec<RuleTotals> {
        let mut totals = BTreeMap::<_, RuleTotals>::new();
        for resource in self.all_reports(now_ms) {
            for rule in resource.rules.iter().filter(|it| wanted(&resource.name, &it.rule)) {
                let sum = totals.entry((&resource.name, &rule.rule)).or_default();
                (sum.resource, sum.rule) = (resource.name.clone(), rule.rule.clone());
                sum.blocked = sum.blocked.saturating_add(rule.blocked);
                sum.would_block = sum.would_block.saturating_add(rule.would_block);
                sum.canary += rule.canary;
                sum.control += rule.control;
            }
        }
        let mut totals = Vec::from_iter(totals.into_values());
        totals.sort_by_key(|it| Reverse(it.blocked));
        totals.truncate(100);
        totals
    }
}

fn gravity(state: BreakerState) -> u8 {
    match state {
        BreakerState::Closed => 0,
        BreakerState::ForcedClosed => 1,
        BreakerState::Recovering => 2,
        BreakerState::HalfOpen => 3,
        BreakerState::Open => 4,
        BreakerState::ForcedOpen => 5,
    }
}
