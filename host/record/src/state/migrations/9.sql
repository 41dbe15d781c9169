-- The files under /tmp. A folder has no content.
CREATE TABLE scratch (
    owner        TEXT NOT NULL,
    conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
    path         TEXT NOT NULL,
    modified     INTEGER NOT NULL,
    content      BLOB,
    UNIQUE (owner, path)
) STRICT;
CREATE INDEX scratch_by_conversation ON scratch (conversation);
CREATE INDEX scratch_by_age ON scratch (owner, modified);
