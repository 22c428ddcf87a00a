//! The fields that go beyond Java's rules.

use crate::{assert_says, entry, one_limit, refused, rules};

const LIMITS: [(&str, &str); 11] = [
    ("all", "all: [{ rate: 5/s }, { concurrency: 5, key: ip }]"),
    ("adaptive", "adaptive: true"),
    ("step", "rate: 5/day, step: 10m"),
    ("buffer", "rate: 5/s, buffer: 10%"),
    ("queue", "rate: 5/s, queue: 9"),
    ("ramp", "rate: 5/s, ramp: { step: 20%, every: 10s }"),
    (
        "tiers",
        "rate: 5/s, tiers: [{ ip: [10.0.0.0/8, '::1'], exempt: true }, { attr: { level: 3 }, scale: 70% }]",
    ),
    (
        "schedule",
        "rate: 5/s, schedule: { from: '9:00', to: '0 18 * * MON-FRI', time_zone: UTC, rate: 9/s }",
    ),
    ("dry_run", "rate: 5/s, dry_run: true"),
    ("canary", "rate: 5/s, canary: { share: 10%, key: ip }"),
    ("expires", "rate: 5/s, expires: 2030-01-01T00:00:00+08:00"),
];

const BREAKERS: [(&str, &str); 6] = [
    ("errors", "errors: [timeout, connection]"),
    ("timeout", "timeout: 2s"),
    ("held_for", "held_for: 10s"),
    ("max_open_for", "max_open_for: 30s"),
    ("recovery", "recovery: {}"),
    ("dry_run", "dry_run: true"),
];

fn one_breaker(fields: &str) -> String {
    entry(&format!("match: a, breaker: {{ {fields} }}"))
}

#[test]
fn each_survives_being_written_and_java_refuses_it_by_name() {
    let breakers =
        BREAKERS.map(|(field, it)| (field, one_breaker(&format!("error_count: 5, {it}"))));
    for (field, text) in
        LIMITS.map(|(field, it)| (field, one_limit(it))).into_iter().chain(breakers)
    {
        let read = rules(&text);
        assert_eq!(rules(&read.to_yaml()), read, "{text}");
        assert_eq!(read.to_java().unwrap_err().field(), Some(field));
    }
}

#[test]
fn what_cannot_work_is_refused_with_its_field_and_cause() {
    let scheduled = |period| one_limit(&format!("rate: 5/s, schedule: [{{ {period} }}]"));
    let tiered = |tier| one_limit(&format!("rate: 5/s, tiers: [{{ {tier} }}]"));
    for (text, field, cause) in [
        (one_limit("all: [{ rate: 5/s }]"), "all", "2 to 8"),
        (one_limit("rate: 1/s, all: [{ rate: 5/s }, { rate: 9/s }]"), "all", "inside the list"),
        (one_limit("all: [{ rate: 5/s }, { rate: 9/s, burst: 1 }]"), "all[1]", "takes only"),
        (one_limit("rate: 5/s, adaptive: true"), "adaptive", "no `rate`"),
        (one_limit("rate: 5/day, step: 7m"), "step", "divides"),
        (one_limit("rate: 5/s, queue: 5, burst: 1"), "queue", "needs `pacing`"),
        (one_limit("rate: 5/s, ramp: { step: 20% }"), "ramp", "`step` and `every`"),
        (one_limit("rate: 5/s, canary: { share: 10% }"), "canary", "needs a `key`"),
        (one_limit("rate: 5/s, expires: '2030-01-01 00:00'"), "expires", "with its offset"),
        (tiered("origin: x"), "tiers[0]", "needs one of"),
        (tiered("origin: x, ip: 10.0.0.1, scale: 1"), "tiers[0]", "exactly one"),
        (tiered("ip: 10.0.0.0/33, scale: 1"), "tiers[0].ip", "not an address"),
        (tiered("region: east, scale: 1"), "tiers[0].region", "needs `regions`"),
        (tiered("origin: x, concurrency: 1"), "tiers[0].concurrency", "needs a limit"),
        (scheduled("from: '10:00', to: '11:00', scale: 1"), "schedule[0]", "needs a `time_zone`"),
        (scheduled("from: '10:00', scale: 1"), "schedule[0]", "both"),
        (scheduled("from: '25:00', to: '11:00'"), "schedule[0].from", "not a time"),
        (
            scheduled("from: '0 0 30 2 *', to: '11:00', time_zone: UTC"),
            "schedule[0].from",
            "never comes",
        ),
        (scheduled("time_zone: Mars/Base"), "schedule[0].time_zone", "not a time zone"),
        (
            scheduled("from: '2029-11-12 00:00', to: '2029-11-11 00:00', time_zone: UTC"),
            "schedule[0].to",
            "after `from`",
        ),
        (scheduled("from: '2029-11-12'"), "schedule[0].from", "needs a time of day"),
        (one_limit("rate: 5/s, buffer: 10"), "buffer", "as in `10%`"),
        (one_limit("rate: 5/s, ramp: { over: 1m, from: 10/s }"), "ramp.from", "a share is"),
        (scheduled("template: sale"), "schedule[0].template", "unknown template"),
        (scheduled("rate: 5/min"), "schedule[0].rate", "own period"),
        (scheduled("scale: 1 }, { scale: 2"), "schedule[1]", "never applies"),
        (one_breaker("percentile: 0.95, slow_after: 1s"), "percentile", "as in `95`"),
        (one_breaker("percentile: 95"), "percentile", "needs `slow_after`"),
        (one_breaker("error_count: 1, max_open_for: 1s"), "max_open_for", "from 5s"),
        (one_breaker("error_count: 1, recovery: { share: 0 }"), "recovery.share", "above 0"),
    ] {
        let error = refused(&text);
        assert_eq!(error.field(), Some(field), "{error}");
        assert_says(&error, cause);
    }
}

#[test]
fn what_can_never_act_or_looks_mistyped_is_a_lint() {
    for (fields, doubt) in [
        (
            "tiers: [{ ip: 10.0.0.0/8, scale: 2 }, { ip: 10.1.0.0/16, exempt: true }]",
            "inside an earlier",
        ),
        ("tiers: [{ origin: x, scale: 70 }]", "`70%`"),
        ("expires: 2020-01-31T00:00Z", "is past"),
        (
            "schedule: { from: '2020-01-01 00:00', to: '2020-01-02 00:00', time_zone: UTC }",
            "is past",
        ),
    ] {
        assert_says(&rules(&one_limit(&format!("rate: 5/s, {fields}"))).lint()[0], doubt);
    }
}

#[test]
fn a_star_or_a_route_that_lacks_its_quotes_is_told_so() {
    for text in
        ["resources:\n  - match: *\n    limits: []", "resources: [{ match: /a/{id}, limits: [] }]"]
    {
        assert_says(&refused(text), "in quotes");
    }
}
