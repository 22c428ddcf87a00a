//! Which fallbacks a call has, and what they keep through reloads.

use std::sync::Arc;

use sentinel_core::Request;
use sentinel_core::rules::KeySource;

use crate::{Rig, rig};

struct Method(&'static str);

impl Request for Method {
    fn key(&self, _: &KeySource, _: &mut dyn FnMut(&str)) {}

    fn method(&self) -> Option<&str> {
        Some(self.0)
    }
}

fn handlers(rig: &Rig, method: &'static str, resource: &str) -> Vec<String> {
    let fallbacks = rig.sentinel.prepare(resource).fallback(Some(&Method(method)));
    fallbacks.iter().filter_map(|it| it.handler.clone()).collect()
}

#[test]
fn the_most_specific_match_wins_and_expressions_come_after_it() {
    let rig = rig("resources: [{ regex: '/a.*', fallback: { handler: regex } },
                               { match: '/*', fallback: { handler: wide } },
                               { match: GET /a, fallback: [{ handler: one }, { handler: two }] },
                               { match: /b, fallback: [] },
                               { match: /c, limits: [] }]");
    assert_eq!(handlers(&rig, "GET", "/a"), ["one", "two", "regex"]);
    assert_eq!(handlers(&rig, "POST", "/a"), ["wide", "regex"]);
    assert!(handlers(&rig, "GET", "/b").is_empty());
    assert_eq!(handlers(&rig, "GET", "/c"), ["wide"]);
}

#[test]
fn the_flag_follows_the_rules() {
    let rig = rig("resources: [{ match: a, fallback: [], breaker: { error_count: 1 } }]");
    assert!(!rig.sentinel.has_timeouts_or_fallbacks());
    for rules in [
        "resources: [{ match: a, fallback: { message: Sorry } }]",
        "default_breaker: { error_count: 1, timeout: 1s }",
    ] {
        rig.load(rules);
        assert!(rig.sentinel.has_timeouts_or_fallbacks());
    }
}

#[test]
fn kept_state_lasts_until_privacy_changes_or_the_rule_goes() {
    let rig = rig("resources: []");
    let kept = |fallback: &str| {
        rig.load(&format!("resources: [{{ match: a, fallback: {{ {fallback} }} }}]"));
        let fallbacks = rig.sentinel.prepare("a").fallback(None);
        Arc::downgrade(fallbacks[0].kept(|| Arc::new(())).unwrap())
    };
    let first = kept("cached: {}");
    assert!(first.ptr_eq(&kept("cached: { max_age: 5m }, message: Sorry")));
    let second = kept("cached: { credentials: x-token }");
    assert_eq!((first.strong_count(), second.strong_count()), (0, 1));
    rig.load("resources: []");
    assert_eq!(second.strong_count(), 0);
}
