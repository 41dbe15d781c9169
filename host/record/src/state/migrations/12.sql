-- A JSON list of the sources that have exposed the conversation, or NULL while it has read nothing from outside.
ALTER TABLE conversations ADD COLUMN exposure TEXT;
-- The links that it has followed since a person last spoke or approved, and the latest one.
ALTER TABLE conversations ADD COLUMN links_followed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN last_link BLOB;

-- The web addresses that a conversation's model didn't compose.
CREATE TABLE known_addresses (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    digest       BLOB NOT NULL,
    is_typed     INTEGER NOT NULL,
    PRIMARY KEY (conversation, digest)
) STRICT, WITHOUT ROWID;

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
