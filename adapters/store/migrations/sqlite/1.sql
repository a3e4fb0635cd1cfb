-- Times are microseconds since 1970. A `body` is the JSON form of the core's type.

CREATE TABLE tasks (
    id         TEXT PRIMARY KEY,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    context_id TEXT NOT NULL,
    state      TEXT NOT NULL,
    changed    INTEGER NOT NULL,
    -- The process that runs it; NULL once it has ended.
    runner     TEXT,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_change ON tasks (changed);
CREATE INDEX tasks_by_owner ON tasks (agent, owner, changed);
CREATE INDEX tasks_by_context ON tasks (context_id, changed);
CREATE INDEX tasks_by_runner ON tasks (runner) WHERE runner IS NOT NULL;

CREATE TABLE runners (
    id      TEXT PRIMARY KEY,
    expires INTEGER NOT NULL
) STRICT;

CREATE TABLE turns (
    number     INTEGER PRIMARY KEY,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    context_id TEXT NOT NULL,
    added      INTEGER NOT NULL,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX turns_by_context ON turns (context_id, agent, owner, number);

CREATE TABLE links (
    agent          TEXT NOT NULL,
    owner          TEXT NOT NULL,
    context_id     TEXT NOT NULL,
    upstream       TEXT NOT NULL,
    remote_context TEXT,
    remote_task    TEXT,
    PRIMARY KEY (context_id, agent, owner, upstream)
) STRICT;

CREATE TABLE kv (
    plugin TEXT NOT NULL,
    key    TEXT NOT NULL,
    value  BLOB NOT NULL,
    PRIMARY KEY (plugin, key)
) STRICT;

-- Kept beside `kv`, so that a write checks the quota without adding up every value.
CREATE TABLE kv_usage (
    plugin TEXT PRIMARY KEY,
    bytes  INTEGER NOT NULL
) STRICT;
