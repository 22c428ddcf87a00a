//! Reads a document's tree as the types of the model.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::bounds::{MAX_MAPS_PER_ENTRY, MAX_PATHS, check_rule_count};
use super::error::{invalid, unknown};
use super::{Place, Policy, ResourcePolicy, RuleError};

/// Reads a tree as a `T`. An error names the place, and the nearest field to a misspelt one.
pub fn read<T: DeserializeOwned>(tree: &Value) -> Result<T, RuleError> {
    read_part(tree).map_err(|(error, path)| place(error, &path, tree))
}

/// Frees each entry once it is read, and checks sizes first, since the model of a large document
/// takes more memory than its tree.
pub(super) fn policy(mut tree: Value) -> Result<Policy, RuleError> {
    let groups = tree["groups"].as_object().into_iter().flatten();
    if groups.map(|(_, paths)| length(paths)).sum::<usize>() > MAX_PATHS {
        return Err(RuleError::too_large(format!("the groups have more than {MAX_PATHS} paths")));
    }
    let entries = length(&tree["resources"]);
    check_rule_count(entries)?;
    let (mut resources, mut rules) = (Vec::with_capacity(entries), 0);
    for index in 0..entries {
        let entry = entry(&tree["resources"][index]).map_err(|(error, within)| {
            let path = [Segment::Map { key: "resources".into() }, Segment::Seq { index }];
            place(error, &[&path[..], &within].concat(), &tree)
        })?;
        tree["resources"][index].take();
        rules += resources.push_mut(entry).count_rules();
        check_rule_count(rules)?;
    }
    if entries > 0 {
        tree["resources"] = Value::Array(Vec::new());
    }
    Ok(Policy { resources, ..read(&tree)? })
}

/// An error, and the path to it from the part that was read.
type Fault = (RuleError, Vec<Segment>);

fn entry(entry: &Value) -> Result<ResourcePolicy, Fault> {
    if count_maps(entry) > MAX_MAPS_PER_ENTRY {
        let message = format!("holds more than {MAX_MAPS_PER_ENTRY} rules, tiers and other maps");
        return Err((RuleError::too_large(message), Vec::new()));
    }
    read_part(entry)
}

fn read_part<T: DeserializeOwned>(part: &Value) -> Result<T, Fault> {
    // Serde would take a null for an absent field, and so accept a half-written file.
    if let Some(mut path) = path_to_null(part) {
        path.reverse();
        return Err((invalid!("has no value; an empty list is written `[]`"), path));
    }
    serde_path_to_error::deserialize(part).map_err(|error| {
        (reword(&error.inner().to_string()), error.path().iter().cloned().collect())
    })
}

fn length(list: &Value) -> usize {
    list.as_array().map_or(0, Vec::len)
}

fn count_maps(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(count_maps).sum(),
        Value::Object(fields) => 1 + fields.values().map(count_maps).sum::<usize>(),
        _ => 0,
    }
}

/// The path of the first null, innermost segment first.
fn path_to_null(value: &Value) -> Option<Vec<Segment>> {
    let (mut path, segment) = match value {
        Value::Null => return Some(Vec::new()),
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(index, item)| Some((path_to_null(item)?, Segment::Seq { index })))?,
        Value::Object(fields) => (fields.iter())
            .find_map(|(key, it)| Some((path_to_null(it)?, Segment::Map { key: key.clone() })))?,
        _ => return None,
    };
    path.push(segment);
    Some(path)
}

/// Puts serde's stock messages in a rule author's terms.
fn reword(message: &str) -> RuleError {
    let stray =
        message.strip_prefix("unknown field `").and_then(|it| it.rsplit_once("`, expected"));
    match stray {
        Some((field, known)) => unknown("field", field, known.split('`').skip(1).step_by(2)),
        None => {
            invalid!("{}", message.replace("invalid type:", "found").replace("sequence", "list"))
        }
    }
}

/// Splits a path into the rule that it runs through and the field of that rule.
fn place(mut error: RuleError, path: &[Segment], tree: &Value) -> RuleError {
    let key = |at: usize| match path.get(at) {
        Some(Segment::Map { key }) => key.as_str(),
        _ => "",
    };
    let with_index =
        |at: usize| at + usize::from(matches!(path.get(at), Some(Segment::Seq { .. })));
    let rule_len = match (key(0), key(2)) {
        _ if path.len() < 2 => 0,
        ("resources", "limits" | "breaker" | "fallback") if path.len() > 3 => with_index(3),
        ("groups", _) => 2,
        _ => with_index(1),
    };
    let (rule, field) = path.split_at(rule_len);
    if !field.is_empty() {
        error = error.in_field(&spell(field));
    }
    if rule.is_empty() {
        return error;
    }
    let nodes = rule.iter().scan(tree, |node, segment| {
        *node = match segment {
            Segment::Seq { index } => node.get(index)?,
            other => node.get(other.to_string())?,
        };
        Some(*node)
    });
    let labels = ["name", "match", "regex", "group"];
    let names = nodes.filter_map(|node| labels.iter().find_map(|label| node.get(label)?.as_str()));
    error.in_rule(&Place::new(spell(rule)), names.last())
}

fn spell(path: &[Segment]) -> String {
    let parts = path.iter().enumerate().map(|(at, segment)| match segment {
        Segment::Map { key } if at > 0 => format!(".{key}"),
        other => other.to_string(),
    });
    parts.collect()
}
