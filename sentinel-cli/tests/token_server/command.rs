use std::fs;

use sentinel_cluster::Mode;

use crate::processes::{Node, eventually, folder, token_server, token_server_command};

pub(crate) const RULES: &str = "resources: [{ match: a, limits: [{ rate: 5/h, cluster: true }] }]";

#[test]
fn two_nodes_share_a_limit_that_follows_its_file() {
    let dir = folder(RULES);
    let server = token_server(dir.path(), "--rules rules.yaml --allow 127.0.0.1");
    let nodes = [(); 2].map(|()| Node::join(RULES, &server.address));
    nodes.iter().for_each(|node| _ = node.await_mode(Mode::Coordinated));
    assert_eq!([nodes[0].passes("a", "", 4), nodes[1].passes("a", "", 4)], [4, 1]);
    fs::write(dir.path().join("rules.yaml"), RULES.replace('5', "6")).unwrap();
    eventually("the new rate applies", || nodes[1].passes("a", "", 1) == 1);
}

#[test]
fn what_cannot_work_ends_the_command_with_its_cause() {
    let dir = folder(RULES);
    fs::write(dir.path().join("copy.yaml"), RULES).unwrap();
    let election = "--rules rules.yaml --zookeeper 127.0.0.1:1";
    for (flags, status, words) in [
        ("--max-connections 1", 2, "--rules"),
        (election, 2, "--cluster-map"),
        ("--rules rules.yaml --allow 10.0.0.0/33", 2, "a range such as"),
        ("--rules rules.yaml --idle-timeout 0s", 2, "from 1ms"),
        ("--rules absent.yaml", 1, "absent.yaml"),
        ("--rules rules.yaml --rules copy.yaml", 1, "has the cluster id"),
        ("--rules rules.yaml --namespace-set set.json", 1, "{namespace}"),
        (
            &format!("{election} --cluster-map m.json --latch-path x"),
            1,
            "ZooKeeper's address or path",
        ),
    ] {
        let flags = format!("--listen 127.0.0.1:0 {flags}");
        let output = token_server_command(dir.path(), &flags).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && said.contains(words), "{flags}: {said}");
    }
}
