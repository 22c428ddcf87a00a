//! What makes tiers, schedules, combined limits and roll-outs valid.

use std::collections::HashSet;
use std::time::Duration;

use super::limit::{key_parts, rate_with_burst};
use super::{Checked, count, share, text};
use crate::rules::bounds::{MAX_COUNT, MAX_MEMBERS, MAX_PERIODS, MAX_TIERS, check_text};
use crate::rules::error::{ensure, invalid, unknown};
use crate::rules::{Adjustment, Limit, Period, Policy, Rollout, Tier};

/// Runs `check` on each item, and puts the item's place in front of an error's field.
pub(super) fn each<T>(field: &str, items: &[T], mut check: impl FnMut(&T) -> Checked) -> Checked {
    let mut items = items.iter().enumerate();
    items.try_for_each(|(at, item)| {
        check(item).map_err(|error| error.in_field(&format!("{field}[{at}]")))
    })
}

pub(super) fn rollout(Rollout { canary, .. }: Rollout<'_>) -> Checked {
    let Some(canary) = canary else { return Ok(()) };
    ensure!(canary.share.is_some(), "canary", "needs a `share`, such as `10%`");
    ensure!(!canary.key.is_empty(), "canary", "needs a `key` that tells users apart, such as `ip`");
    share("canary.share", canary.share)?;
    key_parts("canary.key", &canary.key)
}

/// The parent of `all` says whether and when, and its members say how many.
pub(super) fn combined(limit: &Limit) -> Checked {
    ensure!((2..=MAX_MEMBERS).contains(&limit.all.len()), "all", "needs 2 to {MAX_MEMBERS} limits");
    let Limit { name, all, origin, entrance, tiers, schedule, dry_run, canary, expires, .. } =
        limit.clone();
    let bare = Limit {
        name,
        all,
        origin,
        entrance,
        tiers,
        schedule,
        dry_run,
        canary,
        expires,
        ..Limit::default()
    };
    ensure!(*limit == bare, "all", "takes its numbers and keys inside the list, not beside it");
    each("all", &limit.all, |member| {
        let Limit { rate, concurrency, step, key, overrides, only, missing_key, max_keys, .. } =
            member.clone();
        let bare = Limit {
            rate,
            concurrency,
            step,
            key,
            overrides,
            only,
            missing_key,
            max_keys,
            ..Limit::default()
        };
        if *member == bare {
            return Ok(());
        }
        Err(invalid!("takes only `rate` or `concurrency`, `step`, and a `key` with its fields"))
    })
}

pub(super) fn tiers(limit: &Limit, policy: &Policy) -> Checked {
    ensure!(limit.tiers.len() <= MAX_TIERS, "tiers", "has more than {MAX_TIERS} tiers");
    let mut labels = HashSet::new();
    each("tiers", &limit.tiers, |tier| {
        callers(tier, policy)?;
        if !labels.insert(tier.label()) {
            return Err(invalid!("never applies: an earlier tier has the same callers"));
        }
        if tier.adjustment() == Adjustment::default() {
            return Err(invalid!("needs one of `rate`, `concurrency`, `scale` and `exempt`"));
        }
        adjustment(tier.adjustment(), limit)
    })
}

fn callers(tier: &Tier, policy: &Policy) -> Checked {
    let ways = [tier.ip.len(), tier.origin.len(), tier.attr.len(), tier.region.len()];
    if ways.iter().filter(|&&listed| listed > 0).count() != 1 {
        return Err(invalid!("needs exactly one of `ip`, `origin`, `attr` and `region`"));
    }
    tier.origin.iter().try_for_each(|origin| text("origin", Some(origin)))?;
    tier.attr.keys().chain(tier.attr.values()).try_for_each(|it| text("attr", Some(it)))?;
    for region in &tier.region {
        text("region", Some(region))?;
        let Some(regions) = &policy.regions else {
            return Err(invalid!("needs `regions` at the top of the policy").in_field("region"));
        };
        if regions.from.is_none() && !regions.ranges.contains_key(region) {
            return Err(unknown("region", region, regions.ranges.keys().map(String::as_str))
                .in_field("region"));
        }
    }
    Ok(())
}

pub(super) fn schedule(limit: &Limit, policy: &Policy) -> Checked {
    ensure!(limit.schedule.len() <= MAX_PERIODS, "schedule", "has more than {MAX_PERIODS} periods");
    let mut is_settled = false;
    each("schedule", &limit.schedule, |written| {
        if let Some(name) =
            written.template.as_ref().filter(|it| !policy.templates.contains_key(*it))
        {
            return Err(unknown("template", name, policy.templates.keys().map(String::as_str))
                .in_field("template"));
        }
        let period = written.within(policy);
        if std::mem::replace(&mut is_settled, period.from.is_none() && period.to.is_none()) {
            return Err(invalid!(
                "never applies: the period before it has no times, so it never ends"
            ));
        }
        times(&period)?;
        let own_period =
            period.rate.zip(limit.rate).is_none_or(|(it, own)| it.period == own.period);
        ensure!(own_period, "rate", "needs the limit's own period, so that its count carries over");
        adjustment(period.adjustment(), limit)
    })
}

fn times(period: &Period) -> Checked {
    let (from, to) = match (&period.from, &period.to) {
        (Some(from), Some(to)) => (from, to),
        (None, None) => return Ok(()),
        _ => return Err(invalid!("needs both `from` and `to`, or neither")),
    };
    let Some(zone) = &period.time_zone else {
        return Err(invalid!("needs a `time_zone`, here or at the top of the policy"));
    };
    ensure!(from != to, "to", "is the same as `from`");
    let [_, Some(first)] = from.around(Duration::ZERO, zone) else {
        return Err(invalid!("never comes").in_field("from"));
    };
    ensure!(to.around(first, zone)[1].is_some(), "to", "never comes after `from`");
    Ok(())
}

fn adjustment(change: Adjustment, limit: &Limit) -> Checked {
    let Adjustment { rate, concurrency, scale, exempt } = change;
    let changes = [rate.is_some(), concurrency.is_some(), scale.is_some(), exempt];
    if changes.iter().filter(|&&is_set| is_set).count() > 1 {
        return Err(invalid!("takes only one of `rate`, `concurrency`, `scale` and `exempt`"));
    }
    ensure!(rate.is_none() || limit.rate.is_some(), "rate", "needs a limit that has a `rate`");
    let in_flight = limit.concurrency.is_some() || limit.adaptive;
    ensure!(
        concurrency.is_none() || in_flight,
        "concurrency",
        "needs a limit that has a `concurrency`"
    );
    count("concurrency", concurrency)?;
    if let Some(scale) = scale {
        ensure!((0.0..=1000.0).contains(&scale), "scale", "must be from 0 to 1000, as in `70%`");
        ensure!(scale == 0.0 || scale >= 0.0001, "scale", "must be 0 or at least 0.01%");
        let has_number = !limit.adaptive || limit.concurrency.is_some();
        ensure!(has_number, "scale", "needs a `concurrency` to scale");
        let fits = limit.rate.is_none_or(|own| own.count * scale <= MAX_COUNT as f64);
        ensure!(fits, "scale", "makes the count larger than {MAX_COUNT}");
    }
    rate.map_or(Ok(()), |rate| rate_with_burst("rate", rate, limit))?;
    let per_second = rate.is_none_or(|rate| rate.period == Duration::from_secs(1));
    ensure!(per_second || limit.warm_up.is_none(), "rate", "must be per second, for `warm_up`");
    Ok(())
}

pub(super) fn shared_parts(policy: &Policy) -> Checked {
    for (name, template) in &policy.templates {
        let field = &format!("templates.{name}");
        check_text(name).map_err(|error| error.in_field(field))?;
        ensure!(template.template.is_none(), field, "cannot use another template");
    }
    let Some(regions) = &policy.regions else { return Ok(()) };
    ensure!(
        regions.from.is_some() || !regions.ranges.is_empty(),
        "regions",
        "needs `from` or `ranges`"
    );
    key_parts("regions.from", regions.from.as_slice())
}

/// Limits whose state is not one plain count cannot be shared with a resource or a cluster.
pub(super) fn sharing(limit: &Limit) -> Checked {
    let own_state = [
        ("tiers", !limit.tiers.is_empty()),
        ("adaptive", limit.adaptive),
        ("ramp", limit.ramp.is_some()),
    ];
    for (field, is_set) in own_state {
        ensure!(!is_set || limit.related.is_none(), field, "does not go with `related`");
        ensure!(!is_set || limit.cluster.is_none(), field, "does not go with `cluster`");
    }
    for (field, is_set) in [("schedule", !limit.schedule.is_empty()), ("dry_run", limit.dry_run)] {
        ensure!(!is_set || limit.cluster.is_none(), field, "does not go with `cluster`");
    }
    let is_javas = limit.algorithm().is_java_param();
    ensure!(limit.ramp.is_none() || !is_javas, "ramp", "does not go with `{}`", limit.algorithm());
    Ok(())
}
