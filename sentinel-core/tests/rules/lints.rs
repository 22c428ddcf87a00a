//! Rules that load but conflict or can never act.

use sentinel_core::rules::Document;

use crate::{assert_says, entry, rules};

fn limits(list: &str) -> String {
    entry(&format!("match: a, limits: [{list}]"))
}

#[test]
fn conflicting_and_unreachable_rules_are_found() {
    for (text, words) in [
        (
            limits("{rate: 9/s}, {rate: 5/s}"),
            "limits[0] (a): has no effect: resources[0].limits[1]",
        ),
        (limits("{rate: 5/s}, {rate: 5/s}"), "limits[1] (a): has no effect"),
        (limits("{rate: 5/s}, {rate: 300/min}"), "limits[1] (a): has no effect"),
        (limits("{rate: 5/s}, {rate: 5/min}"), "limits[0] (a): has no effect"),
        (limits("{rate: 5/s}, {rate: 9/s, key: ip}"), "limits[1] (a): has no effect"),
        (limits("{concurrency: 2}, {concurrency: 3, origin: x}"), "has no effect"),
        (limits("{concurrency: 0}, {rate: 5/s, max_wait: 1s}"), "has no effect"),
        (entry("match: a, allow: [x, y], deny: [y]"), "`y` is denied too"),
        (entry("match: a, allow: [x] }, { match: a, allow: [y]"), "on every allow list"),
        (entry("match: a, allow: [x] }, { match: a, allow: []"), "`x` is refused"),
        (entry("match: a, allow: [], limits: [{rate: 5/s, origin: x}]"), "`x` may not call"),
        (entry("match: a, allow: ['*']"), "write `allow: anyone`"),
        (entry("match: a, deny: [x], limits: [{rate: 5/s, origin: x}]"), "`x` may not call"),
        (entry("match: '/a/{id}', limits: [{rate: 5/s, key: 'path:uid'}]"), "no parameter `uid`"),
        (entry("match: a*, deny: [x] }, { match: '*b', deny: [y]"), "both apply"),
        (entry("match: a, deny: [甲，乙]"), "`甲，乙` is one caller's name"),
        ("authority: [{resource: a, limitApp: x、y}]".into(), "`x、y` is one caller's name"),
        (entry("match: “/a”, limits: []"), "curly quotes"),
        (entry("match: '/a?x=1', limits: []"), "without a query"),
        (entry("match: '/a/:id', limits: []"), "written `{name}`"),
        (entry("match: 'GET,POST /a', limits: []"), "is read as one name"),
        (entry("match: a, limits: [{rate: 1/min}], breaker: {error_ratio: 0.5}"), "cannot open"),
        (entry("match: '*', breaker: []") + "\ndefault_breaker: {error_count: 1}", "never applies"),
    ] {
        let found = rules(&text).lint();
        assert_eq!(found.len(), 1, "{text}: {found:?}");
        assert_says(&found[0], words);
    }
}

#[test]
fn rules_that_each_have_an_effect_are_left_alone() {
    for text in [
        limits("{rate: 5/s}, {rate: 299/min}, {concurrency: 9}"),
        limits("{rate: 9/s}, {rate: 5/s, key: ip}, {rate: 5/s, origin: x}"),
        limits("{rate: 5/s}, {rate: 9/s, key: ip, overrides: {a: 0}}"),
        limits("{rate: 5/s}, {rate: 9/s, max_wait: 1s}, {rate: 9/s, warm_up: 9s}"),
        limits("{rate: 5/s}, {rate: 9/s, related: b}"),
        entry("match: '*', limits: [{rate: 1/s}] }, { match: a, limits: [{rate: 9/s}]"),
        entry("match: a, allow: anyone, limits: [{rate: 5/s, origin: x}]"),
        entry("match: /a/*, deny: [x] }, { match: /b/*, deny: [y]"),
        entry("match: GET /*, deny: [x] }, { match: PUT /*, deny: [y]"),
        entry("match: '/a/{*rest}', limits: [{rate: 5/s, key: 'path:rest'}]"),
    ] {
        assert_eq!(rules(&text).lint(), [], "{text}");
    }
}

#[test]
fn findings_can_be_given_their_lines() {
    let text = "resources:\n- match: a\n  limits:\n  - rate: 1/s\n  - rate: 2/s\n";
    let mut found = rules(text).lint();
    Document::new(text, None).unwrap().locate_all(&mut found);
    assert_eq!(found[0].line(), Some(5));
}
