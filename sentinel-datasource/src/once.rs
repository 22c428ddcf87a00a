//! Single reads and writes, for tools that edit rules.

use std::sync::Arc;

use sentinel_core::rules::Rules;

use crate::{Document, Error, Sources, disk::blocking};

/// Reads a source's document once, without parsing it.
pub async fn fetch(source: impl Into<Sources>) -> Result<Document, Error> {
    let mut feed = source.into().into_single()?;
    feed.source.fetch().await.map_err(|error| error.of_source(&feed.name))
}

/// Replaces the document in a file, in Nacos or in Apollo. Text that apps would refuse is not
/// written. The last writer wins.
///
/// ```no_run
/// # async fn run() -> Result<(), sentinel_datasource::Error> {
/// let rules = r#"[{"resource": "/hello", "count": 5}]"#;
/// sentinel_datasource::publish("flow.json#type=flow", rules).await?;
/// # Ok(()) }
/// ```
pub async fn publish(target: impl Into<Sources>, text: &str) -> Result<(), Error> {
    let mut feed = target.into().into_single()?;
    let (shared, syntax) = (Arc::<str>::from(text), feed.syntax);
    let published = async {
        blocking(move || Ok(Rules::parse(&shared, syntax).map(drop)?)).await?;
        feed.source.store(text).await
    };
    published.await.map_err(|error| error.of_source(&feed.name))
}

/// Replaces a document that is not rules, such as one that [`watch_with`](crate::watch_with)
/// follows. Checking the text is up to the caller.
pub async fn publish_unchecked(target: impl Into<Sources>, text: &str) -> Result<(), Error> {
    let mut feed = target.into().into_single()?;
    feed.source.store(text).await.map_err(|error| error.of_source(&feed.name))
}
