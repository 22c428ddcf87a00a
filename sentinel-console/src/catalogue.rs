//! An app's APIs: those that have had calls, and those that were imported.

use std::collections::{BTreeSet, HashSet};

use crate::console::Parts;
use crate::error::{Result, require};
use crate::rules::resource_of;
use crate::store::Api;

/// By resource. One that has imported operations is listed as those.
pub(crate) fn list(console: &Parts, app: &str) -> Result<Vec<Api>> {
    let mut called = BTreeSet::from_iter(console.store.resources(app)?);
    called.extend(console.fleet.app(app)?.lock().traffic.names().map(String::from));
    let mut apis = console.store.apis(app)?;
    let described: HashSet<_> = apis.iter().map(|api| resource_of(&api.name)).collect();
    called.retain(|name| !described.contains(name.as_str()));
    apis.extend(called.into_iter().map(|name| Api { name, ..Api::default() }));
    apis.sort_by_cached_key(|api| (resource_of(&api.name).to_owned(), api.name.clone()));
    Ok(apis)
}

/// Trims and sorts tags, and drops blank and repeated ones.
pub(crate) fn tidy<'a>(tags: impl IntoIterator<Item = &'a str>) -> Result<Vec<String>> {
    let tags: BTreeSet<_> = tags.into_iter().map(str::trim).filter(|it| !it.is_empty()).collect();
    let fits = tags.len() <= 32 && tags.iter().all(|tag| tag.chars().count() <= 100);
    require(fits, "an API has at most 32 tags of 100 characters")?;
    Ok(tags.into_iter().map(String::from).collect())
}
