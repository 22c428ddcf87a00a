//! Which rules apply to which resource.

use sentinel_core::{Reason, Sentinel};

use crate::{rig, rig_from};

#[test]
fn the_most_specific_entry_wins_and_each_match_counts_alone() {
    let rig = rig("resources:
  - { match: '*', limits: [{ rate: 10/s }] }
  - { match: /api/*, limits: [{ rate: 20/s }] }
  - { match: /api/fast, limits: [{ rate: 100/s }] }
  - { match: /health, limits: [] }");
    let names = ["/x", "/y", "/api/slow", "/api/fast", "/health"];
    assert_eq!(names.map(|name| rig.passes(name, 200)), [10, 10, 20, 100, 200]);
}

#[test]
fn a_narrower_entry_replaces_only_the_sections_that_it_sets() {
    let rig =
        rig("resources: [{ match: '*', deny: [bot] }, { match: a, limits: [{ rate: 1/s }] }]");
    let blocked = rig.sentinel.prepare("a").origin("bot").try_enter().unwrap_err();
    assert_eq!((blocked.reason(), rig.passes("a", 2)), (Reason::Authority, 1));
}

#[test]
fn a_shared_pattern_counts_its_matches_together() {
    let rig = rig("resources: [{ match: /api/*, shared: true, limits: [{ rate: 3/s }] }]");
    assert_eq!(["/api/a", "/api/b"].map(|name| rig.passes(name, 2)), [2, 1]);
}

#[test]
fn java_regex_rules_apply_on_top_of_exact_ones() {
    let rig = rig(
        r#"{"flow": [{"resource": "a.*", "regex": true, "count": 10}, {"resource": "ab", "count": 100}]}"#,
    );
    assert_eq!(rig.passes("ab", 200), 10);
}

#[test]
fn an_allow_list_refuses_a_call_with_no_origin() {
    let rig = rig(r#"{"authority": [{"resource": "a", "limitApp": "web"}]}"#);
    let passes = |origin| rig.sentinel.prepare("a").origin(origin).try_enter().is_ok();
    assert_eq!(["web", "webapp", ""].map(passes), [true, false, false]);
}

#[test]
fn an_emptied_allow_list_admits_no_one() {
    let rig = rig("resources: [{ match: a, allow: [] }]");
    assert!(rig.sentinel.prepare("a").origin("web").try_enter().is_err());
}

#[test]
fn a_full_resource_table_is_bounded_and_switches_no_rule_off() {
    let rules = "resources:
  - { match: late, limits: [{ rate: 2/s }] }
  - { match: api/*, limits: [{ rate: 3/s }] }";
    let rig = rig_from(Sentinel::builder().max_resources(100), rules);
    let memory = allocation_counter::measure(|| {
        (0..100_000).for_each(|index| drop(rig.enter(&format!("/unknown/{index}"))));
    });
    assert!(memory.bytes_current < 500_000, "{memory:?}");
    assert_eq!(["late", "api/a", "api/b"].map(|name| rig.passes(name, 5)), [2, 3, 0]);

    let resources = rig.sentinel.resources();
    let overflow = resources.iter().find(|resource| resource.name() == "<overflow>").unwrap();
    assert_eq!((resources.len(), overflow.stats().passed), (101, 99_905));
}

#[test]
fn rules_hold_past_javas_six_thousand_resources_and_two_thousand_entrances() {
    let rig = rig("resources: [{ match: '*', limits: [{ rate: 1/s }] }]");
    for name in (0..7_000).map(|index| index.to_string()) {
        let call = rig.sentinel.prepare(&name).entrance(&name);
        assert!(call.try_enter().is_ok() && call.try_enter().is_err());
    }
}

#[test]
fn a_name_made_of_patterns_is_subject_to_them_all() {
    let rig = rig(r"resources:
  - { match: '*', limits: [{ rate: 9/s }] }
  - { match: '*.csv', limits: [{ rate: 5/s }] }
  - { regex: '/r/\d+.*', limits: [{ rate: 2/s }] }");
    let patterns = rig.sentinel.patterns();
    let passes = |path| rig.passes(&patterns.name_for(path).unwrap(), 20);
    assert_eq!(
        ["/x", "/y", "/a.csv", "/r/1.csv", "/r/2.csv", "/r/1"].map(passes),
        [9, 0, 5, 2, 0, 2]
    );
}

#[test]
fn a_limit_related_to_its_own_resource_counts_each_call_once() {
    let rig = rig("resources: [{ match: '*', limits: [{ rate: 3/s, related: a }] }]");
    assert_eq!([rig.passes("b", 9), rig.passes("a", 9), rig.passes("b", 9)], [9, 3, 0]);
}
