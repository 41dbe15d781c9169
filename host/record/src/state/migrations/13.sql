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
