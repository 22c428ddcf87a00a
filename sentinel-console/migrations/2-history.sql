-- The resource '' is the sum of an app's resources.
CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    app TEXT NOT NULL REFERENCES apps,
    resource TEXT NOT NULL,
    UNIQUE (app, resource)
) STRICT;

-- A series' rows lie together, so a chart reads only its own, however many series there are.
CREATE TABLE minutes (
    series INTEGER NOT NULL,
    time_s INTEGER NOT NULL,
    passed INTEGER NOT NULL,
    blocked INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    latency_us INTEGER NOT NULL,
    p99_us INTEGER NOT NULL,
    PRIMARY KEY (series, time_s)
) STRICT, WITHOUT ROWID;

CREATE TABLE gauges (
    app TEXT NOT NULL,
    name TEXT NOT NULL,
    time_s INTEGER NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (app, name, time_s)
) STRICT, WITHOUT ROWID;
