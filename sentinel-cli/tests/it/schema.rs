//! The JSON Schema of policies.

use sentinel_core::rules::{Document, Rules};
use serde_json::Value;

use crate::manual::yaml_blocks;
use crate::{rules, sentinel};

fn committed() -> Value {
    serde_json::from_str(include_str!("../../../docs/policy.schema.json")).unwrap()
}

fn validator() -> impl Fn(&Value) -> Result<(), String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:policy", committed()).unwrap();
    let policy = compiler.compile("urn:policy", &mut schemas).unwrap();
    move |value| schemas.validate(value, policy).map_err(|error| format!("{error:#}"))
}

fn tree(yaml: &str) -> Value {
    Document::new(yaml, None).unwrap().tree().unwrap()
}

#[test]
fn the_committed_schema_is_what_the_command_prints() {
    let printed: Value =
        serde_json::from_slice(&sentinel().arg("schema").output().unwrap().stdout).unwrap();
    assert!(printed == committed(), "run `sentinel schema > docs/policy.schema.json`");
}

#[test]
fn it_accepts_the_manuals_policies_as_written_and_as_converted() {
    let validate = validator();
    for (page, block) in yaml_blocks() {
        for policy in [tree(&block), serde_json::to_value(rules(&block).policy()).unwrap()] {
            validate(&policy)
                .unwrap_or_else(|error| panic!("{}: {error}\n{block}", page.display()));
        }
    }
}

#[test]
fn it_refuses_unknown_fields_and_wrong_values_as_loading_does() {
    let validate = validator();
    let entries = [
        "limit: []",
        "limits: [{ rat: 1/s }]",
        "limits: [{ rate: 100 }]",
        "limits: [{ rate: null }]",
        "limits: [{ concurrency: -1 }]",
        "limits: [{ rate: 1/s, key: user }]",
        "limits: [{ rate: 1/s, algorithm: gcra }]",
        "limits: [{ rate: 1/s, cluster: { ids: 1 } }]",
        "limits: [{ rate: 1/s, key: ip, only: { suffix: a } }]",
        "breaker: { error_ratio: half }",
        "breaker: [{ error_count: 1, window: '10' }]",
        "fallback: { cached: { maxage: 1h } }",
        "fallback: { backup: {} }",
    ];
    let entries = entries.map(|fields| format!("resources: [{{ match: a, {fields} }}]"));
    for text in entries.iter().map(String::as_str).chain(["resource: []"]) {
        assert!(text.parse::<Rules>().is_err() && validate(&tree(text)).is_err(), "{text}");
    }
}
