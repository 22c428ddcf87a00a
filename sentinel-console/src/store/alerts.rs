//! Alert rules, and the alerts that they have sent.

use serde_json::{Value, json};

use super::{Store, json};
use crate::alerts::{Alert, AlertRule};
use crate::error::{Error, Result};

impl Store {
    pub(crate) fn alert_rules(&self, app: &str) -> Result<Vec<AlertRule>> {
        let sql =
            "SELECT id, resource, json_quote(metric), threshold FROM alert_rules WHERE app = ?";
        self.rows(sql, [app], |row| {
            let (id, resource) = (row.get(0)?, row.get(1)?);
            Ok(AlertRule { id, resource, metric: json(row, 2)?, threshold: row.get(3)? })
        })
    }

    pub(crate) fn add_alert_rule(&self, app: &str, rule: &AlertRule) -> Result<i64> {
        let sql = "INSERT INTO alert_rules VALUES (NULL, ?, ?, ?, ?) RETURNING id";
        let metric = json!(rule.metric);
        let values = (app, &rule.resource, metric.as_str(), rule.threshold);
        self.atomically(|database| Ok(database.query_row(sql, values, |row| row.get(0))?))
    }

    pub(crate) fn remove_alert_rule(&self, app: &str, id: i64) -> Result {
        match self.write("DELETE FROM alert_rules WHERE app = ? AND id = ?", (app, id))? {
            0 => Err(Error::Missing("alert rule")),
            _ => Ok(()),
        }
    }

    /// The newest 100.
    pub(crate) fn alerts(&self, app: &str) -> Result<Vec<Value>> {
        let sql = "SELECT json_set(alert, '$.id', id, '$.webhook_error', webhook_error) FROM alerts
                   WHERE app = ? ORDER BY time_ms DESC, id DESC LIMIT 100";
        self.rows(sql, [app], |row| json(row, 0))
    }

    pub(crate) fn add_alert(&self, alert: &Alert) -> Result<i64> {
        let sql = "INSERT INTO alerts VALUES (NULL, ?, ?, ?, NULL) RETURNING id";
        let values = (&alert.app, alert.time_ms, json!(alert).to_string());
        self.atomically(|database| Ok(database.query_row(sql, values, |row| row.get(0))?))
    }

    pub(crate) fn set_webhook_error(&self, id: i64, error: &str) -> Result {
        self.write("UPDATE alerts SET webhook_error = ? WHERE id = ?", (error, id)).map(drop)
    }
}
