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
    basis       TEXT NOT NULL CHECK (basis IN ('estimated', 'reported', 'cost-missing'))
) STRICT;
CREATE INDEX spending_by_time ON spending (at);

-- The log names someone on the roster as `ID (CONTACT)`. A plugin's counts may be too large for an integer.
INSERT INTO spending (at, agent, person, model, input, output, cache_read, cache_write, basis)
SELECT at, agent, substr(asker, 1, instr(asker || ' (', ' (') - 1), event ->> 'model',
       min(event ->> 'input_tokens', 4294967295), min(event ->> 'output_tokens', 4294967295),
       min(event ->> 'cache_read_tokens', 4294967295), min(event ->> 'cache_write_tokens', 4294967295), 'reported'
FROM (
    SELECT *, coalesce((SELECT event ->> 'by' FROM events WHERE turn = used.turn ORDER BY id LIMIT 1), '-') AS asker
    FROM events AS used WHERE event LIKE '{"kind":"usage",%' ORDER BY id
);
