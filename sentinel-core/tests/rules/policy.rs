//! The policy file: its spellings and what it refuses.

use std::time::Duration;

use sentinel_core::rules::{
    Algorithm, Amount, KeySource, Limit, Origin, Policy, Rate, ResourcePolicy, Rules, Target,
};

use crate::{assert_says, entry, first_limit, one_limit, refused, rules};

#[test]
fn rates_read_as_people_type_them() {
    for (text, count, millis) in [
        ("100/s", 100.0, 1000),
        ("100 / S", 100.0, 1000),
        ("100 per second", 100.0, 1000),
        ("100 Per Second", 100.0, 1000),
        ("60/1 Minute", 60.0, 60_000),
        ("5/day", 5.0, 86_400_000),
        ("20/250ms", 20.0, 250),
        ("20/250 milliseconds", 20.0, 250),
        ("0.2/1.5s", 0.2, 1500),
        ("1_000/h", 1000.0, 3_600_000),
    ] {
        let rate = Rate { count, period: Duration::from_millis(millis) };
        assert_eq!(first_limit(&one_limit(&format!("rate: {text}"))).rate, Some(rate));
        assert_eq!(rate.to_string().parse(), Ok(rate));
    }
}

#[test]
fn numbers_and_keywords_may_be_quoted_or_in_any_case() {
    let limit = first_limit(&one_limit(
        "rate: 5/s, burst: '3', algorithm: Token-Bucket, key: 'Header: X-User', origin: 42, \
         overrides: { 7: 9, 007: '1', 1.10: 2/min, no: 0 }",
    ));
    assert_eq!((limit.burst, limit.algorithm), (Some(3), Some(Algorithm::TokenBucket)));
    assert_eq!(limit.key, [KeySource::Header("x-user".into())]);
    assert_eq!(limit.origin, Some(Origin::Named("42".into())));
    assert_eq!(Vec::from_iter(limit.overrides.keys()), ["007", "1.10", "7", "no"]);
    assert_eq!(limit.overrides["7"], Amount::Count(9));

    let policy = rules(&entry("match: 404, deny: [7, 007, no], breaker: { error_ratio: 50% }"));
    let plain = "match: '404', deny: ['7', '007', 'no'], breaker: [{ error_ratio: 0.5 }]";
    assert_eq!(policy, rules(&entry(plain)));
}

#[test]
fn a_name_may_be_all_digits() {
    let long = "1".repeat(30);
    for origins in ["42", "[7, web]", &long] {
        let limit = one_limit(&format!("rate: 5/s, tiers: [{{ origin: {origins}, scale: 2 }}]"));
        assert_eq!(
            first_limit(&limit).tiers[0].origin.join(", "),
            origins.trim_matches(['[', ']'])
        );
    }
}

#[test]
fn a_limit_that_cannot_work_is_refused() {
    for (fields, words) in [
        ("rate: 100", "`rate`: `100` is not a rate"),
        ("rate: '1,000/s'", "ambiguous"),
        ("rate: 5/M", "ambiguous"),
        ("rate: 5/10", "needs a unit"),
        ("all: [{}, {}, {}, {}, {}, {}, {}, {}, {}]", "`all`: needs 2 to 8 limits"),
        ("rate: 5/秒", "`秒` is not a duration"),
        ("rate: NaN/s", "not a number"),
        ("rate: 5/0s", "`rate`: the time must be from 1ms"),
        ("rate: 5/11y", "to 10 years"),
        ("rate: 5/600y 1ns", "`600y 1ns` is far over 10 years"),
        ("rate: 1e-30/s", "less than one call"),
        ("rate: 1/day, burst: 100000", "`burst`: takes over 10 years"),
        ("rat: 5/s", "did you mean `rate`?"),
        ("name: x", "(x): needs exactly one of"),
        ("rate: 5/s, concurrency: 5", "needs exactly one of"),
        ("concurrency: 1.5", "`concurrency`: must be a whole number"),
        ("concurrency: -1", "must not be negative"),
        ("concurrency: 5, max_wait: 1s", "`max_wait`: goes with `rate`"),
        ("concurrency: 5, algorithm: pacing", "`algorithm`: goes with `rate`"),
        ("rate: 5/s, algorithm: tokenbuckt", "did you mean `token_bucket`?"),
        ("rate: 5/s, algorithm: pacing, burst: 1", "`burst`: needs a bucket"),
        ("rate: 5/s, burst: 1, max_wait: 1s", "`max_wait`: needs pacing"),
        ("rate: 5/s, max_wait: 500", "`max_wait`: `500` needs a unit"),
        ("rate: 5/m, algorithm: java_window", "needs a rate per second"),
        ("rate: 0.5/s, algorithm: java_param_bucket", "needs a whole count"),
        ("rate: 5/m, warm_up: 5s", "`warm_up`: needs a rate per second"),
        ("rate: 5/s, warm_up: 5s, key: ip", "`warm_up`: does not go with `key`"),
        ("rate: 5/s, warm_up: 5s, algorithm: java_param_pacing", "`warm_up`: does not go"),
        ("rate: 5/s, overrides: { a: 1 }", "`overrides`: needs a `key`"),
        ("rate: 5/s, only: { prefix: a }", "`only`: needs a `key`"),
        ("rate: 5/s, max_keys: 9", "`max_keys`: needs a `key`"),
        ("rate: 5/s, missing_key: pass", "`missing_key`: needs a `key`"),
        ("rate: 5/s, key: ip, max_keys: 0", "`max_keys`: must be 1 to"),
        ("rate: 5/s, key: header", "`key`: `header` needs a name"),
        ("rate: 5/s, key: 'heder:x'", "did you mean `header`?"),
        ("rate: 5/s, key: 'header:a, ip'", "several parts are a list"),
        ("rate: 5/s, key: [ip, ip]", "twice"),
        ("rate: 5/s, key: [ip,arg:0,arg:1,arg:2,arg:3,arg:4,arg:5,arg:6,arg:7]", "8 parts"),
        ("rate: 5/s, key: [ip, host], only: { prefix: a }", "`only`: needs a `key` of one part"),
        ("rate: 5/s, key: [ip, host], overrides: { a: 1 }", "joined by `,`"),
        ("rate: 5/s, key: ip, only: { regex: '(' }", "`only`: `(` is not a regular expression"),
        ("rate: 5/s, key: ip, only: { prefix: a }, overrides: { b: 1 }", "never applies"),
        ("concurrency: 5, key: ip, overrides: { a: 1/s }", "`overrides.a`: must be a number"),
        ("rate: 5/s, key: ip, origin: other", "`origin`: `other` does not go with `key`"),
        ("rate: 5/s, key: ip, related: b", "`related`: does not go with `key`"),
        ("rate: 5/s, origin: default", "`origin`: `default` is reserved"),
        ("rate: 5/s, origin: 1.10", "put it in quotes"),
    ] {
        let error = refused(&one_limit(fields));
        assert_says(&error, words);
        assert_eq!(error.rule(), Some("resources[0].limits[0]"), "{error}");
    }
}

#[test]
fn a_breaker_that_cannot_work_is_refused() {
    for (fields, words) in [
        ("window: 5s", "needs exactly one of"),
        ("error_ratio: 0.5, error_count: 5", "needs exactly one of"),
        ("error_ratio: 50", "`error_ratio`: must be from 0 to 1"),
        ("error_count: 0.2", "`error_count`: must be a whole number"),
        ("slow_ratio: 0.5", "needs `slow_after`"),
        ("error_count: 5, slow_after: 1s", "`slow_after`: goes only with"),
        ("error_count: 5, step: 3s", "`step`: must divide the window of 10s"),
        ("error_count: 5, step: 1ms", "over 1000 steps"),
        ("error_count: 5, probes: 0", "`probes`"),
        ("error_count: 5, min_calls: 0", "`min_calls`"),
        ("error_count: 5, open_for: 0s", "`open_for`"),
    ] {
        assert_says(&refused(&entry(&format!("match: a, breaker: {{ {fields} }}"))), words);
        assert_says(&refused(&format!("default_breaker: {{ {fields} }}")), words);
    }
}

#[test]
fn an_entry_or_section_that_cannot_work_is_refused() {
    for (text, words) in [
        (entry("match: a"), "write `limits: []`"),
        (entry("limits: []"), "needs exactly one of `match`"),
        (entry("match: a, regex: a, limits: []"), "needs exactly one of `match`"),
        (entry("match: ' ', limits: []"), "`match`: must not be blank"),
        (entry("match: a, shared: true, limits: []"), "`shared`: needs a glob"),
        (entry("match: a, allow: web"), "`allow`: must be a list"),
        (entry("regex: 'a)|(b', limits: []"), "not a regular expression"),
        (entry("group: api, limits: []"), "`api` is not in `groups`"),
        ("resource: []".into(), "did you mean `resources`?"),
        ("groups: { api: [users] }".into(), "a path starts with `/`"),
        ("regions: { from: 'header:a b' }".into(), "`regions.from`: `a b` cannot be"),
        ("system: {}".into(), "sets none of"),
        ("system: { cpu: 80 }".into(), "`cpu`: must be from 0 to 1"),
        ("system: { rate: 5/s, algorithm: pacing }".into(), "`algorithm`"),
        ("just some words".into(), "expected a policy"),
    ] {
        assert_says(&refused(&text), words);
    }
}

#[test]
fn a_policy_built_in_code_is_validated_and_placed() {
    let with = |limit| {
        let entry = ResourcePolicy::new(Target::Match("a".parse().unwrap()));
        let resources = vec![ResourcePolicy { limits: Some(vec![limit]), ..entry }];
        Rules::new(Policy { resources, ..Policy::default() })
    };
    let rules = with(Limit { concurrency: Some(1), ..Limit::default() }).unwrap();
    let limits = rules.policy().resources[0].limits.as_ref().unwrap();
    assert_eq!(limits[0].place.as_str(), "resources[0].limits[0]");

    let rate = Some(Rate { count: f64::NAN, period: Duration::from_secs(1) });
    assert_eq!(with(Limit { rate, ..Limit::default() }).unwrap_err().field(), Some("rate"));
}

#[test]
fn an_empty_allow_list_is_a_rule_and_an_exemption_is_none() {
    let count = |fields| rules(&entry(&format!("match: a, {fields}"))).len();
    assert_eq!(["allow: []", "allow: Anyone", "deny: []"].map(count), [1, 0, 0]);
}
