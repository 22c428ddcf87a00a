//! Writes a policy as Java's rules, or says which rule Java cannot express.

mod limit;
mod others;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::JavaKind;
use crate::rules::{
    Place, Policy, ResourcePolicy, RuleError, RuleErrorKind, Selector, Target, Warning, overlap,
};

/// Rules in Java Sentinel's JSON, from [`Rules::to_java`](crate::rules::Rules::to_java).
///
/// ```
/// use sentinel_core::rules::{JavaKind, Rules};
///
/// let rules: Rules = r#"{"resources": [{"match": "db", "limits": [{"rate": "9/s"}]}]}"#.parse()?;
/// let java = rules.to_java()?;
/// assert!(java.array(JavaKind::Flow).contains(r#""count": 9.0"#));
/// assert_eq!(java.notes().len(), 1);
/// # Ok::<(), sentinel_core::rules::RuleError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct JavaBundle {
    rules: BTreeMap<JavaKind, Vec<Value>>,
    notes: Vec<Warning>,
}

impl JavaBundle {
    /// All the rules as one JSON object, with a key for each kind.
    pub fn json(&self) -> String {
        if self.rules.is_empty() {
            return format!("{:#}", json!({ "flow": [] }));
        }
        let lists = self.rules.iter().map(|(kind, rules)| (kind.bundle_key(), rules.as_slice()));
        format!("{:#}", Value::from_iter(lists))
    }

    /// The rules of one kind as the bare JSON array that a Java data source reads.
    pub fn array(&self, kind: JavaKind) -> String {
        format!("{:#}", Value::from_iter(self.rules.get(&kind).into_iter().flatten().cloned()))
    }

    /// How Java will decide differently from the rules that were converted.
    pub fn notes(&self) -> &[Warning] {
        &self.notes
    }

    pub(in crate::rules) fn of(policy: &Policy) -> Result<Self, RuleError> {
        overlap::try_for_each_pair(&policy.resources, |wide, narrow| {
            match wide.contested_by(&narrow).filter(|_| wide.rank() < narrow.rank()) {
                None => Ok(()),
                Some(section) => {
                    let what =
                        format!("rules that `{}` replaces; it applies both", narrow.selector);
                    Err(cannot(section, &what)
                        .in_rule(&wide.entry.place, Some(wide.selector.as_str())))
                }
            }
        })?;
        let mut bundle = Self::default();
        let mut listed = HashSet::new();
        for entry in &policy.resources {
            bundle.entry(entry, policy, &mut listed)?;
        }
        for breaker in &policy.default_breaker {
            bundle.add(&breaker.place, breaker.name.as_deref(), |out| {
                let all = Resource { name: "*".into(), regex: false, group: false };
                out.push(JavaKind::DefaultDegrade, others::breaker(breaker, &all, out)?);
                Ok(())
            })?;
        }
        if let Some(system) = &policy.system {
            bundle.add(&system.place, None, |out| others::system(system, out))?;
        }
        let groups = policy.groups.iter().filter(|(_, paths)| !paths.is_empty());
        for (name, paths) in groups {
            bundle.rules.entry(JavaKind::GatewayApi).or_default().push(others::group(name, paths));
        }
        Ok(bundle)
    }

    fn entry(
        &mut self,
        entry: &ResourcePolicy,
        policy: &Policy,
        listed: &mut HashSet<String>,
    ) -> Result<(), RuleError> {
        let target = entry.target.as_str();
        let resource = self.add(&entry.place, Some(target), |out| {
            let opts_out = entry.breaker.as_ref().is_some_and(Vec::is_empty);
            if opts_out && !policy.default_breaker.is_empty() {
                return Err(cannot("breaker", "an exemption from the default breaker"));
            }
            refuse_any([("fallback", !entry.fallbacks().is_empty())], "a fallback in a rule")?;
            out.note_if(!entry.observe.is_empty(), "`observe` is left out");
            let resource = Resource::of(entry, out)?;
            others::authority(entry, &resource, listed, out)?;
            Ok(resource)
        })?;
        for limit in entry.limits() {
            let name = limit.name.as_deref().or(Some(target));
            self.add(&limit.place, name, |out| limit::write(limit, &resource, out))?;
        }
        for breaker in entry.breakers() {
            self.add(&breaker.place, breaker.name.as_deref().or(Some(target)), |out| {
                out.push(JavaKind::Degrade, others::breaker(breaker, &resource, out)?);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Converts one rule, and puts its place on what is said of it.
    fn add<T>(
        &mut self,
        place: &Place,
        name: Option<&str>,
        convert: impl FnOnce(&Output) -> Result<T, RuleError>,
    ) -> Result<T, RuleError> {
        let out = Output::default();
        let result = convert(&out).map_err(|error| error.in_rule(place, name))?;
        for (kind, rule) in out.rules.into_inner() {
            self.rules.entry(kind).or_default().push(rule);
        }
        let notes = out.notes.into_inner().into_iter();
        self.notes.extend(notes.map(|note| Warning::new(place, name, "", note.into())));
        Ok(result)
    }
}

/// What one rule of the policy becomes.
#[derive(Default)]
struct Output {
    rules: RefCell<Vec<(JavaKind, Value)>>,
    notes: RefCell<Vec<&'static str>>,
}

impl Output {
    fn push(&self, kind: JavaKind, rule: Value) {
        self.rules.borrow_mut().push((kind, rule));
    }

    fn note_if(&self, differs: bool, note: &'static str) {
        self.notes.borrow_mut().extend(differs.then_some(note));
    }
}

/// A target as Java names it.
struct Resource {
    name: String,
    regex: bool,
    group: bool,
}

impl Resource {
    fn of(entry: &ResourcePolicy, out: &Output) -> Result<Self, RuleError> {
        let group = matches!(entry.target, Target::Group(_));
        refuse_any([("shared", entry.shared && !group)], "one allowance for several resources")?;
        let (name, regex) = match &entry.target {
            Target::Match(selector) => Self::selected(selector, out)?,
            other => (other.as_str().to_owned(), !group),
        };
        Ok(Self { name, regex, group })
    }

    fn selected(selector: &Selector, out: &Output) -> Result<(String, bool), RuleError> {
        match (selector.method(), selector.name()) {
            (None, Some(name)) => Ok((name.into(), false)),
            (None, None) => {
                let pieces = selector.pieces().iter().map(|piece| regex_syntax::escape(piece));
                Ok((Vec::from_iter(pieces).join(".*"), true))
            }
            (Some(method), Some(name)) => {
                let note = "Java's web adapter must be set to put the method in resource names";
                out.note_if(!selector.applies_on_top(), note);
                Ok((format!("{method}:{name}"), false))
            }
            (Some(_), None) => Err(cannot("match", "a glob for one method")),
        }
    }

    /// The fields that all kinds but the gateway's begin with.
    fn rule(&self, field: &str) -> Result<Value, RuleError> {
        refuse_any([(field, self.group)], "this on a group of paths")?;
        Ok(json!({ "resource": self.name, "regex": self.regex, "limitApp": "default" }))
    }
}

fn cannot(field: &str, what: &str) -> RuleError {
    RuleError::new(RuleErrorKind::Inexpressible, format!("Java cannot express {what}"))
        .in_field(field)
}

/// Refuses the first of the fields that is set.
fn refuse_any<const N: usize>(fields: [(&str, bool); N], what: &str) -> Result<(), RuleError> {
    let first = fields.into_iter().find(|(_, is_set)| *is_set);
    first.map_or(Ok(()), |(field, _)| Err(cannot(field, what)))
}

fn refuse_rollout(rollout: crate::rules::Rollout<'_>) -> Result<(), RuleError> {
    let (canary, expires) = (rollout.canary.is_some(), rollout.expires.is_some());
    refuse_any([("dry_run", rollout.dry_run), ("canary", canary), ("expires", expires)], "this")
}

fn int(field: &str, number: impl TryInto<i32>) -> Result<i32, RuleError> {
    number.try_into().map_err(|_| cannot(field, "a number this large"))
}

fn millis(field: &str, time: Duration) -> Result<i32, RuleError> {
    let is_whole = time.subsec_nanos().is_multiple_of(1_000_000);
    refuse_any([(field, !is_whole)], "part of a millisecond")?;
    int(field, time.as_millis())
}

fn seconds(field: &str, time: Duration) -> Result<i32, RuleError> {
    refuse_any([(field, time.subsec_nanos() != 0)], "part of a second here")?;
    int(field, time.as_secs())
}
