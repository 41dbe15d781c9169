-- A JSON list of the sources that have exposed the conversation, or NULL while it has read nothing from outside.
ALTER TABLE conversations ADD COLUMN exposure TEXT;
-- The known addresses that it has fetched since a person last spoke or approved.
ALTER TABLE conversations ADD COLUMN links_followed INTEGER NOT NULL DEFAULT 0;

-- The web addresses that a conversation's model didn't compose.
CREATE TABLE known_addresses (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    digest       BLOB NOT NULL,
    is_typed     INTEGER NOT NULL,
    PRIMARY KEY (conversation, digest)
) STRICT, WITHOUT ROWID;

-- The long page that a conversation fetched last, so that reading on in it needs no request.
CREATE TABLE kept_pages (
    conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    fetched      INTEGER NOT NULL,
    asked_for    TEXT NOT NULL, -- the address before any redirect
    found_at     TEXT NOT NULL,
    content_type BLOB NOT NULL,
    body         BLOB NOT NULL
) STRICT;

-- Each is a JSON list of where the writer's text from outside came from, or NULL.
ALTER TABLE scratch ADD COLUMN outside TEXT;
ALTER TABLE plugin_state ADD COLUMN outside TEXT;
ALTER TABLE comments ADD COLUMN outside TEXT;
UPDATE comments SET outside = json_array('actor:' || author) WHERE author NOT LIKE '%:%';

-- The OAuth client and tokens for each outside MCP server.
CREATE TABLE sign_ins (
    plugin TEXT NOT NULL,
    url    TEXT NOT NULL,
    part   TEXT NOT NULL,
    value  TEXT NOT NULL,
    PRIMARY KEY (plugin, url, part)
) STRICT;
