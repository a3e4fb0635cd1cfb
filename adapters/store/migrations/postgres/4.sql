-- Format 4. The SQLite migration says what each column means.

CREATE TABLE usage (
    day     BIGINT NOT NULL,
    caller  TEXT NOT NULL,
    tool    TEXT NOT NULL,
    model   TEXT NOT NULL,
    failure TEXT NOT NULL,
    count   BIGINT NOT NULL,
    micros  BIGINT NOT NULL,
    input_tokens  BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    PRIMARY KEY (day, caller, tool, model, failure)
);
CREATE TABLE usage_writers (id TEXT PRIMARY KEY, batch BIGINT NOT NULL, day BIGINT NOT NULL);
CREATE TABLE display_names (caller TEXT PRIMARY KEY, name TEXT NOT NULL);

ALTER TABLE tasks ADD COLUMN gist TEXT;

ALTER TABLE decisions ADD COLUMN rejected BIGINT NOT NULL DEFAULT 0;
UPDATE decisions SET rejected = 1 WHERE EXISTS (
    SELECT 1 FROM tasks WHERE id = task AND body LIKE '%"approved":false,"by":"' || approver || '"%'
);

ALTER TABLE kv ADD COLUMN caller TEXT;
