//! The part of compiling a plan that concerns limits.

use std::sync::Arc;

use foldhash::HashSet;

use super::condition::Condition;
use super::gates::{self, LimitGates};
use super::planner::Draft;
use super::rulebook::Document;
use super::select::Selected;
use super::state::RuleState;
use super::tiers::Tiers;
use super::variants::adjusted;
use crate::blocked::Cause;
use crate::gate::{Gate, Role};
use crate::rules::{KeySource, Limit, Origin, Tier};

/// One of a limit's allowances: a tier's, or everyone else's.
struct Variant<'a> {
    limit: &'a Limit,
    state: &'a Arc<RuleState>,
    cause: Arc<Cause>,
    when: Vec<Condition>,
}

impl Draft<'_> {
    pub(super) fn limits(&mut self, selected: &[Selected<'_>]) {
        let limits =
            || selected.iter().flat_map(|it| it.document.limits(it.index).map(move |l| (it, l)));
        let now = self.calendar.now;
        let named_origins = limits().filter_map(|(_, (limit, _))| match &limit.origin {
            Some(Origin::Named(name)) if limit.rollout().is_in_force(now) => Some(name.into()),
            _ => None,
        });
        let named_origins = Arc::new(named_origins.collect::<HashSet<_>>());
        for (selected, (limit, state)) in limits() {
            if limit.cluster.is_some() && self.rulebook.coordinator.is_none() {
                static WARNED: std::sync::Once = std::sync::Once::new();
                WARNED.call_once(|| {
                    tracing::warn!(
                        resource = %self.name,
                        "this node has joined no cluster, so it enforces cluster limits alone, \
                         or not at all if their local fallback is off"
                    );
                });
            }
            // With no token server to ask, Java lets such calls pass.
            let passes = limit.cluster.as_ref().is_some_and(|cluster| !cluster.local_fallback)
                && self.rulebook.coordinator.is_none();
            if passes || self.calendar.has_expired(limit.rollout()) {
                continue;
            }
            let origin = limit.origin.as_ref().map(|origin| match origin {
                Origin::Named(name) => Condition::Origin(name.into()),
                Origin::Other => Condition::OtherOrigin(named_origins.clone()),
            });
            self.limit(selected, limit, state, origin.as_ref());
        }
    }

    fn limit(
        &mut self,
        selected: &Selected<'_>,
        limit: &Limit,
        state: &Arc<RuleState>,
        origin: Option<&Condition>,
    ) {
        let document = selected.document;
        let state = self.state(state, selected.is_pooled() || limit.related.is_some());
        limit.all.iter().chain([limit]).for_each(|limit| self.watch(&limit.key));
        if limit.related.as_deref() == Some(self.name) {
            self.plan.related.push(state.clone());
        }
        let mut when = selected.when.clone();
        when.extend(limit.entrance.as_ref().map(|name| Condition::Entrance(name.into())));
        let applies = [&when[..], origin.cloned().as_slice()].concat();
        when.extend(self.canary(
            limit.rollout(),
            &self.limit_cause(document, limit, None),
            &applies,
        ));

        let period = self.calendar.adjustment(limit, document.rules.policy());
        let tiers = (!limit.tiers.is_empty())
            .then(|| Arc::new(Tiers::new(&limit.tiers, document.atlas.as_ref())));
        for at in (0..limit.tiers.len()).map(Some).chain([None]) {
            let tier = at.map(|at| &limit.tiers[at]);
            let change = tier.map(Tier::adjustment).unwrap_or_default();
            let Some(limit) = adjusted(limit, period, change) else { continue };
            let label = tier.map(Tier::label);
            let own = label.as_ref().map(|label| state.part(label, &limit));
            let mut when = when.clone();
            when.extend(tiers.clone().map(|tiers| Condition::Tier(tiers, at)));
            let cause = self.limit_cause(document, &limit, label.as_deref());
            self.variant(
                Variant { limit: &limit, state: own.as_ref().unwrap_or(&state), cause, when },
                origin,
            );
        }
    }

    fn variant(&mut self, variant: Variant<'_>, origin: Option<&Condition>) {
        let Variant { limit, state, cause, mut when } = variant;
        let role = match (&limit.related, origin) {
            (Some(related), _) if related != self.name => {
                when.push(Condition::RelatedEntered(state.clone()));
                Role::Check
            }
            // The limit is on all traffic of an entrance or resource, but refuses only one origin.
            (related, Some(origin)) if related.is_some() || limit.entrance.is_some() => {
                let others = [&when[..], &[origin.clone().not()]].concat();
                self.push_all(self.gates(limit, state, Role::Count, &cause), &cause, &others);
                Role::Enforce
            }
            (Some(_), _) => Role::Enforce,
            // A member of `all` may overdraw, which no loan can.
            (None, _) if !limit.all.is_empty() => Role::Enforce,
            (None, _) => Role::Sole,
        };
        when.extend(origin.cloned());
        let gates = self.gates(limit, state, role, &cause);
        self.push_rule(gates, !limit.all.is_empty(), limit.dry_run, &cause, &when);
    }

    /// Counts this resource's calls for the limits of other resources that are `related` to it.
    pub(super) fn count_for_related(&mut self, document: &Document) {
        let limits =
            document.relating_to(self.name).iter().flat_map(|&index| document.limits(index));
        for (limit, state) in limits.filter(|(it, _)| it.related.as_deref() == Some(self.name)) {
            // A limit that is related to its own resource has counted the call already.
            if !self.plan.related.iter().any(|counted| Arc::ptr_eq(counted, state)) {
                self.plan.related.push(state.clone());
                let cause = self.limit_cause(document, limit, None);
                self.push_all(self.gates(limit, state, Role::Count, &cause), &cause, &[]);
            }
        }
    }

    pub(super) fn gates(
        &self,
        limit: &Limit,
        state: &RuleState,
        role: Role,
        cause: &Cause,
    ) -> Vec<Arc<dyn Gate>> {
        if !limit.all.is_empty() {
            let member = |(at, it): (usize, _)| {
                self.gates(it, &state.part(&at.to_string(), it), role, cause)
            };
            return limit.all.iter().enumerate().flat_map(member).collect();
        }
        let gates = LimitGates { engine: self.engine, limit, reason: cause.reason, state, role };
        match self.rulebook.coordinator.as_ref().filter(|_| limit.cluster.is_some()) {
            Some(coordinator) => gates.remote(&**coordinator, self.name),
            None => gates.build(),
        }
    }

    pub(super) fn watch(&mut self, key: &[KeySource]) {
        let is_inherited = |part: &_| matches!(part, KeySource::Origin | KeySource::Attribute(_));
        self.plan.reads_context |= key.iter().any(is_inherited);
        if !key.is_empty() && !self.plan.watched.iter().any(|known| known == key) {
            self.plan.watched.push(key.into());
        }
    }

    fn limit_cause(&self, document: &Document, limit: &Limit, tier: Option<&str>) -> Arc<Cause> {
        let name = limit.name.as_deref().unwrap_or(limit.place.as_str());
        let name = tier.map_or_else(|| name.into(), |tier| format!("{name} for {tier}"));
        self.cause(gates::reason(limit), document, &name, gates::amount(limit))
    }
}
