//! Formats, files as people save them, line numbers and bounds.

use sentinel_core::rules::{Format, JavaKind, MAX_DOCUMENT_BYTES, RuleErrorKind, Rules, Syntax};

use crate::{assert_says, entry, one_limit, refused, rules};

const YAML: &str = "\
# 限流
resources:
  - match: 用户
    limits:
      - concurrency: 5

      - rate: 100/s
        key: arg:0
        overrides:
          10.0.0.1: 7
    breaker:
      error_ratio: 0.5
";

const JSON: &str = r#"/* one
two */ {"resources": [ // three
  {"match": "用户",
   "limits": [
     {"concurrency": 5},

     {"rate": "100/s",
      "key": "arg:0",
      "overrides": {
        "10.0.0.1": 7,}},],
   "breaker": {
     "error_ratio": 0.5}}]}
"#;

const TOML: &str = r#"[[resources]]
match = "用户"
[[resources.limits]]
concurrency = 5

[[resources.limits]]
rate = "100/s"
key = "arg:0"
[resources.limits.overrides]
"10.0.0.1" = 7
[resources.breaker]
error_ratio = 0.5
"#;

const SAMPLES: [(&str, Format); 3] =
    [(YAML, Format::Yaml), (JSON, Format::Json), (TOML, Format::Toml)];

fn written_in(format: Format) -> Syntax {
    Syntax { format: Some(format), kind: None }
}

#[test]
fn every_format_gives_the_same_rules_however_it_is_saved() {
    for (text, format) in SAMPLES {
        for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            assert_eq!(Rules::parse(&saved, written_in(format)).unwrap(), rules(YAML));
        }
    }
    assert_eq!(rules(JSON).len(), 3);
}

#[test]
fn errors_name_line_rule_and_field_in_every_format() {
    let faults = [
        ("100/s", "100", 7, "resources[0].limits[1]", "rate"),
        ("100/s", "-1/s", 7, "resources[0].limits[1]", "rate"),
        ("key", "kye", 8, "resources[0].limits[1]", "kye"),
        (" 7", " 7.5", 10, "resources[0].limits[1]", "overrides.10.0.0.1"),
        ("0.5", "5", 12, "resources[0].breaker", "error_ratio"),
    ];
    for (text, format) in SAMPLES {
        for (good, bad, line, rule, field) in faults {
            let error = Rules::parse(&text.replace(good, bad), written_in(format)).unwrap_err();
            let found = (error.line(), error.rule(), error.name(), error.field());
            assert_eq!(found, (Some(line), Some(rule), Some("用户"), Some(field)), "{format}");
        }
    }
}

#[test]
fn a_fault_of_a_whole_rule_points_at_its_first_line() {
    for ((text, format), line) in SAMPLES.into_iter().zip([5, 5, 3]) {
        let error = Rules::parse(&text.replace("concurrency", "burst"), written_in(format));
        assert_eq!(error.unwrap_err().line(), Some(line), "{format}");
    }
}

#[test]
fn an_error_is_one_line_whatever_the_document_holds() {
    let error = refused(&entry(r#"match: "a\nb\e[31m", limits: [{ rate: 5 }]"#));
    assert_eq!(
        error.to_string(),
        "line 1: resources[0].limits[0] (a\\nb\\u{1b}[31m): `rate`: \
         `5` is not a rate: give a count and a period, as in `100/s`"
    );
}

#[test]
fn malformed_text_names_its_line() {
    for text in ["{\n\"flow\": [}", "{\n\"flow\" / []}", "resources:\n\t- match: [a"] {
        let error = refused(text);
        assert_eq!((error.kind(), error.line()), (RuleErrorKind::Syntax, Some(2)), "{error}");
    }
}

#[test]
fn repeated_keys_are_refused() {
    for text in ["resources: []\nresources: []", "{\"flow\": [],\n\"flow\": []}"] {
        assert_says(&refused(text), "duplicate");
        assert_eq!(refused(text).line(), Some(2));
    }
    assert_says(&refused(&one_limit("rate: 1/s, key: ip, overrides: {7: 1, '7': 2}")), "duplicate");
}

#[test]
fn only_an_explicit_empty_list_means_no_rules() {
    for text in ["", " \n", "\u{feff}", "# soon", "// soon\n/* x */", "null", "{}", "---\n", "~"] {
        assert_eq!(refused(text).kind(), RuleErrorKind::Empty, "{text:?}");
    }
    for text in ["resources: []", "[]", r#"{"flow": []}"#, r#"{"system": []}"#] {
        assert!(rules(text).is_empty());
    }
}

#[test]
fn a_half_written_document_is_refused() {
    for (text, line) in [
        ("resources:", 1),
        ("flow:", 1),
        ("system:", 1),
        ("resources:\n  - match: a\n    limits:", 3),
        ("resources:\n  - match: a\n    limits:\n      - rate:", 4),
        ("resources:\n  - match: a\n    limits:\n      - rate: 1/s\n        key:", 5),
        ("resources:\n  - match: a", 2),
    ] {
        assert_eq!(refused(text).line(), Some(line), "{text}");
    }
    for end in 0..JSON.trim_end().len() {
        assert!(JSON.get(..end).is_none_or(|part| part.parse::<Rules>().is_err()));
    }
}

#[test]
fn anchors_share_settings() {
    let shared = "resources: [{match: a, limits: &l [{rate: 1/s}]}, {match: b, limits: *l}]";
    assert_eq!(rules(shared), rules(&shared.replace("*l", "[{rate: 1/s}]")));
}

#[test]
fn formats_and_kinds_parse_from_their_names() {
    assert_eq!(Format::from_path("conf/Rules.YML"), Some(Format::Yaml));
    assert_eq!(Format::from_path("rules.txt"), None);
    for kind in JavaKind::ALL {
        assert_eq!((kind.as_str().parse(), kind.bundle_key().parse()), (Ok(kind), Ok(kind)));
    }
    assert_eq!("GW_API_GROUP".parse(), Ok(JavaKind::GatewayApi));
    assert_says(&"flows".parse::<JavaKind>().unwrap_err(), "did you mean `flow`?");
}

#[test]
fn documents_past_a_bound_are_refused() {
    let many_rules = format!(r#"{{"flow": [{}]}}"#, "{},".repeat(100_001));
    let long_name = format!(r#"{{"flow": [{{"resource": "{}", "count": 1}}]}}"#, "a".repeat(4097));
    let huge_regex = entry("regex: '(.{1000}){1000}', limits: []");
    let (deep, many_maps) = ("[".repeat(100_000), format!("[{}]", r#"{"a":1},"#.repeat(220_001)));
    let long = " ".repeat(MAX_DOCUMENT_BYTES + 1);
    for text in [long, deep, many_maps, many_rules, long_name, huge_regex] {
        let error = refused(&text);
        assert_eq!(error.kind(), RuleErrorKind::TooLarge, "{error}");
    }
}

#[test]
fn sizes_are_checked_before_rules_are_built() {
    let list = |item: &str, count| format!("[{}]", format!("{item},").repeat(count));
    let policy = |entry: &str, count| format!(r#"{{"resources": {}}}"#, list(entry, count));
    let observing = format!(r#"{{"match": "a", "observe": {}}}"#, list(r#""ip""#, 1001));
    for (text, words) in [
        (policy("0", 100_001), "more than 100000 rules"),
        (policy(&observing, 100), "more than 100000 rules"),
        (policy(&format!(r#"{{"limits": {}}}"#, list("{}", 10_000)), 1), "more than 10000 rules"),
        (format!(r#"{{"groups": {{"a": {}}}}}"#, list("0", 100_001)), "more than 100000 paths"),
        (list("0", 1_000_000), "over 1000000 values"),
    ] {
        let error = text.parse::<Rules>().unwrap_err();
        assert_says(&error, words);
        assert_eq!(error.kind(), RuleErrorKind::TooLarge);
    }
    let toml = format!("resources = []\n#{}", " ".repeat(256 << 10));
    assert_says(&Rules::parse(&toml, written_in(Format::Toml)).unwrap_err(), "256 KiB");
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let bomb = format!("a0: &a0 [x]\n{}", String::from_iter((1..12).map(level)));
    assert_eq!(refused(&bomb).kind(), RuleErrorKind::TooLarge, "{}", refused(&bomb));
}

#[test]
fn aliases_may_expand_in_proportion_to_the_text() {
    let limits = format!("[{}]", "{rate: 1/s, key: ip},".repeat(5));
    let entries = String::from_iter((0..1000).map(|n| format!("- {{match: r{n}, limits: *l}}\n")));
    assert_eq!(
        rules(&format!("resources:\n- {{match: a, limits: &l {limits}}}\n{entries}")).len(),
        5005
    );

    let small_bomb = format!("a: &a [{}]\nb: [{}]", "x,".repeat(200), "*a,".repeat(200));
    assert_eq!(refused(&small_bomb).kind(), RuleErrorKind::TooLarge);
}

#[test]
fn a_space_that_only_looks_like_one_is_named() {
    let error = refused("resources:\n  - match:\u{a0}a\n    deny: [bot]\n");
    assert_says(&error, "line 2 has a no-break or full-width space");
}

#[test]
fn marks_that_only_look_right_are_named() {
    assert_says(&refused("{“flow”: []}"), "the line's `“` is not the ASCII mark");
    assert_says(&refused(r#"{"flow": []，"system": []}"#), "`，`");
    assert!(!refused("{ // 甲，乙\n flow").message().contains('，'));
    assert_says(&refused("```yaml\nresources: []\n```"), "Markdown code fence");
}

#[test]
fn toml_times_need_no_quotes() {
    let toml = "time_zone = 'UTC'
        [[resources]]
        match = 'a'
        [[resources.limits]]
        rate = '1/s'
        expires = 2099-01-31T18:00:00+08:00
        schedule = { from = 10:00:00, to = 2099-01-01T11:00:00, scale = 2 }";
    let yaml = one_limit(
        "rate: 1/s, expires: '2099-01-31T18:00:00+08:00', \
         schedule: { from: '10:00:00', to: '2099-01-01T11:00:00', scale: 2 }",
    );
    let read = Rules::parse(toml, written_in(Format::Toml));
    assert_eq!(read.unwrap(), rules(&format!("time_zone: UTC\n{yaml}")));
}
