//! What else changed around the time of an alert.

use std::collections::HashSet;

use serde::Serialize;

use super::{Alert, WINDOW};
use crate::console::Parts;
use crate::error::Result;
use crate::fleet::LIVE_SECONDS;
use crate::store::Version;

const RECENT_MS: i64 = 15 * 60_000;
const MOST_OF_A_KIND: usize = 3;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Related {
    /// Another resource's mean latency has at least doubled.
    Latency { resource: String, downstream: bool, before_ms: f64, now_ms: f64 },
    /// A breaker is refusing calls.
    Breaker { resource: String },
    /// Rules were published.
    Version(Version),
}

/// The likeliest causes come first: what the resource calls, and then the largest rise.
pub(super) fn find(
    console: &Parts,
    alert: &Alert,
    downstream: &HashSet<String>,
) -> Result<Vec<Related>> {
    let versions = console.store.versions(&alert.app, i64::MAX, MOST_OF_A_KIND as i64)?;
    let versions = versions.into_iter().filter(|it| alert.time_ms - it.time_ms < RECENT_MS);

    let (app, end_s) = (console.fleet.app(&alert.app)?, console.settled_s());
    let app = app.lock();
    let rise = |name| {
        let before_ms = app.traffic.sum(name, end_s - LIVE_SECONDS..end_s - WINDOW).mean_ms()?;
        let now_ms = app.traffic.sum(name, end_s - WINDOW..end_s).mean_ms()?;
        (now_ms >= (2.0 * before_ms).max(before_ms + 5.0)).then_some((name, before_ms, now_ms))
    };
    let mut rises: Vec<_> =
        app.traffic.names().filter(|&it| it != alert.breach.resource).filter_map(rise).collect();
    rises.sort_by_key(|&(name, before, now)| (!downstream.contains(name), (before - now) as i64));
    let rises = rises.into_iter().take(MOST_OF_A_KIND).map(|(name, before_ms, now_ms)| {
        let downstream = downstream.contains(name);
        Related::Latency { resource: name.into(), downstream, before_ms, now_ms }
    });

    let open = app.breakers(alert.time_ms).into_iter().filter(|(_, state)| state.refuses());
    let open =
        open.take(MOST_OF_A_KIND).map(|(name, _)| Related::Breaker { resource: name.into() });
    Ok(rises.chain(open).chain(versions.map(Related::Version)).collect())
}
