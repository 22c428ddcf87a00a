CREATE TABLE users (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL CHECK (role IN ('viewer', 'editor')),
    password_hash TEXT NOT NULL
) STRICT;

CREATE TABLE apps (name TEXT PRIMARY KEY) STRICT;

CREATE TABLE versions (
    app TEXT NOT NULL REFERENCES apps,
    number INTEGER NOT NULL,
    author TEXT NOT NULL,
    time_ms INTEGER NOT NULL,
    message TEXT NOT NULL,
    -- Of the policy, not of its text, so that it can be compared with what a node runs.
    digest TEXT NOT NULL,
    text TEXT NOT NULL,
    -- For a canary, the text that promoting it publishes.
    goal TEXT,
    PRIMARY KEY (app, number)
) STRICT;

CREATE TABLE deliveries (
    app TEXT NOT NULL REFERENCES apps,
    -- A digest, because an address may hold a password.
    target TEXT NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (app, target)
) STRICT;

CREATE TABLE apis (
    app TEXT NOT NULL REFERENCES apps,
    name TEXT NOT NULL,
    summary TEXT NOT NULL DEFAULT '',
    -- A JSON list.
    tags TEXT NOT NULL DEFAULT '[]',
    imported INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (app, name)
) STRICT;
