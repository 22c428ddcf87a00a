//! Finds valid rules that conflict or can never act.

mod variants;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::units::Span;
use super::{
    Algorithm, Allow, Breaker, KeySource, Limit, MissingKey, Origin, Place, Policy, Rate,
    ResourcePolicy, Selector, Target, Warning, overlap,
};

/// How many others each limit or range is compared with, which keeps the work linear.
const MOST_COMPARED: usize = 100;
const MOST_TIES: usize = 100;

pub(super) fn policy(policy: &Policy, now: Duration) -> Vec<Warning> {
    let mut found = Vec::new();
    let mut by_target = HashMap::<_, Vec<_>>::new();
    for entry in &policy.resources {
        by_target.entry(&entry.target).or_default().push(entry);
    }
    for entry in &policy.resources {
        if let Some(entries) = by_target.remove(&entry.target) {
            Resource { target: &entry.target, found: &mut found }.lint(&entries);
        }
    }
    tied_globs(policy, &mut found);
    idle_default_breaker(policy, &mut found);
    variants::policy(policy, now, &mut found);
    found
}

/// Lints the entries with one target, which add up.
struct Resource<'a> {
    target: &'a Target,
    found: &'a mut Vec<Warning>,
}

impl Resource<'_> {
    fn lint(mut self, entries: &[&ResourcePolicy]) {
        if let Target::Match(selector) = self.target
            && let Some(doubt) = doubt_about(selector)
        {
            self.warn(&entries[0].place, "", doubt.into());
        }
        entries.iter().for_each(|entry| self.joined_names(entry));
        let callers = self.callers(entries);
        for shared in [false, true] {
            let alike = entries.iter().filter(|entry| entry.shared == shared);
            let limits = Vec::from_iter(alike.clone().flat_map(|entry| entry.limits()));
            (0..limits.len()).for_each(|at| self.limit(&limits, at, &callers));
            alike.flat_map(|entry| entry.breakers()).for_each(|it| self.breaker(it, &limits));
        }
    }

    fn warn(&mut self, place: &Place, field: &str, message: String) {
        self.found.push(Warning::new(place, Some(self.target.as_str()), field, message));
    }

    fn joined_names(&mut self, entry: &ResourcePolicy) {
        for (field, origins) in [("allow", entry.allowed()), ("deny", entry.denied())] {
            let mut origins = origins.into_iter().flatten();
            if let Some(name) = origins.find(|name| name.contains([',', '，', '、'])) {
                let message = format!("`{name}` is one caller's name; a list has ASCII commas");
                self.warn(&entry.place, field, message);
            }
        }
    }

    fn callers<'a>(&mut self, entries: &[&'a ResourcePolicy]) -> Callers<'a> {
        let denied = entries.iter().flat_map(|entry| entry.deny.iter().flatten()).collect();
        let mut callers = Callers { allowed: None, denied };
        for entry in entries {
            let Some(allow) = entry.allowed() else { continue };
            if let Some(name) = allow.iter().find(|it| [Allow::ANYONE, "*"].contains(&it.as_str()))
            {
                let message = format!("`{name}` is one caller's name here; write `allow: anyone`");
                self.warn(&entry.place, "allow", message);
            }
            let own = HashSet::from_iter(allow);
            let both = callers.allowed.as_ref().map_or_else(|| own.clone(), |before| before & &own);
            let mut named = allow.iter().chain(callers.allowed.iter().flatten().copied());
            if let Some(origin) = allow.iter().find(|it| callers.denied.contains(it)) {
                self.warn(&entry.place, "allow", format!("`{origin}` is denied too, which wins"));
            } else if let Some(origin) = named.find(|origin| !both.contains(origin)) {
                let message =
                    format!("`{origin}` is refused: a caller must be on every allow list");
                self.warn(&entry.place, "allow", message);
            }
            callers.allowed = Some(both);
        }
        callers
    }

    fn limit(&mut self, limits: &[&Limit], at: usize, callers: &Callers<'_>) {
        let limit = limits[at];
        // Of two that are as strict as each other, the later is the idle one.
        let mut others = limits.iter().enumerate().take(MOST_COMPARED);
        let stricter = others.find(|&(index, other)| {
            index != at && covers(other, limit) && (index < at || !covers(limit, other))
        });
        if let Some((_, other)) = stricter {
            let message = format!("has no effect: {} is at least as strict", other.place.as_str());
            self.warn(&limit.place, "", message);
        } else if let Some(Origin::Named(origin)) = &limit.origin
            && !callers.admit(origin)
        {
            self.warn(&limit.place, "", format!("never applies: `{origin}` may not call at all"));
        }
        let Target::Match(selector) = self.target else { return };
        let Some(route) = selector.name() else { return };
        for part in &limit.key {
            if let KeySource::Path(name) = part
                && !Selector::parameters(route).any(|it| it == name)
            {
                self.warn(&limit.place, "key", format!("the route has no parameter `{name}`"));
            }
        }
    }

    fn breaker(&mut self, breaker: &Breaker, limits: &[&Limit]) {
        let needed = breaker.min_calls().max(breaker.error_count.map_or(0, |count| count + 1));
        let starves = |limit: &&&Limit| {
            // One more period's calls may have begun before the window and end in it.
            let most = |rate: Rate| most_calls(rate, breaker.window() + rate.period);
            is_for_all(limit) && window_rate(limit).is_some_and(|rate| most(rate) < needed as f64)
        };
        if let Some(limit) = limits.iter().take(MOST_COMPARED).find(starves) {
            let (limit, window) = (limit.place.as_str(), Span(breaker.window()));
            let message = format!("cannot open: {limit} admits under {needed} calls in {window}");
            self.warn(&breaker.place, "", message);
        }
    }
}

struct Callers<'a> {
    allowed: Option<HashSet<&'a String>>,
    denied: HashSet<&'a String>,
}

impl Callers<'_> {
    fn admit(&self, origin: &String) -> bool {
        !self.denied.contains(origin) && self.allowed.as_ref().is_none_or(|it| it.contains(origin))
    }
}

/// Why a selector probably matches nothing.
fn doubt_about(selector: &Selector) -> Option<&'static str> {
    let pattern = selector.pattern();
    let is_route = pattern.starts_with('/');
    if pattern.trim() != pattern {
        Some("the space around the name is part of it")
    } else if pattern.starts_with(['“', '‘']) {
        Some("curly quotes are part of the name; write straight ones")
    } else if is_route && pattern.contains('?') {
        Some("resources are named without a query; to count by one, use `key: query:NAME`")
    } else if is_route && pattern.contains("/:") {
        Some("a route's parameter is written `{name}`, not `:name`")
    } else if !is_route && pattern.split_once(' ').is_some_and(|(_, it)| it.starts_with('/')) {
        Some("is read as one name; a method is written `GET /path`, in Java rules `GET:/path`")
    } else {
        None
    }
}

/// Whether a limit counts all of its resource's calls together, and is always enforced.
fn is_for_all(limit: &Limit) -> bool {
    let Limit { key, origin, entrance, related, cluster, .. } = limit;
    limit.is_steady()
        && key.is_empty()
        && origin.is_none()
        && entrance.is_none()
        && related.is_none()
        && cluster.is_none()
}

fn window_rate(limit: &Limit) -> Option<Rate> {
    let is_window = matches!(limit.algorithm(), Algorithm::SlidingWindow | Algorithm::JavaWindow);
    limit.rate.filter(|_| is_window)
}

fn most_calls(rate: Rate, span: Duration) -> f64 {
    rate.count.ceil() * span.div_duration_f64(rate.period).ceil()
}

/// Which calls a limit applies to and how it tells them apart.
fn scope(limit: &Limit) -> impl PartialEq {
    let Limit { key, only, missing_key, origin, entrance, related, cluster, .. } = limit;
    (key, only, missing_key, origin, entrance, related, cluster)
}

/// Whether `strict` refuses every call that `loose` would.
fn covers(strict: &Limit, loose: &Limit) -> bool {
    let is_simple = |it: &Limit| it.is_steady() && it.step.is_none() && it.buffer.is_none();
    if !is_simple(strict) || !is_simple(loose) {
        return false;
    }
    let is_shut = strict.concurrency == Some(0) || strict.rate.is_some_and(|it| it.count == 0.0);
    if is_shut && is_for_all(strict) {
        return true;
    }
    let same_scope = scope(strict) == scope(loose) && strict.overrides.is_empty();
    let narrower =
        is_for_all(strict) && loose.related.is_none() && loose.missing_key != MissingKey::Block;
    if !(same_scope || narrower) || !loose.overrides.is_empty() || loose.warm_up.is_some() {
        return false;
    }
    match (strict.rate, loose.rate) {
        (None, None) => strict.concurrency <= loose.concurrency,
        (Some(a), Some(b)) if strict.algorithm() == loose.algorithm() => match strict.algorithm() {
            Algorithm::SlidingWindow if a.period != b.period => most_calls(a, b.period) <= b.count,
            Algorithm::SlidingWindow | Algorithm::JavaWindow => a.count <= b.count,
            Algorithm::TokenBucket | Algorithm::JavaParamBucket => {
                same_scope
                    && a.period == b.period
                    && a.count <= b.count
                    && strict.burst <= loose.burst
            }
            // A queue that refuses nothing still delays.
            Algorithm::Pacing | Algorithm::JavaPacing | Algorithm::JavaParamPacing => false,
        },
        _ => false,
    }
}

fn tied_globs(policy: &Policy, found: &mut Vec<Warning>) {
    let enough = found.len() + MOST_TIES;
    _ = overlap::try_for_each_pair(&policy.resources, |a, b| {
        if a.rank() == b.rank() && a.contested_by(&b).or(b.contested_by(&a)).is_some() {
            let message =
                format!("is as specific as `{}`: where both match, both apply", a.selector);
            found.push(Warning::new(&b.entry.place, Some(b.selector.as_str()), "match", message));
        }
        if found.len() < enough { Ok(()) } else { Err(()) }
    });
}

fn idle_default_breaker(policy: &Policy, found: &mut Vec<Warning>) {
    let covers_all = |entry: &&ResourcePolicy| {
        entry.breaker.is_some() && matches!(&entry.target, Target::Match(it) if it.as_str() == "*")
    };
    if let Some((entry, idle)) =
        policy.resources.iter().find(covers_all).zip(policy.default_breaker.first())
    {
        let message = format!("never applies: {} sets `breaker` for all", entry.place.as_str());
        found.push(Warning::new(&idle.place, None, "", message));
    }
}
