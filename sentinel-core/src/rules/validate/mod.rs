//! Refuses whatever cannot work or would be silently ignored, so that the engine need not ask.

mod breaker;
mod cluster;
mod fallback;
mod limit;
mod variants;

use std::collections::HashMap;
use std::time::Duration;

pub(super) use self::limit::key_part;
use super::bounds::{MAX_COUNT, MAX_DURATION, MAX_TOTAL_REGEX_BYTES, check_rule_count, check_text};
use super::error::{ensure, invalid, nearest};
use super::units::Span;
use super::{
    Algorithm, Breaker, Place, Policy, Regex, ResourcePolicy, RuleError, SystemLimits, Target,
    Warning,
};

type Checked = Result<(), RuleError>;

const MILLISECOND: Duration = Duration::from_millis(1);

/// What is checked or gathered across a whole document.
#[derive(Default)]
struct Validator {
    warnings: Vec<Warning>,
    regex_bytes: usize,
    /// The limit that has each id. As in Java, limits with a key have ids of their own.
    cluster_ids: HashMap<(bool, u64), String>,
}

pub(super) fn policy(policy: &mut Policy) -> Result<Vec<Warning>, RuleError> {
    check_rule_count(count_rules(policy).max(policy.resources.len()))?;
    fill_places(policy);
    cluster::fill_ids(policy);
    variants::shared_parts(policy)?;
    let mut validator = Validator::default();
    for entry in &policy.resources {
        let resource = Some(entry.target.as_str());
        validator.entry(entry, policy).map_err(|error| error.in_rule(&entry.place, resource))?;
    }
    breakers(&policy.default_breaker, None)?;
    if let Some(limits) = &policy.system {
        system(limits).map_err(|error| error.in_rule(&limits.place, None))?;
    }
    for (name, patterns) in &policy.groups {
        let mut regexes = patterns.iter().filter_map(|pattern| pattern.regex.as_ref());
        check_text(name)
            .and_then(|()| regexes.try_for_each(|regex| validator.regex(regex)))
            .map_err(|error| error.in_rule(&Place::new(format!("groups.{name}")), None))?;
    }
    Ok(validator.warnings)
}

pub(super) fn count_rules(policy: &Policy) -> usize {
    policy.resources.iter().map(ResourcePolicy::count_rules).sum::<usize>()
        + policy.default_breaker.len()
        + usize::from(policy.system.is_some())
        + policy.groups.values().filter(|patterns| !patterns.is_empty()).count()
}

fn fill_places(policy: &mut Policy) {
    fn fill_one_or_many<T>(
        rules: &mut [T],
        place: fn(&mut T) -> &mut Place,
        path: impl Fn() -> String,
    ) {
        let alone = rules.len() == 1;
        for (at, rule) in rules.iter_mut().enumerate() {
            place(rule).fill(|| if alone { path() } else { format!("{}[{at}]", path()) });
        }
    }

    for (index, entry) in policy.resources.iter_mut().enumerate() {
        entry.place.fill(|| format!("resources[{index}]"));
        for (at, limit) in entry.limits.iter_mut().flatten().enumerate() {
            limit.place.fill(|| format!("resources[{index}].limits[{at}]"));
        }
        let breakers = entry.breaker.as_deref_mut().unwrap_or_default();
        fill_one_or_many(breakers, |it| &mut it.place, || format!("resources[{index}].breaker"));
        let fallbacks = entry.fallback.as_deref_mut().unwrap_or_default();
        fill_one_or_many(fallbacks, |it| &mut it.place, || format!("resources[{index}].fallback"));
    }
    fill_one_or_many(&mut policy.default_breaker, |it| &mut it.place, || "default_breaker".into());
    if let Some(system) = &mut policy.system {
        system.place.fill(|| "system".into());
    }
}

impl Validator {
    fn entry(&mut self, entry: &ResourcePolicy, policy: &Policy) -> Checked {
        match &entry.target {
            Target::Match(selector) => {
                let is_glob = selector.name().is_none();
                ensure!(is_glob || !entry.shared, "shared", "needs a glob or a `regex` to share");
            }
            Target::Regex(regex) => self.regex(regex).map_err(|error| error.in_field("regex"))?,
            Target::Group(name) => self.group(name, &entry.place, policy)?,
        }
        let ResourcePolicy { allow, deny, limits, breaker, .. } = entry;
        limit::key_parts("observe", &entry.observe)?;
        if entry.observe.is_empty()
            && allow.is_none()
            && deny.is_none()
            && limits.is_none()
            && breaker.is_none()
            && entry.fallback.is_none()
        {
            return Err(invalid!(
                "sets none of `limits`, `breaker`, `fallback`, `allow` and `deny`; \
                 to exempt it from a wider entry, write `limits: []`"
            ));
        }
        for (field, origins) in [("allow", entry.allowed()), ("deny", entry.denied())] {
            origins.into_iter().flatten().try_for_each(|origin| text(field, Some(origin)))?;
        }
        let resource = entry.target.as_str();
        for limit in entry.limits() {
            let name = Some(limit.name.as_deref().unwrap_or(resource));
            self.limit(limit, name, policy)
                .and_then(|()| self.cluster(entry, limit, name))
                .map_err(|error| error.in_rule(&limit.place, name))?;
        }
        fallback::check(entry)?;
        breakers(entry.breakers(), Some(resource))
    }

    fn group(&mut self, name: &str, place: &Place, policy: &Policy) -> Checked {
        let Some(patterns) = policy.groups.get(name) else {
            let hint = match nearest(name, policy.groups.keys().map(String::as_str)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("if another source defines it, write `groups: {{ {name}: [] }}`"),
            };
            return Err(invalid!("`{name}` is not in `groups`; {hint}").in_field("group"));
        };
        if patterns.is_empty() {
            let message = "the group has no paths here, so another source must define it";
            self.warnings.push(Warning::new(place, Some(name), "", message.into()));
        }
        Ok(())
    }

    fn regex(&mut self, regex: &Regex) -> Checked {
        self.regex_bytes += regex.compile()?;
        if self.regex_bytes > MAX_TOTAL_REGEX_BYTES {
            return Err(RuleError::too_large("the document's patterns take more than 32 MiB"));
        }
        Ok(())
    }
}

fn breakers(breakers: &[Breaker], resource: Option<&str>) -> Checked {
    breakers.iter().try_for_each(|it| {
        breaker::check(it)
            .map_err(|error| error.in_rule(&it.place, it.name.as_deref().or(resource)))
    })
}

fn system(system: &SystemLimits) -> Checked {
    let SystemLimits { rate, algorithm, concurrency, latency, load, cpu, place: _ } = *system;
    if (rate, concurrency, latency, load, cpu) == (None, None, None, None, None) {
        return Err(invalid!("sets none of `rate`, `concurrency`, `latency`, `load` and `cpu`"));
    }
    ensure!(rate.is_some() || algorithm.is_none(), "algorithm", "needs a `rate`");
    let algorithm = algorithm.unwrap_or(Algorithm::SlidingWindow);
    ensure!(
        matches!(algorithm, Algorithm::SlidingWindow | Algorithm::JavaWindow),
        "algorithm",
        "must be `sliding_window` or `java_window`"
    );
    rate.map_or(Ok(()), |rate| limit::rate("rate", rate, algorithm))?;
    count("concurrency", concurrency)?;
    duration("latency", latency, Duration::ZERO)?;
    ensure!(load.is_none_or(|it| it.is_finite() && it >= 0.0), "load", "must not be negative");
    share("cpu", cpu)
}

/// Whether HTTP allows this in the name of a header or a cookie.
fn is_token(c: char) -> bool {
    c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c)
}

fn text(field: &str, text: Option<&String>) -> Checked {
    text.map_or(Ok(()), |text| check_text(text).map_err(|error| error.in_field(field)))
}

fn count(field: &str, count: Option<u64>) -> Checked {
    ensure!(count.is_none_or(|it| it <= MAX_COUNT), field, "must be at most {MAX_COUNT}");
    Ok(())
}

fn share(field: &str, share: Option<f64>) -> Checked {
    let fits = share.is_none_or(|it| (0.0..=1.0).contains(&it));
    ensure!(fits, field, "must be from 0 to 1, as in `0.5` or `50%`");
    Ok(())
}

fn duration(field: &str, duration: Option<Duration>, least: Duration) -> Checked {
    let fits = duration.is_none_or(|it| (least..=MAX_DURATION).contains(&it));
    ensure!(fits, field, "the time must be from {} to 10 years", Span(least));
    Ok(())
}
