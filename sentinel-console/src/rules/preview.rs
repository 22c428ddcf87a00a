//! What a draft would change: which APIs, and how many calls it would have refused.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use sentinel_core::rules::{Limit, Policy, ResourcePolicy, Rules};
use serde::Serialize;
use serde_json::json;

use super::coverage::selector;
use super::replay::{self, Recording};
use super::{Coverage, Current, diff, resource_of};
use crate::catalogue;
use crate::console::Parts;
use crate::error::{Error, Result};
use crate::fleet::LIVE_SECONDS;

/// For one node. Past it, the replay covers a shorter time.
const MOST_CALLS: i64 = 200_000;
/// Of stored minutes, over all resources.
const MOST_ROWS: i64 = 200_000;

#[derive(Serialize)]
pub(crate) struct Preview {
    diff: String,
    /// How far back the replay reaches.
    seconds: i64,
    nodes: usize,
    affected: Vec<Affected>,
    /// Where the estimate knows too little.
    notes: BTreeSet<String>,
}

#[derive(Serialize)]
struct Affected {
    resource: String,
    calls: u64,
    /// Under the published rules.
    blocked_before: u64,
    /// Under the draft.
    blocked_after: u64,
}

pub(crate) fn preview(console: &Parts, app: &str, text: &str, seconds: i64) -> Result<Preview> {
    let _turn = console.engine.resource("preview").try_enter().map_err(|_| Error::Busy)?;
    let current = Current::of(console, app)?;
    let (old, new): (Rules, Rules) = (current.text.parse()?, text.parse()?);
    let (mut recordings, notes) = affected(console, app, old.policy(), new.policy())?;

    let (live, end_s) = (console.fleet.app(app)?, console.settled_s());
    let nodes = live.lock().up(console.now_ms()).count().max(1);
    let step_s = if seconds <= LIVE_SECONDS { 1 } else { 60 };
    let mut start_s = end_s - seconds.min(MOST_ROWS / recordings.len().max(1) as i64 * step_s);
    for Recording { name, points, .. } in &mut recordings {
        *points = match step_s {
            1 => live.lock().traffic.seconds(name, start_s..end_s).collect(),
            _ => console.store.minutes(app, name, start_s..end_s)?,
        };
    }
    if let Some(too_early) = overflow(&recordings, MOST_CALLS * nodes as i64) {
        start_s = too_early + step_s;
        recordings.iter_mut().for_each(|it| it.points.retain(|&(time_s, _)| time_s >= start_s));
    }

    let firsts = recordings.iter().filter_map(|it| Some(it.points.first()?.0));
    start_s = firsts.min().unwrap_or(start_s);

    let calls = replay::calls(&recordings, step_s, nodes);
    let [before, after] = [old, new].map(|rules| replay::blocked(rules, &recordings, &calls));
    let mut replayed = vec![0_u64; recordings.len()];
    calls.iter().for_each(|call| replayed[call.recording] += 1);
    let estimate = |(at, recording): (usize, Recording)| {
        let calls = recording.points.iter().map(|(_, point)| point.calls().unsigned_abs()).sum();
        let scaled = |blocked: u64| blocked * calls / replayed[at].max(1);
        let (blocked_before, blocked_after) = (scaled(before[at]), scaled(after[at]));
        Affected { resource: recording.name, calls, blocked_before, blocked_after }
    };
    let mut affected: Vec<_> = recordings.into_iter().enumerate().map(estimate).collect();
    affected.sort_by_key(|it| Reverse((it.blocked_after.abs_diff(it.blocked_before), it.calls)));
    Ok(Preview {
        diff: diff(&current.text, text),
        seconds: end_s - start_s,
        nodes,
        affected,
        notes,
    })
}

/// Counting back from the newest step, the one at which the calls exceed the budget.
fn overflow(recordings: &[Recording], mut budget: i64) -> Option<i64> {
    let mut steps = BTreeMap::<i64, i64>::new();
    for (time_s, point) in recordings.iter().flat_map(|it| &it.points) {
        *steps.entry(*time_s).or_default() += point.calls();
    }
    let over = steps.into_iter().rev().find(|(_, calls)| {
        budget -= calls;
        budget < 0
    });
    over.map(|(time_s, _)| time_s)
}

/// The resources that a changed entry names, or all of them if anything else has changed.
fn affected(
    console: &Parts,
    app: &str,
    old: &Policy,
    new: &Policy,
) -> Result<(Vec<Recording>, BTreeSet<String>)> {
    let spell = |entry: &ResourcePolicy| json!(entry).to_string();
    let only_in = |policy, other: &Policy| {
        let others: HashSet<_> = other.resources.iter().map(spell).collect();
        Coverage::of_some(policy, |entry| !others.contains(&spell(entry)))
    };
    let (added, removed) = (only_in(new, old), only_in(old, new));
    let rest = |policy: &Policy| Policy { resources: Vec::new(), ..policy.clone() };
    let affects_all = rest(old) != rest(new);

    let (apis, live) = (catalogue::list(console, app)?, console.fleet.app(app)?);
    let (mut recordings, mut notes) = (Vec::new(), BTreeSet::new());
    for name in BTreeSet::from_iter(apis.iter().map(|api| resource_of(&api.name))) {
        let changed: Vec<_> = added.entries(name).chain(removed.entries(name)).collect();
        if changed.is_empty() && !affects_all {
            continue;
        }
        let keys = live.lock().top_keys(name, console.now_ms());
        let method = changed.iter().find_map(|entry| selector(entry)?.method());
        notes.extend(method.map(|_| {
            "Traffic is not stored by method, so every call is taken to have the rule's.".into()
        }));
        for limit in added.entries(name).flat_map(|entry| entry.limits.iter().flatten()) {
            let unseen =
                limit.key.iter().filter(|part| !keys.iter().any(|it| it.key.contains(part)));
            notes.extend(unseen.map(|key| {
                format!("No values of {key} are known yet, so each call is given its own.")
            }));
            notes.extend(blind_spot(limit).map(String::from));
        }
        let method = method.unwrap_or("GET").into();
        recordings.push(Recording { name: name.into(), method, keys, points: Vec::new() });
    }
    Ok((recordings, notes))
}

fn blind_spot(limit: &Limit) -> Option<&'static str> {
    let has_condition =
        limit.origin.is_some() || limit.entrance.is_some() || limit.related.is_some();
    if limit.cluster.is_some() {
        Some("A cluster limit is replayed as one node's own.")
    } else if has_condition || !limit.tiers.is_empty() {
        Some("Origins, entrances, tiers and related resources are not replayed.")
    } else {
        None
    }
}
