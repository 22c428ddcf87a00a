//! The small documents: a cluster map and a namespace set.

use sentinel_core::rules::{Document, Format};
use sentinel_datasource::Refusal;
use serde::de::DeserializeOwned;

const MAX_BYTES: usize = 1 << 20;

/// Takes comments and trailing commas as rules do. Unlike rules it takes nulls, which Java writes.
pub(crate) fn read<T: DeserializeOwned>(text: &str) -> Result<T, Refusal> {
    if text.len() > MAX_BYTES {
        return Err("the document is larger than 1 MiB".into());
    }
    Ok(serde_json::from_value(Document::new(text, Some(Format::Json))?.tree()?)?)
}
