-- Conversations are stored, and each open question of an upstream agent has the tool that led to it.
-- `src/migrations.rs` rewrites the JSON.

CREATE TABLE conversations (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    -- When it last got a turn or a link, or had a session.
    active     INTEGER NOT NULL,
    PRIMARY KEY (context_id, agent, owner)
) STRICT;
CREATE INDEX conversations_by_activity ON conversations (active);

INSERT INTO conversations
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
