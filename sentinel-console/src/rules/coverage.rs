//! Which entries of a policy name a resource.

use std::collections::HashMap;

use sentinel_core::rules::{Policy, ResourcePolicy, Selector, Target};

/// Entries, arranged for looking up many resources.
pub(crate) struct Coverage<'a> {
    policy: &'a Policy,
    by_name: HashMap<&'a str, Vec<&'a ResourcePolicy>>,
    patterns: Vec<&'a ResourcePolicy>,
}

impl<'a> Coverage<'a> {
    pub(crate) fn of(policy: &'a Policy) -> Self {
        Self::of_some(policy, |_| true)
    }

    pub(crate) fn of_some(policy: &'a Policy, keep: impl Fn(&ResourcePolicy) -> bool) -> Self {
        let mut coverage = Self { policy, by_name: HashMap::new(), patterns: Vec::new() };
        for entry in policy.resources.iter().filter(|entry| keep(entry)) {
            match selector(entry).and_then(Selector::name) {
                Some(name) => coverage.by_name.entry(name).or_default().push(entry),
                None => coverage.patterns.push(entry),
            }
        }
        coverage
    }

    /// Those that fit, exact names first. A more specific one may still replace another.
    pub(crate) fn entries(&self, name: &str) -> impl Iterator<Item = &'a ResourcePolicy> {
        let patterns = self.patterns.iter().filter(move |entry| match &entry.target {
            Target::Match(selector) => selector.matches(name),
            Target::Regex(regex) => regex.matches(name),
            Target::Group(group) => {
                self.policy.groups.get(group).into_iter().flatten().any(|path| path.matches(name))
            }
        });
        self.by_name.get(name).into_iter().flatten().chain(patterns).copied()
    }
}

pub(super) fn selector(entry: &ResourcePolicy) -> Option<&Selector> {
    match &entry.target {
        Target::Match(selector) => Some(selector),
        _ => None,
    }
}

/// `/users/{id}` for the operation `GET /users/{id}`.
pub(crate) fn resource_of(api: &str) -> &str {
    let is_method = |word: &str| word.bytes().all(|byte| byte.is_ascii_uppercase());
    let split = api.split_once(' ').filter(|(word, path)| is_method(word) && path.starts_with('/'));
    split.map_or(api, |(_, path)| path)
}
