//! Decisions recorded from Java Sentinel.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{decisions, rules, sentinel, there_and_back};

/// Compares the decisions that `decide` gives for each case's folder with Java's.
fn assert_matches_java(decide: impl Fn(&Path) -> Vec<String>) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance");
    let paths = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<PathBuf> = paths.filter(|path| path.is_dir()).collect();
    assert_eq!(cases.len(), 51);
    let mismatch = |case: &PathBuf| {
        let (ours, javas) = (decide(case), read(case, "expected.txt"));
        assert_eq!(ours.len(), javas.lines().count(), "{}", case.display());
        let mut lines = (1..).zip(ours.iter().zip(javas.lines()));
        let (line, (ours, javas)) = lines.find(|(_, (ours, javas))| ours != javas)?;
        Some(format!("{}:{line}: `{ours}`, not `{javas}`", case.display()))
    };
    let mismatches = Vec::from_iter(cases.iter().filter_map(mismatch));
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

fn read(case: &Path, file: &str) -> String {
    fs::read_to_string(case.join(file)).unwrap()
}

#[test]
fn the_library_decides_as_java_does() {
    assert_matches_java(|case| {
        decisions(&rules(&read(case, "rules.json")), &read(case, "trace.jsonl")).unwrap()
    });
}

#[test]
fn the_command_decides_as_java_does() {
    assert_matches_java(|case| {
        let args = ["simulate", "--rules", "rules.json", "--trace", "trace.jsonl", "--decisions"];
        let output = sentinel().current_dir(case).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().lines().map(Into::into).collect()
    });
}

#[test]
fn conversion_to_a_policy_and_back_keeps_every_decision() {
    for stage in 0..2 {
        assert_matches_java(|case| {
            let converted = there_and_back(&rules(&read(case, "rules.json")));
            decisions(&converted[stage], &read(case, "trace.jsonl")).unwrap()
        });
    }
}
