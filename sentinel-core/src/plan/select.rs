//! Which of a document's entries apply to a resource.

use smol_str::SmolStr;

use super::condition::Condition;
use super::patterns::covers;
use super::rulebook::{Document, Rulebook};
use crate::rules::{ResourcePolicy, Selector, Target};

/// An entry that applies to the calls that meet `when`.
pub(super) struct Selected<'a> {
    pub(super) document: &'a Document,
    pub(super) index: usize,
    pub(super) entry: &'a ResourcePolicy,
    pub(super) when: Vec<Condition>,
}

impl Selected<'_> {
    /// Whether all the resources that the entry selects use one state.
    pub(super) fn is_pooled(&self) -> bool {
        match &self.entry.target {
            Target::Match(selector) => self.entry.shared || selector.name().is_some(),
            Target::Regex(_) => self.entry.shared,
            Target::Group(_) => true,
        }
    }
}

/// What an entry says in one of its sections.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Absent,
    Set,
    /// Only rules that are on trial or have expired, which must not lift a wider entry's.
    Tentative,
}

impl Section {
    pub(super) fn of<T>(rules: Option<&Vec<T>>, is_in_force: impl Fn(&T) -> bool) -> Self {
        match rules {
            None => Self::Absent,
            Some(rules) if rules.is_empty() || rules.iter().any(is_in_force) => Self::Set,
            Some(_) => Self::Tentative,
        }
    }

    pub(super) fn set_if(is_set: bool) -> Self {
        if is_set { Self::Set } else { Self::Absent }
    }
}

/// The entries of one document that fit a name, before any has been chosen over another.
pub(super) struct Matches<'a> {
    rulebook: &'a Rulebook,
    document: &'a Document,
    name: &'a str,
    entries: Vec<usize>,
}

impl<'a> Matches<'a> {
    pub(super) fn new(rulebook: &'a Rulebook, document: &'a Document, name: &'a str) -> Self {
        let mut entries = document.candidates(name);
        entries.retain(|&index| match &document.entry(index).target {
            Target::Match(selector) if selector.name().is_some() => true,
            Target::Group(_) => true,
            pattern => covers(pattern, name),
        });
        Self { rulebook, document, name, entries }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &'a ResourcePolicy> {
        self.entries.iter().map(|&index| self.document.entry(index))
    }

    /// The entries whose section applies.
    pub(super) fn select(&self, section: impl Fn(&ResourcePolicy) -> Section) -> Vec<Selected<'a>> {
        let entries = self.entries.iter().map(|&index| (index, self.document.entry(index)));
        let entries: Vec<_> =
            entries.filter(|(_, entry)| section(entry) != Section::Absent).collect();
        let competes = |entry, selector: &Selector| {
            section(entry) == Section::Set && !selector.applies_on_top()
        };
        let rivals: Vec<_> = entries
            .iter()
            .filter_map(|(_, entry)| match &entry.target {
                Target::Match(selector) if competes(entry, selector) => Some(selector),
                _ => None,
            })
            .collect();
        let select = |&(index, entry): &(usize, &'a ResourcePolicy)| {
            let when = match &entry.target {
                Target::Match(selector) if selector.applies_on_top() => {
                    self.unbeaten(selector, &[])?
                }
                Target::Match(selector) => self.unbeaten(selector, &rivals)?,
                Target::Regex(_) => Vec::new(),
                Target::Group(group) => vec![Condition::Inbound, self.paths_of(group)],
            };
            Some(Selected { document: self.document, index, entry, when })
        };
        entries.iter().filter_map(select).collect()
    }

    /// The calls for which no rival is more specific than `selector`, if there are any.
    fn unbeaten(&self, selector: &Selector, rivals: &[&Selector]) -> Option<Vec<Condition>> {
        let own = self.methods(selector, rivals);
        let mut lost = Vec::new();
        for rival in rivals.iter().filter(|rival| rank(rival) > rank(selector)) {
            lost.extend(self.methods(rival, rivals)?);
        }
        Some(match own {
            Some(mut methods) => {
                methods.retain(|method| !lost.contains(method));
                vec![Condition::Method(methods)]
            }
            None if lost.is_empty() => Vec::new(),
            None => vec![Condition::Method(lost).not()],
        })
    }

    /// The methods that a selector is confined to, if it is.
    fn methods(&self, selector: &Selector, rivals: &[&Selector]) -> Option<Vec<SmolStr>> {
        let method = selector.method().filter(|_| selector.as_str() != self.name)?;
        // Servers answer HEAD by running the GET handler, so it must not be a way round a limit.
        let head = method == "GET"
            && !rivals
                .iter()
                .any(|rival| rival.method() == Some("HEAD") && rank(rival) >= rank(selector));
        Some([method].into_iter().chain(head.then_some("HEAD")).map(SmolStr::from).collect())
    }

    /// Java keeps a group and its rules in different documents, so every source is asked.
    fn paths_of(&self, group: &str) -> Condition {
        let documents = self.rulebook.documents.iter();
        let definitions =
            documents.filter_map(|document| document.rules.policy().groups.get(group));
        Condition::Path(definitions.flatten().cloned().collect())
    }
}

fn rank(selector: &Selector) -> (usize, bool) {
    (selector.specificity(), selector.method().is_some())
}
