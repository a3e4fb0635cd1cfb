-- A database as the release of format 1 wrote it. Never edit it; add a file for each new format.
PRAGMA application_id = 1396788804;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE kv (
    plugin TEXT NOT NULL,
    key    TEXT NOT NULL,
    value  BLOB NOT NULL,
    PRIMARY KEY (plugin, key)
) STRICT;
INSERT INTO "kv" VALUES('notes','14:anonymous:kept/milk',X'32206C6974726573');
CREATE TABLE kv_usage (
    plugin TEXT PRIMARY KEY,
    bytes  INTEGER NOT NULL
) STRICT;
INSERT INTO "kv_usage" VALUES('notes',62);
CREATE TABLE links (
    agent          TEXT NOT NULL,
    owner          TEXT NOT NULL,
    context_id     TEXT NOT NULL,
    upstream       TEXT NOT NULL,
    remote_context TEXT,
    remote_task    TEXT,
    PRIMARY KEY (context_id, agent, owner, upstream)
) STRICT;
CREATE TABLE runners (
    id      TEXT PRIMARY KEY,
    expires INTEGER NOT NULL
) STRICT;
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
INSERT INTO "tasks" VALUES('11c05f7e-2d1c-42dc-a352-23d08669bf6f','sandgate','anonymous','kept','completed',1798205383405931,NULL,'{"id":"11c05f7e-2d1c-42dc-a352-23d08669bf6f","context_id":"kept","agent":"sandgate","owner":"anonymous","status":{"state":"completed","message":null,"at":"2026-12-25T13:29:43.405931760Z"},"answer":{"parts":[{"text":"FAKE_ANALYSED_RESPONSE:42"}]},"history":[{"id":"m1","role":"user","content":{"parts":[{"text":"tool:1:6 * 7"}]}}],"metadata":{}}');
INSERT INTO "tasks" VALUES('34a6d8d6-381e-4ec0-9120-b0ca90af8e96','sandgate','anonymous','kept','completed',1798205383526779,NULL,'{"id":"34a6d8d6-381e-4ec0-9120-b0ca90af8e96","context_id":"kept","agent":"sandgate","owner":"anonymous","status":{"state":"completed","message":null,"at":"2026-12-25T13:29:43.526779604Z"},"answer":{"parts":[{"text":"Saved \"milk\"."}]},"history":[{"id":"m2","role":"user","content":{"parts":[{"data":{"title":"milk","text":"2 litres"}},{"file":{"name":"a.bin","media_type":"application/octet-stream","source":{"bytes":"AAEC"}}}],"metadata":{"skill":"notes__save"}}}],"metadata":{}}');
INSERT INTO "tasks" VALUES('4ba8cfd8-1042-42e3-bd74-750d4a9620df','sandgate','anonymous','kept','failed',1798205383772226,NULL,'{"id":"4ba8cfd8-1042-42e3-bd74-750d4a9620df","context_id":"kept","agent":"sandgate","owner":"anonymous","status":{"state":"failed","message":{"id":"a3c4149e-f9db-4a1b-b3a6-79a1da71d533","role":"agent","content":{"parts":[{"text":"plugin calc: cannot evaluate the expression: division by zero"},{"data":{"kind":"invalid"}}]}},"at":"2026-12-25T13:29:43.772226460Z"},"answer":{"parts":[]},"history":[{"id":"m3","role":"user","content":{"parts":[{"text":"1/0"}],"metadata":{"skill":"calc__evaluate"}}}],"metadata":{}}');
CREATE TABLE turns (
    number     INTEGER PRIMARY KEY,
    agent      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    context_id TEXT NOT NULL,
    added      INTEGER NOT NULL,
    body       TEXT NOT NULL
) STRICT;
INSERT INTO "turns" VALUES(1,'sandgate','anonymous','kept',1798205383369614,'{"user":{"parts":[{"text":"tool:1:6 * 7"}]}}');
INSERT INTO "turns" VALUES(2,'sandgate','anonymous','kept',1798205383369614,'{"assistant":{"text":"","tool_requests":[{"id":"call_fe883c03edda45d8b054333c","name":"calc__evaluate","arguments":{"expression":"6 * 7"},"extra":{}}],"extra":{}}}');
INSERT INTO "turns" VALUES(3,'sandgate','anonymous','kept',1798205383369614,'{"tool":{"id":"call_fe883c03edda45d8b054333c","outcome":{"Ok":{"parts":[{"text":"42"}]}}}}');
INSERT INTO "turns" VALUES(4,'sandgate','anonymous','kept',1798205383405256,'{"assistant":{"text":"FAKE_ANALYSED_RESPONSE:42","tool_requests":[],"extra":{}}}');
CREATE INDEX tasks_by_change ON tasks (changed);
CREATE INDEX tasks_by_owner ON tasks (agent, owner, changed);
CREATE INDEX tasks_by_context ON tasks (context_id, changed);
CREATE INDEX tasks_by_runner ON tasks (runner) WHERE runner IS NOT NULL;
CREATE INDEX turns_by_context ON turns (context_id, agent, owner, number);
COMMIT;
