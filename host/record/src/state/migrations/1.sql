CREATE TABLE events (
    id    INTEGER PRIMARY KEY,
    at    INTEGER NOT NULL, -- milliseconds since 1970
    turn  TEXT NOT NULL,
    agent TEXT NOT NULL,
    event TEXT NOT NULL     -- a JSON object with a `kind`
) STRICT;

-- The newest row for a key is the conversation in progress.
CREATE TABLE conversations (
    id  INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL
) STRICT;
CREATE INDEX conversations_by_key ON conversations (key);

CREATE TABLE turns (
    id           INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    executor     TEXT NOT NULL,
    prompt       TEXT NOT NULL,
    reply        TEXT NOT NULL,
    checkpoint   TEXT
) STRICT;
CREATE INDEX turns_by_conversation ON turns (conversation);

-- The version of each file that a conversation last read or wrote.
CREATE TABLE seen (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    path         TEXT NOT NULL,
    version      TEXT NOT NULL,
    PRIMARY KEY (conversation, path)
) STRICT, WITHOUT ROWID;

-- The journal. A batch is the changes that belong in one commit.
CREATE TABLE batches (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    author       TEXT NOT NULL, -- JSON
    conversation INTEGER,       -- set while that conversation can undo it
    is_for_git   INTEGER NOT NULL,
    is_open      INTEGER NOT NULL DEFAULT 1
) STRICT;

CREATE TABLE changes (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    batch  INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    stage  TEXT NOT NULL CHECK (stage IN ('promised', 'written', 'settled')),
    path   TEXT NOT NULL,
    before BLOB, -- NULL where there is no file
    after  BLOB
) STRICT;
CREATE INDEX changes_by_batch ON changes (batch);
CREATE INDEX changes_by_stage ON changes (stage);

CREATE TABLE plugin_state (
    plugin TEXT NOT NULL,
    gate   TEXT NOT NULL,
    key    TEXT NOT NULL,
    value  BLOB NOT NULL,
    PRIMARY KEY (plugin, gate, key)
) STRICT;
