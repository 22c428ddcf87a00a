use sentinel_core::Reason;

use crate::{limited, policy, rig};

#[test]
fn spent_quota_and_open_breakers_survive_pushes_and_edits_of_other_rules() {
    let rules = |other| {
        format!(
            "default_breaker: {{ error_count: 0, min_calls: 1 }}
resources:
  {other}
  - {{ match: a, limits: [{{ rate: 2/h }}] }}
  - {{ match: keyed/*, limits: [{{ rate: 2/h, key: origin }}] }}
  - {{ regex: 'svc-.', breaker: {{ error_count: 0, min_calls: 1 }} }}"
        )
    };
    let rig = rig(&rules(""));
    ["svc-1", "plain"].into_iter().for_each(|name| rig.enter(name).fail());
    assert_eq!(["a", "keyed/1"].map(|name| rig.passes(name, 5)), [2, 2]);
    for other in ["", "- { regex: new, limits: [{ rate: 1/s }], breaker: { error_count: 3 } }"] {
        rig.load(&rules(other));
        assert_eq!(["a", "keyed/1", "svc-1", "plain"].map(|name| rig.passes(name, 5)), [0; 4]);
    }
}

#[test]
fn changing_a_threshold_grants_no_fresh_burst() {
    for algorithm in ["sliding_window", "java_window", "java_param_bucket"] {
        let limit = |count| format!("{{ rate: {count}/s, algorithm: {algorithm} }}");
        let rig = limited(&limit(1_000));
        assert_eq!(rig.passes("a", 600), 600);
        let after = [500, 700, 2_000].map(|count| {
            rig.load(&policy(&limit(count)));
            rig.passes("a", 3_000)
        });
        assert_eq!(after, [0, 100, 1_300], "{algorithm}");
    }
}

#[test]
fn an_empty_bucket_stays_empty_when_its_rate_changes() {
    let rig = limited("{ rate: 10/s, algorithm: token_bucket }");
    assert_eq!(rig.passes("a", 20), 10);
    rig.load(&policy("{ rate: 100/s, algorithm: token_bucket }"));
    assert_eq!(rig.passes("a", 20), 0);
    rig.advance(100);
    assert_eq!(rig.passes("a", 20), 10);
}

#[test]
fn calls_in_flight_count_against_the_new_threshold() {
    let rig = limited("{ concurrency: 3 }");
    let (first, _second) = (rig.enter("a"), rig.enter("a"));
    rig.load(&policy("{ concurrency: 2 }"));
    assert_eq!(rig.passes("a", 1), 0);
    drop(first);
    assert_eq!(rig.passes("a", 1), 1);
}

#[test]
fn a_call_from_before_its_rule_was_removed_and_restored_frees_no_other_slot() {
    let limit = "{ concurrency: 1, key: origin }";
    let rig = limited(limit);
    let old = rig.enter("a");
    rig.load("resources: []");
    rig.load(&policy(limit));
    let _new = rig.enter("a");
    drop(old);
    assert_eq!(rig.passes("a", 1), 0);
}

#[test]
fn of_two_alike_breakers_the_one_that_stays_keeps_its_state() {
    let (lax, strict) = ("{ error_count: 9 }", "{ error_count: 0, min_calls: 1 }");
    let rig = rig(&format!("resources: [{{ match: a, breaker: [{lax}, {strict}] }}]"));
    rig.enter("a").fail();
    rig.load(&format!("resources: [{{ match: a, breaker: {strict} }}]"));
    assert_eq!(rig.refusal("a"), Some(Reason::Degrade));
}

#[test]
fn each_source_owns_its_rules_and_a_kept_resource_follows_them() {
    let rig = limited("{ rate: 2/h }");
    let a = rig.sentinel.resource("a");
    rig.sentinel.load_from("second", policy("{ rate: 1/h }").parse().unwrap());
    assert!(a.try_enter().is_ok());
    assert_eq!(a.try_enter().unwrap_err().rule_source(), "second");
    rig.sentinel.unload("second");
    assert_eq!(rig.passes("a", 5), 1);
    rig.load("resources: []");
    assert!(a.try_enter().is_ok());
}
