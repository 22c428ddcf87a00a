//! Finds tiers, periods and expiries that can never act, or that are probably mistyped.

use std::time::Duration;

use super::MOST_COMPARED;
use crate::rules::{Limit, Network, Policy, ResourcePolicy, Tier, Warning};

/// From here on a `scale` is more likely a percentage that lacks its sign.
const SUSPICIOUS_SCALE: f64 = 20.0;

pub(super) fn policy(policy: &Policy, now: Duration, found: &mut Vec<Warning>) {
    for entry in &policy.resources {
        let name = Some(entry.target.as_str());
        for limit in entry.limits() {
            let doubts = doubts(limit, policy, now).into_iter();
            found.extend(
                doubts.map(|(field, doubt)| Warning::new(&limit.place, name, &field, doubt)),
            );
        }
    }
    let own = policy.resources.iter().flat_map(ResourcePolicy::breakers);
    let past = own.chain(&policy.default_breaker).filter(|it| it.rollout().has_expired(now));
    found.extend(
        past.map(|it| Warning::new(&it.place, it.name.as_deref(), "expires", "is past".into())),
    );
}

fn doubts(limit: &Limit, policy: &Policy, now: Duration) -> Vec<(String, String)> {
    let mut doubts = Vec::new();
    let mut doubt =
        |field: String, doubt: Option<String>| doubts.extend(doubt.map(|it| (field, it)));
    doubt("expires".into(), limit.rollout().has_expired(now).then(|| "is past".into()));
    for (at, tier) in limit.tiers.iter().enumerate() {
        let hidden = hidden_range(tier, &limit.tiers[..at]);
        let hidden =
            hidden.map(|it| format!("`{it}` is inside an earlier tier's range, which comes first"));
        doubt(format!("tiers[{at}].ip"), hidden);
        doubt(format!("tiers[{at}]"), large_scale(tier.scale));
    }
    for (at, period) in limit.schedule.iter().map(|it| it.within(policy)).enumerate() {
        let end = period.to.as_ref().zip(period.time_zone.as_ref());
        let is_over = end.is_some_and(|(to, zone)| to.around(now, zone)[1].is_none());
        doubt(format!("schedule[{at}]"), is_over.then(|| "is past".into()));
        doubt(format!("schedule[{at}]"), large_scale(period.scale));
    }
    doubts
}

fn hidden_range<'a>(tier: &'a Tier, earlier: &[Tier]) -> Option<&'a Network> {
    let wider = || earlier.iter().flat_map(|tier| &tier.ip).take(MOST_COMPARED);
    tier.ip.iter().find(|range| wider().any(|wider| wider.0.contains(&range.0)))
}

fn large_scale(scale: Option<f64>) -> Option<String> {
    let scale = scale.filter(|&scale| scale >= SUSPICIOUS_SCALE)?;
    Some(format!("`scale` is {scale} times as much; a percentage is written `{scale}%`"))
}
