-- Usage is counted, tasks can be searched, and a plugin's value may be one caller's.

-- What a caller did on one UTC day, counted from 1970. A row has a tool or a model. What it lacks is empty, as is
-- `failure` for what succeeded.
CREATE TABLE usage (
    day     INTEGER NOT NULL,
    caller  TEXT NOT NULL,
    tool    TEXT NOT NULL,
    model   TEXT NOT NULL,
    failure TEXT NOT NULL,
    count   INTEGER NOT NULL,
    micros  INTEGER NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    PRIMARY KEY (day, caller, tool, model, failure)
) STRICT;

-- The last batch that each process has added to `usage`, so that one which is sent again counts once.
CREATE TABLE usage_writers (
    id    TEXT PRIMARY KEY,
    batch INTEGER NOT NULL,
    day   INTEGER NOT NULL
) STRICT;

-- The address or the name in a caller's latest token, for as long as the caller has usage.
CREATE TABLE display_names (
    caller TEXT PRIMARY KEY,
    name   TEXT NOT NULL
) STRICT;

-- What a search looks at: a JSON string with the task's skill and the start of its first message, in lower case.
-- `src/migrations.rs` fills it in.
ALTER TABLE tasks ADD COLUMN gist TEXT;

-- 1 if the approver has rejected a call of the task.
ALTER TABLE decisions ADD COLUMN rejected INTEGER NOT NULL DEFAULT 0;
UPDATE decisions SET rejected = 1 WHERE EXISTS (
    SELECT 1 FROM tasks WHERE id = task AND body LIKE '%"approved":false,"by":"' || approver || '"%'
);

-- The caller who wrote the value under a key with their own name in it.
ALTER TABLE kv ADD COLUMN caller TEXT;
