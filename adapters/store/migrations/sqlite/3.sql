-- Conversations are stored, and each open question of an upstream agent has the tool that led to it.
-- `src/migrations.rs` rewrites the JSON.

CREATE TABLE conversations (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    -- When it last got a turn or a link, or had a session.
    active     INTEGER NOT NULL,
    -- What has left its prompt, the summary of that, and when the oldest turn in the summary was added.
    compaction    TEXT,
    summary       TEXT,
    summary_since INTEGER,
    -- What brought each label. A row with no agent has only labels: those of a caller, or of a memory.
    untrusted TEXT,
    private   TEXT,
    PRIMARY KEY (context_id, agent, owner)
) STRICT;
CREATE INDEX conversations_by_activity ON conversations (active);
CREATE INDEX conversations_by_summary ON conversations (summary_since) WHERE summary_since IS NOT NULL;

INSERT INTO conversations (context_id, agent, owner, active)
SELECT context_id, agent, owner, unixepoch() * 1000000
FROM (SELECT context_id, agent, owner FROM turns UNION SELECT context_id, agent, owner FROM links) AS known;

CREATE TABLE questions (
    context_id  TEXT NOT NULL,
    agent       TEXT NOT NULL,
    owner       TEXT NOT NULL,
    upstream    TEXT NOT NULL,
    -- Empty if it is not known, so that any tool answers.
    tool        TEXT NOT NULL,
    remote_task TEXT NOT NULL,
    PRIMARY KEY (context_id, agent, owner, upstream, tool)
) STRICT;

INSERT INTO questions
SELECT context_id, agent, owner, upstream, '', remote_task FROM links WHERE remote_task IS NOT NULL;
ALTER TABLE links DROP COLUMN remote_task;

-- A task of format 1 has no journal, and so cannot go on.
UPDATE tasks SET state = 'failed', runner = NULL, wake = NULL, turn = NULL, waiting = NULL, held = 0
WHERE plan IS NULL AND state IN ('submitted', 'working', 'input-required', 'auth-required');

-- The whole text of a result whose turn has only its start.
CREATE TABLE results (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    call_id    TEXT NOT NULL,
    added      INTEGER NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (context_id, agent, owner, call_id)
) STRICT;
CREATE INDEX results_by_age ON results (added);

-- The task that added a turn. One that resumes must know its own, which are the first to follow each of its writes.
ALTER TABLE turns ADD COLUMN task TEXT;
UPDATE turns SET task = (
    SELECT min(tasks.id) FROM tasks JOIN steps ON steps.task = tasks.id
    WHERE (tasks.context_id, tasks.agent, tasks.owner) = (turns.context_id, turns.agent, turns.owner)
    AND tasks.state IN ('submitted', 'working', 'input-required', 'auth-required')
    AND steps.body LIKE '{"path":"%","kind":"store","name":"write history",%'
    AND turns.added = (
        SELECT min(added) FROM turns AS later
        WHERE (later.context_id, later.agent, later.owner) = (turns.context_id, turns.agent, turns.owner)
        AND later.added >= json_extract(steps.body, '$.started')
    )
)
WHERE context_id IN (SELECT context_id FROM tasks WHERE state IN ('submitted', 'working', 'input-required', 'auth-required'));

-- Who has decided a call of which task.
CREATE TABLE decisions (
    approver TEXT NOT NULL,
    task     TEXT NOT NULL,
    PRIMARY KEY (approver, task)
) STRICT;
CREATE INDEX decisions_by_task ON decisions (task);

-- What policies may know of a conversation: its calls, with the start of each untrusted result, and its caller's words.
CREATE TABLE calls (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    id         TEXT NOT NULL,
    added      INTEGER NOT NULL,
    tool       TEXT NOT NULL,
    arguments  TEXT,
    result     TEXT,
    PRIMARY KEY (context_id, agent, owner, id)
) STRICT;
CREATE INDEX calls_by_age ON calls (added) WHERE arguments IS NOT NULL OR result IS NOT NULL;

CREATE TABLE words (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    id         TEXT NOT NULL,
    added      INTEGER NOT NULL,
    body       TEXT NOT NULL,
    PRIMARY KEY (context_id, agent, owner, id)
) STRICT;
CREATE INDEX words_by_age ON words (added);

-- Nobody knows what was read before there were labels, so conversations, values and unfinished tasks get both.
UPDATE conversations SET untrusted = '{"description":"what an earlier release stored","call":null,"at":"1970-01-01T00:00:00Z"}';
UPDATE conversations SET private = untrusted;
ALTER TABLE kv ADD COLUMN untrusted INTEGER NOT NULL DEFAULT 1;
ALTER TABLE kv ADD COLUMN private INTEGER NOT NULL DEFAULT 1;
INSERT INTO steps (task, path, body)
SELECT id, '/~labels', '{"path":"/~labels","kind":"labels","name":"","started":0,"ended":0,"outcome":{"Ok":{'
    || '"untrusted":{"description":"what an earlier release stored","call":null,"at":"1970-01-01T00:00:00Z"},'
    || '"private":{"description":"what an earlier release stored","call":null,"at":"1970-01-01T00:00:00Z"}}}}'
FROM tasks WHERE state IN ('submitted', 'working', 'input-required', 'auth-required');
