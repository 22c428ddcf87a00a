use serde_json::{Value, json};

use crate::rig::{Rig, column, shown_in_manual};

const OPENAPI: &str = "\u{feff}openapi: 3.0.3\r
servers: [{ url: 'https://{host}/{base}/', variables: { base: { default: v1 } } }]\r
components: { x-strict: { limits: [{ rate: 5/s, key: ['path:orderId', 'query:orderId'] }] } }\r
paths:\r
  /orders/{orderId}:\r
    get: { summary: An order, tags: [shop], x-sentinel: { $ref: '#/components/x-strict' } }\r
  /items/{itemId}: { get: { tags: [shop] }, delete: {} }\r
  /shops/{shopId}/items/{itemId}: { get: { tags: [shop] } }\r
  /health: { get: { tags: [shop] } }\r
";

async fn entries(rig: &Rig, text: &Value) -> Value {
    rig.ok("POST /api/check", json!({ "text": text })).await["policy"]["resources"].clone()
}

#[tokio::test]
async fn it_joins_live_resources_with_imported_operations() {
    let rig = Rig::new(1).await;
    rig.traffic(1, |rig| _ = (rig.calls(0, "db", 1, 0), rig.calls(0, "/v1/health", 1, 0))).await;
    rig.ok("PUT ~/tags", json!({ "name": "GET /v1/health", "tags": [" mine ", ""] })).await;
    let imported = rig.ok("POST ~/openapi", json!({ "document": OPENAPI })).await;
    assert_eq!([&imported["operations"], &imported["policies"]], [5, 1]);
    assert_eq!(
        column(&entries(&rig, &imported["text"]).await, "match"),
        json!(["GET /v1/orders/{orderId}"])
    );

    rig.publish("resources: [{ match: 'GET /v1/items/*', limits: [{ rate: 1/s }] }]").await;
    let apis = rig.get("~/apis").await;
    assert_eq!((&apis[0]["tags"], &apis[5]["name"]), (&json!(["mine", "shop"]), &json!("db")));
    assert_eq!(column(&apis, "rules"), json!([[], [], ["GET /v1/items/*"], [], [], []]));
}

#[tokio::test]
async fn a_bad_document_imports_nothing() {
    let rig = Rig::new(1).await;
    let document = OPENAPI.replace("rate:", "rat:");
    rig.refuses("POST ~/openapi", json!({ "document": document }), 400, "GET /v1/orders/{orderId}")
        .await;
    rig.refuses("POST ~/openapi", json!({ "document": "resources: []" }), 400, "`paths`").await;
    assert_eq!(rig.get("~/apis").await, json!([]));
}

#[tokio::test]
async fn copying_to_a_tag_renames_variables() {
    let rig = Rig::new(1).await;
    let text = rig.ok("POST ~/openapi", json!({ "document": OPENAPI })).await["text"].clone();
    let by_place = [["path:itemId", "query:orderId"], ["path:shopId", "query:orderId"]];
    let by_name = [["path:itemId", "query:itemId"]; 2];
    for (rename, keys) in [(json!({}), by_place), (json!({ "orderId": "itemId" }), by_name)] {
        let asked = json!({ "text": text, "from": "GET /v1/orders/{orderId}", "tag": "shop", "rename": rename });
        let answer = rig.ok("POST ~/copy", asked).await;
        assert_eq!(
            column(&answer["copied"], "skipped"),
            json!(["it has no parameter for `orderId`", null, null])
        );
        let entries = entries(&rig, &answer["text"]).await;
        assert_eq!(json!([1, 2].map(|at| &entries[at]["limits"][0]["key"])), json!(keys));
    }
}

#[tokio::test]
async fn the_manuals_operation_is_imported() {
    let rig = Rig::new(1).await;
    let document = format!("openapi: 3.1.0{}", shown_in_manual("yml"));
    let text = rig.ok("POST ~/openapi", json!({ "document": document })).await["text"].clone();
    let limits = json!([{ "rate": "5/s", "key": "path:orderId" }]);
    let entry = json!({ "match": "GET /orders/{orderId}", "limits": limits });
    assert_eq!(entries(&rig, &text).await, json!([entry]));
    assert_eq!(column(&rig.get("~/apis").await, "tags"), json!([["by-id"]]));
}
