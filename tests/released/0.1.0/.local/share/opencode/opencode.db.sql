BEGIN TRANSACTION;
CREATE TABLE message (
  id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES session ON DELETE CASCADE,
  time_created INTEGER NOT NULL, time_updated INTEGER NOT NULL, data TEXT NOT NULL);
INSERT INTO "message" VALUES('msg_000000000001ff0722b427ea6a','ses_bd25d1a22f0b53949eeec89bfe1c0e99',1767261600000,1767261600000,'{"role":"user","time":{"created":1767261600000},"agent":"build","model":{"providerID":"imported","modelID":"unknown"}}');
INSERT INTO "message" VALUES('msg_000000000003ff0722b427ea6a','ses_bd25d1a22f0b53949eeec89bfe1c0e99',1767261600000,1767261600000,'{"role":"assistant","time":{"created":1767261600000,"completed":1767261600000},"parentID":"msg_000000000001ff0722b427ea6a","mode":"build","agent":"build","path":{"cwd":"/home/dev/shop","root":"/"},"cost":0,"tokens":{"total":5,"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"finish":"stop","providerID":"imported","modelID":"unknown"}');
INSERT INTO "message" VALUES('msg_000000000001d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175200000,1767175200000,'{"role":"user","time":{"created":1767175200000},"agent":"build","model":{"providerID":"imported","modelID":"unknown"}}');
INSERT INTO "message" VALUES('msg_000000000003d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175200000,1767175200000,'{"role":"assistant","time":{"created":1767175200000,"completed":1767175200000},"parentID":"msg_000000000001d149c380e3a958","mode":"build","agent":"build","path":{"cwd":"/home/dev/shop","root":"/"},"cost":0,"tokens":{"total":5,"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"finish":"stop","providerID":"imported","modelID":"unknown"}');
INSERT INTO "message" VALUES('msg_000000000006d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175201000,1767175201000,'{"role":"user","time":{"created":1767175201000},"agent":"build","model":{"providerID":"imported","modelID":"unknown"}}');
INSERT INTO "message" VALUES('msg_000000000008d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175201000,1767175201000,'{"role":"assistant","time":{"created":1767175201000,"completed":1767175201000},"parentID":"msg_000000000006d149c380e3a958","mode":"build","agent":"build","path":{"cwd":"/home/dev/shop","root":"/"},"cost":0,"tokens":{"total":10,"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"finish":"stop","providerID":"imported","modelID":"unknown"}');
CREATE TABLE migration (id TEXT PRIMARY KEY, time_completed INTEGER NOT NULL);
CREATE TABLE part (
  id TEXT PRIMARY KEY, message_id TEXT NOT NULL REFERENCES message ON DELETE CASCADE, session_id TEXT NOT NULL,
  time_created INTEGER NOT NULL, time_updated INTEGER NOT NULL, data TEXT NOT NULL);
INSERT INTO "part" VALUES('prt_000000000002ff0722b427ea6a','msg_000000000001ff0722b427ea6a','ses_bd25d1a22f0b53949eeec89bfe1c0e99',1767261600000,1767261600000,'{"type":"text","text":"Question 0 of 1","time":{"start":1767261600000,"end":1767261600000}}');
INSERT INTO "part" VALUES('prt_000000000004ff0722b427ea6a','msg_000000000003ff0722b427ea6a','ses_bd25d1a22f0b53949eeec89bfe1c0e99',1767261600000,1767261600000,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_000000000005ff0722b427ea6a','msg_000000000003ff0722b427ea6a','ses_bd25d1a22f0b53949eeec89bfe1c0e99',1767261600000,1767261600000,'{"type":"text","text":"Done.","time":{"start":1767261600000,"end":1767261600000}}');
INSERT INTO "part" VALUES('prt_000000000002d149c380e3a958','msg_000000000001d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175200000,1767175200000,'{"type":"text","text":"Question 0 of 0","time":{"start":1767175200000,"end":1767175200000}}');
INSERT INTO "part" VALUES('prt_000000000004d149c380e3a958','msg_000000000003d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175200000,1767175200000,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_000000000005d149c380e3a958','msg_000000000003d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175200000,1767175200000,'{"type":"text","text":"Done.","time":{"start":1767175200000,"end":1767175200000}}');
INSERT INTO "part" VALUES('prt_000000000007d149c380e3a958','msg_000000000006d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175201000,1767175201000,'{"type":"text","text":"Question 1 of 0","time":{"start":1767175201000,"end":1767175201000}}');
INSERT INTO "part" VALUES('prt_000000000009d149c380e3a958','msg_000000000008d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175201000,1767175201000,'{"type":"step-start"}');
INSERT INTO "part" VALUES('prt_00000000000ad149c380e3a958','msg_000000000008d149c380e3a958','ses_14c9da77f5035c1bafa085cd898e5691',1767175201000,1767175201000,'{"type":"text","text":"Done.","time":{"start":1767175201000,"end":1767175201000}}');
CREATE TABLE project (
  id TEXT PRIMARY KEY, worktree TEXT NOT NULL, vcs TEXT, name TEXT, sandboxes TEXT NOT NULL,
  time_created INTEGER NOT NULL, time_updated INTEGER NOT NULL);
INSERT INTO "project" VALUES('global','/',NULL,NULL,'[]',1799103817382,1799103817382);
CREATE TABLE session (
  id TEXT PRIMARY KEY, project_id TEXT NOT NULL REFERENCES project ON DELETE CASCADE, parent_id TEXT,
  slug TEXT NOT NULL, directory TEXT NOT NULL, path TEXT, title TEXT NOT NULL, version TEXT NOT NULL,
  cost REAL NOT NULL DEFAULT 0, revert TEXT, agent TEXT, model TEXT,
  time_created INTEGER NOT NULL, time_updated INTEGER NOT NULL, time_archived INTEGER);
INSERT INTO "session" VALUES('ses_bd25d1a22f0b53949eeec89bfe1c0e99','global',NULL,'imported','/home/dev/shop','home/dev/shop','Question 0 of 1','1.19.5',0.0,NULL,'build',NULL,1767261600000,1767261600000,NULL);
INSERT INTO "session" VALUES('ses_14c9da77f5035c1bafa085cd898e5691','global',NULL,'imported','/home/dev/shop','home/dev/shop','Question 0 of 0','1.19.5',0.0,NULL,'build',NULL,1767175200000,1767175201000,NULL);
CREATE TABLE session_message (
  id TEXT PRIMARY KEY, session_id TEXT NOT NULL, type TEXT NOT NULL, seq INTEGER NOT NULL,
  time_created INTEGER NOT NULL, time_updated INTEGER NOT NULL, data TEXT NOT NULL, UNIQUE (session_id, seq));
CREATE TABLE todo (
  session_id TEXT NOT NULL REFERENCES session ON DELETE CASCADE, content TEXT NOT NULL, status TEXT NOT NULL,
  priority TEXT NOT NULL, position INTEGER NOT NULL, time_created INTEGER NOT NULL, time_updated INTEGER NOT NULL,
  PRIMARY KEY (session_id, position));
CREATE INDEX by_project ON session (project_id);
CREATE INDEX by_parent ON session (parent_id);
CREATE INDEX messages_in_order ON message (session_id, time_created, id);
CREATE INDEX parts_in_order ON part (message_id, id);
CREATE INDEX parts_by_session ON part (session_id);
COMMIT;
