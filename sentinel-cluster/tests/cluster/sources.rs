//! Documents that change under a running server or node. Files are watched on the system's clock.

use std::path::Path;

use sentinel_cluster::protocol::Code;
use sentinel_cluster::{Mode, join};
use sentinel_core::Sentinel;
use sentinel_core::rules::Rules;
use sentinel_datasource::publish_unchecked;

use crate::rig::{Rig, eventually, policy};

pub(crate) async fn write(path: &Path, text: &str) {
    publish_unchecked(path, text).await.unwrap();
}

#[tokio::test]
async fn namespaces_come_and_go_with_their_set() {
    let (dir, mut rig) = (tempfile::tempdir().unwrap(), Rig::new());
    let (server, path) = (rig.serve(&Rules::default()), |name: &str| dir.path().join(name));
    let rules = |id| policy(&format!("{{ rate: 1000000/s, cluster: {{ id: {id} }} }}")).to_yaml();
    write(&path("orders.yaml"), &rules(1)).await;
    write(&path("set.json"), "\u{feff}// 应用\r\n[\"orders\",]\r\n").await;
    let template = path("{namespace}.yaml").display().to_string();
    let _watch = server.watch_namespaces(path("set.json"), [template]).await.unwrap();
    let mut wire = rig.wire().await;
    assert_eq!(wire.flow(1, 1).await.code, Code::OK);

    write(&path("set.json"), r#"["users"]"#).await;
    let names = [("default".to_owned(), 0), ("users".to_owned(), 0)];
    eventually("users replaces orders", async || server.namespaces() == names).await;
    assert_eq!(wire.flow(1, 1).await.code, Code::NO_RULE);
    write(&path("users.yaml"), &rules(2)).await;
    eventually("its rules arrive", async || wire.flow(2, 1).await.code == Code::OK).await;
}

#[tokio::test]
async fn a_set_that_cannot_work_is_refused() {
    let (dir, server) = (tempfile::tempdir().unwrap(), sentinel_cluster::Server::new());
    let set = dir.path().join("set.json");
    for (text, template, words) in [
        (r#"["../../etc/passwd"]"#, "{namespace}", "cannot name a namespace"),
        (r#"["a#portal=x"]"#, "{namespace}", "cannot name a namespace"),
        ("orders, users", "{namespace}", "a list such as"),
        (&format!("{:?}", Vec::from_iter((0..1001).map(|n| n.to_string()))), "{namespace}", "1000"),
        (&format!("[{}]", " ".repeat(1 << 20)), "{namespace}", "larger than 1 MiB"),
        ("[]", "rules.yaml", "{namespace}"),
    ] {
        write(&set, text).await;
        let error = server.watch_namespaces(&set, [template]).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

/// The manual's one block in a language.
pub(crate) fn manual(language: &str) -> &'static str {
    let blocks = include_str!("../../../docs/cluster.md").split("```").skip(1).step_by(2);
    let blocks = Vec::from_iter(blocks.filter_map(|block| block.strip_prefix(language)));
    assert_eq!(blocks.len(), 1);
    blocks[0]
}

#[tokio::test]
async fn the_map_in_the_manual_names_its_server() {
    let (dir, mut rig) = (tempfile::tempdir().unwrap(), Rig::new());
    rig.kill();
    let (map, port) = (dir.path().join("map.json"), rig.address.port().to_string());
    write(&map, &manual("json").replace("10.0.0.5", "127.0.0.1").replace("18730", &port)).await;
    let client = join(&Sentinel::new(), &map.display().to_string()).await.unwrap();
    eventually("it is read", async || client.status().leader == Some(rig.address.to_string()))
        .await;
}

#[tokio::test]
async fn a_node_follows_the_first_entry_of_the_map() {
    let (dir, mut rigs) = (tempfile::tempdir().unwrap(), [Rig::new(), Rig::new()]);
    let map = dir.path().join("map.json");
    let address = format!("{}#request_timeout=30s", map.display());
    let client = join(&Sentinel::new(), &address).await.unwrap();
    assert_eq!((client.status().mode, client.status().leader), (Mode::Fallback, None));

    for (rig, quote) in rigs.iter_mut().zip(["", "\""]) {
        let (server, port) = (rig.serve(&Rules::default()), rig.address.port());
        let first =
            format!(r#"{{"ip": "127.0.0.1", "port": {quote}{port}{quote}, "clientSet": null}}"#);
        write(&map, &format!(r#"[{first}, {{"ip": "127.0.0.1", "port": 1}}, /* spare */]"#)).await;
        eventually("it connects", async || server.namespaces()[0].1 == 1).await;
        eventually("it says so", async || client.status().mode == Mode::Coordinated).await;
        assert_eq!(client.status().leader, Some(rig.address.to_string()));
    }
    write(&map, "[]").await;
    eventually("it falls back", async || client.status().leader.is_none()).await;
}
