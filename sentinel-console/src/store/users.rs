//! Users.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Store, json};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Viewer,
    Editor,
}

#[derive(Serialize)]
pub(crate) struct User {
    name: String,
    role: Role,
}

impl Store {
    pub(crate) fn users(&self) -> Result<Vec<User>> {
        let sql = "SELECT name, json_quote(role) FROM users ORDER BY name";
        self.rows(sql, [], |row| Ok(User { name: row.get(0)?, role: json(row, 1)? }))
    }

    /// A user's role and password hash.
    pub(crate) fn credentials(&self, name: &str) -> Result<Option<(Role, String)>> {
        let sql = "SELECT json_quote(role), password_hash FROM users WHERE name = ?";
        Ok(self.rows(sql, [name], |row| Ok((json(row, 0)?, row.get(1)?)))?.pop())
    }

    pub(crate) fn put_user(&self, name: &str, role: Role, hash: &str) -> Result {
        self.write("REPLACE INTO users VALUES (?, ?, ?)", (name, json!(role).as_str(), hash))?;
        Ok(())
    }

    pub(crate) fn remove_user(&self, name: &str) -> Result {
        match self.write("DELETE FROM users WHERE name = ?", [name])? {
            0 => Err(Error::Missing("user")),
            _ => Ok(()),
        }
    }
}
