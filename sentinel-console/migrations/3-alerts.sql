CREATE TABLE alert_rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    app TEXT NOT NULL REFERENCES apps,
    resource TEXT NOT NULL,
    metric TEXT NOT NULL,
    -- NULL if it is learned.
    threshold REAL
) STRICT;

CREATE TABLE alerts (
    id INTEGER PRIMARY KEY,
    app TEXT NOT NULL,
    time_ms INTEGER NOT NULL,
    -- JSON, as the API gives it.
    alert TEXT NOT NULL,
    webhook_error TEXT
) STRICT;

CREATE INDEX alerts_by_app ON alerts (app, time_ms);
