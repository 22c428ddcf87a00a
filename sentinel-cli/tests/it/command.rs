//! The command's output and exit status.

use std::fs::{self, File};
use std::process::Stdio;

use tempfile::TempDir;

use crate::{rules, sentinel};

const FILES: [(&str, &str); 7] = [
    ("good.yaml", "resources:\n- match: a\n  limits: [{ name: slow, rate: 1/s, max_wait: 1s }]\n"),
    ("good.toml", "[[resources]]\nmatch = 'b'\ndeny = ['bot']\n"),
    ("bad.yaml", "resources:\n- match: a\n  limits:\n  - rat: 1/s\n"),
    ("idle.yaml", "resources:\n- match: a\n  limits:\n  - rate: 1/s\n  - rate: 2/s\n"),
    ("daily.yaml", "resources:\n- match: a\n  limits:\n  - rate: 5/day\n"),
    ("flow.json", r#"[{"resource": "a", "count": 5}]"#),
    (
        "calls.jsonl",
        r#"{"t": 0, "resource": "a"}
           {"t": 0, "resource": "a"}
           {"t": 0, "resource": "a"}
           {"t": 0, "resource": "b", "origin": "bot"}"#,
    ),
];

pub(crate) fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    FILES.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// Runs a command line, in which `< FILE` works, and gives its status, output and errors.
fn run(line: &str) -> (i32, String, String) {
    let folder = folder();
    let (args, stdin) = line.split_once(" < ").map_or((line, Stdio::null()), |(args, file)| {
        (args, File::open(folder.path().join(file)).unwrap().into())
    });
    let output =
        sentinel().current_dir(&folder).args(args.split(' ')).stdin(stdin).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn check_points_at_the_line_and_goes_on_to_the_next_file() {
    let (status, out, errors) = run("check bad.yaml good.yaml good.toml");
    assert_eq!((status, &*out), (1, "good.yaml: ok, 1 rule\ngood.toml: ok, 1 rule\n"));
    assert_eq!(
        errors,
        "bad.yaml:4: error: resources[0].limits[0] (a): `rat`: unknown field `rat`; \
         did you mean `rate`?\n  line 4 | - rat: 1/s\n"
    );
}

#[test]
fn lints_fail_a_check_only_if_it_is_strict() {
    let (status, out, errors) = run("check idle.yaml");
    assert_eq!((status, &*out), (0, "idle.yaml: ok, 2 rules, 1 warning\n"));
    assert!(errors.starts_with("idle.yaml:5: warning: resources[0].limits[1] (a): has no effect"));
    assert_eq!(run("check --strict idle.yaml").0, 1);
}

#[test]
fn the_exit_status_tells_bad_input_from_bad_usage() {
    for (line, status) in [
        ("check --type flow - < flow.json", 0),
        ("check --format toml - < good.toml", 0),
        ("check flow.json", 1),
        ("check missing.yaml", 1),
        ("check .", 1),
        ("check -", 1),
        ("simulate --rules bad.yaml --trace calls.jsonl", 1),
        ("simulate --rules good.yaml --trace good.yaml", 1),
        ("check", 2),
        ("check --type flew flow.json", 2),
        ("convert good.yaml", 2),
        ("convert good.yaml --to policy --only flow", 2),
        ("simulate --rules - --trace -", 2),
        ("token-server --rules good.yaml --allow 10.0.0.0/33", 2),
        ("token-server --rules good.yaml --idle-timeout 10", 2),
    ] {
        assert_eq!(run(line).0, status, "{line}");
    }
}

#[test]
fn convert_prints_rules_that_load_and_keeps_notes_apart() {
    let (_, policy, _) = run("convert flow.json --type flow --to policy");
    assert_eq!(rules(&policy), rules("flow: [{ resource: a, count: 5 }]"));

    let (status, array, notes) = run("convert idle.yaml --to java --only flow");
    assert_eq!((status, rules(&format!(r#"{{"flow": {array}}}"#)).len()), (0, 2));
    assert!(notes.starts_with("idle.yaml:4: note: "), "{notes}");
}

#[test]
fn convert_prints_nothing_if_java_cannot_express_a_rule() {
    let (status, out, errors) = run("convert daily.yaml --to java");
    assert_eq!((status, &*out), (1, ""));
    assert!(
        errors.starts_with("daily.yaml:4: error: resources[0].limits[0] (a): `rate`: Java cannot")
    );
}

#[test]
fn simulate_counts_by_resource_and_rule() {
    let table = "  calls   passed   queued  blocked  resource and rule
      3        1        1        1  a
                                 1    slow in good.yaml (flow)
      1        0        0        1  b
                                 1    resources[0] in good.toml (authority)
      4        1        1        2  total
";
    let line = "simulate --rules good.yaml --rules good.toml --trace - < calls.jsonl";
    assert_eq!(run(line), (0, table.into(), String::new()));
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let folder = folder();
    for line in [
        "simulate --rules good.yaml --trace calls.jsonl --decisions",
        "convert good.yaml --to policy",
        "check good.yaml",
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = sentinel().current_dir(&folder).args(line.split(' ')).stdout(closed).output();
        let output = output.unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn an_access_document_is_checked_on_request() {
    let check = |file: &str| {
        let path = format!("{}/../examples/{file}", env!("CARGO_MANIFEST_DIR"));
        sentinel().args(["check", "--access", &path]).output().unwrap().status.code()
    };
    assert_eq!([check("access/app.yaml"), check("rules/app.yaml")], [Some(0), Some(1)]);
}
