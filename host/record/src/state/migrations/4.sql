CREATE INDEX events_by_turn ON events (turn);
-- For the chart of writes and refusals.
CREATE INDEX counted_events ON events (id) WHERE substr(event, 10, 8) IN ('changed"', 'refusal"');
CREATE INDEX threads_by_path ON threads (path);
CREATE INDEX open_threads ON threads (id) WHERE is_open;
