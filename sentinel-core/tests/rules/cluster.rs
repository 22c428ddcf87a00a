use sentinel_core::rules::{Cluster, Rules};

use crate::{assert_says, one_limit, refused, rules};

fn settings(rules: &Rules) -> Option<Cluster> {
    rules.policy().resources[0].limits.as_ref().unwrap()[0].cluster.clone()
}

fn id(limit: &str) -> u64 {
    settings(&rules(&one_limit(limit))).unwrap().id
}

#[test]
fn a_flag_makes_one_limit_for_all_nodes() {
    for yes in ["true", "yes", "'TRUE'", "{}"] {
        let rules = rules(&one_limit(&format!("rate: 5/s, cluster: {yes}")));
        let cluster = settings(&rules).unwrap();
        assert!(cluster.global && cluster.local_fallback && rules.warnings().is_empty());
        assert!(Cluster::DERIVED_IDS.contains(&cluster.id));
    }
    assert_eq!(settings(&rules(&one_limit("rate: 5/s, cluster: false"))), None);
}

#[test]
fn a_derived_id_follows_what_is_counted_and_not_how_many() {
    let plain = id("rate: 5/s, cluster: true");
    assert_eq!(plain, 6_897_347_182_025_914, "nodes of different releases must agree");
    assert_eq!(plain, id("rate: 900/1s, burst: 3, cluster: { global: false }"));
    for other in ["5/min", "5/s, key: ip", "5/s, name: b", "5/s, origin: web"] {
        assert_ne!(plain, id(&format!("rate: {other}, cluster: true")), "{other}");
    }
}

#[test]
fn two_limits_with_one_id_are_both_named() {
    for (cluster, words) in [("true", "give one of them a `name`"), ("{ id: 7 }", "7 is also")] {
        let twice = format!("rate: 5/s, cluster: {cluster} }}, {{ rate: 6/s, cluster: {cluster}");
        let error = refused(&one_limit(&twice));
        assert_eq!(error.rule(), Some("resources[0].limits[1]"));
        assert_says(&error, "resources[0].limits[0] (a)");
        assert_says(&error, words);
    }
    let keyed = "rate: 5/s, cluster: { id: 7 } }, { rate: 6/s, key: ip, cluster: { id: 7 }";
    assert_eq!(rules(&one_limit(keyed)).len(), 2);
}

#[test]
fn what_a_cluster_cannot_enforce_is_refused() {
    for (limit, words) in [
        ("concurrency: 5, cluster: true", "needs a rate"),
        ("rate: 5/s, max_wait: 1s, cluster: true", "pacing"),
        ("rate: 5/s, warm_up: 1s, cluster: true", "warm_up"),
        ("rate: 5/s, buffer: 20%, cluster: true", "use `burst`"),
        ("rate: 5/s, step: 100ms, cluster: true", "step"),
        ("all: [{ rate: 5/s, cluster: true }, { concurrency: 1 }]", "takes only"),
        ("rate: 5/s, related: b, cluster: true", "related"),
        ("rate: 5/s, cluster: { id: 0 }", "at least 1"),
        ("rate: 5/s, cluster: { globl: true }", "did you mean `global`?"),
        ("rate: 5/s, cluster: 7", "`{ id: 1 }`"),
    ] {
        assert_says(&refused(&one_limit(limit)), words);
    }
    let pattern = "resources: [{ match: /a/*, limits: [{ rate: 5/s, cluster: true }] }]";
    assert_says(&refused(pattern), "`shared: true`");
}

#[test]
fn shaping_that_java_ignores_is_warned_of() {
    let paced = "count: 1, controlBehavior: 2, clusterMode: true, clusterConfig: { flowId: 1 }";
    assert_says(
        &rules(&format!("flow: [{{ resource: a, {paced} }}]")).warnings()[0],
        "ignores this rule's pacing",
    );
}
