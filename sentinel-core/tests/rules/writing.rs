//! Writing rules back, as a policy and as Java's JSON.

use sentinel_core::rules::{JavaKind, RuleErrorKind};
use serde_json::{Value, json};

use crate::{assert_says, entry, one_limit, rules};

#[track_caller]
fn as_java(text: &str, kind: JavaKind) -> Value {
    serde_json::from_str(&rules(text).to_java().unwrap().array(kind)).unwrap()
}

#[test]
fn every_field_survives_yaml_and_json() {
    let original = rules(
        r#"
resources:
  - match: "GET /a/*"
    shared: true
    allow: ["007", "no", "a: b", "1.10", "+86", "0x1F", "~", " x"]
    deny: []
    limits:
      - { name: "n\n2", rate: 0.5/90s, burst: 2, key: [ip, "arg:id"], max_keys: 9, origin: x,
          overrides: { "7,8": 1, "<<,": 2/day }, missing_key: block, entrance: e }
      - { rate: 5/s, algorithm: pacing, max_wait: 1500us, warm_up: 1m, related: b, origin: other }
      - { rate: 3/s, key: "cookie:c", only: { regex: '\d+' },
          cluster: { id: 9007199254740993, global: true, local_fallback: false } }
      - { rate: 1/h, key: "query:q", overrides: { "<<": 1, "null": 2, "007": 3, "7": 4, "": 5 } }
    breaker:
      - { slow_ratio: 0.3, slow_after: 0s, window: 1m, step: 2s, min_calls: 1, open_for: 1d }
      - { name: b, error_count: 3, probes: 2, probe_timeout: 1s, force: open }
  - { regex: "a|b", allow: anyone, breaker: [] }
  - { group: api, allow: [], limits: [] }
system: { rate: 5/min, concurrency: 1, latency: 5ms, load: 1.5, cpu: 0.9 }
default_breaker: { error_ratio: 1 }
groups: { api: [/a/**, { exact: /a* }, { regex: /b }], elsewhere: [] }"#,
    );
    assert_eq!(rules(&original.to_yaml()), original);
    assert_eq!(rules(&serde_json::to_string(original.policy()).unwrap()), original);
}

#[test]
fn no_rules_are_written_as_an_explicit_empty_list() {
    let none = rules("[]");
    assert!(rules(&none.to_yaml()).is_empty());
    assert!(rules(&none.to_java().unwrap().json()).is_empty());
}

#[test]
fn cluster_settings_survive_a_round_trip() {
    let config = json!({
        "flowId": 9_007_199_254_740_993_u64, "thresholdType": 1,
        "fallbackToLocalWhenFail": false, "sampleCount": 5,
    });
    let rule = json!({ "resource": "a", "count": 1, "clusterMode": true, "clusterConfig": config });
    let policy = rules(&json!({ "flow": [rule] }).to_string()).to_yaml();
    assert_eq!(as_java(&policy, JavaKind::Flow)[0]["clusterConfig"], config);
}

#[test]
fn the_nearest_java_rule_comes_with_a_note() {
    for (limit, java, words) in [
        ("rate: 9/s", "flow: [{resource: a, count: 9}]", "twice the rate"),
        (
            "rate: 120/min, algorithm: pacing",
            "flow: [{resource: a, count: 2, controlBehavior: 2}]",
            "round the gap",
        ),
        (
            "rate: 5/day, key: 'arg:1'",
            "paramFlow: [{resource: a, count: 5, durationInSec: 86400, paramIdx: 1}]",
            "refills once a period",
        ),
        (
            "rate: 5/s, burst: 2, key: ip, missing_key: pass",
            "gatewayFlow: [{resource: a, count: 5, burst: 2, paramItem: {parseStrategy: 0}}]",
            "refills once a period",
        ),
    ] {
        let bundle = rules(&one_limit(limit)).to_java().unwrap();
        assert_eq!(rules(&bundle.json()), rules(java), "{limit}");
        assert_says(&bundle.notes()[0], words);
    }
}

#[test]
fn an_override_is_written_for_each_type_that_prints_as_it() {
    let limit = one_limit("concurrency: 5, key: 'arg:0', overrides: { 7: 1, '07': 2 }");
    let items = &as_java(&limit, JavaKind::ParamFlow)[0]["paramFlowItemList"];
    let classes = items.as_array().unwrap().iter().map(|item| item["classType"].as_str().unwrap());
    assert_eq!(Vec::from_iter(classes), ["java.lang.String", "java.lang.String", "int", "long"]);
}

#[test]
fn a_glob_becomes_a_regex_unless_an_entry_replaces_it() {
    let with = |other: &str| {
        entry(&format!("match: '/a.b/*', limits: [{{rate: 1/s}}] }}, {{ match: {other}"))
    };
    for harmless in ["/c, limits: []", "/a.b/c, deny: [x]"] {
        let rule = &as_java(&with(harmless), JavaKind::Flow)[0];
        assert_eq!((&rule["resource"], &rule["regex"]), (&json!(r"/a\.b/.*"), &json!(true)));
    }
    for replacing in ["/a.b/c, limits: []", "'*/long/end', limits: []", "GET /a.b/x, limits: []"] {
        assert_says(&rules(&with(replacing)).to_java().unwrap_err(), "it applies both");
    }
}

#[test]
fn what_java_cannot_express_is_refused_by_name() {
    for (text, field) in [
        (one_limit("rate: 5/day"), "rate"),
        (one_limit("rate: 0.5/s"), "rate"),
        (one_limit("rate: 5/s, burst: 1"), "algorithm"),
        (one_limit("rate: 5/s, max_wait: 0s"), "max_wait"),
        (one_limit("rate: 5/s, warm_up: 1500ms"), "warm_up"),
        (one_limit("rate: 5/s, related: b, entrance: c"), "entrance"),
        (one_limit("rate: 5/s, key: ip"), "missing_key"),
        (one_limit("rate: 5/s, key: [ip, host]"), "key"),
        (one_limit("rate: 5/s, key: 'path:id'"), "key"),
        (one_limit("rate: 5/s, key: ip, missing_key: pass, overrides: {a: 1}"), "overrides"),
        (one_limit("rate: 5/250ms, key: 'arg:0'"), "rate"),
        (one_limit("rate: 5/s, key: 'arg:0', origin: x"), "origin"),
        (one_limit("rate: 5/s, key: 'arg:0', overrides: {a: 1/day}"), "overrides.a"),
        (entry("match: a*, limits: [{rate: 5/s, max_wait: 1s}]"), "algorithm"),
        (entry("match: a*, shared: true, limits: [{rate: 5/s}]"), "shared"),
        (entry("match: GET *, limits: [{rate: 5/s}]"), "match"),
        (entry("match: a, allow: [x], deny: [y]"), "deny"),
        (entry("match: a, allow: []"), "allow"),
        (entry("match: a*, allow: [x] }, { match: a, allow: anyone"), "allow"),
        (entry("match: a, breaker: {error_count: 1, probes: 2}"), "probes"),
        (entry("match: a, breaker: {error_count: 1, force: open}"), "force"),
        (entry("match: a, breaker: {error_count: 1, open_for: 500ms}"), "open_for"),
        (entry("match: a, breaker: []") + "\ndefault_breaker: {error_count: 1}", "breaker"),
        ("system: { rate: 5/min }".into(), "rate"),
    ] {
        let error = rules(&text).to_java().unwrap_err();
        assert_eq!(
            (error.kind(), error.field()),
            (RuleErrorKind::Inexpressible, Some(field)),
            "{text}"
        );
        assert!(error.rule().is_some());
    }
}
