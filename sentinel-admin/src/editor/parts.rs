//! Takes single rules out of a policy, and puts them in.

use sentinel_core::rules::{Policy, ResourcePolicy};

/// Shows `visit` each rule as a policy of its own.
pub(super) fn for_each(policy: &Policy, mut visit: impl FnMut(Policy)) {
    retain(&mut policy.clone(), |part| {
        visit(part);
        true
    });
}

/// Shows `keep` each rule as a policy of its own, and removes those that it refuses.
pub(super) fn retain(policy: &mut Policy, mut keep: impl FnMut(Policy) -> bool) {
    let groups = policy.groups.keys().map(|name| (name.clone(), Vec::new()));
    let empty = Policy { groups: groups.collect(), ..Policy::default() };
    for entry in &mut policy.resources {
        let bare = bare(entry);
        let mut keep = |part| keep(Policy { resources: vec![part], ..empty.clone() });
        retain_in(&mut entry.limits, |limits| keep(ResourcePolicy { limits, ..bare.clone() }));
        retain_in(&mut entry.breaker, |breaker| keep(ResourcePolicy { breaker, ..bare.clone() }));
        entry.allow.take_if(|it| !keep(ResourcePolicy { allow: Some(it.clone()), ..bare.clone() }));
        entry.deny.take_if(|it| !keep(ResourcePolicy { deny: Some(it.clone()), ..bare.clone() }));
    }
    policy.resources.retain(|entry| *entry != bare(entry));
    policy.system.take_if(|it| !keep(Policy { system: Some(it.clone()), ..Policy::default() }));

    let in_use = |name: &str| policy.resources.iter().any(|entry| entry.target.as_str() == name);
    policy.groups.retain(|name, paths| {
        if !keep(Policy { groups: [(name.clone(), paths.clone())].into(), ..Policy::default() }) {
            paths.clear();
        }
        !paths.is_empty() || in_use(name)
    });
}

/// A list that was empty from the start is an exemption, and stays.
fn retain_in<T: Clone>(list: &mut Option<Vec<T>>, mut keep: impl FnMut(Option<Vec<T>>) -> bool) {
    list.take_if(|rules| {
        let had_any = !rules.is_empty();
        rules.retain(|rule| keep(Some(vec![rule.clone()])));
        had_any && rules.is_empty()
    });
}

fn bare(entry: &ResourcePolicy) -> ResourcePolicy {
    ResourcePolicy { shared: entry.shared, ..ResourcePolicy::new(entry.target.clone()) }
}

pub(super) fn add(policy: &mut Policy, more: Policy) {
    policy.resources.extend(more.resources);
    policy.system = more.system.or(policy.system.take());
    for (name, paths) in more.groups {
        policy.groups.entry(name).or_default().extend(paths);
    }
}
