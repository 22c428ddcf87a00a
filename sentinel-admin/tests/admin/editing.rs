//! What a push does to rules that came from elsewhere.

use std::fs;

use sentinel_core::rules::{JavaKind, Rules, Syntax};
use sentinel_datasource::{File, Sources, watch};
use serde_json::{Value, json};

use crate::rig::{DASHBOARD, Rig, engine, from, success};

const POLICY: &str = "
resources:
  - match: /a
    limits:
      - { name: steady, rate: 2/s }
      - { rate: 5/day, key: 'path:id' }
      - { rate: 1/s, dry_run: true }
    breaker: { error_ratio: 0.5, window: 1s, step: 1s }
  - { match: /b, observe: [ip], limits: [{ rate: 1/s }] }
  - { match: /files/*, limits: [{ concurrency: 4 }] }
  - { match: /files/health, limits: [] }
system: { rate: 1000/s, concurrency: 50 }";

/// The dashboard keeps a rule as an entity of its own, which drops some fields and adds others.
async fn as_the_dashboard_has(rig: &Rig, kind: &str) -> Vec<Value> {
    let mut rules: Vec<Value> =
        serde_json::from_value(rig.json(&format!("/getRules?type={kind}")).await).unwrap();
    for rule in rules.iter_mut().map(|rule| rule.as_object_mut().unwrap()) {
        rule.remove("regex");
        if kind == "flow" {
            rule.insert("maxQueueingTimeMs".into(), 500.into());
            rule.insert("warmUpPeriodSec".into(), 10.into());
            rule.insert("clusterConfig".into(), json!({ "thresholdType": 0, "sampleCount": 10 }));
        }
    }
    rules
}

#[tokio::test]
async fn sending_a_list_back_changes_nothing() {
    let rig = Rig::new(POLICY);
    for (kind, count) in [("flow", 3), ("degrade", 1), ("system", 2), ("authority", 0)] {
        let rules = as_the_dashboard_has(&rig, kind).await;
        assert_eq!(rules.len(), count, "{kind}");
        assert_eq!(rig.push("/setRules", kind, json!(rules)).await, success());
        assert_eq!(rig.sentinel.generation(), 1, "{kind}");
    }
}

#[tokio::test]
async fn only_the_difference_is_applied() {
    let rig = Rig::new(POLICY);
    assert_eq!(rig.call("/a", 3), 2);
    let mut rules = as_the_dashboard_has(&rig, "flow").await;
    rules[2]["count"] = 0.into();
    rules.remove(1);
    rules.push(json!({ "resource": "/new", "count": 1 }));
    assert_eq!(rig.push("/setRules", "flow", json!(rules)).await, success());

    assert_eq!(["/a", "/b", "/files/x", "/new"].map(|name| rig.call(name, 5)), [0, 5, 0, 1]);
    let policies = rig.json("/api/policies").await;
    let before = json!(POLICY.parse::<Rules>().unwrap().policy());
    assert_eq!(policies[0]["policy"]["resources"][0], before["resources"][0]);
    assert_eq!(policies[0]["policy"]["resources"][1], json!({ "match": "/b", "observe": "ip" }));
    assert_eq!(policies[0]["policy"]["system"], before["system"]);
    assert_eq!(policies[1]["source"], "admin");
    assert!(rig.admin.snapshot(None).sources.iter().all(|source| source.edited));
    assert_eq!(rig.call("/files/health", 5), 5);
}

#[tokio::test]
async fn one_system_limit_is_edited_and_the_other_stays() {
    let rig = Rig::new(POLICY);
    let mut rules = as_the_dashboard_has(&rig, "system").await;
    rules.iter_mut().find(|rule| rule["maxThread"] == 50).unwrap()["maxThread"] = 9.into();
    assert_eq!(rig.push("/setRules", "system", json!(rules)).await, success());
    let system = &rig.json("/api/policies").await[0]["policy"]["system"];
    assert_eq!((&system["rate"], &system["concurrency"]), (&json!("1000/s"), &json!(9)));
}

#[tokio::test]
async fn edits_are_written_through_in_each_documents_own_form() {
    let dir = tempfile::tempdir().unwrap();
    let [policy, flow] = ["rules.yaml", "flow.json"].map(|name| dir.path().join(name));
    fs::write(&policy, "resources: [{ match: a, limits: [{ rate: 5/day, key: ip }] }]").unwrap();
    fs::write(&flow, r#"[{"resource": "b", "count": 5}]"#).unwrap();
    let (clock, sentinel) = engine();
    let watch =
        watch(&sentinel, Sources::new(&flow).kind(JavaKind::Flow).and(&policy)).await.unwrap();
    let rig = Rig::over((clock, sentinel), |builder| {
        let builder = builder.sources(&watch).write_through(File::new(&policy));
        builder.write_kind_through(JavaKind::Flow, File::new(&flow))
    });

    let rules = json!([{ "resource": "b", "count": 1 }, { "resource": "c", "count": 2 }]);
    assert_eq!(rig.push("/setRules", "flow", rules).await, success());
    let deny = json!([{ "resource": "a", "limitApp": "spy", "strategy": 1 }]);
    assert_eq!(rig.push("/setRules", "authority", deny).await, success());
    assert_eq!([rig.call("b", 5), rig.call("c", 5)], [1, 2]);

    let saved: Value = serde_json::from_str(&fs::read_to_string(&flow).unwrap()).unwrap();
    assert_eq!([&saved[0]["count"], &saved[1]["count"]], [1.0, 2.0]);
    let saved = Rules::parse(&fs::read_to_string(&policy).unwrap(), Syntax::default()).unwrap();
    assert_eq!(saved.len(), 2);

    watch.until(|sources| sources.iter().all(|source| source.version == 2)).await;
    let sources = rig.admin.snapshot(None).sources;
    let states = sources.iter().map(|it| (it.version, it.rules, it.edited));
    assert_eq!(Vec::from_iter(states), [(2, 2, false); 2]);
}

#[tokio::test]
async fn a_push_that_cannot_be_saved_is_a_partial_success() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    let file = File::new(not_a_folder.path().join("rules.yaml"));
    let rig = Rig::with("resources: []", |builder| builder.write_through(file));
    let (status, answer) =
        rig.push("/setRules", "flow", r#"[{"resource": "a", "count": 0}]"#).await;
    assert_eq!((status, &*answer), (200, "partial success (write data source failed)"));
    assert_eq!(rig.call("a", 1), 0);
}

#[tokio::test]
async fn a_document_that_was_never_loaded_is_not_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("rules.yaml");
    fs::write(&file, POLICY).unwrap();
    let rig = Rig::with("resources: []", |builder| builder.write_through(File::new(&file)));
    let push = async |count: u32| {
        rig.push("/setRules", "flow", json!([{ "resource": "a", "count": count }])).await
    };
    for count in [1, 2] {
        assert!(push(count).await.1.starts_with("partial success"));
        assert_eq!(fs::read_to_string(&file).unwrap(), POLICY);
    }
    fs::remove_file(&file).unwrap();
    for count in 3..9 {
        assert_eq!(push(count).await, success());
        assert!(fs::read_to_string(&file).unwrap().contains(&format!("rate: {count}/s")));
    }
}

#[tokio::test]
async fn a_json_document_stays_javas_unless_that_would_lose_something() {
    let bundle = r#"{"flow": [{"resource": "a", "count": 1}], "system": [{"qps": 9}]}"#;
    let named = r#"{"resources": [{"match": "a", "limits": [{"name": "cap", "concurrency": 1}]}]}"#;
    for (text, kept) in [(bundle, r#""qps": 9"#), (named, r#""name": "cap""#)] {
        let dir = tempfile::tempdir().unwrap();
        let (file, (clock, sentinel)) = (dir.path().join("rules.json"), engine());
        fs::write(&file, text).unwrap();
        let _watch = watch(&sentinel, &file).await.unwrap();
        let rig = Rig::over((clock, sentinel), |builder| builder.write_through(File::new(&file)));
        let deny = json!([{ "resource": "a", "limitApp": "spy", "strategy": 1 }]);
        assert_eq!(rig.push("/setRules", "authority", deny).await, success());
        let saved = fs::read_to_string(&file).unwrap();
        assert!(saved.contains(kept) && saved.contains("spy"), "{saved}");
    }
}

#[tokio::test]
async fn a_policy_is_put_whole_or_not_at_all() {
    let rig = Rig::new("resources: [{ match: a, limits: [{ rate: 0/s }] }]");
    let put = async |query: &str, text: &str| {
        rig.send(from(DASHBOARD, &format!("PUT /api/policy{query}")), text).await
    };
    assert_eq!(
        put("", "\u{feff}resources:\r\n- { match: b, limits: [{ rate: 0/s }] }\r\n").await.0,
        204
    );
    assert_eq!([rig.call("a", 1), rig.call("b", 1)], [0, 0]);
    assert_eq!(put("?source=code&type=flow", r#"[{"resource": "a", "count": 1}]"#).await.0, 204);

    let (status, why) = put("", "resources: [{ match: b, limits: [{ rat: 1/s }] }]").await;
    assert!(status == 400 && why.contains("`rate`"), "{why}");
    assert_eq!(put("", "").await.0, 400);
    assert_eq!(put("?source=hot-keys", "resources: []").await.0, 404);
    assert_eq!([rig.call("a", 2), rig.call("b", 1)], [1, 0]);
}
