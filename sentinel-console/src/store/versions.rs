//! The published versions of each app's rules. They are only ever added to.

use rusqlite::Row;
use serde::Serialize;

use super::Store;
use crate::error::{Error, Result};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Version {
    pub(crate) number: i64,
    pub(crate) author: String,
    pub(crate) time_ms: i64,
    pub(crate) message: String,
    pub(crate) canary: bool,
}

/// A version with its rules.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Published {
    #[serde(flatten)]
    pub(crate) version: Version,
    pub(crate) text: String,
    /// For a canary, the text that promoting it publishes.
    pub(crate) goal: Option<String>,
}

const COLUMNS: &str = "number, author, time_ms, message, goal IS NOT NULL";

fn version(row: &Row<'_>) -> rusqlite::Result<Version> {
    let (number, author, time_ms) = (row.get(0)?, row.get(1)?, row.get(2)?);
    Ok(Version { number, author, time_ms, message: row.get(3)?, canary: row.get(4)? })
}

impl Store {
    /// Up to `count` versions below `before`, from the newest.
    pub(crate) fn versions(&self, app: &str, before: i64, count: i64) -> Result<Vec<Version>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM versions WHERE app = ? AND number < ?
             ORDER BY number DESC LIMIT ?"
        );
        self.rows(&sql, (app, before, count), version)
    }

    pub(crate) fn latest(&self, app: &str) -> Result<Option<Version>> {
        Ok(self.versions(app, i64::MAX, 1)?.pop())
    }

    pub(crate) fn published(&self, app: &str, number: i64) -> Result<Published> {
        let sql =
            format!("SELECT {COLUMNS}, text, goal FROM versions WHERE app = ? AND number = ?");
        let mut found = self.rows(&sql, (app, number), |row| {
            Ok(Published { version: version(row)?, text: row.get(5)?, goal: row.get(6)? })
        })?;
        found.pop().ok_or(Error::Missing("version"))
    }

    /// The newest version whose policy has one of these digests.
    pub(crate) fn version_with(&self, app: &str, digests: &[String]) -> Result<Option<i64>> {
        let sql = "SELECT number FROM versions WHERE app = ?
                   AND digest IN (SELECT value FROM json_each(?)) ORDER BY number DESC LIMIT 1";
        let digests = serde_json::json!(digests).to_string();
        Ok(self.rows(sql, (app, digests), |row| row.get(0))?.pop())
    }

    /// Adds a version, unless someone else has taken its number. Says whether it did.
    pub(crate) fn add_version(
        &self,
        app: &str,
        version: &Version,
        digest: &str,
        text: &str,
        goal: Option<&str>,
    ) -> Result<bool> {
        let Version { number, author, time_ms, message, .. } = version;
        let sql = "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
        Ok(self.write(sql, (app, number, author, time_ms, message, digest, text, goal))? == 1)
    }

    pub(crate) fn delivered(&self, app: &str, target: &str) -> Result<Option<i64>> {
        let sql = "SELECT version FROM deliveries WHERE app = ? AND target = ?";
        Ok(self.rows(sql, (app, target), |row| row.get(0))?.pop())
    }

    pub(crate) fn set_delivered(&self, app: &str, target: &str, version: i64) -> Result {
        self.write("REPLACE INTO deliveries VALUES (?, ?, ?)", (app, target, version)).map(drop)
    }
}
