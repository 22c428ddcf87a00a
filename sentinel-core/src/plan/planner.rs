//! Compiles one resource's plan from the rulebook.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smol_str::SmolStr;

use super::canary::Cohorts;
use super::condition::Condition;
use super::gates;
use super::rulebook::{Document, Rulebook};
use super::select::{Matches, Section, Selected};
use super::state::RuleState;
use super::unit::Unit;
use super::variants::Calendar;
use super::{Blueprint, Step};
use crate::blocked::Cause;
use crate::breaker::BreakerGate;
use crate::clock::nanos;
use crate::gate::{Authority, Gate, Role};
use crate::rules::{Amount, Breaker, Limit, ResourcePolicy, Rollout, Target};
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
        if let Some(plan) = &self.plan
            && plan.is_current(rulebook.generation, engine.clock.now())
        {
            return plan.clone();
        }
        let mut draft = Draft {
            engine,
            rulebook: &rulebook,
            calendar: Calendar { now: engine.clock.wall(), next_change: None },
            name,
            inherited: self.own_states.take(),
            own_states: Vec::new(),
            plan: Blueprint::empty(rulebook.generation, engine, name),
        };
        draft.compile(&rulebook);
        let Calendar { now, next_change } = draft.calendar;
        draft.plan.valid_until =
            next_change.map(|change| engine.clock.after_wall_time(change.saturating_sub(now)));
        draft.own_states.shrink_to_fit();
        self.own_states = draft.inherited.and(Some(draft.own_states));
        self.plan.insert(Arc::new(draft.plan)).clone()
    }
}

pub(super) struct Draft<'a> {
    pub(super) engine: &'a Engine,
    pub(super) rulebook: &'a Rulebook,
    pub(super) name: &'a SmolStr,
    pub(super) calendar: Calendar,
    inherited: Option<OwnStates>,
    own_states: OwnStates,
    pub(super) plan: Blueprint,
}

fn breaker_section(entry: &ResourcePolicy, now: Duration) -> Section {
    Section::of(entry.breaker.as_ref(), |it| it.rollout().is_in_force(now))
}

impl Draft<'_> {
    fn compile(&mut self, rulebook: &Rulebook) {
        let documents = || rulebook.documents.iter();
        let matches: Vec<_> =
            documents().map(|doc| Matches::new(rulebook, doc, self.name)).collect();
        let select = |section: &dyn Fn(&ResourcePolicy) -> Section| -> Vec<_> {
            matches.iter().flat_map(|matches| matches.select(section)).collect()
        };

        for rule in documents().filter_map(|document| document.near_miss(self.name)) {
            let (route, rule) = (self.name.as_str(), rule.as_str());
            tracing::warn!(route, rule, "the rule misses this route: write its parameters alike");
        }
        let now = self.calendar.now;
        select(&|entry| Section::set_if(entry.allow.is_some()))
            .iter()
            .for_each(|it| self.authority(it, true));
        select(&|entry| Section::set_if(entry.deny.is_some()))
            .iter()
            .for_each(|it| self.authority(it, false));
        documents().for_each(|document| self.system(document));
        self.limits(&select(&|entry| {
            Section::of(entry.limits.as_ref(), |it| it.rollout().is_in_force(now))
        }));
        self.breakers(rulebook, &select(&|entry| breaker_section(entry, now)));
        self.fallbacks(select(&|entry| Section::set_if(entry.fallback.is_some())));
        for key in matches.iter().flat_map(Matches::entries).flat_map(|entry| &entry.observe) {
            self.watch(std::slice::from_ref(key));
        }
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
            if let amount @ Some(_) = gates::amount(&limit) {
                let cause = self.cause(Reason::System, document, &name(field), amount);
                self.push_all(
                    self.gates(&limit, state, Role::Sole, &cause),
                    &cause,
                    &[Condition::Inbound],
                );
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

    fn breakers(&mut self, rulebook: &Rulebook, selected: &[Selected<'_>]) {
        for it in selected {
            for (rule, state) in it.document.breakers(it.index) {
                self.breaker(it.document, rule, state, it.is_pooled(), &it.when);
            }
        }
        let own = selected.iter().filter(|it| !matches!(it.entry.target, Target::Group(_)));
        let own = own.filter(|it| breaker_section(it.entry, self.calendar.now) == Section::Set);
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
        if self.calendar.has_expired(rule.rollout()) {
            return;
        }
        let name = rule.name.as_deref().unwrap_or(rule.place.as_str());
        let cause = self.cause(Reason::Degrade, document, name, None);
        let state = self.state(state, pooled);
        let Engine { clock, listeners, .. } = self.engine;
        let gate =
            BreakerGate::new(rule, &state.main, cause.clone(), clock.clone(), listeners.clone());
        let gate = Arc::new(gate);
        self.plan.times_calls |= rule.slow_after.is_some() || rule.timeout.is_some();
        self.plan.breakers.push(CircuitBreaker(gate.clone()));
        let when = [when, self.canary(rule.rollout(), &cause, when).as_slice()].concat();
        self.push_rule(vec![gate], false, rule.dry_run, &cause, &when);
    }

    /// Adds the step that counts both sides of a rule's canary, and gives the rule's condition.
    pub(super) fn canary(
        &mut self,
        rule: Rollout<'_>,
        cause: &Arc<Cause>,
        when: &[Condition],
    ) -> Option<Condition> {
        let canary = Arc::new(rule.canary?.clone());
        self.push(Arc::new(Cohorts(canary.clone())), cause.clone(), when);
        self.plan.reads_context = true;
        Some(Condition::Canary(canary))
    }

    /// The state that this resource uses for the rule whose own state is `of_rule`.
    pub(super) fn state(&mut self, of_rule: &Arc<RuleState>, pooled: bool) -> Arc<RuleState> {
        let Some(inherited) = self.inherited.as_ref().filter(|_| !pooled) else {
            return of_rule.clone();
        };
        let before = inherited.iter().find(|(rule, _)| Arc::ptr_eq(rule, of_rule));
        let own = before.map_or_else(Arc::default, |(_, own)| own.clone());
        self.own_states.push((of_rule.clone(), own.clone()));
        own
    }

    pub(super) fn cause(
        &self,
        reason: Reason,
        from: &Document,
        rule: &str,
        limit: Option<Amount>,
    ) -> Arc<Cause> {
        let (resource, source) = (self.name.clone(), from.source.clone());
        Arc::new(Cause { reason, resource, source, rule: rule.into(), limit })
    }

    pub(super) fn push_rule(
        &mut self,
        gates: Vec<Arc<dyn Gate>>,
        unanimous: bool,
        dry_run: bool,
        cause: &Arc<Cause>,
        when: &[Condition],
    ) {
        let (first, steps) = (self.plan.steps.len(), gates.len() as u32);
        self.push_all(gates, cause, when);
        if let Some(first) = self.plan.steps.get_mut(first).filter(|_| unanimous || dry_run) {
            first.unit = Some(Unit { steps, unanimous, dry_run });
        }
    }

    pub(super) fn push_all(
        &mut self,
        gates: Vec<Arc<dyn Gate>>,
        cause: &Arc<Cause>,
        when: &[Condition],
    ) {
        gates.into_iter().for_each(|gate| self.push(gate, cause.clone(), when));
    }

    fn push(&mut self, gate: Arc<dyn Gate>, cause: Arc<Cause>, when: &[Condition]) {
        self.plan.reads_context |= !when.is_empty();
        self.plan.steps.push(Step {
            gate,
            cause,
            when: when.into(),
            unit: None,
            own: OnceLock::new(),
        });
    }
}
