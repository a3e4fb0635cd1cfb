-- Format 3. The SQLite migration says what each column means.

CREATE TABLE conversations (
    context_id TEXT NOT NULL,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    active     BIGINT NOT NULL,
    PRIMARY KEY (context_id, agent, owner)
);
CREATE INDEX conversations_by_activity ON conversations (active);

INSERT INTO conversations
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
