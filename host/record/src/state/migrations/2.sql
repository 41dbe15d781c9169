CREATE TABLE tokens (
    id        TEXT PRIMARY KEY,
    digest    TEXT NOT NULL UNIQUE, -- SHA-256, in hex
    actor     TEXT NOT NULL,
    label     TEXT NOT NULL,
    created   INTEGER NOT NULL,     -- seconds since 1970, as below
    last_used INTEGER,
    revoked   INTEGER
) STRICT;

-- A row is open until it has a reason for its rejection. An approved one is deleted.
CREATE TABLE type_proposals (
    notebook   TEXT NOT NULL,
    name       TEXT NOT NULL, -- in lower case
    author     TEXT NOT NULL,
    definition TEXT NOT NULL, -- JSON
    rationale  TEXT NOT NULL,
    rejection  TEXT,
    PRIMARY KEY (notebook, name)
) STRICT;

CREATE TABLE threads (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    path    TEXT NOT NULL,
    quote   TEXT NOT NULL,
    is_open INTEGER NOT NULL DEFAULT 1
) STRICT;

CREATE TABLE comments (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    parent INTEGER,
    author TEXT NOT NULL,
    at     INTEGER NOT NULL,
    body   TEXT NOT NULL
) STRICT;
CREATE INDEX comments_by_thread ON comments (thread);
