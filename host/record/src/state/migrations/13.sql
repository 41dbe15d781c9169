-- The reminders and routines that people have asked for. One that doesn't repeat is deleted as its run is queued.
CREATE TABLE personal_schedules (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    sender TEXT NOT NULL,    -- who asked, as CONNECTOR:HANDLE or a roster id
    source TEXT,             -- that of its runs in `messages`, or NULL if the terminal shows it instead
    due    INTEGER NOT NULL, -- its next run
    entry  TEXT NOT NULL,    -- JSON
    ran    INTEGER           -- when its last run was queued or shown
) STRICT;
CREATE INDEX personal_schedules_by_ran ON personal_schedules (ran);
CREATE INDEX personal_schedules_by_due ON personal_schedules (due) WHERE source IS NOT NULL;
CREATE INDEX personal_schedules_by_sender ON personal_schedules (sender);

-- The schedules that each conversation has made or cancelled, and can still undo.
CREATE TABLE schedule_changes (
    id           INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn         TEXT NOT NULL,
    last_batch   INTEGER NOT NULL, -- the newest batch at the time; neither batch nor schedule ids are ever reused
    schedule     INTEGER NOT NULL,
    cancelled    TEXT              -- the schedule as JSON if it was cancelled, or NULL if it was made
) STRICT;
CREATE INDEX schedule_changes_by_conversation ON schedule_changes (conversation);
