BEGIN TRANSACTION;
CREATE TABLE effect_sql_migrations (migration_id INTEGER PRIMARY KEY, name TEXT NOT NULL);
INSERT INTO "effect_sql_migrations" VALUES(17,'ProjectionThreadsArchivedAt');
INSERT INTO "effect_sql_migrations" VALUES(52,'Latest');
CREATE TABLE orchestration_events (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT, event_id TEXT NOT NULL UNIQUE, aggregate_kind TEXT NOT NULL,
    stream_id TEXT NOT NULL, stream_version INTEGER NOT NULL, event_type TEXT NOT NULL, occurred_at TEXT NOT NULL,
    actor_kind TEXT NOT NULL, payload_json TEXT NOT NULL, metadata_json TEXT NOT NULL,
    UNIQUE (aggregate_kind, stream_id, stream_version));
INSERT INTO "orchestration_events" VALUES(1,'ee3cc2ef-6b5e-5c55-a508-8547a9552335','project','39e17417-fc2d-56a1-8cb3-2de4c6e2a65d',0,'project.created','2026-01-01T10:00:00.000Z','server','{"projectId":"39e17417-fc2d-56a1-8cb3-2de4c6e2a65d","title":"shop","workspaceRoot":"/home/dev/shop","defaultModelSelection":null,"scripts":[],"createdAt":"2026-01-01T10:00:00.000Z","updatedAt":"2026-01-01T10:00:00.000Z"}','{"historyImport":true}');
INSERT INTO "orchestration_events" VALUES(2,'401f8d45-1633-59dd-8600-7b1b4a4def0a','thread','ed98073d-5e21-5d18-a670-6ed1aef84ded',0,'thread.created','2026-01-01T10:00:00.000Z','server','{"threadId":"ed98073d-5e21-5d18-a670-6ed1aef84ded","projectId":"39e17417-fc2d-56a1-8cb3-2de4c6e2a65d","title":"Question 0 of 1","modelSelection":{"instanceId":"codex","model":"gpt-6-astra"},"runtimeMode":"approval-required","interactionMode":"default","branch":null,"worktreePath":null,"createdAt":"2026-01-01T10:00:00.000Z","updatedAt":"2026-01-01T10:00:00.000Z"}','{"historyImport":true}');
INSERT INTO "orchestration_events" VALUES(3,'401f8d45-1633-59dd-8600-7b1b4a4def08','thread','ed98073d-5e21-5d18-a670-6ed1aef84ded',1,'thread.message-sent','2026-01-01T10:00:00.000Z','server','{"threadId":"ed98073d-5e21-5d18-a670-6ed1aef84ded","messageId":"import:ed98073d-5e21-5d18-a670-6ed1aef84ded:000001","role":"user","text":"Question 0 of 1","turnId":null,"streaming":false,"createdAt":"2026-01-01T10:00:00.000Z","updatedAt":"2026-01-01T10:00:00.000Z"}','{"historyImport":true}');
INSERT INTO "orchestration_events" VALUES(4,'401f8d45-1633-59dd-8600-7b1b4a4def0f','thread','ed98073d-5e21-5d18-a670-6ed1aef84ded',2,'thread.message-sent','2026-01-01T10:00:00.001Z','server','{"threadId":"ed98073d-5e21-5d18-a670-6ed1aef84ded","messageId":"import:ed98073d-5e21-5d18-a670-6ed1aef84ded:000002","role":"assistant","text":"Done.","turnId":"401f8d45-1633-59dd-8600-7b1b4a4def09","streaming":false,"createdAt":"2026-01-01T10:00:00.001Z","updatedAt":"2026-01-01T10:00:00.001Z"}','{"historyImport":true}');
INSERT INTO "orchestration_events" VALUES(10,'3a584409-afb9-5f62-8ebd-e0efc3ed5ac6','thread','ec089d37-23f9-5aff-abe3-a3c35e7a3675',0,'thread.created','2025-12-31T10:00:00.000Z','server','{"threadId":"ec089d37-23f9-5aff-abe3-a3c35e7a3675","projectId":"39e17417-fc2d-56a1-8cb3-2de4c6e2a65d","title":"Question 0 of 0","modelSelection":{"instanceId":"codex","model":"gpt-6-astra"},"runtimeMode":"approval-required","interactionMode":"default","branch":null,"worktreePath":null,"createdAt":"2025-12-31T10:00:00.000Z","updatedAt":"2025-12-31T10:00:00.000Z"}','{"historyImport":true}');
INSERT INTO "orchestration_events" VALUES(11,'3a584409-afb9-5f62-8ebd-e0efc3ed5ac4','thread','ec089d37-23f9-5aff-abe3-a3c35e7a3675',1,'thread.message-sent','2025-12-31T10:00:00.000Z','server','{"threadId":"ec089d37-23f9-5aff-abe3-a3c35e7a3675","messageId":"import:ec089d37-23f9-5aff-abe3-a3c35e7a3675:000001","role":"user","text":"Question 0 of 0","turnId":null,"streaming":false,"createdAt":"2025-12-31T10:00:00.000Z","updatedAt":"2025-12-31T10:00:00.000Z"}','{"historyImport":true}');
INSERT INTO "orchestration_events" VALUES(12,'3a584409-afb9-5f62-8ebd-e0efc3ed5ac3','thread','ec089d37-23f9-5aff-abe3-a3c35e7a3675',2,'thread.message-sent','2025-12-31T10:00:00.001Z','server','{"threadId":"ec089d37-23f9-5aff-abe3-a3c35e7a3675","messageId":"import:ec089d37-23f9-5aff-abe3-a3c35e7a3675:000002","role":"assistant","text":"Done.","turnId":"3a584409-afb9-5f62-8ebd-e0efc3ed5ac5","streaming":false,"createdAt":"2025-12-31T10:00:00.001Z","updatedAt":"2025-12-31T10:00:00.001Z"}','{"historyImport":true}');
INSERT INTO "orchestration_events" VALUES(13,'3a584409-afb9-5f62-8ebd-e0efc3ed5ac1','thread','ec089d37-23f9-5aff-abe3-a3c35e7a3675',3,'thread.message-sent','2025-12-31T10:00:01.000Z','server','{"threadId":"ec089d37-23f9-5aff-abe3-a3c35e7a3675","messageId":"import:ec089d37-23f9-5aff-abe3-a3c35e7a3675:000003","role":"user","text":"Question 1 of 0","turnId":null,"streaming":false,"createdAt":"2025-12-31T10:00:01.000Z","updatedAt":"2025-12-31T10:00:01.000Z"}','{"historyImport":true}');
INSERT INTO "orchestration_events" VALUES(14,'3a584409-afb9-5f62-8ebd-e0efc3ed5ac0','thread','ec089d37-23f9-5aff-abe3-a3c35e7a3675',4,'thread.message-sent','2025-12-31T10:00:01.001Z','server','{"threadId":"ec089d37-23f9-5aff-abe3-a3c35e7a3675","messageId":"import:ec089d37-23f9-5aff-abe3-a3c35e7a3675:000004","role":"assistant","text":"Done.","turnId":"3a584409-afb9-5f62-8ebd-e0efc3ed5ac2","streaming":false,"createdAt":"2025-12-31T10:00:01.001Z","updatedAt":"2025-12-31T10:00:01.001Z"}','{"historyImport":true}');
CREATE TABLE projection_projects (project_id TEXT PRIMARY KEY, workspace_root TEXT NOT NULL, deleted_at TEXT);
CREATE TABLE projection_state (projector TEXT PRIMARY KEY, last_applied_sequence INTEGER NOT NULL);
CREATE TABLE projection_thread_activities (thread_id TEXT, kind TEXT, summary TEXT, payload_json TEXT, created_at TEXT);
CREATE TABLE projection_thread_messages (
    thread_id TEXT, message_id TEXT, role TEXT, text TEXT, attachments_json TEXT, created_at TEXT);
CREATE TABLE projection_thread_proposed_plans (thread_id TEXT, plan_id TEXT, plan_markdown TEXT, created_at TEXT);
CREATE TABLE projection_threads (
    thread_id TEXT PRIMARY KEY, project_id TEXT, title TEXT, model_selection_json TEXT, branch TEXT,
    worktree_path TEXT, created_at TEXT, updated_at TEXT, deleted_at TEXT);
CREATE TABLE projection_turns (thread_id TEXT, state TEXT, completed_at TEXT);
CREATE TABLE provider_session_runtime (
    thread_id TEXT PRIMARY KEY, provider_name TEXT NOT NULL, adapter_key TEXT NOT NULL, runtime_mode TEXT,
    status TEXT NOT NULL, last_seen_at TEXT NOT NULL, resume_cursor_json TEXT, runtime_payload_json TEXT,
    provider_instance_id TEXT);
INSERT INTO "provider_session_runtime" VALUES('ed98073d-5e21-5d18-a670-6ed1aef84ded','codex','codex','approval-required','stopped','2027-01-04T23:03:37.395Z','{"threadId":"61ba3fbe-5555-5428-8624-de17b6ff0cde"}','{"cwd":"/home/dev/shop"}','codex');
INSERT INTO "provider_session_runtime" VALUES('ec089d37-23f9-5aff-abe3-a3c35e7a3675','codex','codex','approval-required','stopped','2027-01-04T23:03:37.436Z','{"threadId":"1422d68f-230d-5a9f-84a2-98e82966546c"}','{"cwd":"/home/dev/shop"}','codex');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('orchestration_events',14);
COMMIT;
