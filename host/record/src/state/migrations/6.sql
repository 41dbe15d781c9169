CREATE TABLE invitations (
    digest   TEXT PRIMARY KEY,        -- of the code; SHA-256, in hex
    person   TEXT NOT NULL COLLATE NOCASE,
    role     TEXT,                    -- NULL for someone who is listed already
    is_first INTEGER NOT NULL,        -- it holds only while there is no roster
    expires  INTEGER NOT NULL         -- seconds since 1970
) STRICT;

-- The space that each name in the configuration meant when it was first seen.
CREATE TABLE space_names (
    connector TEXT NOT NULL,
    name      TEXT NOT NULL, -- in lower case
    space     TEXT NOT NULL,
    PRIMARY KEY (connector, name)
) STRICT;
