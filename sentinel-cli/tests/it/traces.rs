//! Reading traces and replaying what they say.

use crate::{decisions, rules};

const ONE_A_SECOND: &str = "resources: [{ match: 用户, limits: [{ rate: 1/s }] }]";

#[test]
fn a_trace_reads_the_same_however_it_is_saved() {
    let trace = "\u{feff}{\"t\": \"1000\", \"resource\": \"用户\", \"error\": \"FALSE\"}\r\n\r\n  \r\n\
        {\"t\": 1999.5, \"resource\": \"\\u7528\\u6237\", \"origin\": null}\r\n\
        {\"t\": 2e3, \"resource\": \"用户\", \"count\": 1.0}";
    assert_eq!(decisions(&rules(ONE_A_SECOND), trace).unwrap(), ["pass", "block flow", "pass"]);
}

#[test]
fn a_bad_line_is_named_with_its_cause() {
    for (line, words) in [
        (r#"{"resource": "a"}"#, "`t` is missing"),
        (r#"{"t": 9}"#, "`resource` is missing"),
        (r#"{"t": 4, "resource": "a"}"#, "`t` is 1ms before"),
        (r#"{"t": 1700000000000000, "resource": "a"}"#, "`t` is too large for milliseconds"),
        (r#"{"t": "NaN", "resource": "a"}"#, "`t` must be a number"),
        (r#"{"t": 9, "resource": "a", "rt": -1}"#, "`rt` must be a number"),
        (r#"{"t": 9, "resource": "a", "count": 1.5}"#, "`count` must be a whole number"),
        (r#"{"t": 9, "resource": "a", "args": 7}"#, "`args` must be a list"),
        (r#"{"t": 9, "resource": "a", "orign": "x"}"#, "unknown field `orign`"),
        (r#"{"t": 9, "resource": "a", "keys": {"ipp": 1}}"#, "did you mean `ip`?"),
        (r#"{"t": 9, "reso"#, "one whole JSON object on each line"),
        ("{\"t\": 9}\r{\"t\": 9}", "is not one JSON object: trailing characters at column 10"),
        (&" ".repeat(2 << 20), "longer than 1 MiB"),
    ] {
        let trace = format!("{{\"t\": 5, \"resource\": \"a\"}}\n\n{line}\n");
        let error = decisions(&rules(ONE_A_SECOND), &trace).unwrap_err();
        assert!(error.line() == 3 && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_queued_call_holds_its_slot_until_it_has_waited_and_run() {
    let rules = rules(
        "resources: [{ match: a, limits: [{ rate: 10/s, max_wait: 1s }, { concurrency: 1 }] }]",
    );
    let call = |(t, rt)| format!("{{\"t\": {t}, \"resource\": \"a\", \"rt\": {rt}}}\n");
    let trace = String::from_iter([(0, 0), (0, 200), (299, 0), (300, 0)].map(call));
    assert_eq!(decisions(&rules, &trace).unwrap(), ["pass", "wait 100", "block flow", "pass"]);
}

#[test]
fn requests_give_methods_paths_and_keys() {
    let rules = rules(
        "
resources:
  - { match: POST /a, limits: [{ rate: 1/min, key: ip }] }
  - { group: old, limits: [{ rate: 0/s }] }
groups: { old: [/v1] }",
    );
    let call = |(method, path, ip)| {
        format!(
            r#"{{"t":0,"resource":"/a","method":"{method}","path":"{path}","keys":{{"ip":"{ip}"}}}}"#
        )
    };
    let calls = [
        ("post", "/a", "2001:db8::1"),
        ("POST", "/a", "2001:DB8::2"),
        ("GET", "/a", "2001:db8::1"),
        ("POST", "/a", "10.0.0.1"),
        ("GET", "/v1?x=1", "10.0.0.1"),
    ];
    let decided = decisions(&rules, &calls.map(call).join("\n")).unwrap();
    assert_eq!(decided, ["pass", "block paramFlow", "pass", "pass", "block flow"]);
}

#[test]
fn allowing_anyone_lifts_a_wider_list() {
    let rules = rules("resources: [{ match: '*', allow: [web] }, { match: open, allow: anyone }]");
    let trace = "{\"t\": 0, \"resource\": \"open\"}\n{\"t\": 0, \"resource\": \"shut\"}";
    assert_eq!(decisions(&rules, trace).unwrap(), ["pass", "block authority"]);
}

#[test]
fn a_trace_can_tell_kinds_of_failure_and_attributes_and_is_cut_at_the_timeout() {
    let rules = rules(
        "resources:
  - { match: a, breaker: { error_count: 1, min_calls: 1, errors: [timeout, connection], timeout: 1s } }
  - { match: b, limits: [{ rate: 0/s, tiers: [{ attr: { level: gold }, exempt: true }] }] }",
    );
    let trace = r#"{"t": 0, "resource": "a", "error": true}
{"t": 0, "resource": "a", "error": "connection"}
{"t": 0, "resource": "a", "rt": 9000}
{"t": 1000, "resource": "a"}
{"t": 1000, "resource": "b", "keys": {"attr:level": "gold"}}
{"t": 1000, "resource": "b"}"#;
    let expected = ["pass", "pass", "pass", "block degrade", "pass", "block flow"];
    assert_eq!(decisions(&rules, trace).unwrap(), expected);
}

#[test]
fn the_summary_shows_dry_runs_and_canaries() {
    let limit = "name: new, rate: 1/s, dry_run: true, canary: { share: 100%, key: ip }";
    let rules = rules(&format!("resources: [{{ match: a, limits: [{{ {limit} }}] }}]"));
    let mut simulator = sentinel_cli::Simulator::new([("rules".into(), rules)]);
    let calls = "{\"t\": 0, \"resource\": \"a\", \"rt\": 8, \"error\": true}\n".repeat(3);
    let mut trace = sentinel_cli::Trace::new(calls.as_bytes());
    while simulator.step(&mut trace).unwrap().is_some() {}
    let summary = simulator.finish().to_string();
    assert!(summary.contains("new (dry run): would block 2"), "{summary}");
    assert!(
        summary.contains("new (canary): 3 calls, 3 failed, mean 8.0 ms; the rest: 0"),
        "{summary}"
    );
}

#[test]
fn the_summary_shows_what_falls_back_and_to_what() {
    let rules = rules(
        "resources: [{ match: a, deny: [bot], limits: [{ rate: 3/s }],
                       breaker: { error_count: 9, timeout: 1s },
                       fallback: [{ when: failing, cached: {} }, { message: Sorry }] }]",
    );
    let calls = ["error\": true", "rt\": 2000", "rt\": 1", "rt\": 1", "origin\": \"bot\""]
        .map(|field| format!("{{\"t\": 0, \"resource\": \"a\", \"{field}}}\n"))
        .concat();
    let mut simulator = sentinel_cli::Simulator::new([("rules".into(), rules)]);
    let mut trace = sentinel_cli::Trace::new(calls.as_bytes());
    while simulator.step(&mut trace).unwrap().is_some() {}
    let summary = simulator.finish().to_string();
    assert!(summary.contains("fallback for 1 blocked: message\n"), "{summary}");
    assert!(summary.contains("fallback for 2 failing: cached, then message\n"), "{summary}");
}
