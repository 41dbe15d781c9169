ALTER TABLE threads ADD COLUMN resolved_by TEXT;
-- Set from when an agent replies in a thread or changes its state, until a person answers.
ALTER TABLE threads ADD COLUMN has_news INTEGER NOT NULL DEFAULT 0;
DROP INDEX open_threads;
CREATE INDEX waiting_threads ON threads (id) WHERE is_open OR has_news;

-- What each turn can be found by. This is filled from the events when it is asked for, up to `last_indexed_event`.
CREATE TABLE turn_facets (
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    first INTEGER NOT NULL REFERENCES events ON DELETE CASCADE, -- the turn's first event
    count INTEGER NOT NULL,                                     -- of the turn's events that have this facet
    PRIMARY KEY (key, value, first)
) STRICT, WITHOUT ROWID;
CREATE INDEX turn_facets_by_turn ON turn_facets (first);
CREATE TABLE last_indexed_event (id INTEGER NOT NULL) STRICT;
INSERT INTO last_indexed_event VALUES (0);
DROP INDEX counted_events;
ALTER TABLE events DROP COLUMN kind;
