//! Reads a document's tree as a policy.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::error::{invalid, unknown};
use super::{Place, RuleError};

/// Reads a tree as a `T`. An error names the place, and the nearest field to a misspelt one.
pub fn read<T: DeserializeOwned>(tree: &Value) -> Result<T, RuleError> {
    // Serde would take a null for an absent field, and so accept a half-written file.
    if let Some(mut path) = path_to_null(tree) {
        path.reverse();
        return Err(place(invalid!("has no value; an empty list is written `[]`"), &path, tree));
    }
    serde_path_to_error::deserialize(tree).map_err(|error| {
        let path = Vec::from_iter(error.path().iter().cloned());
        place(reword(&error.inner().to_string()), &path, tree)
    })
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
