//! Repeats, bulk runs, undo and crashes.

mod bulk;
#[cfg(unix)]
mod crashes;
mod files;
mod journal;
mod lineage;
mod open;
mod refusals;
mod released;
mod repeats;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use chatport::clients;
use chatport::port::Source;
use chatport::ucf::{Note, Notes, Timestamp};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, rows};

const LEDGER: &str = ".local/state/chatport";
const CODEX_DB: &str = ".codex/state_5.sqlite";
const OPENCODE_DB: &str = ".local/share/opencode/opencode.db";
const WORKSPACES: &str = r#"{
  "unit": {
    "name": "workspace",
    "version": 2
  },
  "global": {
    "initialized": true,
    "workspaceIds": []
  },
  "tables": {
    "workspaces": {}
  }
}
"#;
/// Each session began a day after the one before it, the first on 2025-12-31.
const FIRST_DAY: i64 = 1_767_175_200_000;
const DAY: i64 = 86_400_000;

/// A home with numbered Claude Code sessions, and one target as its client leaves it after a first start.
struct Home {
    sandbox: Sandbox,
    target: &'static str,
    /// The target's store under the home, where that is not the client's own.
    out: Option<&'static str>,
}

impl Deref for Home {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

fn id(number: usize) -> String {
    format!("aaaaaaaa-0000-4000-8000-{number:012}")
}

fn append(path: &Path, lines: &[Value]) {
    let mut file = fs::File::options()
        .append(true)
        .create(true)
        .open(path)
        .unwrap();
    file.write_all(
        lines
            .iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>()
            .as_bytes(),
    )
    .unwrap();
}

fn path_of(report: &Value) -> PathBuf {
    report["path"].as_str().unwrap().into()
}

/// Such as `1 failed, 2 written`.
fn tally(outcome: &Value) -> String {
    let mut counts = BTreeMap::new();
    for report in outcome["sessions"].as_array().unwrap() {
        *counts
            .entry(report["status"].as_str().unwrap())
            .or_insert(0) += 1;
    }
    counts
        .iter()
        .map(|(status, count)| format!("{count} {status}"))
        .collect::<Vec<_>>()
        .join(", ")
}

impl Home {
    fn new(target: &'static str, sessions: usize) -> Self {
        let home = Self {
            sandbox: Sandbox::new(),
            target,
            out: None,
        };
        let database = |path: &str, client: &str| {
            let schema =
                fs::read_to_string(crate::sandbox::fixture(&format!("{client}/schema.sql")))
                    .unwrap();
            let statements =
                format!("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; {schema}");
            Connection::open(home.write(path, ""))
                .unwrap()
                .execute_batch(&statements)
                .unwrap();
        };
        if matches!(target, "codex" | "t3" | "synara") {
            database(CODEX_DB, "codex");
            home.write(
                ".codex/session_index.jsonl",
                "{\"id\":\"theirs\",\"thread_name\":\"Theirs\"}\n",
            );
            home.write(".codex/sessions/.keep", "");
        }
        match target {
            "opencode" => {
                database(OPENCODE_DB, target);
                home.write(".config/opencode/opencode.json", r#"{"model": "lab/big"}"#);
            }
            "zcode" => database(".zcode/cli/db/db.sqlite", target),
            "t3" | "synara" => database(&format!(".{target}/userdata/state.sqlite"), target),
            "dsh" => drop(home.write(".dsh/storages/workspace.json", WORKSPACES)),
            "grok" => drop(home.write(".grok/config.toml", "[models]\ndefault = \"mine\"\n")),
            _ => {}
        }
        for number in 0..sessions {
            home.grow(number);
        }
        home
    }

    fn log(&self, number: usize) -> PathBuf {
        self.home
            .join(format!(".claude/projects/shop/{}.jsonl", id(number)))
    }

    fn grow(&self, number: usize) {
        self.say(number, &self.project, "Done.");
    }

    /// Adds a turn to a source session, which it starts if need be.
    fn say(&self, number: usize, cwd: &Path, answer: &str) {
        let log = self.log(number);
        fs::create_dir_all(log.parent().unwrap()).unwrap();
        let turn = fs::read_to_string(&log)
            .unwrap_or_default()
            .matches("Question")
            .count();
        let time = Timestamp(FIRST_DAY + number as i64 * DAY + turn as i64 * 1000).to_string();
        let line = |role: &str, parent: Option<String>, content: Value| {
            json!({"type": role, "uuid": format!("{role}-{turn}"), "parentUuid": parent, "sessionId": id(number),
                "cwd": cwd, "timestamp": time, "message": {"role": role, "content": content}})
        };
        let before = turn.checked_sub(1).map(|turn| format!("assistant-{turn}"));
        let prompt = line(
            "user",
            before,
            json!(format!("Question {turn} of {number}")),
        );
        append(
            &log,
            &[
                prompt,
                line(
                    "assistant",
                    Some(format!("user-{turn}")),
                    json!([{"type": "text", "text": answer}]),
                ),
            ],
        );
    }

    /// Adds a prompt to a copy, as its client would.
    fn carry_on(&self, report: &Value) {
        let id = report["targetId"].as_str().unwrap();
        let later = Timestamp(Timestamp::now().0 + 1000);
        if self.target == "opencode" {
            return self.sql(&format!(
                r#"INSERT INTO message VALUES ('msg_z{id}', '{id}', {0}, {0}, '{{"role":"user","time":{{"created":{0}}}}}');
                INSERT INTO part VALUES ('prt_z{id}', 'msg_z{id}', '{id}', {0}, {0}, '{{"type":"text","text":"Mine"}}')"#,
                later.0
            ));
        }
        let item = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Mine"}]});
        append(
            &path_of(report),
            &[json!({"timestamp": later.to_string(), "type": "response_item", "payload": item})],
        );
    }

    fn connection(&self) -> Connection {
        Connection::open(self.home.join(if self.target == "codex" {
            CODEX_DB
        } else {
            OPENCODE_DB
        }))
        .unwrap()
    }

    fn sql(&self, statements: &str) {
        self.connection().execute_batch(statements).unwrap();
    }

    /// The arguments that port from Claude Code to the target.
    fn porting<'a>(&self, more: &[&'a str]) -> Vec<&'a str> {
        let out = Vec::from_iter(self.out.into_iter().flat_map(|out| ["-o", out]));
        [
            &[
                "port",
                "--force",
                "--json",
                "-f",
                "claudecode",
                "-t",
                self.target,
            ],
            &out[..],
            more,
        ]
        .concat()
    }

    #[track_caller]
    fn one(&self, number: usize, more: &[&str]) -> Value {
        self.json(&self.porting(&[&["-s", &id(number)], more].concat()))["sessions"][0].take()
    }

    #[track_caller]
    fn all(&self, more: &[&str]) -> String {
        tally(&self.json(&self.porting(&[&["--all"], more].concat())))
    }

    /// The outcome of a bulk run that must exit with 1.
    #[track_caller]
    fn all_failing(&self) -> Value {
        let output = self.run(&self.porting(&["--all"]));
        assert_eq!(output.code, Some(1), "{}", output.stdout);
        serde_json::from_str(&output.stdout).unwrap()
    }

    /// How many sessions each run in the ledger has, newest first.
    fn runs(&self) -> Vec<u64> {
        let runs = self.json(&["undo", "--list", "--json"]);
        runs.as_array()
            .unwrap()
            .iter()
            .map(|run| run["sessions"].as_u64().unwrap())
            .collect()
    }

    fn source(&self) -> Source {
        let environment = self.environment();
        let out = self.out.map(|out| environment.resolve(Path::new(out)));
        Source::new(
            clients::named(self.target).unwrap(),
            &environment,
            out.as_deref(),
        )
    }

    /// Gives a source session a subagent.
    fn delegate(&self, number: usize) {
        let line = |role: &str, parent: Option<&str>| {
            json!({"type": role, "uuid": role, "parentUuid": parent, "isSidechain": true, "agentId": "a1",
                "sessionId": id(number), "timestamp": Timestamp(FIRST_DAY).to_string(),
                "message": {"role": role, "content": [{"type": "text", "text": "Count them"}]}})
        };
        let log = self
            .log(number)
            .with_extension("")
            .join("subagents/agent-a1.jsonl");
        fs::create_dir_all(log.parent().unwrap()).unwrap();
        append(&log, &[line("user", None), line("assistant", Some("user"))]);
    }

    /// Makes the files under a folder of the home these, and no others.
    #[cfg(unix)]
    fn reset(&self, folder: &str, files: &BTreeMap<PathBuf, Vec<u8>>) {
        let present = self.files(folder);
        for path in present.keys().filter(|path| !files.contains_key(*path)) {
            fs::remove_file(path).unwrap();
        }
        for (path, bytes) in files
            .iter()
            .filter(|(path, bytes)| present.get(*path) != Some(bytes))
        {
            self.write(path.to_str().unwrap(), bytes);
        }
    }

    /// A copy of the whole home, in another place.
    fn copy(&self) -> Self {
        let copy = Self {
            sandbox: Sandbox::new(),
            ..*self
        };
        for (path, bytes) in self.files("") {
            copy.write(
                path.strip_prefix(&self.home).unwrap().to_str().unwrap(),
                bytes,
            );
        }
        copy
    }

    /// The messages in each of the target's sessions, fewest first. Every one must read without a flaw.
    #[track_caller]
    fn copies(&self) -> Vec<usize> {
        let source = self.source();
        let mut entries = if source.store.exists() {
            source.store.entries().unwrap()
        } else {
            Vec::new()
        };
        entries.retain(|entry| !source.store.is_hidden(entry).unwrap());
        let mut notes = Notes::default();
        let mut counts: Vec<_> = entries
            .iter()
            .map(|e| source.read(e, &mut notes).unwrap().messages.len())
            .collect();
        assert_eq!(notes.count(Note::DamagedRecord), 0);
        counts.sort_unstable();
        counts
    }

    /// All that the clients own: each file's bytes, and each database's rows.
    fn contents(&self) -> BTreeMap<PathBuf, String> {
        let ours = [
            LEDGER,
            "/.chatport/imports",
            "-wal",
            "-shm",
            ".chatport-backup",
        ];
        let theirs = self.files("").into_iter().filter(|(path, _)| {
            let path = path.to_string_lossy().replace('\\', "/");
            !ours.iter().any(|part| path.contains(part))
        });
        let text = |path: &Path, bytes: &[u8]| {
            if bytes.starts_with(b"SQLite format") {
                rows(&Connection::open(path).unwrap())
            } else {
                bytes.escape_ascii().to_string()
            }
        };
        theirs
            .map(|(path, bytes)| (path.clone(), text(&path, &bytes)))
            .collect()
    }
}
