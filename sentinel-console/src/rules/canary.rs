//! The policy that runs while a change is tried on a share of callers.

use sentinel_core::rules::{Breaker, Canary, Limit, Policy, ResourcePolicy};

use crate::error::{Result, require};

/// How the names of the rules on trial in this version begin.
pub(crate) fn prefix(version: i64) -> String {
    format!("canary v{version}: ")
}

/// Everything in `stable`, and for the canary's callers also the limits and breakers that `goal`
/// adds or changes. Whatever else `goal` changes waits for the promotion.
pub(crate) fn trial(
    stable: &Policy,
    goal: &Policy,
    canary: &Canary,
    version: i64,
) -> Result<Policy> {
    // The names are new, so the counts of both groups start from zero.
    let name =
        |own: &Option<String>, place: &str| Some(prefix(version) + own.as_deref().unwrap_or(place));
    let mut trial = stable.clone();
    for entry in &goal.resources {
        let same = || stable.resources.iter().filter(|it| it.target == entry.target);
        let limits = added(&entry.limits, same().map(|it| &it.limits), |it| Limit {
            name: name(&it.name, it.place.as_str()),
            canary: Some(canary.clone()),
            ..it.clone()
        });
        let breaker = added(&entry.breaker, same().map(|it| &it.breaker), |it| Breaker {
            name: name(&it.name, it.place.as_str()),
            canary: Some(canary.clone()),
            ..it.clone()
        });
        if limits.is_some() || breaker.is_some() {
            let empty = ResourcePolicy::new(entry.target.clone());
            trial.resources.push(ResourcePolicy { limits, breaker, shared: entry.shared, ..empty });
        }
    }
    let has_trials = trial.resources.len() > stable.resources.len();
    require(has_trials, "a canary needs a new or changed limit or breaker")?;

    // The new rules may refer to these.
    trial.groups = goal.groups.clone().into_iter().chain(trial.groups).collect();
    trial.templates = goal.templates.clone().into_iter().chain(trial.templates).collect();
    trial.time_zone = trial.time_zone.or_else(|| goal.time_zone.clone());
    trial.regions = trial.regions.or_else(|| goal.regions.clone());
    Ok(trial)
}

fn added<'a, T: PartialEq + 'a>(
    rules: &Option<Vec<T>>,
    before: impl Iterator<Item = &'a Option<Vec<T>>>,
    on_trial: impl Fn(&T) -> T,
) -> Option<Vec<T>> {
    let before: Vec<_> = before.flatten().flatten().collect();
    let new = rules.iter().flatten().filter(|rule| !before.contains(rule));
    Some(Vec::from_iter(new.map(on_trial))).filter(|new| !new.is_empty())
}
