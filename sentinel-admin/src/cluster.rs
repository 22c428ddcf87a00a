//! The status of a `sentinel-cluster` node.

use sentinel_cluster::{Client, Mode, Status};
use serde_json::{Value, json};

use crate::Builder;
use crate::admin::epoch_millis;

impl Builder {
    /// Reports this node's place in its cluster, as the status `cluster` and the gauges
    /// `cluster_coordinated` and `cluster_nodes`. The node stays in it while the admin lives.
    pub fn cluster(self, client: &Client) -> Self {
        let [mode, nodes, all] = [(); 3].map(|()| client.clone());
        self.gauge("cluster_coordinated", move || (mode.status().mode == Mode::Coordinated).into())
            .gauge("cluster_nodes", move || nodes.status().nodes.into())
            .status("cluster", move || describe(&all.status()))
    }
}

fn describe(status: &Status) -> Value {
    let counters = status.counters;
    json!({
        "mode": status.mode.as_str(),
        "leader": status.leader,
        "nodes": status.nodes,
        "fallback_since_ms": status.fallback_since.map(epoch_millis),
        "error": status.last_error,
        "problems": status.problems,
        "requests": counters.requests,
        "refused": counters.refused,
        "failed": counters.failed,
        "tokens": counters.tokens,
        "fallbacks": counters.fallbacks,
        "fallback_passed": counters.fallback_passed,
        "fallback_blocked": counters.fallback_blocked,
    })
}
