-- Tasks can be resumed. `runner` is now NULL also for a task that is parked or queued.

-- Rises with each change, and `epoch` with each run.
ALTER TABLE tasks ADD COLUMN version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE tasks ADD COLUMN epoch INTEGER NOT NULL DEFAULT 1;
ALTER TABLE tasks ADD COLUMN plan TEXT;
ALTER TABLE tasks ADD COLUMN waiting TEXT;
ALTER TABLE tasks ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
-- When a task with no runner should get one.
ALTER TABLE tasks ADD COLUMN wake INTEGER;
-- 1 while it has its context, 0 while it queues for it, and NULL once it has let it go.
ALTER TABLE tasks ADD COLUMN turn INTEGER;
ALTER TABLE tasks ADD COLUMN message_key TEXT;

CREATE INDEX tasks_by_state ON tasks (state, held, changed);
CREATE INDEX tasks_by_wake ON tasks (wake) WHERE wake IS NOT NULL;
CREATE INDEX tasks_in_queue ON tasks (context_id, agent, owner, changed) WHERE turn = 0;
CREATE UNIQUE INDEX tasks_with_turn ON tasks (context_id, agent, owner) WHERE turn = 1;
CREATE UNIQUE INDEX tasks_by_message ON tasks (message_key) WHERE message_key IS NOT NULL;

CREATE TABLE steps (
    task   TEXT NOT NULL,
    path   TEXT NOT NULL,
    digest TEXT,
    body   TEXT NOT NULL,
    PRIMARY KEY (task, path)
) STRICT;
CREATE INDEX steps_by_digest ON steps (digest) WHERE digest IS NOT NULL;

CREATE TABLE components (
    digest TEXT PRIMARY KEY,
    kept   INTEGER NOT NULL,
    bytes  BLOB NOT NULL
) STRICT;

CREATE TABLE hooks (
    task     TEXT NOT NULL,
    id       TEXT NOT NULL,
    body     TEXT NOT NULL,
    -- When to post; NULL while there is no news.
    due      INTEGER,
    -- Until when one process has it.
    reserved INTEGER NOT NULL DEFAULT 0,
    changes  INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (task, id)
) STRICT;
CREATE INDEX hooks_by_due ON hooks (due) WHERE due IS NOT NULL;

CREATE TABLE spending (
    owner  TEXT PRIMARY KEY,
    day    INTEGER NOT NULL,
    tokens INTEGER NOT NULL
) STRICT;

CREATE INDEX turns_by_age ON turns (added);
