-- The signed requests that each webhook has taken, so that none is taken twice. One that has no signed time of sending
-- stays valid for ever, and so never expires here.
CREATE TABLE webhook_requests (
    id INTEGER PRIMARY KEY,
    connector TEXT NOT NULL,
    digest BLOB NOT NULL,
    expires INTEGER,
    UNIQUE (connector, digest)
) STRICT;
