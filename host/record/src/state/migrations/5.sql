ALTER TABLE changes ADD COLUMN moved_from TEXT;
ALTER TABLE changes ADD COLUMN change_set INTEGER;                   -- the same for changes that were made together
ALTER TABLE changes ADD COLUMN is_folder INTEGER NOT NULL DEFAULT 0; -- an adopted notebook, with no content here
ALTER TABLE changes ADD COLUMN head TEXT;                            -- the commit that was checked out
-- Set while a person's git command could take the change off the disk in passing.
ALTER TABLE changes ADD COLUMN is_at_risk INTEGER NOT NULL DEFAULT 0;
CREATE INDEX changes_at_risk ON changes (id) WHERE is_at_risk;
CREATE INDEX changes_by_path ON changes (path);

-- Commits that the record compares git with, to tell what people have done since. `Seen` lists the kinds.
CREATE TABLE seen_commits (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    id   TEXT NOT NULL,
    PRIMARY KEY (kind, name)
) STRICT;
