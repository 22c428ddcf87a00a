//! Compiles one resource's plan from the rulebook.

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use smol_str::SmolStr;

use super::condition::Condition;
use super::limit::{self, LimitGates};
use super::rulebook::{Document, Rulebook};
use super::select::{Matches, Selected};
use super::state::RuleState;
use super::{Blueprint, Step};
use crate::blocked::Cause;
use crate::breaker::BreakerGate;
use crate::clock::nanos;
use crate::gate::{Authority, Gate, Role};
use crate::rules::{Amount, Breaker, KeySource, Limit, Origin, ResourcePolicy, Target};
use crate::sentinel::Engine;
use crate::system::{Overload, Symptom};
use crate::{CircuitBreaker, Reason};

/// A pattern's state, which names the rule, and the resource's own state for that rule.
type OwnStates = Vec<(Arc<RuleState>, Arc<RuleState>)>;

/// Keeps a resource's plan up to date. It works when the resource is next called, so loading rules
/// costs the same however many resources there are.
pub(crate) struct Planner {
    plan: Option<Arc<Blueprint>>,
    /// `None` for a resource that is too short-lived to keep state.
    own_states: Option<OwnStates>,
}

impl Planner {
    pub(crate) fn lasting() -> Self {
        Self { plan: None, own_states: Some(Vec::new()) }
    }

    pub(crate) fn fleeting() -> Self {
        Self { plan: None, own_states: None }
    }

    pub(crate) fn plan(&mut self, engine: &Engine, name: &SmolStr) -> Arc<Blueprint> {
        let rulebook = engine.rulebook.load_full();
        if let Some(plan) = self.plan.as_ref().filter(|plan| plan.generation == rulebook.generation)
        {
            return plan.clone();
        }
        let mut draft = Draft {
            engine,
            rulebook: &rulebook,
            name,
            inherited: self.own_states.take(),
            own_states: Vec::new(),
            plan: Blueprint::empty(rulebook.generation, engine, name),
        };
        draft.compile(&rulebook);
        self.own_states = draft.inherited.and(Some(draft.own_states));
        self.plan.insert(Arc::new(draft.plan)).clone()
    }
}

struct Draft<'a> {
    engine: &'a Engine,
    rulebook: &'a Rulebook,
    name: &'a SmolStr,
    inherited: Option<OwnStates>,
    own_states: OwnStates,
    plan: Blueprint,
}

impl Draft<'_> {
    fn compile(&mut self, rulebook: &Rulebook) {
        let documents = || rulebook.documents.iter();
        let matches: Vec<_> =
            documents().map(|doc| Matches::new(rulebook, doc, self.name)).collect();
        let select = |has: fn(&ResourcePolicy) -> bool| -> Vec<_> {
            matches.iter().flat_map(|matches| matches.select(has)).collect()
        };

        select(|entry| entry.allow.is_some()).iter().for_each(|it| self.authority(it, true));
        select(|entry| entry.deny.is_some()).iter().for_each(|it| self.authority(it, false));
        documents().for_each(|document| self.system(document));
        self.limits(&select(|entry| entry.limits.is_some()));
        self.breakers(rulebook, &select(|entry| entry.breaker.is_some()));
        self.plan.steps.sort_by_key(|step| step.cause.reason);
        // Last, so that only admitted calls are counted.
        documents().for_each(|document| self.count_for_related(document));
        self.plan.steps.shrink_to_fit();
    }

    fn authority(&mut self, selected: &Selected<'_>, allows: bool) {
        let entry = selected.entry;
        let Some(origins) = (if allows { entry.allowed() } else { entry.denied() }) else { return };
        let gate = Authority { origins: origins.iter().cloned().collect(), allows };
        let cause = self.cause(Reason::Authority, selected.document, entry.place.as_str(), None);
        self.plan.reads_context = true;
        self.push(Arc::new(gate), cause, &selected.when);
    }

    fn system(&mut self, document: &Document) {
        let Some(system) = &document.rules.policy().system else { return };
        let [rate, concurrency, symptom_states @ ..] = document.system_states();
        let name = |field| format!("{}.{field}", system.place.as_str());
        let limits = [
            (
                Limit { rate: system.rate, algorithm: system.algorithm, ..Limit::default() },
                "rate",
                rate,
            ),
            (
                Limit { concurrency: system.concurrency, ..Limit::default() },
                "concurrency",
                concurrency,
            ),
        ];
        for (limit, field, state) in limits {
            if let amount @ Some(_) = limit::amount(&limit) {
                let cause = self.cause(Reason::System, document, &name(field), amount);
                self.limit_steps(&limit, state, Role::Sole, &cause, &[Condition::Inbound]);
            }
        }
        let symptoms = [
            (system.latency.map(nanos).map(Symptom::Latency), "latency"),
            (system.load.map(Symptom::Load), "load"),
            (system.cpu.map(Symptom::Cpu), "cpu"),
        ];
        for ((symptom, field), state) in symptoms.into_iter().zip(symptom_states) {
            let Some(symptom) = symptom else { continue };
            let Engine { probe, clock, .. } = self.engine;
            let gate = Overload::new(symptom, &state.main, probe.clone(), clock.clone());
            let cause = self.cause(Reason::System, document, &name(field), None);
            self.plan.times_calls |= !matches!(symptom, Symptom::Cpu(_));
            self.push(Arc::new(gate), cause, &[Condition::Inbound]);
        }
    }

    fn limits(&mut self, selected: &[Selected<'_>]) {
        let limits =
            || selected.iter().flat_map(|it| it.document.limits(it.index).map(move |l| (it, l)));
        let named_origins = limits().filter_map(|(_, (limit, _))| match &limit.origin {
            Some(Origin::Named(name)) => Some(name.into()),
            _ => None,
        });
        let named_origins = Arc::new(named_origins.collect::<HashSet<_>>());
        for (selected, (limit, state)) in limits() {
            self.watch(&limit.key);
            // With no token server to ask, Java lets such calls pass.
            let passes = limit.cluster.as_ref().is_some_and(|cluster| !cluster.local_fallback);
            if passes && self.rulebook.coordinator.is_none() {
                continue;
            }
            let origin = limit.origin.as_ref().map(|origin| match origin {
                Origin::Named(name) => Condition::Origin(name.into()),
                Origin::Other => Condition::OtherOrigin(named_origins.clone()),
            });
            self.limit(selected, limit, state, origin);
        }
    }

    fn limit(
        &mut self,
        selected: &Selected<'_>,
        limit: &Limit,
        state: &Arc<RuleState>,
        origin: Option<Condition>,
    ) {
        let cause = self.limit_cause(selected.document, limit);
        let state = self.state(state, selected.is_pooled() || limit.related.is_some());
        let mut when = selected.when.clone();
        when.extend(limit.entrance.as_ref().map(|name| Condition::Entrance(name.into())));
        if limit.related.as_deref() == Some(self.name) {
            self.plan.related.push(state.clone());
        }
        let role = match (&limit.related, &origin) {
            (Some(related), _) if related != self.name => {
                when.push(Condition::RelatedEntered(state.clone()));
                Role::Check
            }
            // The limit is on all traffic of an entrance or resource, but refuses only one origin.
            (related, Some(origin)) if related.is_some() || limit.entrance.is_some() => {
                let others = [&when[..], &[origin.clone().not()]].concat();
                self.limit_steps(limit, &state, Role::Count, &cause, &others);
                Role::Enforce
            }
            (Some(_), _) => Role::Enforce,
            (None, _) => Role::Sole,
        };
        when.extend(origin);
        self.limit_steps(limit, &state, role, &cause, &when);
    }

    /// Counts this resource's calls for the limits of other resources that are `related` to it.
    fn count_for_related(&mut self, document: &Document) {
        let limits =
            document.relating_to(self.name).iter().flat_map(|&index| document.limits(index));
        for (limit, state) in
            limits.filter(|(limit, _)| limit.related.as_deref() == Some(self.name))
        {
            // A limit that is related to its own resource has counted the call already.
            if !self.plan.related.iter().any(|counted| Arc::ptr_eq(counted, state)) {
                self.plan.related.push(state.clone());
                self.limit_steps(
                    limit,
                    state,
                    Role::Count,
                    &self.limit_cause(document, limit),
                    &[],
                );
            }
        }
    }

    fn limit_steps(
        &mut self,
        limit: &Limit,
        state: &RuleState,
        role: Role,
        cause: &Arc<Cause>,
        when: &[Condition],
    ) {
        let gates = LimitGates { engine: self.engine, limit, reason: cause.reason, state, role };
        let gates = match self.rulebook.coordinator.as_ref().filter(|_| limit.cluster.is_some()) {
            Some(coordinator) => gates.remote(&**coordinator, self.name),
            None => gates.build(),
        };
        for gate in gates {
            self.push(gate, cause.clone(), when);
        }
    }

    fn breakers(&mut self, rulebook: &Rulebook, selected: &[Selected<'_>]) {
        for it in selected {
            for (rule, state) in it.document.breakers(it.index) {
                self.breaker(it.document, rule, state, it.is_pooled(), &it.when);
            }
        }
        let own = selected.iter().filter(|it| !matches!(it.entry.target, Target::Group(_)));
        // An entry for some methods leaves the others to the default.
        let covered: Option<Vec<_>> =
            own.map(|it| it.when.first().cloned().map(Condition::not)).collect();
        let Some(uncovered) = covered else { return };
        for document in &rulebook.documents {
            for (rule, state) in document.default_breakers() {
                self.breaker(document, rule, state, false, &uncovered);
            }
        }
    }

    fn breaker(
        &mut self,
        document: &Document,
        rule: &Breaker,
        state: &Arc<RuleState>,
        pooled: bool,
        when: &[Condition],
    ) {
        let name = rule.name.as_deref().unwrap_or(rule.place.as_str());
        let cause = self.cause(Reason::Degrade, document, name, None);
        let state = self.state(state, pooled);
        let Engine { clock, listeners, .. } = self.engine;
        let gate =
            BreakerGate::new(rule, &state.main, cause.clone(), clock.clone(), listeners.clone());
        let gate = Arc::new(gate);
        self.plan.times_calls |= rule.slow_after.is_some();
        self.plan.breakers.push(CircuitBreaker(gate.clone()));
        self.push(gate, cause, when);
    }

    /// The state that this resource uses for the rule whose own state is `of_rule`.
    fn state(&mut self, of_rule: &Arc<RuleState>, pooled: bool) -> Arc<RuleState> {
        let Some(inherited) = self.inherited.as_ref().filter(|_| !pooled) else {
            return of_rule.clone();
        };
        let before = inherited.iter().find(|(rule, _)| Arc::ptr_eq(rule, of_rule));
        let own = before.map_or_else(Arc::default, |(_, own)| own.clone());
        self.own_states.push((of_rule.clone(), own.clone()));
        own
    }

    fn watch(&mut self, key: &[KeySource]) {
        let is_inherited = |part: &_| matches!(part, KeySource::Origin | KeySource::Attribute(_));
        self.plan.reads_context |= key.iter().any(is_inherited);
        if !key.is_empty() && !self.plan.watched.iter().any(|known| known == key) {
            self.plan.watched.push(key.into());
        }
    }

    fn limit_cause(&self, document: &Document, limit: &Limit) -> Arc<Cause> {
        let name = limit.name.as_deref().unwrap_or(limit.place.as_str());
        self.cause(limit::reason(limit), document, name, limit::amount(limit))
    }

    fn cause(
        &self,
        reason: Reason,
        from: &Document,
        rule: &str,
        limit: Option<Amount>,
    ) -> Arc<Cause> {
        let (resource, source) = (self.name.clone(), from.source.clone());
        Arc::new(Cause { reason, resource, source, rule: rule.into(), limit })
    }

    fn push(&mut self, gate: Arc<dyn Gate>, cause: Arc<Cause>, when: &[Condition]) {
        self.plan.reads_context |= !when.is_empty();
        self.plan.steps.push(Step { gate, cause, when: when.into(), tally: OnceLock::new() });
    }
}
