//! Java's rules where Java itself decides wrongly.

use std::time::Duration;

use sentinel_core::rules::{KeySource, Rules};
use sentinel_core::{Reason, Request};

use crate::{Rig, limited, ms, rig, started};

/// A request for a path, with the value of whatever key a rule asks for.
struct Get<'a>(&'a str, &'a str);

impl Request for Get<'_> {
    fn key(&self, _: &KeySource, found: &mut dyn FnMut(&str)) {
        found(self.1);
    }

    fn path(&self) -> Option<&str> {
        Some(self.0)
    }
}

/// How many of five such requests to the route `a` pass.
fn served(rig: &Rig, request: &Get<'_>) -> usize {
    (0..5).flat_map(|_| rig.sentinel.prepare("a").route("a").admit_request(request)).count()
}

fn header_rule(strategy: u8, pattern: &str) -> String {
    let item = format!("parseStrategy: 2, fieldName: x, matchStrategy: {strategy}");
    format!(
        "gatewayFlow: [{{ resource: a, count: 1, paramItem: {{ {item}, pattern: '{pattern}' }} }}]"
    )
}

#[test]
fn a_gateway_pattern_limits_each_value_that_fits_and_no_other() {
    let values = ["free", "free-1", "not-free", "paid", "$NM"];
    for (strategy, pattern, expected) in [
        (0, "free", [1, 5, 5, 5, 5]),
        (1, "free", [1, 1, 5, 5, 5]),
        (2, r"free-\d", [5, 1, 5, 5, 5]),
        (3, "free", [1, 1, 1, 5, 5]),
    ] {
        let rig = rig(&header_rule(strategy, pattern));
        assert_eq!(values.map(|value| served(&rig, &Get("/", value))), expected, "{strategy}");
    }
}

#[test]
fn values_outside_a_gateway_pattern_share_no_allowance_and_cannot_be_imitated() {
    let rig = rig(&header_rule(3, "$"));
    let huge = rig.sentinel.prepare("a").batch(20_000_000);
    assert!(huge.admit_request(&Get("/", "paid")).is_ok());
    assert_eq!(served(&rig, &Get("/", "$NM")), 1);
}

#[test]
fn a_gateway_pattern_that_cannot_work_is_refused_rather_than_match_everything() {
    for (rule, field) in [
        (header_rule(4, "free"), "paramItem.matchStrategy"),
        (header_rule(2, "(free"), "paramItem.pattern"),
    ] {
        let error = rule.parse::<Rules>().unwrap_err();
        assert_eq!((error.rule(), error.field()), (Some("gatewayFlow[0]"), Some(field)));
    }
}

#[test]
fn a_route_and_a_group_of_one_name_each_keep_their_own_rules() {
    let rig = rig("gatewayApi: [{ apiName: a, predicateItems: [{ pattern: /in }] }]
gatewayFlow:
  - { resource: a, resourceMode: 0, count: 3, paramItem: { parseStrategy: 0 } }
  - { resource: a, resourceMode: 1, count: 1 }");
    assert_eq!(
        [Get("/in", "10.0.0.1"), Get("/out", "10.0.0.2")].map(|it| served(&rig, &it)),
        [1, 3]
    );
}

#[test]
fn an_ant_pattern_without_a_wildcard_matches_its_path() {
    let rig = rig("gatewayFlow: [{ resource: api, resourceMode: 1, count: 1 }]
gatewayApi: [{ apiName: api, predicateItems: [{ pattern: /in, matchStrategy: 1 }] }]");
    assert_eq!([Get("/in", ""), Get("/in/1", "")].map(|it| served(&rig, &it)), [1, 5]);
}

#[test]
fn regex_and_default_breakers_stay_open_when_their_lists_change() {
    let touchy = "grade: 2, count: 0, minRequestAmount: 1, timeWindow: 9";
    let lax = "grade: 1, count: 0.9, timeWindow: 1";
    for (kind, target) in
        [("degrade", "resource: '.', regex: true"), ("defaultDegrade", "resource: '*'")]
    {
        let rig = rig(&format!("{kind}: [{{ {target}, {touchy} }}]"));
        rig.enter("a").fail();
        rig.load(&format!("{kind}: [{{ {target}, {lax} }}, {{ {target}, {touchy} }}]"));
        assert_eq!(["a", "b"].map(|name| rig.refusal(name)), [Some(Reason::Degrade), None]);
    }
}

#[test]
fn calls_in_flight_still_count_when_another_rule_on_their_argument_goes() {
    let rule = |count| format!("{{ resource: a, grade: 0, paramIdx: 0, count: {count} }}");
    let rig = rig(&format!("paramFlow: [{}, {}]", rule(5), rule(1)));
    let running = rig.sentinel.prepare("a").args(&[&7]).try_enter().unwrap();
    rig.load(&format!("paramFlow: [{}]", rule(1)));
    assert_eq!(rig.passes_with(&7, 1), 0);
    drop(running);
    assert_eq!(rig.passes_with(&7, 1), 1);
}

#[test]
fn paced_warm_up_with_no_slope_still_limits() {
    let waits = |count| {
        let shaping = "controlBehavior: 3, warmUpPeriodSec: 1, maxQueueingTimeMs: 1000";
        let rig = rig(&format!("flow: [{{ resource: a, count: {count}, {shaping} }}]"));
        [(); 3].map(|()| rig.wait())
    };
    assert_eq!(waits(0), [None; 3]);
    assert_eq!(waits(1), [Some(ms(0)), Some(ms(1_000)), None]);
}

#[test]
fn racing_callers_each_get_a_turn_of_their_own() {
    let pacing = "resource: a, count: 10, controlBehavior: 2, maxQueueingTimeMs: 3950";
    for rules in
        [format!("flow: [{{ {pacing} }}]"), format!("paramFlow: [{{ {pacing}, paramIdx: 0 }}]")]
    {
        let rig = rig(&rules);
        let queue = || -> Vec<Duration> {
            (0..25)
                .flat_map(|_| rig.sentinel.prepare("a").args(&[&7]).admit())
                .map(started)
                .collect()
        };
        let mut waits = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(queue)).map(|thread| thread.join().unwrap()).concat()
        });
        waits.sort();
        assert_eq!(waits, Vec::from_iter((0..40).map(|turn| ms(100 * turn))));
    }
}

#[test]
fn a_call_that_borrows_counts_for_the_resources_other_rules() {
    let rig = rig("flow: [{ resource: a, count: 1, limitApp: web }, { resource: a, count: 3 }]");
    let web = || rig.sentinel.prepare("a").origin("web").prioritized().admit().map(started).ok();
    assert_eq!(web(), Some(ms(0)));
    rig.advance(600);
    assert_eq!(web(), Some(ms(400)));
    assert_eq!(rig.passes("a", 5), 1);
}

#[test]
fn an_exception_item_applies_whatever_its_class() {
    for class in ["int", "long", "java.lang.String"] {
        let item = format!("{{ object: '42', classType: {class}, count: 3 }}");
        let rule = format!("resource: a, paramIdx: 0, count: 1, paramFlowItemList: [{item}]");
        let rig = rig(&format!("paramFlow: [{{ {rule} }}]"));
        let passes =
            [rig.passes_with(&42, 1), rig.passes_with(&42_i64, 1), rig.passes_with(&"42", 5)];
        assert_eq!(passes, [1; 3]);
    }
}

#[test]
fn a_call_that_a_later_rule_refuses_starts_no_period_for_its_key() {
    let rig = rig("paramFlow: [{ resource: a, paramIdx: 0, count: 1 }]
flow: [{ resource: a, count: 0, limitApp: bot }]");
    assert!(rig.sentinel.prepare("a").origin("bot").args(&[&7]).try_enter().is_err());
    rig.advance(900);
    assert_eq!(rig.passes_with(&7, 2), 1);
    rig.advance(200);
    assert_eq!(rig.passes_with(&7, 2), 0);
}

#[test]
fn a_call_that_a_later_rule_refuses_delays_no_batch() {
    let rig = limited("{ rate: 10/s, max_wait: 1s }, { rate: 0/s, origin: bot }");
    assert!(rig.sentinel.prepare("a").origin("bot").admit().is_err());
    assert_eq!(rig.sentinel.prepare("a").batch(5).admit().map(started).ok(), Some(ms(0)));
}
