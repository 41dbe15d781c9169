-- Queries select events by kind. A row that isn't JSON has none, so that one damaged row can't stop this migration.
ALTER TABLE events ADD COLUMN kind TEXT AS (CASE WHEN json_valid(event) THEN event ->> 'kind' END);

-- This index serves the chart of writes and refusals.
DROP INDEX counted_events;
CREATE INDEX counted_events ON events (id) WHERE kind IN ('changed', 'refusal');
