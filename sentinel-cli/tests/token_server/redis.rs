use std::process::Command;
use std::thread::{scope, sleep};

use sentinel_cluster::Mode;

use crate::processes::{Node, Process, SECOND, eventually, folder, free_port, redis};

const RULES: &str = "resources:
  - { match: window, limits: [{ rate: 300/h, cluster: true }] }
  - { match: bucket, limits: [{ rate: 10/day, burst: 5, cluster: true }] }
  - { match: each, limits: [{ rate: 4/h, cluster: { global: false } }] }
  - { match: brief, limits: [{ rate: 3/2s, cluster: true }] }
  - { match: refilled, limits: [{ rate: 2/4s, burst: 1, cluster: true }] }
  - { match: keyed, limits: [{ rate: 2/h, key: 'arg:0', overrides: { vip: 5, banned: 0 }, cluster: true }] }";

fn cli(server: &Process, words: &str) -> String {
    let mut command = Command::new("redis-cli");
    command.args(["-u", &format!("redis://{}", server.address)]).args(words.split(' '));
    String::from_utf8(command.output().unwrap().stdout).unwrap().trim().into()
}

fn two_nodes(address: &str) -> [Node; 2] {
    let nodes = [(); 2].map(|()| Node::join(RULES, address));
    eventually("both are counted", || nodes.iter().all(|node| node.client.status().nodes == 2));
    nodes
}

/// Both nodes call at once, on several threads each.
fn race(nodes: &[Node; 2], resource: &str, key: &str, calls: usize) -> usize {
    scope(|threads| {
        let racers =
            [0, 1, 0, 1].map(|at| threads.spawn(move || nodes[at].passes(resource, key, calls)));
        racers.into_iter().map(|racer| racer.join().unwrap()).sum()
    })
}

fn assert_exact(nodes: &[Node; 2]) {
    assert_eq!(race(nodes, "window", "", 100), 300);
    assert_eq!(race(nodes, "bucket", "", 10), 15);
    assert_eq!(race(nodes, "each", "", 10), 8);
    for (key, passes) in [("vip", 5), ("banned", 0), ("{tag}", 2), ("", 2), ("secret key\r\n", 2)] {
        assert_eq!(race(nodes, "keyed", key, 3), passes, "{key}");
    }
    assert!((0..30).all(|key| race(nodes, "keyed", &key.to_string(), 1) == 2));
    assert!(nodes.iter().all(|node| node.client.status().counters.failed == 0));
}

#[test]
#[ignore = "needs Redis"]
fn limits_are_exact_and_every_key_expires() {
    let dir = folder("");
    let server = redis(dir.path(), free_port(), "");
    let nodes = two_nodes(&format!("redis://{}#app=shop", server.address));
    assert_exact(&nodes);
    for key in cli(&server, "keys *").lines() {
        assert!(key.starts_with("sentinel:shop:") && !key.contains("secret"), "{key}");
        assert!(cli(&server, &format!("pttl {key}")).parse::<i64>().unwrap() > 0, "{key}");
    }

    cli(&server, "script flush");
    assert_eq!([race(&nodes, "brief", "", 2), race(&nodes, "refilled", "", 2)], [3, 3]);
    sleep(SECOND * 21 / 10);
    assert_eq!([race(&nodes, "brief", "", 2), race(&nodes, "refilled", "", 2)], [3, 1]);
}

#[test]
#[ignore = "needs Redis"]
fn nodes_fall_back_while_redis_is_down_and_rejoin() {
    let (dir, port) = (folder(""), free_port());
    let server = redis(dir.path(), port, "--requirepass hunter2");
    let wrong = Node::join(RULES, &format!("redis://:wrong@{}", server.address)).client.status();
    assert!(wrong.last_error.as_ref().unwrap().contains("WRONGPASS"), "{wrong:?}");

    let nodes = two_nodes(&format!("redis://:hunter2@{}/3", server.address));
    drop(server);
    assert_eq!([nodes[0].passes("window", "", 200), nodes[1].passes("window", "", 200)], [150; 2]);
    assert_eq!(nodes[0].client.status().mode, Mode::Fallback);
    let _server = redis(dir.path(), port, "--requirepass hunter2");
    nodes[0].await_mode(Mode::Coordinated);
    assert_eq!(nodes[0].passes("bucket", "", 20), 15);
}

#[test]
#[ignore = "needs Redis"]
fn a_redis_cluster_spreads_the_keys() {
    let dir = folder("");
    let shards = [7001, 7002, 7003].map(|port| {
        redis(dir.path(), port, &format!("--cluster-enabled yes --cluster-config-file {port}.conf"))
    });
    let addresses = shards.each_ref().map(|shard| shard.address.as_str());
    cli(&shards[0], &format!("--cluster create {} --cluster-yes", addresses.join(" ")));
    let is_formed = |shard| cli(shard, "cluster info").contains("cluster_state:ok");
    eventually("the cluster forms", || shards.iter().all(is_formed));
    assert_exact(&two_nodes(&format!("redis+cluster://{}", addresses[..2].join(","))));
    assert!(shards.iter().all(|shard| cli(shard, "dbsize") != "0"));
}
