//! The rules of all sources, indexed, each with its state.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::fallback;
use super::state::{RuleState, Shape};
use super::tiers::Atlas;
use crate::cluster::Coordinator;
use crate::rules::{Breaker, Limit, ResourcePolicy, Rules, Target};

#[derive(Default)]
pub(crate) struct Rulebook {
    pub(crate) generation: u64,
    pub(super) documents: Vec<Arc<Document>>,
    pub(super) coordinator: Option<Arc<dyn Coordinator>>,
}

/// One source's rules.
pub(super) struct Document {
    pub(super) source: SmolStr,
    pub(super) rules: Arc<Rules>,
    pub(super) atlas: Option<Arc<Atlas>>,
    pub(super) fallbacks: fallback::Loaded,
    hasher: RandomState,
    /// In the order of [`Document::rules_in_order`].
    states: Vec<Arc<RuleState>>,
    /// Where each entry's states begin, then where the default breakers' do.
    offsets: Vec<usize>,
    /// Entries by the one name that they select.
    named: HashMap<SmolStr, SmallVec<[usize; 1]>>,
    /// The names that have parameters, by their [`outline`].
    outlines: HashMap<String, SmolStr>,
    /// The other entries.
    patterned: Vec<usize>,
    /// Entries by the resources that their limits are `related` to.
    relating: HashMap<SmolStr, SmallVec<[usize; 1]>>,
}

/// The states of `system`: rate, concurrency, latency, load and CPU.
const SYSTEM_RULES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Rule<'a> {
    Limit(&'a Limit),
    Breaker(&'a Breaker),
    System,
}

/// A route without the names of its parameters, if it has any.
fn outline(route: &str) -> Option<String> {
    let is_parameter = |segment: &str| segment.starts_with(['{', ':']);
    let segments = route.split('/').map(|it| if is_parameter(it) { "{}" } else { it });
    route.split('/').skip(1).any(is_parameter).then(|| Vec::from_iter(segments).join("/"))
}

impl Rulebook {
    /// This rulebook with one source's rules replaced, unless that changes nothing.
    pub(crate) fn with(&self, source: &str, rules: Option<Rules>) -> Option<Self> {
        let position = self.documents.iter().position(|document| document.source == source);
        let mut documents = self.documents.clone();
        match (position, rules) {
            (None, None) => return None,
            (None, Some(rules)) => documents.push(Document::new(source, rules, None).into()),
            (Some(index), None) => drop(documents.remove(index)),
            (Some(index), Some(rules)) => {
                documents[index] = Document::new(source, rules, Some(&documents[index])).into();
            }
        }
        Some(Self { documents, ..self.coordinated_by(self.coordinator.clone()) })
    }

    pub(crate) fn coordinated_by(&self, coordinator: Option<Arc<dyn Coordinator>>) -> Self {
        Self { generation: self.generation + 1, documents: self.documents.clone(), coordinator }
    }

    pub(crate) fn has_timeouts_or_fallbacks(&self) -> bool {
        self.documents.iter().any(|document| {
            let policy = document.rules.policy();
            let own = policy.resources.iter().flat_map(|entry| entry.breaker.iter().flatten());
            !document.fallbacks.is_empty()
                || own.chain(&policy.default_breaker).any(|it| it.timeout.is_some())
        })
    }

    pub(crate) fn sources(&self) -> Vec<(String, Arc<Rules>)> {
        self.documents.iter().map(|doc| (doc.source.to_string(), doc.rules.clone())).collect()
    }
}

impl Document {
    fn new(source: &str, rules: Rules, before: Option<&Self>) -> Self {
        let mut document = Self {
            source: source.into(),
            atlas: rules.policy().regions.as_ref().map(|regions| Atlas::new(regions).into()),
            fallbacks: fallback::load(rules.policy(), before.map(|before| &before.fallbacks)),
            rules: Arc::new(rules),
            hasher: before.map_or_else(RandomState::default, |before| before.hasher.clone()),
            states: Vec::new(),
            offsets: vec![0],
            named: HashMap::default(),
            outlines: HashMap::default(),
            patterned: Vec::new(),
            relating: HashMap::default(),
        };
        for (index, entry) in document.rules.clone().policy().resources.iter().enumerate() {
            document.index(index, entry);
        }
        document.states = document.inherit_states(before);
        document
    }

    fn index(&mut self, index: usize, entry: &ResourcePolicy) {
        let rules = entry.limits.iter().flatten().count() + entry.breaker.iter().flatten().count();
        self.offsets.push(self.offsets[index] + rules);
        let add = |table: &mut HashMap<SmolStr, SmallVec<[usize; 1]>>, name: &str| {
            let entries = table.entry(name.into()).or_default();
            entries.extend((entries.last() != Some(&index)).then_some(index));
        };
        match &entry.target {
            Target::Match(selector) if let Some(name) = selector.name() => {
                add(&mut self.named, name);
                self.outlines.extend(outline(name).map(|outline| (outline, name.into())));
                // A resource can also be named with its method, as Java's adapters can.
                if selector.method().is_some() {
                    add(&mut self.named, selector.as_str());
                }
            }
            _ => self.patterned.push(index),
        }
        for related in entry.limits.iter().flatten().filter_map(|limit| limit.related.as_ref()) {
            add(&mut self.relating, related);
        }
    }

    /// Gives each rule the state of the same rule before, or else of one with the same identity.
    fn inherit_states(&self, before: Option<&Self>) -> Vec<Arc<RuleState>> {
        let mut heirlooms = HashMap::<u64, VecDeque<_>>::default();
        if let Some(before) = before {
            for ((identity, rule), state) in before.rules_in_order().zip(&before.states) {
                heirlooms.entry(identity).or_default().push_back((rule, state));
            }
        }
        let mut claim = |identity, wanted: Option<Rule<'_>>| {
            let alike = heirlooms.get_mut(&identity)?;
            let index = alike.iter().position(|(rule, _)| wanted.is_none_or(|own| own == *rule))?;
            alike.remove(index).map(|(_, state)| state.clone())
        };
        let rules: Vec<_> = self.rules_in_order().collect();
        let unchanged: Vec<_> = rules.iter().map(|&(id, rule)| claim(id, Some(rule))).collect();
        let changed = |(state, &(id, _)): (Option<_>, _)| state.or_else(|| claim(id, None));
        unchanged.into_iter().zip(&rules).map(changed).map(Option::unwrap_or_default).collect()
    }

    /// Every rule with its identity: a hash of what it counts and how, but not of how many.
    fn rules_in_order(&self) -> impl Iterator<Item = (u64, Rule<'_>)> {
        let policy = self.rules.policy();
        let of_resources = policy.resources.iter().flat_map(move |entry| {
            let scope = Some((&entry.target, entry.shared));
            let limits = entry.limits.iter().flatten().map(move |limit| self.limit(scope, limit));
            limits.chain(entry.breaker.iter().flatten().map(move |rule| self.breaker(scope, rule)))
        });
        let defaults = policy.default_breaker.iter().map(|rule| self.breaker(None::<()>, rule));
        let rate = policy.system.as_ref().map(|system| system.algorithm);
        let system = (0..SYSTEM_RULES).map(move |index| {
            (self.hasher.hash_one((index, rate.filter(|_| index == 0))), Rule::System)
        });
        of_resources.chain(defaults).chain(system)
    }

    fn limit<'a>(&self, scope: impl Hash, limit: &'a Limit) -> (u64, Rule<'a>) {
        let whose = (&limit.origin, &limit.entrance, &limit.related);
        (self.hasher.hash_one(("limit", scope, Shape::of(limit), whose)), Rule::Limit(limit))
    }

    fn breaker<'a>(&self, scope: impl Hash, rule: &'a Breaker) -> (u64, Rule<'a>) {
        let what = (rule.slow_after.is_some(), rule.error_count.is_some());
        (self.hasher.hash_one(("breaker", scope, what)), Rule::Breaker(rule))
    }

    /// The entries that may select `name`, in the document's order.
    pub(super) fn candidates(&self, name: &str) -> Vec<usize> {
        let mut entries =
            [self.named.get(name).map_or(&[][..], |named| named), &self.patterned].concat();
        entries.sort_unstable();
        entries
    }

    /// A rule's route that differs from `name` only in how its parameters are written.
    pub(super) fn near_miss(&self, name: &str) -> Option<&SmolStr> {
        self.outlines.get(&outline(name)?).filter(|_| !self.named.contains_key(name))
    }

    /// The entries with a limit that is `related` to `name`.
    pub(super) fn relating_to(&self, name: &str) -> &[usize] {
        self.relating.get(name).map_or(&[], |entries| entries)
    }

    pub(super) fn entry(&self, index: usize) -> &ResourcePolicy {
        &self.rules.policy().resources[index]
    }

    pub(super) fn limits(&self, index: usize) -> impl Iterator<Item = (&Limit, &Arc<RuleState>)> {
        self.entry(index).limits.iter().flatten().zip(&self.states[self.offsets[index]..])
    }

    pub(super) fn breakers(
        &self,
        index: usize,
    ) -> impl Iterator<Item = (&Breaker, &Arc<RuleState>)> {
        let start = self.offsets[index] + self.limits(index).count();
        self.entry(index).breaker.iter().flatten().zip(&self.states[start..])
    }

    pub(super) fn default_breakers(&self) -> impl Iterator<Item = (&Breaker, &Arc<RuleState>)> {
        let policy = self.rules.policy();
        policy.default_breaker.iter().zip(&self.states[self.offsets[policy.resources.len()]..])
    }

    pub(super) fn system_states(&self) -> &[Arc<RuleState>; SYSTEM_RULES] {
        self.states.last_chunk().expect("every document ends with the system rules' states")
    }
}

#[cfg(all(test, not(sentinel_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_route_whose_parameter_has_another_name_is_a_near_miss() {
        let rules =
            r#"{"flow": [{"resource": "/a/{x}", "count": 1}, {"resource": "/b/:x", "count": 1}]}"#;
        let document = Document::new("", rules.parse().unwrap(), None);
        let missed =
            ["/a/{id}", "/b/{x}", "/a/{x}", "/a/7"].map(|it| document.near_miss(it).is_some());
        assert_eq!(missed, [true, true, false, false]);
    }
}
