-- Format 3. The SQLite migration says what each column means.

CREATE TABLE conversations (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    active     BIGINT NOT NULL,
    compaction    TEXT,
    summary       TEXT,
    summary_since BIGINT,
    untrusted TEXT,
    private   TEXT,
    PRIMARY KEY (context_id, agent, owner)
);
CREATE INDEX conversations_by_activity ON conversations (active);
CREATE INDEX conversations_by_summary ON conversations (summary_since) WHERE summary_since IS NOT NULL;

INSERT INTO conversations (context_id, agent, owner, active)
SELECT context_id, agent, owner, (extract(epoch FROM now()) * 1000000)::bigint
FROM (SELECT context_id, agent, owner FROM turns UNION SELECT context_id, agent, owner FROM links) AS known;

CREATE TABLE questions (
    context_id  TEXT NOT NULL,
    agent       TEXT NOT NULL,
    owner       TEXT NOT NULL,
    upstream    TEXT NOT NULL,
    tool        TEXT NOT NULL,
    remote_task TEXT NOT NULL,
    PRIMARY KEY (context_id, agent, owner, upstream, tool)
);

INSERT INTO questions
SELECT context_id, agent, owner, upstream, '', remote_task FROM links WHERE remote_task IS NOT NULL;
ALTER TABLE links DROP COLUMN remote_task;

CREATE TABLE results (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    call_id    BYTEA NOT NULL,
    added      BIGINT NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (context_id, agent, owner, call_id)
);
CREATE INDEX results_by_age ON results (added);

ALTER TABLE turns ADD COLUMN task TEXT;
UPDATE turns SET task = (
    SELECT min(tasks.id) FROM tasks JOIN steps ON steps.task = tasks.id
    WHERE (tasks.context_id, tasks.agent, tasks.owner) = (turns.context_id, turns.agent, turns.owner)
    AND tasks.state IN ('submitted', 'working', 'input-required', 'auth-required')
    AND steps.body LIKE '{"path":"%","kind":"store","name":"write history",%'
    AND turns.added = (
        SELECT min(added) FROM turns AS later
        WHERE (later.context_id, later.agent, later.owner) = (turns.context_id, turns.agent, turns.owner)
        AND later.added >= substring(steps.body FROM '"started":([0-9]{1,18})')::bigint
    )
)
WHERE context_id IN (SELECT context_id FROM tasks WHERE state IN ('submitted', 'working', 'input-required', 'auth-required'));

CREATE TABLE decisions (approver TEXT, task TEXT, PRIMARY KEY (approver, task));
CREATE INDEX decisions_by_task ON decisions (task);

CREATE TABLE calls (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    id         TEXT NOT NULL,
    added      BIGINT NOT NULL,
    tool       TEXT NOT NULL,
    arguments  TEXT,
    result     TEXT,
    PRIMARY KEY (context_id, agent, owner, id)
);
CREATE INDEX calls_by_age ON calls (added) WHERE arguments IS NOT NULL OR result IS NOT NULL;

CREATE TABLE words (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    id         TEXT NOT NULL,
    added      BIGINT NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (context_id, agent, owner, id)
);
CREATE INDEX words_by_age ON words (added);

UPDATE conversations SET untrusted = '{"description":"what an earlier release stored","call":null,"at":"1970-01-01T00:00:00Z"}';
UPDATE conversations SET private = untrusted;
ALTER TABLE kv ADD COLUMN untrusted BIGINT NOT NULL DEFAULT 1;
ALTER TABLE kv ADD COLUMN private BIGINT NOT NULL DEFAULT 1;
INSERT INTO steps (task, path, body)
SELECT id, '/~labels', '{"path":"/~labels","kind":"labels","name":"","started":0,"ended":0,"outcome":{"Ok":{'
    || '"untrusted":{"description":"what an earlier release stored","call":null,"at":"1970-01-01T00:00:00Z"},'
    || '"private":{"description":"what an earlier release stored","call":null,"at":"1970-01-01T00:00:00Z"}}}}'
FROM tasks WHERE state IN ('submitted', 'working', 'input-required', 'auth-required');

-- What only replicas need, so SQLite has none of it. `ReplicaStore` says what it is for.
CREATE TABLE sessions (
    id        TEXT PRIMARY KEY,
    body      TEXT NOT NULL,
    interests TEXT[] NOT NULL DEFAULT '{}',
    version   BIGINT NOT NULL DEFAULT 1,
    active    BIGINT NOT NULL
);
-- These two are of use for a minute, so they stay out of the write-ahead log.
CREATE UNLOGGED TABLE letters (
    recipient TEXT,
    number    BIGINT GENERATED ALWAYS AS IDENTITY,
    added     BIGINT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (recipient, number)
);
-- `rested` is when the caller will have its whole burst of requests again.
CREATE UNLOGGED TABLE rates (caller TEXT, per_minute BIGINT, rested BIGINT NOT NULL, PRIMARY KEY (caller, per_minute));
