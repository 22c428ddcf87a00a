//! The Apollo layout, against the least that stands for a config service and a portal.

use std::collections::HashMap;

use axum::extract::{Path, Query, State};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use sentinel_cluster::Mode;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::watch::Sender;

use crate::processes::{Node, eventually, folder, free_port, token_server, zookeeper};

/// The number of the last release, and the items of each namespace.
type Apollo = Sender<(i64, Value)>;

fn release(apollo: &Apollo, namespace: &str, key: &str, value: &str) {
    apollo.send_modify(|(id, items)| (*id, items[namespace][key]) = (*id + 1, value.into()));
}

fn serve(runtime: &Runtime, apollo: &Apollo) -> String {
    let read = async |State(apollo): State<Apollo>, Path(namespace): Path<String>| {
        let (id, items) = apollo.borrow().clone();
        let items = items[namespace].as_object().cloned().unwrap_or_default();
        Json(json!({ "releaseKey": id.to_string(), "configurations": items }))
    };
    let poll = async |State(apollo): State<Apollo>,
                      Query(query): Query<HashMap<String, String>>| {
        let mut wanted: Value = serde_json::from_str(&query["notifications"]).unwrap();
        let known = wanted[0]["notificationId"].as_i64().unwrap();
        let id = apollo.subscribe().wait_for(|(id, _)| *id > known).await.unwrap().0;
        wanted[0]["notificationId"] = id.into();
        Json(wanted)
    };
    let edit =
        async |State(apollo): State<Apollo>, Path(key): Path<String>, Json(item): Json<Value>| {
            release(&apollo, "token-server", &key, item["value"].as_str().unwrap());
        };
    let portal = "/openapi/v1/envs/PRO/apps/sentinel/clusters/default/namespaces/token-server";
    let app = Router::new()
        .route("/configs/sentinel/default/{namespace}", get(read))
        .route("/notifications/v2", get(poll))
        .route(&format!("{portal}/items/{{key}}"), put(edit))
        .route(&format!("{portal}/releases"), post(async || ()))
        .with_state(apollo.clone());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(axum::serve(listener, app).into_future());
    address
}

#[test]
#[ignore = "needs ZooKeeper"]
fn rules_namespaces_and_the_leader_are_all_in_apollo() {
    let (dir, runtime, apollo) = (folder(""), Runtime::new().unwrap(), Apollo::default());
    let rule = json!([{
        "resource": "a", "count": 3, "paramIdx": 0, "durationInSec": 600, "clusterMode": true,
        "clusterConfig": { "flowId": 1, "thresholdType": 1 },
    }]);
    release(&apollo, "orders", "sentinel-param-flow-rules", &rule.to_string());
    release(&apollo, "token-server", "token-server-namespace-set", r#"["orders"]"#);
    let (host, zookeeper) = (serve(&runtime, &apollo), zookeeper(dir.path(), free_port()));
    let layout =
        format!("apollo://{host}/sentinel#discover=false&portal=http://{host}&env=PRO&operator=a");
    let election = format!("--zookeeper {} --session-timeout 1s", zookeeper.address);
    let start =
        || token_server(dir.path(), &format!("--apollo {layout} {election} --max-allowed-qps 900"));

    let first = start();
    let map = "sentinel/token-server/token-server-cluster-map#discover=false&app=orders";
    let node =
        Node::join(&json!({ "paramFlow": rule }).to_string(), &format!("apollo://{host}/{map}"));
    node.await_mode(Mode::Coordinated);
    assert_eq!(node.passes("a", "ann", 9), 3);
    let port: u16 = first.address.rsplit_once(':').unwrap().1.parse().unwrap();
    let published = apollo.borrow().1["token-server"]["token-server-cluster-map"].clone();
    let published: Value = serde_json::from_str(published.as_str().unwrap()).unwrap();
    assert_eq!(published, json!([{ "ip": "127.0.0.1", "port": port, "maxAllowedQps": 900 }]));

    let second = start();
    drop(first);
    let took = eventually("the node follows", || {
        let status = node.client.status();
        status.mode == Mode::Coordinated && status.leader.as_ref() == Some(&second.address)
    });
    println!("Apollo (a mock): the node followed after {took:.2?}");
    assert_eq!(node.passes("a", "bob", 9), 3);
}
