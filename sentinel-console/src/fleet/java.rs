//! Java Sentinel's command API: `metric` for traffic, and `jsonTree` for who calls whom.

use std::collections::HashSet;

use serde::Deserialize;

use super::traffic::Round;
use super::{Contact, client};
use crate::console::Parts;
use crate::point::Point;

/// Adds the lines from `since_ms` on to the round, and gives the next `since_ms`.
pub(super) fn read_metrics(text: &str, since_ms: u64, round: &mut Round) -> u64 {
    let mut next_ms = since_ms;
    for (time_ms, name, point) in text.lines().filter_map(line).filter(|it| it.0 >= since_ms) {
        next_ms = next_ms.max(time_ms.saturating_add(1000));
        match name {
            "__cpu_usage__" => round.gauge("cpu", point.passed as f64 / 1e4),
            "__system_load__" | "__total_inbound_traffic__" => {}
            _ => round.second(name, time_ms, point),
        }
    }
    next_ms
}

/// Reads `time|resource|passed|blocked|ended|errors|mean ms|…`.
fn line(line: &str) -> Option<(u64, &str, Point)> {
    let mut fields = line.split('|');
    let (time_ms, name) = (fields.next()?.parse().ok()?, fields.next()?);
    let mut count = || fields.next()?.trim().parse::<u32>().ok().map(i64::from);
    let (passed, blocked, ended, errors) = (count()?, count()?, count()?, count()?);
    let latency_us = (count()? * 1000).saturating_mul(ended);
    Some((time_ms, name, Point { passed, blocked, errors, ended, latency_us, p99_us: 0 }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TreeNode {
    id: String,
    parent_id: Option<String>,
    resource: String,
}

/// The resources that are called from within `resource`, as far as this node tells.
pub(crate) async fn downstream(console: &Parts, node: Contact, resource: &str) -> HashSet<String> {
    let tree: Vec<TreeNode> =
        client::get_json(console, node, "/jsonTree").await.unwrap_or_default();
    let (mut within, mut names) = (HashSet::new(), HashSet::new());
    // A parent comes before its children.
    for TreeNode { id, parent_id, resource: name } in tree {
        if name == resource || parent_id.is_some_and(|parent| within.contains(&parent)) {
            within.insert(id);
            names.insert(name);
        }
    }
    names
}
