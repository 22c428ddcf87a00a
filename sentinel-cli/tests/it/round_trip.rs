//! Random Java rules decide alike after conversion to a policy and back.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sentinel_core::rules::Rules;
use serde_json::{Value, json};

use crate::{decisions, there_and_back};

/// An object with one of the listed values for each field. A null leaves the field out.
fn object(choices: Value) -> BoxedStrategy<Value> {
    let Value::Object(choices) = choices else { panic!("choices are by field") };
    let fields = choices
        .into_iter()
        .map(|(field, values)| (Just(field), select(values.as_array().unwrap().clone())));
    Vec::from_iter(fields).prop_map(Value::from_iter).boxed()
}

/// A few rules of one kind, without those that are invalid.
fn some(kind: &'static str, choices: Value) -> BoxedStrategy<(&'static str, Vec<Value>)> {
    let valid = move |mut rules: Vec<Value>| {
        rules.retain(|rule| json!({ kind: [rule] }).to_string().parse::<Rules>().is_ok());
        (kind, rules)
    };
    vec(object(choices), 0..4).prop_map(valid).boxed()
}

fn names() -> Value {
    json!(["a", "a", "/b", "GET:/b", "GET /b", "a*", "a|/b", "007", "用户: #1"])
}

#[rustfmt::skip]
fn bundle() -> impl Strategy<Value = String> {
    let regex = json!([false, false, false, true]);
    let kinds = vec![
        some("flow", json!({
            "resource": names(), "regex": regex, "grade": [0, 1, 1, 1],
            "count": [0, 0.2, 1, 2.5, 3, 7, 1500], "controlBehavior": [0, 0, 1, 2, 3],
            "warmUpPeriodSec": [1, null], "maxQueueingTimeMs": [1, 2000, null],
            "limitApp": [null, null, "other", "web", "no"], "strategy": [0, 0, 1, 2],
            "refResource": ["a", "/b"],
        })),
        some("paramFlow", json!({
            "resource": names(), "regex": regex, "grade": [0, 1, 1], "paramIdx": [0, 1, -1],
            "count": [0, 1, 2.5], "durationInSec": [null, 2, 60], "burstCount": [0, 2],
            "controlBehavior": [0, 1, 2], "maxQueueingTimeMs": [null, 900],
            "paramFlowItemList": [
                [],
                [{"object": "7", "classType": "long", "count": 0}, {"object": "07", "count": 5}],
                [{"object": "1.50", "classType": "double", "count": 9}, {"object": "", "count": 0}],
                [{"object": "TRUE", "classType": "boolean", "count": 0}],
            ],
        })),
        some("degrade", json!({
            "resource": names(), "regex": regex, "grade": [0, 1, 2], "count": [0, 0.3, 1, 2.5, 40],
            "timeWindow": [1, 2], "minRequestAmount": [1, 2, null],
            "slowRatioThreshold": [0.1, null], "statIntervalMs": [333, 60000, null],
        })),
        some("defaultDegrade", json!({
            "resource": ["*", null, null], "grade": [2], "count": [1, 3], "timeWindow": [1],
        })),
        some("system", json!({
            "qps": [-1, 8.5, 30], "maxThread": [-1, 4], "avgRt": [-1, -1, 200],
            "highestCpuUsage": [-1, 0.7], "highestSystemLoad": [-1, 2],
        })),
        some("authority", json!({
            "resource": names(), "regex": regex, "strategy": [0, 1, 1],
            "limitApp": ["web", "no,web", "no, web"],
        })),
        some("gatewayFlow", json!({
            "resource": ["a", "/b", "api"], "resourceMode": [0, 1], "grade": [0, 1, 1],
            "count": [1, 4], "intervalSec": [null, 3], "burst": [0, 1], "controlBehavior": [0, 2],
            "paramItem": [
                null,
                {"parseStrategy": 0},
                {"parseStrategy": 2, "fieldName": "X-U", "pattern": "u", "matchStrategy": 1},
                {"parseStrategy": 2, "fieldName": "X-U", "pattern": "\\w2", "matchStrategy": 2},
            ],
        })),
        some("gatewayApi", json!({
            "apiName": ["api", "a"],
            "predicateItems": [
                [{"pattern": "/x/**", "matchStrategy": 1}],
                [{"pattern": "/x/*"}, {"pattern": "/y.*", "matchStrategy": 2}],
            ],
        })),
    ];
    kinds.prop_map(|kinds| Value::from_iter(kinds).to_string())
}

#[rustfmt::skip]
fn trace() -> impl Strategy<Value = String> {
    let call = object(json!({
        "resource": names(), "rt": [0, 30, 700], "error": [false, true], "count": [1, 1, 1, 2],
        "origin": [null, "web", "no", "x"], "entrance": [null, "a"], "inbound": [false, true],
        "prioritized": [false, true], "method": [null, "GET"], "path": [null, "/x/1", "/x/*", "/y"],
        "args": [[], [7], ["07", true], [1.5, ""]],
        "keys": [null, {"ip": "10.0.0.1", "header:x-u": "u1"}, {"header:x-u": "v2"}],
    }));
    vec((0..60_u64, call), 150).prop_map(|calls| {
        let mut now = 1_700_000_000_000;
        let line = |(gap, mut call): (u64, Value)| {
            now += gap;
            call["t"] = now.into();
            format!("{call}\n")
        };
        calls.into_iter().map(line).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn java_rules_decide_alike_as_a_policy_and_back(bundle in bundle(), trace in trace()) {
        let java = crate::rules(&bundle);
        let [policy, back] = there_and_back(&java);
        prop_assert_eq!(&policy, &java);
        prop_assert_eq!(back.len(), java.len());
        prop_assert_eq!(decisions(&back, &trace).unwrap(), decisions(&java, &trace).unwrap());
    }
}
