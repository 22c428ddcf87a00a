//! Bounded names for an unbounded set of them.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::Rulebook;
use crate::rules::Target;

/// Stands between the patterns of a name that several of them make.
const AND: &str = " & ";

/// The globs and regular expressions of the rules in force.
///
/// Names that come from outside, such as raw URLs, should not each become a resource: every one
/// would get a fresh allowance. This names them after the patterns that they match instead.
///
/// ```
/// # let sentinel = sentinel_core::Sentinel::new();
/// sentinel.load("resources: [{ match: /api/*, limits: [{ rate: 10/s }] }]".parse()?);
/// assert_eq!(sentinel.patterns().name_for("/api/users/7").unwrap(), "/api/*");
/// # Ok::<(), sentinel_core::rules::RuleError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Patterns(Vec<Target>);

impl Patterns {
    pub(crate) fn of(rulebook: &Rulebook) -> Self {
        let entries = rulebook.documents.iter().flat_map(|doc| &doc.rules.policy().resources);
        let targets = entries.map(|entry| &entry.target);
        let mut patterns: Vec<_> = targets.filter(|it| pattern(it).is_some()).cloned().collect();
        patterns.sort_by_key(|target| match target {
            Target::Match(glob) => Reverse(glob.specificity() + 1),
            _ => Reverse(0),
        });
        Self(patterns)
    }

    /// The name of a resource that is subject to every pattern that `name` matches, if any does.
    pub fn name_for(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut matching = self.0.iter().filter(|target| matches(target, name));
        let first = Cow::Borrowed(pattern(matching.next()?)?);
        matching.try_fold(first, |joined, target| match covers(target, &joined) {
            true => Some(joined),
            false => Some(format!("{joined}{AND}{}", pattern(target)?).into()),
        })
    }
}

/// Whether a glob or regular expression applies to the resource `name`.
pub(super) fn covers(target: &Target, name: &str) -> bool {
    let stands_for = |part| pattern(target) == Some(part) || matches(target, part);
    stands_for(name) || name.split(AND).any(stands_for)
}

fn pattern(target: &Target) -> Option<&str> {
    match target {
        Target::Match(glob) if glob.name().is_none() => Some(glob.pattern()),
        Target::Regex(regex) => Some(regex.as_str()),
        _ => None,
    }
}

fn matches(target: &Target, name: &str) -> bool {
    match target {
        Target::Match(selector) => selector.matches(name),
        Target::Regex(regex) => regex.matches(name),
        Target::Group(_) => false,
    }
}
