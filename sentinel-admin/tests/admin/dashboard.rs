//! The calls of Java's dashboard, as it makes them.

use sentinel_core::Context;
use serde_json::{Value, json};

use crate::rig::{DASHBOARD, Rig, START_MS, from, success};

#[tokio::test]
async fn the_graphs_get_a_line_for_each_finished_second() {
    let rig = Rig::new("resources: [{ match: /a, limits: [{ rate: 3/s }] }]");
    rig.take("/a", 30);
    rig.fail("/a", 2);
    rig.call("/a", 4);
    rig.wait(2);
    rig.call("x|y\nz", 1);
    rig.wait(1);
    rig.call("/a", 1);

    let [first, third] = [START_MS, START_MS + 2_000];
    let (a, odd) =
        (format!("{first}|/a|3|4|3|2|10|0|0|1\n"), format!("{third}|x_y_z|1|0|1|0|0|0|0|0\n"));
    let lines = async |query: String| rig.get(&format!("/metric?{query}")).await;
    let window = format!("startTime={first}&endTime={}&refetch=false", first + 6_000);
    assert_eq!(lines(window.clone()).await, format!("{a}{odd}"));
    assert_eq!(lines(format!("startTime={}&endTime={}", first + 999, third - 1)).await, a);
    assert_eq!(lines(format!("startTime={}&endTime={third}", first + 1_000)).await, odd);
    assert_eq!(lines(format!("{window}&identity=/a")).await, a);
    assert_eq!(lines("startTime=0&maxLines=1".into()).await, a);
    assert_eq!(lines(String::new()).await, "");
    assert_eq!(rig.ask("GET /metric?startTime=noon").await.0, 400);
}

#[tokio::test]
async fn nodes_have_the_last_second_and_the_last_minute() {
    let rig = Rig::new("resources: [{ match: a, limits: [{ rate: 3/s }] }]");
    rig.call("idle", 1);
    rig.wait(60);
    rig.fail("a", 1);
    rig.wait(2);
    rig.take("a", 20);
    rig.fail("a", 1);
    let _held = rig.sentinel.prepare("a").try_enter().unwrap();
    rig.call("a", 5);
    rig.wait(1);

    let node = json!({
        "resource": "a", "threadNum": 1, "passQps": 3, "blockQps": 5, "totalQps": 8,
        "successQps": 2, "exceptionQps": 1, "averageRt": 10, "oneMinutePass": 4,
        "oneMinuteBlock": 5, "oneMinuteException": 2, "oneMinuteTotal": 9,
        "timestamp": START_MS + 63_000,
    });
    assert_eq!(rig.json("/clusterNode?type=notZero").await, json!([node]));
    assert_eq!(rig.json("/clusterNode").await[1]["resource"], "idle");
    assert_eq!(rig.json("/clusterNodeById?id=a").await, node);
    assert_eq!(rig.json("/clusterNodeById?id=b").await, json!({}));
    assert_eq!(
        rig.json("/systemStatus").await,
        json!({ "qps": 3, "rqps": 2, "b": 5, "r": 10, "t": 1 })
    );
    assert!(rig.get("/cnode?id=a").await.starts_with("a  passed 3/s, blocked 5/s"));
}

#[tokio::test]
async fn the_call_tree_lists_parents_first() {
    let rig = Rig::new("resources: []");
    let serve = |route| {
        let call = rig.sentinel.prepare(route).inbound().route(route);
        let (mut context, _entry) = (call.context().unwrap(), call.try_enter().unwrap());
        context.run(|| rig.call("db", 2));
    };
    serve("/cart");
    rig.wait(1);
    serve("/users");
    Context::new().with_entrance("nightly").run(|| rig.call("mail", 4));
    rig.wait(1);

    let tree = rig.json("/jsonTree?type=root").await;
    let mut paths = std::collections::HashMap::new();
    let lines = tree.as_array().unwrap().iter().map(|node| {
        let parent =
            node.get("parentId").map_or("", |id| paths.get(id).map(String::as_str).unwrap());
        let path = format!("{parent}>{}", node["resource"].as_str().unwrap());
        assert!(node["id"].is_string() && paths.insert(&node["id"], path.clone()).is_none());
        format!("{path} {}", node["oneMinutePass"])
    });
    let expected = [
        ">machine-root 6",
        ">machine-root>nightly 4",
        ">machine-root>nightly>mail 4",
        ">machine-root>sentinel_default_context 2",
        ">machine-root>sentinel_default_context>/cart 1",
        ">machine-root>sentinel_default_context>/cart>db 4",
        ">machine-root>sentinel_default_context>/users 1",
        ">machine-root>sentinel_default_context>/users>db 4",
    ];
    assert_eq!(Vec::from_iter(lines), expected);
    assert_eq!(rig.get("/tree").await.lines().count(), expected.len());
}

#[tokio::test]
async fn each_kind_of_rule_is_added_shown_enforced_and_deleted() {
    let flow = json!({ "resource": "a", "limitApp": "default", "grade": 1, "count": 0.0,
        "strategy": 0, "controlBehavior": 0, "clusterMode": false });
    let degrade = json!({ "resource": "a", "grade": 2, "count": 1.0, "timeWindow": 5,
        "minRequestAmount": 1, "statIntervalMs": 1000 });
    let system = json!({ "qps": 0.0, "avgRt": -1, "maxThread": -1, "highestSystemLoad": -1,
        "highestCpuUsage": -1 });
    let authority = json!({ "resource": "a", "limitApp": "spy", "strategy": 1 });
    let param =
        json!({ "resource": "a", "grade": 1, "paramIdx": 0, "count": 0.0, "durationInSec": 1 });
    let gateway =
        json!({ "resource": "a", "resourceMode": 0, "grade": 1, "count": 0.0, "intervalSec": 1 });
    let in_flight = json!({ "resource": "a", "resourceMode": 0, "grade": 0, "count": 0.0 });
    let group =
        json!({ "apiName": "g", "predicateItems": [{ "pattern": "/a/**", "matchStrategy": 1 }] });
    let kinds = [
        ("/getRules", "/setRules", "flow", flow, true),
        ("/getRules", "/setRules", "DEGRADE", degrade, true),
        ("/getRules", "/setRules", "system", system, true),
        ("/getRules", "/setRules", "authority", authority, true),
        ("/getParamFlowRules", "/setParamFlowRules", "", param, true),
        ("/gateway/getRules", "/gateway/updateRules", "", gateway, true),
        ("/gateway/getRules", "/gateway/updateRules", "", in_flight, true),
        ("/gateway/getApiDefinitions", "/gateway/updateApiDefinitions", "", group, false),
    ];
    for (get, set, kind, rule, blocks) in kinds {
        let (rig, get) = (Rig::new("resources: []"), format!("{get}?type={kind}"));
        let is_blocked = || {
            let call = || rig.sentinel.prepare("a").inbound().origin("spy").args(&[&7]).try_enter();
            (0..3).any(|_| call().map(sentinel_core::Entry::fail).is_err())
        };
        assert_eq!(rig.json(&get).await, json!([]));
        assert_eq!(rig.push(set, kind, json!([rule])).await, success(), "{get}");
        let shown = rig.json(&get).await;
        assert_eq!(shown.as_array().unwrap().len(), 1, "{get}");
        for (field, value) in rule.as_object().unwrap() {
            assert_eq!(&shown[0][field], value, "{get}: {field}");
        }
        assert_eq!(is_blocked(), blocks, "{get}");

        assert_eq!(rig.push(set, kind, "[]").await, success(), "{get}");
        assert_eq!(rig.json(&get).await, json!([]));
        assert!(!is_blocked(), "{get}");
    }
}

#[tokio::test]
async fn data_is_decoded_once() {
    let (rig, name) = (Rig::new("resources: []"), "a+b %41 搜索");
    let rules = json!([{ "resource": name, "count": 0 }]);
    assert_eq!(rig.push("/setRules", "flow", rules).await, success());
    assert_eq!(rig.json("/getRules?type=flow").await[0]["resource"], name);
    assert_eq!(rig.call(name, 1), 0);
}

#[tokio::test]
async fn a_bad_push_changes_nothing() {
    let rig = Rig::new(r#"{"flow": [{"resource": "a", "count": 0}]}"#);
    let half_good = r#"[{"resource": "b", "count": 1}, {"resource": "c", "count": -1}]"#;
    for (data, cause) in
        [("", "`data`"), ("[{", "line 1"), ("null", ""), ("{}", ""), (half_good, "flow[1]")]
    {
        let (status, why) = rig.push("/setRules", "flow", data).await;
        assert!(status == 400 && why.contains(cause), "{data}: {why}");
    }
    assert_eq!(rig.push("/setRules", "other", "[]").await, (400, "invalid type".into()));
    let json =
        from(DASHBOARD, "POST /setRules?type=flow").header("content-type", "application/json");
    assert_eq!(rig.send(json, "[]").await.0, 415);
    assert_eq!((rig.sentinel.generation(), rig.call("a", 1)), (1, 0));
}

#[tokio::test]
async fn the_other_commands_answer_as_the_dashboard_expects() {
    let rig = Rig::new("resources: []");
    assert_eq!(rig.get("/version").await, "1.8.9");
    assert_eq!(rig.get("/getSwitch").await, "Sentinel switch value: true");
    assert_eq!(rig.ask("GET /getRules").await, (400, "invalid type".into()));
    let off = json!({ "mode": -1, "lastModified": 0, "clientAvailable": false, "serverAvailable": false });
    assert_eq!(rig.json("/getClusterMode").await, off);
    assert_eq!(rig.ask("GET /setClusterMode?mode=1").await.0, 400);
    for absent in ["GET /cluster/server/info", "POST /cluster/client/modifyConfig", "GET /x"] {
        let (status, why) = rig.ask(absent).await;
        assert!(status == 400 && why.contains("Unknown command"), "{absent}: {why}");
    }
    let info =
        rig.send(from(DASHBOARD, "GET /basicInfo").header("host", "192.0.2.77:8719"), "").await;
    assert_eq!(serde_json::from_str::<Value>(&info.1).unwrap()["ip"], "192.0.2.77");
}
