-- The inbox and the outbox: a message and its reply share a row, so one can't be stored without the other.
CREATE TABLE messages (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    source     TEXT NOT NULL,    -- a connector's name, or 'schedule'
    key        TEXT NOT NULL,    -- the source's own id for it
    lane       TEXT NOT NULL,    -- messages with the same one are taken in order
    at         INTEGER NOT NULL, -- seconds since 1970, as below
    letter     TEXT,             -- JSON, until it is done with
    starts     INTEGER NOT NULL DEFAULT 0,
    has_acted  INTEGER NOT NULL DEFAULT 0,
    reply      TEXT,             -- JSON, until it is done with
    parts_sent INTEGER NOT NULL DEFAULT 0,
    UNIQUE (source, key)
) STRICT;
CREATE INDEX unfinished_messages ON messages (id) WHERE letter IS NOT NULL;

CREATE TABLE schedules (
    name   TEXT PRIMARY KEY,
    timing TEXT NOT NULL,
    last   INTEGER NOT NULL -- its last slot, or when it was first seen with this timing
) STRICT;

ALTER TABLE conversations ADD COLUMN used INTEGER NOT NULL DEFAULT 0;
UPDATE conversations SET used = unixepoch();
