//! Reading, checking and writing rule documents.
#![cfg(all(feature = "yaml", feature = "toml"))]

mod cluster;
mod documents;
mod fallbacks;
mod java;
mod lints;
mod patterns;
mod policy;
mod variants;
mod writing;

use sentinel_core::rules::{Limit, RuleError, Rules};

#[track_caller]
fn rules(text: &str) -> Rules {
    text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
fn refused(text: &str) -> RuleError {
    text.parse::<Rules>().expect_err(text)
}

/// A policy with one entry, given as the fields of a YAML map.
fn entry(fields: &str) -> String {
    format!("resources: [{{ {fields} }}]")
}

/// A policy with one limit on the resource `a`.
fn one_limit(fields: &str) -> String {
    entry(&format!("match: a, limits: [{{ {fields} }}]"))
}

#[track_caller]
fn first_limit(text: &str) -> Limit {
    rules(text).policy().resources[0].limits.as_ref().unwrap()[0].clone()
}

#[track_caller]
fn assert_says(finding: &impl ToString, words: &str) {
    let text = finding.to_string();
    assert!(text.contains(words), "`{words}` is not in: {text}");
}
