//! Which `match` entries compete for the same calls.

use super::{ResourcePolicy, Selector, Target};

/// An entry that can replace another or be replaced.
#[derive(Clone, Copy)]
pub(super) struct Rival<'a> {
    pub(super) entry: &'a ResourcePolicy,
    pub(super) selector: &'a Selector,
}

/// The sections that an entry can set, each of which comes from the most specific entry.
const SECTIONS: [&str; 5] = ["allow", "deny", "limits", "breaker", "fallback"];

impl Rival<'_> {
    pub(super) fn rank(&self) -> (usize, bool) {
        (self.selector.specificity(), self.selector.method().is_some())
    }

    /// The first section that `other` sets and for which this entry has rules.
    pub(super) fn contested_by(&self, other: &Self) -> Option<&'static str> {
        let sections = SECTIONS.into_iter().zip(self.sizes()).zip(other.sizes());
        let mut contested = sections.filter(|((_, own), other)| *own > Some(0) && other.is_some());
        contested.next().map(|((section, _), _)| section)
    }

    fn sizes(&self) -> [Option<usize>; 5] {
        let ResourcePolicy { allow, deny, limits, breaker, fallback, .. } = self.entry;
        // Even an empty allow list is a rule.
        let allow = allow.as_ref().map(|allow| usize::from(allow.origins().is_some()));
        [
            allow,
            deny.as_ref().map(Vec::len),
            limits.as_ref().map(Vec::len),
            breaker.as_ref().map(Vec::len),
            fallback.as_ref().map(Vec::len),
        ]
    }

    fn start(&self) -> &str {
        &self.selector.pieces()[0]
    }
}

/// Shows `visit` each two entries with different selectors that one call can match, the less
/// specific first, until it fails.
pub(super) fn try_for_each_pair<'a, E>(
    entries: &'a [ResourcePolicy],
    mut visit: impl FnMut(Rival<'a>, Rival<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let mut rivals = Vec::from_iter(entries.iter().filter_map(|entry| match &entry.target {
        Target::Match(selector) if !selector.applies_on_top() => Some(Rival { entry, selector }),
        _ => None,
    }));
    // Two selectors meet only if one starts as the other does, and sorting makes those neighbours.
    rivals.sort_by(|a, b| a.start().cmp(b.start()));
    for (at, &a) in rivals.iter().enumerate() {
        for &b in rivals[at + 1..].iter().take_while(|b| b.start().starts_with(a.start())) {
            if a.selector != b.selector && meet(a.selector, b.selector) {
                if a.rank() <= b.rank() { visit(a, b) } else { visit(b, a) }?;
            }
        }
    }
    Ok(())
}

/// Whether one call can match both selectors, given that their starts agree.
fn meet(a: &Selector, b: &Selector) -> bool {
    let methods_agree = a.method().zip(b.method()).is_none_or(|(a, b)| a == b);
    let ends = a.pieces().last().zip(b.pieces().last());
    methods_agree
        && match (a.name(), b.name()) {
            (Some(name), _) => b.matches(name),
            (_, Some(name)) => a.matches(name),
            _ => ends.is_some_and(|(a, b)| a.ends_with(b) || b.ends_with(a)),
        }
}
