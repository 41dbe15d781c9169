-- What each request to a model took. Budgets count from here, so it is never pruned.
CREATE TABLE spending (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    at          INTEGER NOT NULL, -- milliseconds since 1970
    agent       TEXT NOT NULL,
    person      TEXT NOT NULL COLLATE NOCASE,
    model       TEXT NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    usd         REAL,             -- NULL if no price was known at the time
    is_estimated    INTEGER NOT NULL DEFAULT 0,
    is_cost_missing INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX spending_by_time ON spending (at);

-- The same, added up for each day in UTC, so that a monthly budget doesn't read a month of requests before each one.
CREATE TABLE daily_spending (
    at          INTEGER NOT NULL,
    agent       TEXT NOT NULL,
    person      TEXT NOT NULL COLLATE NOCASE,
    model       TEXT NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    usd         REAL,
    is_estimated    INTEGER NOT NULL DEFAULT 0,
    is_cost_missing INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE UNIQUE INDEX daily_spending_by_kind ON daily_spending (at, agent, person, model, usd IS NULL, is_estimated, is_cost_missing);

-- The log names someone on the roster as `ID (CONTACT)`. A plugin's counts may be too large for an integer.
INSERT INTO spending (at, agent, person, model, input, output, cache_read, cache_write)
SELECT at, agent, substr(asker, 1, instr(asker || ' (', ' (') - 1), event ->> 'model',
       min(event ->> 'input_tokens', 4294967295), min(event ->> 'output_tokens', 4294967295),
       min(event ->> 'cache_read_tokens', 4294967295), min(event ->> 'cache_write_tokens', 4294967295)
FROM (
    SELECT *, coalesce((SELECT event ->> 'by' FROM events WHERE turn = used.turn ORDER BY id LIMIT 1), '-') AS asker
    FROM events AS used WHERE event LIKE '{"kind":"usage",%' ORDER BY id
);

INSERT INTO daily_spending (at, agent, person, model, input, output, cache_read, cache_write)
SELECT at / 86400000 * 86400000, agent, person, model, sum(input), sum(output), sum(cache_read), sum(cache_write)
FROM spending GROUP BY 1, agent, person, model;
