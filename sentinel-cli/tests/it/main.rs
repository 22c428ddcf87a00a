//! The simulator and the `sentinel` command, as users run them.

mod command;
mod conformance;
mod keygen;
mod manual;
mod round_trip;
mod schema;
mod traces;

use std::process::Command;

use sentinel_cli::{Simulator, Trace, TraceError};
use sentinel_core::rules::Rules;

fn sentinel() -> Command {
    Command::new(env!("CARGO_BIN_EXE_sentinel"))
}

#[track_caller]
fn rules(text: &str) -> Rules {
    text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn decisions(rules: &Rules, trace: &str) -> Result<Vec<String>, TraceError> {
    let mut simulator = Simulator::new([("rules".into(), rules.clone())]);
    let mut trace = Trace::new(trace.as_bytes());
    let steps = std::iter::from_fn(|| simulator.step(&mut trace).transpose());
    steps.map(|decision| Ok(decision?.to_string())).collect()
}

/// The rules after being written as a policy, and after that is written as Java's JSON.
fn there_and_back(java: &Rules) -> [Rules; 2] {
    let policy = rules(&java.to_yaml());
    let back = rules(&policy.to_java().unwrap().json());
    [policy, back]
}
