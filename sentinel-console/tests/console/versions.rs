use std::fs;

use serde_json::{Value, json};

use crate::rig::{BEARER, Rig, column, text};

fn limit(rate: u32) -> String {
    format!("# Mine\nresources:\n  - match: db\n    limits: [{{ rate: {rate}/s }}]\n")
}

#[tokio::test]
async fn versions_have_an_author_and_a_diff_and_roll_back() {
    let rig = Rig::new(1).await;
    assert_eq!(rig.send("GET /rules/shop", &[BEARER], String::new()).await.status(), 404);
    rig.publish(&limit(5)).await;
    rig.ok("POST ~/versions", json!({ "base": 1, "text": limit(9), "message": "More" })).await;
    let second = rig.get("~/versions/2").await;
    assert_eq!([&second["author"], &second["message"]], ["admin", "More"]);
    assert!(
        text(&second["diff"])
            .ends_with("-    limits: [{ rate: 5/s }]\n+    limits: [{ rate: 9/s }]\n")
    );

    rig.ok("POST ~/rollback", json!({ "base": 2, "to": 1 })).await;
    assert_eq!(column(&rig.get("~/versions").await, "number"), json!([3, 2, 1]));
    let served = rig.send("GET /rules/shop", &[BEARER], String::new()).await;
    assert_eq!(*served.body(), limit(5));
    let known = ("if-none-match", served.headers()["etag"].to_str().unwrap());
    assert_eq!(rig.send("GET /rules/shop", &[BEARER, known], String::new()).await.status(), 304);
}

#[tokio::test]
async fn stale_and_bad_edits_are_refused() {
    let rig = Rig::new(1).await;
    let edit = |rate| rig.call("POST ~/versions", json!({ "base": 0, "text": limit(rate) }));
    let (one, other) = tokio::join!(edit(1), edit(2));
    assert_eq!([one.0.min(other.0), one.0.max(other.0)], [200, 409]);
    rig.refuses("POST ~/rollback", json!({ "base": 0, "to": 0 }), 409, "published version 1").await;
    rig.refuses("POST ~/versions", json!({ "base": 1, "text": "resourcse: []" }), 400, "resources")
        .await;
    rig.refuses("POST ~/versions", json!({ "text": limit(1) }), 422, "base").await;
    rig.refuses("GET /api/apps/other/rules", Value::Null, 404, "no such app").await;
}

#[tokio::test]
async fn a_canary_limits_a_tenth_of_users_until_it_is_promoted_or_aborted() {
    let rig = Rig::new(1).await;
    let goal = "resources: [{ match: db, limits: [{ rate: 1/s, key: 'arg:0' }] }]";
    let limited =
        |rig: &Rig| (0..500).filter(|user| rig.calls_by("db", &user.to_string(), 2) == 1).count();
    for (base, verdict, afterwards) in [(0, "abort", 0), (2, "promote", 500)] {
        let canary = json!({ "share": "10%", "key": "arg:0" });
        rig.ok("POST ~/versions", json!({ "base": base, "text": goal, "canary": canary })).await;
        rig.refuses("POST ~/versions", json!({ "base": base + 1, "text": goal }), 409, "canary")
            .await;
        assert_eq!(rig.get("~/rules").await["text"], goal);
        rig.sync(0).await;
        let tried = limited(&rig);
        assert!((30..70).contains(&tried), "{tried}");
        rig.pass(2).await;
        let sides = rig.get("~/canary").await["rules"][0].clone();
        assert_eq!(
            [&sides["canary"]["calls"], &sides["control"]["calls"]],
            [tried, 2 * (500 - tried)]
        );

        rig.ok(&format!("POST ~/canary/{verdict}"), json!({ "base": base + 1 })).await;
        rig.sync(0).await;
        assert_eq!((limited(&rig), rig.get("~/canary").await), (afterwards, Value::Null));
        rig.pass(2).await;
    }
}

#[tokio::test]
async fn a_target_gets_its_own_spelling_and_is_retried() {
    let folder = tempfile::tempdir().unwrap();
    let (policy, java) = (folder.path().join("shop.yaml"), folder.path().join("later/flow.json"));
    let targets = [
        format!("{}/{{app}}.yaml", folder.path().display()),
        format!("shop={}#type=flow", java.display()),
    ];
    let rig = Rig::with(1, |it| it.publish = targets.map(|it| it.parse().unwrap()).into()).await;
    fs::write(folder.path().join("later"), "in the way").unwrap();
    rig.publish(&limit(5)).await;
    rig.pass(1).await;
    assert_eq!(fs::read_to_string(policy).unwrap(), limit(5));
    let targets = rig.get("~").await["targets"].clone();
    assert!(column(&targets, "version") == json!([1, null]) && targets[1]["error"].is_string());

    fs::remove_file(folder.path().join("later")).unwrap();
    fs::create_dir(folder.path().join("later")).unwrap();
    rig.pass(5).await;
    assert_eq!(
        serde_json::from_slice::<Value>(&fs::read(java).unwrap()).unwrap()[0]["resource"],
        "db"
    );
    let adaptive = "resources: [{ match: db, limits: [{ adaptive: true }] }]";
    rig.refuses("POST ~/versions", json!({ "base": 1, "text": adaptive }), 400, "Java").await;
}

#[tokio::test]
async fn a_draft_is_checked_in_either_form() {
    let rig = Rig::new(0).await;
    let entry = json!({ "match": "db", "limits": [{ "rate": "5/s" }, { "rate": "9/s" }] });
    let built = rig.ok("POST /api/check", json!({ "policy": { "resources": [entry] } })).await;
    assert_eq!(built["problems"][0]["rule"], "resources[0].limits[1]");
    assert_eq!(built["problems"][0]["line"], 5);
    assert_eq!(rig.ok("POST /api/check", json!({ "text": built["text"] })).await, built);
    let wrong =
        json!({ "policy": { "resources": [{ "match": "db", "limits": [{ "rate": "fast" }] }] } });
    assert_eq!(rig.ok("POST /api/check", wrong).await["problems"][0]["severity"], "error");
}
