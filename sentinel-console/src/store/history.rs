//! Traffic by the minute, and gauges by five minutes.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Store;
use crate::error::Result;
use crate::point::Point;

pub(crate) const GAUGE_STEP: i64 = 300;
const TRAFFIC_KEPT: i64 = 7 * 86_400;
const GAUGES_KEPT: i64 = 30 * 86_400;

/// A resource, the start of a minute, and its counts.
pub(crate) type MinuteRow = (String, i64, Point);
/// A gauge, the start of five minutes, and its mean.
pub(crate) type GaugeRow = (String, i64, f64);

impl Store {
    /// A minute that is there already is added to, since a node may report late.
    pub(crate) fn save(&self, app: &str, minutes: &[MinuteRow], gauges: &[GaugeRow]) -> Result {
        self.atomically(|database| {
            let mut add_series =
                database.prepare("INSERT OR IGNORE INTO series VALUES (NULL, ?, ?)")?;
            let mut add_minute = database.prepare(
                "INSERT INTO minutes SELECT id, ?3, ?4, ?5, ?6, ?7, ?8, ?9 FROM series
                 WHERE app = ?1 AND resource = ?2 ON CONFLICT DO UPDATE SET
                 passed = passed + ?4, blocked = blocked + ?5, errors = errors + ?6,
                 ended = ended + ?7, latency_us = latency_us + ?8, p99_us = max(p99_us, ?9)",
            )?;
            for (name, time_s, point) in minutes {
                let Point { passed, blocked, errors, ended, latency_us, p99_us } = point;
                add_series.execute((app, name))?;
                add_minute.execute((
                    app, name, time_s, passed, blocked, errors, ended, latency_us, p99_us,
                ))?;
            }
            let mut add_gauge = database.prepare("REPLACE INTO gauges VALUES (?, ?, ?, ?)")?;
            for (name, time_s, value) in gauges {
                add_gauge.execute((app, name, time_s, value))?;
            }
            Ok(())
        })
    }

    /// The resources that have history.
    pub(crate) fn resources(&self, app: &str) -> Result<Vec<String>> {
        let sql = "SELECT resource FROM series WHERE app = ? AND resource != ''";
        self.rows(sql, [app], |row| row.get(0))
    }

    /// The minutes that had calls, by their start, in order.
    pub(crate) fn minutes(
        &self,
        app: &str,
        name: &str,
        span: Range<i64>,
    ) -> Result<Vec<(i64, Point)>> {
        let sql = "SELECT time_s, passed, blocked, errors, ended, latency_us, p99_us FROM minutes
                   WHERE series = (SELECT id FROM series WHERE app = ? AND resource = ?)
                   AND time_s >= ? AND time_s < ? ORDER BY time_s";
        self.rows(sql, (app, name, span.start, span.end), |row| {
            let (time_s, passed, blocked, errors, ended, latency_us, p99_us) = row.try_into()?;
            Ok((time_s, Point { passed, blocked, errors, ended, latency_us, p99_us }))
        })
    }

    /// Each gauge's readings, by their start, in order.
    pub(crate) fn gauges(
        &self,
        app: &str,
        span: &Range<i64>,
    ) -> Result<BTreeMap<String, Vec<(i64, f64)>>> {
        let next = "SELECT name FROM gauges WHERE app = ? AND name > ? ORDER BY name LIMIT 1";
        let readings = "SELECT time_s, value FROM gauges WHERE app = ? AND name = ?
                        AND time_s >= ? AND time_s < ? ORDER BY time_s";
        let (mut gauges, mut last) = (BTreeMap::new(), String::new());
        // Hops from name to name, so that a short span does not cost a scan of 30 days.
        while let Some(name) = self.rows(next, (app, &last), |row| row.get(0))?.pop() {
            last = name;
            let values = (app, &last, span.start, span.end);
            gauges.insert(last.clone(), self.rows(readings, values, |row| row.try_into())?);
        }
        Ok(gauges)
    }

    /// Drops what is too old, in steps short enough that a publish need not wait.
    pub(crate) fn prune(&self, now_s: i64) -> Result {
        for ids in self.rows("SELECT id FROM series", [], |row| row.get::<_, i64>(0))?.chunks(100) {
            self.atomically(|database| {
                for id in ids {
                    let old = "DELETE FROM minutes WHERE series = ? AND time_s < ?";
                    database.execute(old, (id, now_s - TRAFFIC_KEPT))?;
                    let unused = "DELETE FROM series WHERE id = ?1
                                  AND NOT EXISTS (SELECT 1 FROM minutes WHERE series = ?1)";
                    database.execute(unused, [id])?;
                }
                Ok(())
            })?;
        }
        self.write("DELETE FROM gauges WHERE time_s < ?", [now_s - GAUGES_KEPT])?;
        self.write("DELETE FROM alerts WHERE time_ms < ?", [(now_s - GAUGES_KEPT) * 1000]).map(drop)
    }
}
