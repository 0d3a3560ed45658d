BEGIN TRANSACTION;
CREATE TABLE thread_spawn_edges (
    parent_thread_id TEXT NOT NULL,
    child_thread_id TEXT PRIMARY KEY,
    status TEXT NOT NULL
);
CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    rollout_path TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    source TEXT NOT NULL,
    model_provider TEXT NOT NULL,
    cwd TEXT NOT NULL,
    title TEXT NOT NULL,
    sandbox_policy TEXT NOT NULL,
    approval_mode TEXT NOT NULL,
    archived INTEGER NOT NULL DEFAULT 0,
    first_user_message TEXT NOT NULL DEFAULT '',
    preview TEXT NOT NULL DEFAULT '',
    history_mode TEXT NOT NULL DEFAULT 'legacy',
    model TEXT,
    name TEXT
);
INSERT INTO "threads" VALUES('9315bc64-0c3a-5b31-8764-68cd6c00d979','/home/dev/.codex/sessions/2026/01/01/rollout-2026-01-01T10-00-00-9315bc64-0c3a-5b31-8764-68cd6c00d979.jsonl',1767261600,1767261600,'cli','openai','/home/dev/shop','Question 0 of 1','{"type":"read-only"}','on-request',0,'Question 0 of 1','Question 0 of 1','paginated',NULL,'Question 0 of 1');
INSERT INTO "threads" VALUES('61ba3fbe-5555-5428-8624-de17b6ff0cde','/home/dev/.codex/sessions/2026/01/01/rollout-2026-01-01T10-00-00-61ba3fbe-5555-5428-8624-de17b6ff0cde.jsonl',1767261600,1767261600,'cli','openai','/home/dev/shop','Question 0 of 1','{"type":"read-only"}','on-request',0,'Question 0 of 1','Question 0 of 1','paginated',NULL,'Question 0 of 1');
INSERT INTO "threads" VALUES('4513d114-2344-5c42-bba8-3243b19b5c00','/home/dev/.codex/sessions/2025/12/31/rollout-2025-12-31T10-00-00-4513d114-2344-5c42-bba8-3243b19b5c00.jsonl',1767175200,1767175201,'cli','openai','/home/dev/shop','Question 0 of 0','{"type":"read-only"}','on-request',0,'Question 0 of 0','Question 0 of 0','paginated',NULL,'Question 0 of 0');
INSERT INTO "threads" VALUES('1422d68f-230d-5a9f-84a2-98e82966546c','/home/dev/.codex/sessions/2025/12/31/rollout-2025-12-31T10-00-00-1422d68f-230d-5a9f-84a2-98e82966546c.jsonl',1767175200,1767175201,'cli','openai','/home/dev/shop','Question 0 of 0','{"type":"read-only"}','on-request',0,'Question 0 of 0','Question 0 of 0','paginated',NULL,'Question 0 of 0');
COMMIT;
