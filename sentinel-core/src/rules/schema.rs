//! The JSON Schema of a policy. Maps derive theirs; values with a spelling of their own are here.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use super::{
    Allow, Amount, BaseUrl, Expiry, KeySource, Moment, Network, Origin, PathPattern, Policy, Rate,
    Regex, Selector, Size, Zone,
};

/// The JSON Schema (draft 7) of a policy, for editors. It knows each field and the form of its
/// value, but not which fields go together.
pub fn json_schema() -> String {
    let settings = SchemaSettings::draft07()
        .with_transform(RecursiveTransform(without_null))
        .with_transform(RecursiveTransform(plain_description));
    format!("{:#}\n", settings.into_generator().into_root_schema_for::<Policy>().as_value())
}

/// An optional field can be left out, but not be left without a value.
fn without_null(schema: &mut Schema) {
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|it| it != "null");
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|it| !it.is_null());
    }
    if schema.get("default") == Some(&Value::Null) {
        schema.remove("default");
    }
}

/// Takes rustdoc's links and line breaks out.
fn plain_description(schema: &mut Schema) {
    let Some(Value::String(text)) = schema.get_mut("description") else { return };
    let paragraphs = Vec::from_iter(text.split("\n\n").map(|it| it.replace('\n', " ")));
    *text = paragraphs.join("\n\n").replace("[`", "`").replace("`]", "`");
    while let Some((before, link)) = text.split_once("(crate::") {
        *text = [before, link.split_once(')').map_or("", |(_, after)| after)].concat();
    }
}

/// Gives types the schemas that are written after them.
macro_rules! spelled {
    ($($type:ident: $schema:tt),+ $(,)?) => {$(
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    )+};
}

pub(super) use spelled;

// These stand for the ways in which `spelling` reads plain Rust types.
pub(super) enum Duration {}
pub(super) enum Share {}
pub(super) enum Text {}
pub(super) struct OneOrMany<T>(PhantomData<T>);
pub(super) struct FlagOr<T>(PhantomData<T>);

spelled! {
    Duration: { "type": "string", "pattern": r"^\s*[0-9].*[^0-9.\s]\s*$", "examples": ["250ms", "10s", "5m", "1h"] },
    Share: { "type": ["number", "string"], "minimum": 0, "pattern": r"^[0-9.]+ ?%$", "examples": [0.5, "50%"] },
    Text: { "type": ["string", "integer", "boolean"] },
    Rate: { "type": "string", "pattern": "/| per ", "examples": ["100/s", "60/min", "5/day"] },
    Amount: { "type": ["integer", "string"], "minimum": 0, "examples": [0, "50/day"] },
    Size: { "type": "string", "pattern": "^[0-9._]+ ?([KkMmGg][Ii]?)?[Bb]$", "examples": ["64MiB"] },
    Selector: { "type": ["string", "integer"], "examples": ["/users/{id}", "GET /search", "*"] },
    Regex: { "type": "string" },
    KeySource: {
        "type": "string",
        "pattern": "^(ip|host|origin|(header|query|cookie|path|custom|attr|arg):.+)$",
        "examples": ["ip", "host", "origin", "header:x-user-id", "path:id", "arg:0"],
    },
    Origin: { "type": ["string", "integer"], "examples": ["other"] },
    Allow: { "anyOf": [{ "const": "anyone" }, { "type": "array", "items": { "type": ["string", "integer"] } }] },
    PathPattern: {
        "type": ["string", "object"],
        "properties": { "exact": { "type": "string" }, "regex": { "type": "string" } },
        "additionalProperties": false,
        "minProperties": 1,
        "maxProperties": 1,
    },
    Network: { "type": "string", "examples": ["10.0.0.0/8"] },
    BaseUrl: { "type": "string", "pattern": "^https?://[^@?#]+$" },
    Moment: { "type": "string", "examples": ["10:30", "2030-11-11 00:00", "0 9 * * MON"] },
    Zone: { "type": "string", "examples": ["UTC", "Asia/Shanghai"] },
    Expiry: { "type": "string", "examples": ["2030-01-31T18:00+08:00"] },
}

/// Gives a wrapper of `T` a schema that allows a `T` or one other type.
macro_rules! either {
    ($($wrapper:ident: $other:ty),+) => {$(
        impl<T: JsonSchema> JsonSchema for $wrapper<T> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                format!("{}{}", stringify!($wrapper), T::schema_name()).into()
            }

            fn json_schema(all: &mut SchemaGenerator) -> Schema {
                let choices = [all.subschema_for::<T>(), all.subschema_for::<$other>()];
                schemars::json_schema!({ "anyOf": choices })
            }
        }
    )+};
}

either!(OneOrMany: Vec<T>, FlagOr: bool);
