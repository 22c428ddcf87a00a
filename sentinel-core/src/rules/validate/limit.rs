//! What makes a limit valid.

use std::time::Duration;

use super::{Checked, MILLISECOND, Validator, count, duration, is_token, share, text, variants};
use crate::rules::Algorithm::{
    self, JavaPacing, JavaParamBucket, JavaParamPacing, JavaWindow, Pacing, TokenBucket,
};
use crate::rules::bounds::{
    MAX_COUNT, MAX_DURATION, MAX_KEY_PARTS, MAX_KEYS, MAX_STEPS, MAX_TEXT_BYTES,
};
use crate::rules::error::{ensure, invalid};
use crate::rules::{
    Amount, KeySource, Limit, MissingKey, Origin, Policy, Ramp, Rate, ValueFilter, Warning,
};

const SECOND: Duration = Duration::from_secs(1);

impl Validator {
    /// The numbers and the key of a limit, or of a member of `all`.
    fn threshold(&mut self, limit: &Limit) -> Checked {
        match (limit.rate, limit.concurrency.is_some() || limit.adaptive) {
            (Some(rate), false) => rate_limit(limit, rate)?,
            (None, true) => concurrency_limit(limit)?,
            (Some(_), _) if limit.adaptive => {
                return Err(
                    invalid!("limits calls in flight, so it takes no `rate`").in_field("adaptive")
                );
            }
            _ => return Err(invalid!("needs exactly one of `rate` and `concurrency`")),
        }
        key(limit)?;
        overrides(limit)?;
        match &limit.only {
            Some(ValueFilter::Regex(regex)) => self.regex(regex).map_err(|e| e.in_field("only"))?,
            Some(ValueFilter::Equals(it) | ValueFilter::Prefix(it) | ValueFilter::Contains(it)) => {
                text("only", Some(it))?;
            }
            None => {}
        }
        Ok(())
    }

    pub(super) fn limit(&mut self, limit: &Limit, name: Option<&str>, policy: &Policy) -> Checked {
        text("name", limit.name.as_ref())?;
        if limit.all.is_empty() {
            self.threshold(limit)?;
        } else {
            variants::combined(limit)?;
            variants::each("all", &limit.all, |member| self.threshold(member))?;
        }
        condition(limit)?;
        variants::sharing(limit)?;
        variants::tiers(limit, policy)?;
        variants::schedule(limit, policy)?;
        variants::rollout(limit.rollout())?;

        if limit.algorithm() == JavaWindow && limit.rate.is_some_and(|it| is_fraction(it.count)) {
            let message =
                "a count below 1 blocks every call, as in Java; pacing can admit that rate";
            self.warnings.push(Warning::new(&limit.place, name, "", message.into()));
        }
        Ok(())
    }
}

fn is_fraction(count: f64) -> bool {
    count > 0.0 && count < 1.0
}

pub(super) fn rate(field: &str, rate: Rate, algorithm: Algorithm) -> Checked {
    let fits = (0.0..=MAX_COUNT as f64).contains(&rate.count);
    ensure!(fits, field, "the count must be from 0 to {MAX_COUNT}");
    duration(field, Some(rate.period), MILLISECOND)?;
    ensure!(earns_in_time(rate, 1.0), field, "is less than one call in 10 years");
    match algorithm {
        JavaWindow | JavaPacing => {
            ensure!(rate.period == SECOND, field, "`{algorithm}` needs a rate per second");
        }
        JavaParamBucket | JavaParamPacing => {
            let whole = rate.count.fract() == 0.0 && rate.period.subsec_nanos() == 0;
            ensure!(whole, field, "`{algorithm}` needs a whole count per whole seconds");
        }
        _ => {}
    }
    Ok(())
}

/// Whether `calls` take a time that the engine can count. A rate of 0 counts no time.
fn earns_in_time(rate: Rate, calls: f64) -> bool {
    rate.count == 0.0
        || rate.period.as_secs_f64() * calls / rate.count <= MAX_DURATION.as_secs_f64()
}

/// Checks the limit's own rate or that of one override.
pub(super) fn rate_with_burst(field: &str, it: Rate, limit: &Limit) -> Checked {
    rate(field, it, limit.algorithm())?;
    let burst = limit.burst.filter(|_| limit.algorithm() == TokenBucket).unwrap_or(0);
    ensure!(earns_in_time(it, burst as f64), "burst", "takes over 10 years to refill at {it}");
    ensure!(
        earns_in_time(it, limit.queue.unwrap_or(0) as f64),
        "queue",
        "takes over 10 years to drain at {it}"
    );
    if let Some(step) = limit.step {
        let (period, step) = (it.period.as_nanos(), step.as_nanos());
        ensure!(
            period.is_multiple_of(step) && it.count.fract() == 0.0,
            "step",
            "needs a whole count in a period that it divides, not {it}"
        );
        ensure!(
            period / step <= 10 * MAX_STEPS,
            "step",
            "cuts the period of {it} into over {} steps",
            10 * MAX_STEPS
        );
    }
    Ok(())
}

fn rate_limit(limit: &Limit, rate: Rate) -> Checked {
    let algorithm = limit.algorithm();
    count("burst", limit.burst)?;
    count("queue", limit.queue)?;
    duration("step", limit.step, MILLISECOND)?;
    rate_with_burst("rate", rate, limit)?;
    duration("max_wait", limit.max_wait, Duration::ZERO)?;
    duration("warm_up", limit.warm_up, MILLISECOND)?;
    let has_burst = matches!(algorithm, TokenBucket | JavaParamBucket);
    ensure!(has_burst || limit.burst.is_none(), "burst", "needs a bucket, not `{algorithm}`");
    let queues = algorithm.is_any_pacing();
    ensure!(queues || limit.max_wait.is_none(), "max_wait", "needs pacing, not `{algorithm}`");
    let needs = [
        ("step", limit.step.is_some(), Algorithm::SlidingWindow),
        ("buffer", limit.buffer.is_some(), TokenBucket),
        ("queue", limit.queue.is_some(), Pacing),
    ];
    for (field, is_set, needed) in needs {
        ensure!(!is_set || algorithm == needed, field, "needs `{needed}`, not `{algorithm}`");
    }
    ensure!(limit.buffer.is_none() || limit.burst.is_none(), "buffer", "does not go with `burst`");
    ensure!(
        limit.buffer.is_none_or(|it| (0.0..=1.0).contains(&it)),
        "buffer",
        "must be from 0 to 1, as in `10%`; a count is a `burst`"
    );
    limit.ramp.iter().try_for_each(|it| ramp(it).map_err(|error| error.in_field("ramp")))?;
    if limit.warm_up.is_some() {
        ensure!(limit.ramp.is_none(), "warm_up", "does not go with `ramp`");
        ensure!(limit.key.is_empty(), "warm_up", "does not go with `key`; a `ramp` does");
        ensure!(rate.period == SECOND, "warm_up", "needs a rate per second");
        ensure!(!algorithm.is_java_param(), "warm_up", "does not go with `{algorithm}`");
    }
    Ok(())
}

fn ramp(ramp: &Ramp) -> Checked {
    if !matches!(
        (ramp.over, ramp.step, ramp.every),
        (Some(_), None, None) | (None, Some(_), Some(_))
    ) {
        return Err(invalid!("needs either `over`, or `step` and `every`"));
    }
    for (field, it) in [("from", ramp.from), ("step", ramp.step)] {
        share(field, it)?;
        ensure!(it != Some(0.0), field, "must be above 0");
    }
    duration("over", ramp.over, MILLISECOND)?;
    duration("every", ramp.every, MILLISECOND)?;
    ensure!(
        ramp.seconds() <= MAX_DURATION.as_secs_f64(),
        "step",
        "takes over 10 years to reach the rate"
    );
    Ok(())
}

fn concurrency_limit(limit: &Limit) -> Checked {
    let for_rates = [
        ("algorithm", limit.algorithm.is_some()),
        ("burst", limit.burst.is_some()),
        ("max_wait", limit.max_wait.is_some()),
        ("warm_up", limit.warm_up.is_some()),
        ("step", limit.step.is_some()),
        ("buffer", limit.buffer.is_some()),
        ("queue", limit.queue.is_some()),
        ("ramp", limit.ramp.is_some()),
    ];
    for (field, is_set) in for_rates {
        ensure!(!is_set, field, "goes with `rate`, not with `concurrency`");
    }
    count("concurrency", limit.concurrency)
}

fn key(limit: &Limit) -> Checked {
    let parts = &limit.key;
    let for_keys = [
        ("overrides", !limit.overrides.is_empty()),
        ("only", limit.only.is_some()),
        ("missing_key", limit.missing_key != MissingKey::default()),
        ("max_keys", limit.max_keys.is_some()),
    ];
    for (field, is_set) in for_keys {
        ensure!(!is_set || !parts.is_empty(), field, "needs a `key`");
    }
    ensure!(parts.len() < 2 || limit.only.is_none(), "only", "needs a `key` of one part");
    ensure!((1..=MAX_KEYS).contains(&limit.max_keys()), "max_keys", "must be 1 to {MAX_KEYS}");
    key_parts("key", parts)
}

pub(super) fn key_parts(field: &str, parts: &[KeySource]) -> Checked {
    ensure!(parts.len() <= MAX_KEY_PARTS, field, "has more than {MAX_KEY_PARTS} parts");
    for (at, part) in parts.iter().enumerate() {
        ensure!(!parts[..at].contains(part), field, "names `{part}` twice");
        key_part(part).map_err(|error| error.in_field(field))?;
    }
    Ok(())
}

pub(in crate::rules) fn key_part(part: &KeySource) -> Checked {
    let is_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let (name, fits) = match part {
        KeySource::Ip | KeySource::Host | KeySource::Origin | KeySource::Arg(_) => return Ok(()),
        KeySource::Header(name) => (name, name.chars().all(|c| is_token(c) && !c.is_uppercase())),
        KeySource::Cookie(name) => (name, name.chars().all(is_token)),
        KeySource::Query(name) => (name, !name.contains(',') && name.trim() == name),
        KeySource::Path(name) | KeySource::Custom(name) | KeySource::Attribute(name) => {
            (name, name.chars().all(is_word))
        }
        KeySource::NamedArg(name) => {
            let is_identifier = name.chars().all(|c| c.is_alphanumeric() || c == '_');
            (name, is_identifier && !name.starts_with(char::is_numeric))
        }
    };
    if fits && (1..=MAX_TEXT_BYTES).contains(&name.len()) {
        return Ok(());
    }
    let hint =
        if name.contains(',') { "; several parts are a list, as in `[ip, host]`" } else { "" };
    Err(invalid!("`{name}` cannot be the name in `{part}`{hint}"))
}

fn overrides(limit: &Limit) -> Checked {
    for (value, amount) in &limit.overrides {
        let field = &format!("overrides.{value}");
        ensure!(value.len() <= MAX_TEXT_BYTES, field, "is longer than {MAX_TEXT_BYTES} bytes");
        let parts = limit.key.len();
        let fits_key = value.split(',').count() >= parts;
        ensure!(fits_key, field, "needs the key's {parts} parts, joined by `,`");
        let is_limited = limit.only.as_ref().is_none_or(|only| only.matches(value));
        ensure!(is_limited, field, "never applies, because `only` lets this value pass");
        match (*amount, limit.rate) {
            (Amount::Count(it), None) => count(field, Some(it))?,
            (Amount::Count(it), Some(own)) => {
                rate_with_burst(field, Rate { count: it as f64, ..own }, limit)?;
            }
            (Amount::Rate(it), Some(_)) => rate_with_burst(field, it, limit)?,
            (Amount::Rate(_), None) => {
                return Err(invalid!("must be a number of calls in flight").in_field(field));
            }
        }
    }
    Ok(())
}

fn condition(limit: &Limit) -> Checked {
    text("entrance", limit.entrance.as_ref())?;
    text("related", limit.related.as_ref())?;
    match &limit.origin {
        Some(Origin::Named(name)) => {
            text("origin", Some(name))?;
            let is_reserved = ["default", "other"].iter().any(|it| it.eq_ignore_ascii_case(name));
            ensure!(!is_reserved, "origin", "`{name}` is reserved; for all callers, set no origin");
        }
        Some(Origin::Other) => {
            ensure!(limit.key.is_empty(), "origin", "`other` does not go with `key`");
        }
        None => {}
    }
    ensure!(limit.related.is_none() || limit.key.is_empty(), "related", "does not go with `key`");
    Ok(())
}
