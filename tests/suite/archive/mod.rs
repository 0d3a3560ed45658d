//! Backup, restore, and reading an archive.

mod backups;
mod commands;
mod contract;
mod damage;
mod example;
mod restores;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const DEFAULT: &str = ".local/share/chatport/archive";

fn id(number: usize) -> String {
    format!("aaaaaaaa-0000-4000-8000-{number:012}")
}

fn log(sandbox: &Sandbox, number: usize) -> PathBuf {
    sandbox
        .home
        .join(format!(".claude/projects/shop/{}.jsonl", id(number)))
}

/// Adds a turn to a session of Claude Code, which it starts if need be.
fn say(sandbox: &Sandbox, number: usize, answer: &str) {
    let log = log(sandbox, number);
    fs::create_dir_all(log.parent().unwrap()).unwrap();
    let turn = fs::read_to_string(&log)
        .unwrap_or_default()
        .matches("Question")
        .count();
    let mut file = fs::File::options()
        .append(true)
        .create(true)
        .open(log)
        .unwrap();
    let before = turn.checked_sub(1).map(|turn| format!("assistant-{turn}"));
    for (role, parent, content) in [
        (
            "user",
            before,
            json!(format!("Question {turn} of {number}")),
        ),
        (
            "assistant",
            Some(format!("user-{turn}")),
            json!([{"type": "text", "text": answer}]),
        ),
    ] {
        let line = json!({"type": role, "uuid": format!("{role}-{turn}"), "parentUuid": parent, "sessionId": id(number),
            "cwd": sandbox.project, "timestamp": format!("2026-03-04T10:{turn:02}:00.000Z"), "message": {"role": role, "content": content}});
        writeln!(file, "{line}").unwrap();
    }
}

fn with_sessions(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    for number in 0..count {
        say(&sandbox, number, "Done.");
    }
    sandbox
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// The status of each report, such as `written unchanged`.
fn statuses(outcome: &Value) -> String {
    let reports = outcome["sessions"].as_array().unwrap().iter();
    Vec::from_iter(reports.map(|report| report["status"].as_str().unwrap())).join(" ")
}

/// The statuses of a command that must succeed.
#[track_caller]
fn run(sandbox: &Sandbox, args: &[&str]) -> String {
    statuses(&sandbox.json(&[args, &["--json"]].concat()))
}

/// All that lies beside a client's snapshots in an archive, unfinished ones too.
fn snapshots(archive: &Path, client: &str) -> Vec<PathBuf> {
    let found = fs::read_dir(archive.join(client)).into_iter().flatten();
    let mut folders = Vec::from_iter(found.map(|folder| folder.unwrap().path()));
    folders.sort();
    folders
}

/// The log in a snapshot of one of the numbered sessions.
fn saved_log(snapshot: &Path, number: usize) -> PathBuf {
    snapshot.join(format!("sessions/shop/{}.jsonl", id(number)))
}

fn listed(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    sandbox
        .json(&[&["list", "--json"], args].concat())
        .as_array()
        .unwrap()
        .clone()
}
