//! What people and OpenAPI documents have said about APIs.

use serde::Serialize;
use serde_json::json;

use super::{Store, json};
use crate::error::Result;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Api {
    /// A resource, after a method if it is one operation of it.
    pub(crate) name: String,
    pub(crate) summary: String,
    pub(crate) tags: Vec<String>,
    pub(crate) imported: bool,
}

impl Store {
    pub(crate) fn apis(&self, app: &str) -> Result<Vec<Api>> {
        self.rows("SELECT name, summary, tags, imported FROM apis WHERE app = ?", [app], |row| {
            let (name, summary) = (row.get(0)?, row.get(1)?);
            Ok(Api { name, summary, tags: json(row, 2)?, imported: row.get(3)? })
        })
    }

    /// Adds or updates operations. They keep the tags that they have.
    pub(crate) fn import_apis(&self, app: &str, apis: &[Api]) -> Result {
        self.atomically(|database| {
            let mut import = database.prepare(
                "INSERT INTO apis VALUES (?1, ?2, ?3, ?4, 1) ON CONFLICT DO UPDATE SET
                 summary = ?3, imported = 1, tags = (SELECT json_group_array(value) FROM
                     (SELECT value FROM json_each(apis.tags) UNION SELECT value FROM json_each(?4)))",
            )?;
            for api in apis {
                import.execute((app, &api.name, &api.summary, json!(api.tags).to_string()))?;
            }
            Ok(())
        })
    }

    pub(crate) fn set_tags(&self, app: &str, name: &str, tags: &[String]) -> Result {
        let sql = "INSERT INTO apis (app, name, tags) VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET tags = ?3";
        self.write(sql, (app, name, json!(tags).to_string())).map(drop)
    }
}
