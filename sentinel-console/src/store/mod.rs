//! The SQLite database: opening it, and migrating its schema.

mod alerts;
mod apis;
mod history;
mod users;
mod versions;

use std::fs::{self, File};
use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{Connection, Params, Row};

pub(crate) use self::apis::Api;
pub(crate) use self::history::{GAUGE_STEP, GaugeRow, MinuteRow};
pub(crate) use self::users::Role;
pub(crate) use self::versions::Version;
use crate::error::{Error, Result};

/// `PRAGMA user_version` counts those that have run. Add to the end, and never edit one.
const MIGRATIONS: [&str; 3] = [
    include_str!("../../migrations/1-rules.sql"),
    include_str!("../../migrations/2-history.sql"),
    include_str!("../../migrations/3-alerts.sql"),
];

pub(crate) struct Store {
    writer: Mutex<Connection>,
    /// With a write-ahead log, a page need not wait while history is saved.
    reader: Mutex<Connection>,
    _lock: File,
}

impl Store {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock().map_err(|_| Error::Conflict("another console is using it".into()))?;

        let path = folder.join("console.db");
        let mut writer = Connection::open(&path)?;
        // It holds password hashes. Its log gets the same permissions.
        #[cfg(unix)]
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        // FULL puts each commit on the disk before it is acknowledged.
        writer.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
        )?;
        migrate(&mut writer)?;
        let reader = Connection::open(&path)?;
        Ok(Self { writer: Mutex::new(writer), reader: Mutex::new(reader), _lock: lock })
    }

    pub(crate) fn apps(&self) -> Result<Vec<String>> {
        self.rows("SELECT name FROM apps", [], |row| row.get(0))
    }

    pub(crate) fn add_app(&self, name: &str) -> Result {
        self.write("INSERT OR IGNORE INTO apps VALUES (?)", [name]).map(drop)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let reader = self.reader.lock();
        let mut statement = reader.prepare(sql)?;
        Ok(statement.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    /// Gives the number of rows changed.
    fn write(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.writer.lock().execute(sql, params)?)
    }

    fn atomically<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        let transaction = writer.transaction()?;
        let done = work(&transaction)?;
        transaction.commit()?;
        Ok(done)
    }
}

fn migrate(database: &mut Connection) -> Result {
    let done: u32 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let known = MIGRATIONS.len();
    if done as usize > known {
        let cause = format!("its schema is version {done}, and this console knows up to {known}");
        return Err(Error::Conflict(cause));
    }
    for (version, migration) in (1..).zip(MIGRATIONS).skip(done as usize) {
        let transaction = database.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Reads a column of JSON text.
fn json<T: serde::de::DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(&row.get::<_, String>(column)?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}
