use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;

use sentinel_cluster::Mode;
use sentinel_cluster::protocol::{Ask, Code, Reply, Request, Response};

use crate::processes::{
    Node, Process, SECOND, candidate, eventually, folder, four_letters, free_port, is_published,
    java, pair, zookeeper,
};

const RULES: &str = "resources: [{ match: a, limits: [{ rate: 100000/s, cluster: { id: 1 } }] }]";

fn send(server: &Process) -> TcpStream {
    let (mut stream, mut frame) = (TcpStream::connect(&server.address).unwrap(), Vec::new());
    let ask = Ask::Flow { id: 1, count: 1, prioritized: false };
    Request { xid: 1, ask }.encode(&mut frame).unwrap();
    stream.write_all(&frame).unwrap();
    stream
}

fn is_granted(mut sent: TcpStream) -> bool {
    let mut frame = [0; 16];
    sent.read_exact(&mut frame).unwrap();
    matches!(Response::decode(&frame[2..]).unwrap().reply, Reply::Flow(it) if it.code == Code::OK)
}

fn grants(server: &Process) -> bool {
    is_granted(send(server))
}

#[test]
#[ignore = "needs ZooKeeper"]
fn a_leader_that_wakes_from_a_pause_grants_nothing_and_stands_again() {
    let dir = folder(RULES);
    let zookeeper = zookeeper(dir.path(), free_port());
    let [first, second] = pair(dir.path(), &zookeeper);
    eventually("the first grants", || grants(&first));
    assert!(!grants(&second));
    first.signal("STOP");
    eventually("the second leads", || is_published(dir.path(), &second));
    let waiting = send(&first);
    first.signal("CONT");
    assert!(!is_granted(waiting));

    fs::write(dir.path().join("map.json"), r#"[{"ip": "127.0.0.1", "port": 1}]"#).unwrap();
    eventually("a late write is put right", || is_published(dir.path(), &second));
    second.signal("TERM");
    eventually("the first leads again", || is_published(dir.path(), &first) && grants(&first));
}

#[test]
#[ignore = "needs ZooKeeper"]
fn a_leader_that_loses_zookeeper_stops_granting_until_it_is_back() {
    let (dir, port) = (folder(RULES), free_port());
    let ensemble = zookeeper(dir.path(), port);
    let leader = candidate(dir.path(), &ensemble);
    let node = Node::join(RULES, dir.path().join("map.json").to_str().unwrap());
    node.await_mode(Mode::Coordinated);

    ensemble.signal("STOP");
    sleep(SECOND);
    assert!(!grants(&leader), "another server could be leading by now");
    node.await_mode(Mode::Fallback);
    assert_eq!(node.passes("a", "", 10), 10);

    drop(ensemble);
    let _ensemble = zookeeper(dir.path(), port);
    node.await_mode(Mode::Coordinated);
}

#[test]
#[ignore = "needs ZooKeeper and Curator"]
fn leadership_passes_to_curators_latch_and_back() {
    let dir = folder(RULES);
    let zookeeper = zookeeper(dir.path(), free_port());
    let first = candidate(dir.path(), &zookeeper);
    eventually("ours leads", || grants(&first));
    fs::write(dir.path().join("Latch.java"), include_str!("Latch.java")).unwrap();
    let jars = [
        "curator-recipes",
        "curator-framework",
        "curator-client",
        "guava",
        "zookeeper",
        "slf4j-nop",
    ];
    let mut curator =
        Process::start(java(dir.path(), &jars).args(["Latch.java", &zookeeper.address]));
    assert_eq!(curator.after("behind "), first.address);

    drop(first);
    curator.after("leading");
    let second = candidate(dir.path(), &zookeeper);
    eventually("both stand", || four_letters(&zookeeper, "dump").matches("-latch-").count() == 2);
    sleep(SECOND / 2);
    assert!(!grants(&second));
    drop(curator.child.stdin.take());
    eventually("ours leads again", || grants(&second));
}
