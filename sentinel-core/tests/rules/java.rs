//! Reading Java's JSON, shown as the policy that it means.

use sentinel_core::rules::{JavaKind, Rules, Syntax};

use crate::{assert_says, entry, first_limit, one_limit, refused, rules};

/// A bundle with one rule on the resource `a`.
fn java(kind: &str, fields: &str) -> String {
    format!("{kind}: [{{ resource: a, {fields} }}]")
}

#[test]
fn flow_rules_keep_their_algorithms() {
    for (fields, limit) in [
        ("count: '10'", "rate: 10/s, algorithm: java_window"),
        ("Count: 10, limitApp: '', refResource: null", "rate: 10/s, algorithm: java_window"),
        ("count: 9, controlBehavior: 1", "rate: 9/s, algorithm: java_window, warm_up: 10s"),
        ("count: 0.2, controlBehavior: 1", "rate: 0.2/s, algorithm: sliding_window, warm_up: 10s"),
        ("count: 0.2, controlBehavior: 2", "rate: 0.2/s, algorithm: java_pacing, max_wait: 500ms"),
        (
            "count: 9, controlBehavior: 3, warmUpPeriodSec: 5, maxQueueingTimeMs: 20",
            "rate: 9/s, algorithm: java_pacing, warm_up: 5s, max_wait: 20ms",
        ),
        ("count: 2.9, grade: 0, limitApp: other", "concurrency: 2, origin: other"),
        ("count: 2, grade: 0, strategy: 1, refResource: b", "concurrency: 2, related: b"),
        ("count: 2, grade: 0, strategy: 2, refResource: b", "concurrency: 2, entrance: b"),
        (
            "count: 2, clusterMode: true, clusterConfig: { flowId: 7, sampleCount: 5 }",
            "rate: 2/s, algorithm: java_window, cluster: { id: 7, global: no, java: { sampleCount: 5 } }",
        ),
    ] {
        assert_eq!(rules(&java("flow", fields)), rules(&one_limit(limit)), "{fields}");
    }
}

#[test]
fn names_are_literal_and_replace_no_other_rule() {
    for (name, selector) in [("/a/*", r"/a/\*"), ("GET:/a", "GET:/a"), ("GET /a", r"GET\ /a")] {
        let rules = rules(&format!("flow: [{{ resource: '{name}', count: 1 }}]"));
        assert_eq!(rules.policy().resources[0].target.as_str(), selector);
    }
}

#[test]
fn exception_items_are_spelt_as_arguments_print() {
    let items = "{object: '1.0', classType: double, count: 1}, {object: '+07', classType: int, \
        count: 2}, {object: 'TRUE', classType: boolean, count: 3}, {object: xy, classType: char, \
        count: 4}, {object: '08', count: 9}, {object: '08', count: 0}, \
        {object: x, classType: long, count: 1}, {object: y, count: -1}, {count: 1}";
    let text =
        java("paramFlow", &format!("paramIdx: -1, count: 5.5, paramFlowItemList: [{items}]"));
    let limit = "rate: 5/s, algorithm: java_param_bucket, key: 'arg:-1', missing_key: pass, \
        overrides: { 1: 1, 7: 2, true: 3, x: 4, 08: 0 }";
    assert_eq!(rules(&text), rules(&one_limit(limit)));
    assert_eq!(rules(&text).warnings().len(), 3);
}

#[test]
fn breakers_have_one_step_and_whole_counts() {
    for (fields, trigger) in [
        ("count: 99.5", "slow_ratio: 1, slow_after: 100ms"),
        ("grade: 1, count: 0.5", "error_ratio: 0.5"),
        ("grade: 2, count: 2.5", "error_count: 2"),
    ] {
        let breaker = format!("{{ {trigger}, window: 1s, step: 1s, min_calls: 5, open_for: 9s }}");
        let text = java("degrade", &format!("timeWindow: 9, {fields}"));
        assert_eq!(rules(&text), rules(&entry(&format!("match: a, breaker: {breaker}"))));
        let default = format!("defaultDegrade: [{{ resource: '*', timeWindow: 9, {fields} }}]");
        assert_eq!(rules(&default), rules(&format!("default_breaker: {breaker}")));
    }
}

#[test]
fn system_rules_merge_and_an_empty_last_one_turns_nothing_off() {
    let java = rules("system: [{qps: 9, avgRt: 0}, {qps: 5, maxThread: -1}, {qps: 7}, {qps: -1}]");
    assert_eq!(java, rules("system: { rate: 5/s, algorithm: java_window, latency: 0s }"));
    assert_says(&java.warnings()[0], "system[3]: sets no limit");
}

#[test]
fn gateway_rules_and_groups_become_keyed_limits() {
    let java = "
gatewayFlow:
  - { resource: api, resourceMode: 1, count: 5, intervalSec: 2, burst: 1,
      paramItem: { parseStrategy: 2, fieldName: X-User, pattern: free, matchStrategy: 1 } }
  - { resource: route, count: 5, controlBehavior: 2 }
gatewayApi:
  - apiName: api
    predicateItems:
      - { pattern: /a*, matchStrategy: 0 }
      - items: [{ pattern: /b, matchStrategy: 1 }, { pattern: /c/**, matchStrategy: 1 }]
      - { pattern: /d.*, matchStrategy: 2 }";
    let policy = "
resources:
  - group: api
    limits:
      - { rate: 5/2s, algorithm: java_param_bucket, burst: 1, key: 'header:x-user',
          only: { prefix: free }, missing_key: pass }
  - match: route
    limits: [{ rate: 5/s, algorithm: java_param_pacing, max_wait: 500ms }]
groups:
  api: [{ exact: /a* }, /b, /c/**, { regex: /d.* }]";
    assert_eq!(rules(java), rules(policy));
}

#[test]
fn what_dashboards_store_means_the_same() {
    let stored = r#"{
      "paramFlow": [{"app": "shop", "gmtCreate": 1700000000000, "id": 3, "ip": "10.0.0.1",
        "port": 8719, "rule": {"resource": "a", "paramIdx": "0", "count": 5.0, "grade": 1,
        "limitApp": "default", "clusterMode": false, "clusterConfig": {"thresholdType": 0}}}],
      "authority": [{"id": 4, "rule": {"resource": "a", "limitApp": "x,y", "strategy": 1}}],
      "gatewayFlow": [{"resource": "b", "count": 5, "interval": 2, "intervalUnit": 1}]}"#;
    let plain = "
paramFlow: [{ resource: a, paramIdx: 0, count: 5 }]
authority: [{ resource: a, limitApp: 'x,y', strategy: 1 }]
gatewayFlow: [{ resource: b, count: 5, intervalSec: 120 }]";
    assert_eq!(rules(stored), rules(plain));
    assert_eq!(rules(stored).warnings(), []);
    assert_eq!(refused(&stored.replace("5.0", "-5")).line(), Some(3));
}

#[test]
fn a_bare_array_needs_its_kind() {
    let text = "[{\"resource\": \"a\", \"count\": 1},\n{\"resource\": \"b\",\n\"count\": \"x\"}]";
    assert_says(&refused(text), "give its type");
    let error = Rules::parse(text, Syntax { format: None, kind: Some(JavaKind::Flow) });
    assert_eq!(error.unwrap_err().to_string(), "line 3: flow[1] (b): `count`: `x` is not a number");
}

#[test]
fn a_rule_that_cannot_work_refuses_the_document_by_its_java_field() {
    for (kind, fields, field) in [
        ("flow", "grade: 1", "count"),
        ("flow", "count: 1, grade: 2", "grade"),
        ("flow", "count: 1, strategy: 3", "strategy"),
        ("flow", "count: 1, strategy: 1", "refResource"),
        ("flow", "count: 1, grade: 0, controlBehavior: 2", "controlBehavior"),
        ("flow", "count: 1, controlBehavior: 1, warmUpPeriodSec: 0", "warmUpPeriodSec"),
        ("flow", "count: 1, controlBehavior: 2, regex: true", "controlBehavior"),
        ("flow", "count: 1, limitApp: Default", "limitApp"),
        ("flow", "count: 1, clusterMode: true, clusterConfig: {}", "clusterConfig.flowId"),
        ("degrade", "count: 1", "timeWindow"),
        ("degrade", "count: 0.2, grade: 2, timeWindow: 1", "count"),
        ("degrade", "count: 50, grade: 1, timeWindow: 1", "count"),
        ("defaultDegrade", "count: 1, timeWindow: 1", "resource"),
        ("paramFlow", "count: 1", "paramIdx"),
        ("system", "highestCpuUsage: 80", "highestCpuUsage"),
        ("authority", "strategy: 0", "limitApp"),
        ("authority", "strategy: 2, limitApp: x", "strategy"),
        ("gatewayFlow", "count: 1, paramItem: { parseStrategy: 2 }", "paramItem.fieldName"),
    ] {
        let error = refused(&java(kind, fields));
        let found = (error.rule(), error.name(), error.field());
        assert_eq!(found, (Some(&*format!("{kind}[0]")), Some("a"), Some(field)), "{error}");
    }
    let bad_regex = java("gatewayFlow", "count: 1, paramItem: { pattern: '(', matchStrategy: 2 }");
    assert_says(&refused(&bad_regex), "`paramItem.pattern`: `(` is not a regular expression");
    let bad_regex = "flow: [{ resource: '(', regex: true, count: 1 }]";
    assert_says(&refused(bad_regex), "flow[0] ((): `resource`: `(` is not a regular expression");
    assert_says(&refused("system: [{ qps: -1 }]"), "no rule sets any");
    assert_says(&refused("flow: []\nparamflows: []"), "did you mean `paramFlow`?");
}

#[test]
fn surprises_that_java_shares_are_warned_of() {
    for (text, words) in [
        (java("flow", "count: 0.5"), "blocks every call"),
        (java("paramFlow", "count: 0.5, paramIdx: 0"), "blocks every call"),
        (java("flow", "count: 1, controlBehaviour: 2"), "did you mean `controlBehavior`?"),
        (java("flow", "count: 1, timeWindow: 2"), "belongs to"),
        (java("flow", "count: 1 }, { resource: a, count: 1.0"), "flow[1] (a): repeats"),
        (java("authority", "limitApp: x }, { resource: a, limitApp: y"), "first authority rule"),
        (java("authority", "limitApp: 'x, y'"), "the space in ` y`"),
        (java("flow", "count: 1, limitApp: 'web '"), "the space in `web `"),
        (java("flow", "count: 1, strategy: 1, refResource: ' b'"), "the space in ` b`"),
        (java("gatewayFlow", "count: 1, resourceMode: 1"), "another source must define it"),
    ] {
        let rules = rules(&text);
        assert_eq!((rules.len(), rules.warnings().len()), (1, 1), "{text}");
        assert_says(&rules.warnings()[0], words);
    }
}

#[test]
fn a_rule_is_placed_by_kind_and_index() {
    assert_eq!(
        first_limit(&java("paramFlow", "count: 1, paramIdx: 0")).place.as_str(),
        "paramFlow[0]"
    );
}
