//! Reads the operations of an OpenAPI 3 or Swagger 2 document.

use sentinel_core::rules::{Document, ResourcePolicy, Selector, reader};
use serde_json::Value;

use crate::catalogue::tidy;
use crate::error::{Error, Result, require};
use crate::store::Api;

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
const MOST_OPERATIONS: usize = 10_000;

/// The operations, and an entry for each that has `x-sentinel` itself or on its path.
pub(crate) fn read(text: &str) -> Result<(Vec<Api>, Vec<ResourcePolicy>)> {
    let root = Document::new(text, None)?.tree()?;
    let is_openapi = root.get("openapi").or(root.get("swagger")).is_some();
    let paths = root["paths"].as_object().filter(|_| is_openapi);
    let paths = paths.ok_or(Error::invalid("an OpenAPI document has `openapi` and `paths`"))?;
    let (mut apis, mut entries) = (Vec::new(), Vec::new());
    for (path, item) in paths.iter().filter(|(path, _)| path.starts_with('/')) {
        let item = resolve(&root, item)?;
        for (method, operation) in METHODS.iter().filter_map(|&it| Some((it, item.get(it)?))) {
            let name = format!("{} {}{path}", method.to_uppercase(), base_path(&root));
            if let Some(fields) = operation.get("x-sentinel").or(item.get("x-sentinel")) {
                let entry = resolve(&root, fields).and_then(|fields| entry(&name, fields));
                entries.push(
                    entry.map_err(|it| Error::invalid(format!("x-sentinel of {name}: {it}")))?,
                );
            }
            let summary = operation["summary"].as_str().or(operation["operationId"].as_str());
            let summary = summary.unwrap_or_default().chars().take(200).collect();
            let tags =
                tidy(operation["tags"].as_array().into_iter().flatten().filter_map(Value::as_str))?;
            apis.push(Api { name, summary, tags, imported: true });
            require(apis.len() <= MOST_OPERATIONS, "a document has at most 10,000 operations")?;
        }
    }
    Ok((apis, entries))
}

fn entry(name: &str, fields: &Value) -> Result<ResourcePolicy> {
    let fields = fields.as_object().cloned();
    let mut fields =
        fields.ok_or(Error::invalid("expected a map, such as `limits: [{ rate: 5/s }]`"))?;
    fields.insert("match".into(), Selector::escape(name).into());
    Ok(reader::read(&fields.into())?)
}

/// Follows a `$ref` within the document. No other document is ever fetched.
fn resolve<'a>(root: &'a Value, value: &'a Value) -> Result<&'a Value> {
    let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
    let found = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
    found.ok_or_else(|| Error::invalid(format!("`$ref: {reference}` is not in this document")))
}

/// What comes before each path: Swagger's `basePath`, or the path of the first server's URL.
fn base_path(root: &Value) -> String {
    let server = &root["servers"][0];
    let mut url =
        root["basePath"].as_str().or(server["url"].as_str()).unwrap_or_default().to_owned();
    for (name, variable) in server["variables"].as_object().into_iter().flatten() {
        url = url.replace(&format!("{{{name}}}"), variable["default"].as_str().unwrap_or_default());
    }
    let after_scheme = url.split_once("//").map_or(url.as_str(), |(_, rest)| rest);
    after_scheme.find('/').map_or("", |at| after_scheme[at..].trim_end_matches('/')).into()
}
