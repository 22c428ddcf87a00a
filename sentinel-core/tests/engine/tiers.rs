use std::net::IpAddr;
use std::sync::Arc;

use sentinel_core::rules::KeySource;
use sentinel_core::{Caller, Context, Request};

use crate::{Rig, limited, rig};

const TIERED: &str = "
regions: { from: 'header:x-region', ranges: { east: [20.0.0.0/8, '2001:db8::/32'], west: [20.1.0.0/16] } }
resources:
  - match: a
    limits:
      - name: api
        rate: 10/s
        tiers:
          - { region: east, scale: 70% }
          - { origin: partner, rate: 100/s }
          - { attr: { level: gold }, scale: 2 }
          - { ip: 10.0.0.0/8, exempt: true }";

/// A request from an address, with its `x-region`.
struct From<'a>(&'a str, &'a str);

impl Request for From<'_> {
    fn key(&self, _: &KeySource, found: &mut dyn FnMut(&str)) {
        found(self.1);
    }

    fn address(&self) -> Option<IpAddr> {
        self.0.parse().ok()
    }
}

fn served(rig: &Rig, origin: &str, request: &From<'_>) -> usize {
    (0..500).flat_map(|_| rig.sentinel.prepare("a").origin(origin).admit_request(request)).count()
}

#[test]
fn a_caller_is_in_the_first_tier_by_address_then_application_then_region() {
    for (origin, request, expected) in [
        ("partner", From("10.1.2.3", "east"), 500),
        ("partner", From("::ffff:10.1.2.3", ""), 500),
        ("partner", From("20.0.0.1", "east"), 100),
        ("web", From("20.0.0.1", "west"), 7),
        ("web", From("2001:db8::1", ""), 7),
        ("web", From("20.1.0.1", "east"), 10),
        ("web", From("30.0.0.1", "East"), 7),
        ("", From("", ""), 10),
    ] {
        assert_eq!(served(&rig(TIERED), origin, &request), expected, "{origin} {}", request.0);
    }
}

#[test]
fn each_tier_has_its_own_allowance_and_keeps_it_through_a_reload() {
    let rig = rig(TIERED);
    let all =
        || [("partner", ""), ("", "east"), ("", "")].map(|it| served(&rig, it.0, &From("", it.1)));
    assert_eq!(all(), [100, 7, 10]);
    rig.load(&TIERED.replace("tiers:", "tiers:\n          - { origin: new, exempt: true }"));
    assert_eq!(all(), [0, 0, 0]);
    let blocked = rig.sentinel.prepare("a").origin("partner").try_enter().unwrap_err();
    assert_eq!(blocked.rule(), "api for partner");
}

#[test]
fn a_checked_caller_is_tiered_by_its_attributes() {
    for (level, expected) in [("gold", 20), ("tin", 10)] {
        let caller =
            Caller { id: "shop".into(), attributes: [("level".into(), level.into())].into() };
        let rig = rig(TIERED);
        assert_eq!(
            Context::new().with_caller(Arc::new(caller)).run(|| rig.passes("a", 50)),
            expected
        );
    }
}

#[test]
fn a_tier_of_a_keyed_limit_applies_to_each_key() {
    let rig = limited(
        "{ rate: 2/s, key: 'arg:0', overrides: { vip: 4 }, tiers: [{ origin: pro, scale: 3 }] }",
    );
    let passes = |origin, key: &str| {
        (0..50)
            .flat_map(|_| rig.sentinel.prepare("a").origin(origin).args(&[&key]).try_enter())
            .count()
    };
    assert_eq!(
        [passes("", "x"), passes("pro", "x"), passes("pro", "y"), passes("pro", "vip")],
        [2, 6, 6, 12]
    );
}

#[test]
fn combined_thresholds_refuse_only_when_all_are_exceeded() {
    let rig = limited("{ all: [{ rate: 5/s }, { concurrency: 3 }] }");
    let hold =
        |calls| Vec::from_iter((0..calls).flat_map(|_| rig.sentinel.prepare("a").try_enter()));
    assert_eq!(rig.passes("a", 100), 100, "fast but not crowded");
    assert_eq!(hold(100).len(), 3, "the calls beyond the rate were counted");
    rig.advance(1_000);
    let held = hold(100);
    assert_eq!(held.len(), 5, "crowded but not fast");
    drop(held);
    assert_eq!(hold(100).len(), 3, "the slots beyond the limit came back once");
}

#[test]
fn combined_thresholds_can_be_per_key() {
    let rig = limited("{ all: [{ rate: 2/s, key: 'arg:0' }, { rate: 10/s }] }");
    assert_eq!([rig.passes_with(&"greedy", 50), rig.passes_with(&"modest", 50)], [10, 2]);
}
