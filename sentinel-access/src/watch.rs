//! Follows the document, and the address lists that it imports.

use std::path::Path;
use std::sync::Arc;

use sentinel_datasource::{Error, Sources, Update, watch_with};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::addresses::AddressSet;
use crate::table::Table;
use crate::{Access, BoxError};

/// A running source of the access document. Dropping it stops the reloads.
#[derive(Debug)]
#[must_use = "dropping the handle stops the updates; keep it, as in `let _watch = ...`"]
pub struct Watch {
    document: sentinel_datasource::Watch,
    _lists: JoinSet<()>,
}

impl Watch {
    /// The document's source, which tells its version and its last error.
    pub fn source(&self) -> &sentinel_datasource::Watch {
        &self.document
    }
}

impl Access {
    /// Loads the document from a file or any other source, and again whenever it or a list that
    /// it imports changes. A bad version leaves the last good one in force.
    ///
    /// ```no_run
    /// # async fn run(sentinel: sentinel_core::Sentinel) -> Result<(), sentinel_datasource::Error> {
    /// let access = sentinel_access::Access::new(&sentinel);
    /// let _watch = access.watch("access.yaml").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// A bad address, a missing or refused file, refused credentials, or more than one source.
    pub async fn watch(&self, source: impl Into<Sources>) -> Result<Watch, Error> {
        let loaded = Arc::new(Notify::new());
        let (access, tell) = (self.clone(), loaded.clone());
        let document = watch_with(source.into().single(), move |update| {
            // A file's source is named by its absolute path.
            let file = Some(Path::new(update.source)).filter(|name| name.is_absolute());
            let folder = file.and_then(Path::parent).unwrap_or(Path::new(""));
            // A list that has gone bad must not hold up the revocation of a key.
            let last_good = access.0.table.load_full();
            let table =
                Table::parse(update.text, update.syntax.format, folder, last_good.as_deref());
            let entries = access.install(table?);
            tell.notify_one();
            Ok(entries)
        })
        .await?;
        let mut lists = JoinSet::new();
        lists.spawn(self.clone().follow_lists(loaded));
        Ok(Watch { document, _lists: lists })
    }

    async fn follow_lists(self, loaded: Arc<Notify>) {
        let mut _following = None;
        loop {
            loaded.notified().await;
            let Some(table) = self.0.table.load_full() else { continue };
            // Each was there a moment ago. If one has gone, the others must still be followed.
            let files = Sources::from_iter(table.policy.imports.keys()).optional();
            drop(table);
            let access = self.clone();
            let following = watch_with(files, move |update| access.replace_list(update)).await;
            _following = following
                .inspect_err(|error| tracing::error!(%error, "address lists are not followed"))
                .ok();
        }
    }

    fn replace_list(&self, update: Update<'_>) -> Result<usize, BoxError> {
        let (set, ranges) = AddressSet::parse_list(update.text)?;
        let set = Arc::new(set);
        self.0.table.rcu(|table| {
            let mut table = Table::clone(table.as_ref()?);
            if let Some(&number) = table.policy.imports.get(Path::new(update.source)) {
                table.address_sets[number] = set.clone();
            }
            Some(Arc::new(table))
        });
        Ok(ranges)
    }
}
