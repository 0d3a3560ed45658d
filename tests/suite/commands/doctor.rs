use serde_json::Value;

use super::{id, three_sessions};
use crate::sandbox::Sandbox;

fn checkup(sandbox: &Sandbox, client: &str) -> (Option<i32>, Value) {
    let output = sandbox.run(&["doctor", "--json"]);
    let all: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
    (
        output.code,
        all.into_iter()
            .find(|checkup| checkup["source"] == client)
            .unwrap(),
    )
}

#[test]
fn a_sound_store_shows_its_format_and_the_tested_release_and_is_not_changed() {
    let sandbox = three_sessions();
    let before = sandbox.files("");
    let (code, codex) = checkup(&sandbox, "codex");
    assert_eq!((code, codex["sessions"].as_u64()), (Some(0), Some(3)));
    assert_eq!(codex["problems"].as_array().unwrap().len(), 0);
    assert!(codex["format"].as_str().unwrap().contains("rollouts") && codex["tested"].is_string());
    assert_eq!(checkup(&sandbox, "dsh").1["found"], false);
    assert_eq!(sandbox.files(""), before);
}

#[test]
fn a_damaged_database_is_one_error_with_a_next_step() {
    let sandbox = three_sessions();
    sandbox.write(
        ".local/share/opencode/opencode.db",
        "this is no database".repeat(100),
    );
    let (code, opencode) = checkup(&sandbox, "opencode");
    let [problem] = &opencode["problems"].as_array().unwrap()[..] else {
        panic!("{opencode}")
    };
    assert!(code == Some(1) && problem["severity"] == "error");
    assert!(problem["hint"].as_str().unwrap().contains("backup"));
    assert_eq!(checkup(&sandbox, "codex").1["sessions"], 3);
}

#[test]
fn an_unreadable_session_is_named_and_the_others_are_counted() {
    let sandbox = three_sessions();
    sandbox.write(
        &format!(
            ".codex/sessions/2026/03/09/rollout-2026-03-09T10-00-00-{}.jsonl.zst",
            id(9)
        ),
        "not zstd",
    );
    let output = sandbox.run(&["doctor", "codex"]);
    assert_eq!(output.code, Some(1));
    assert!(
        ["3 readable", &id(9), "hint:"]
            .iter()
            .all(|part| output.stdout.contains(part)),
        "{}",
        output.stdout
    );
}

#[test]
fn a_damaged_record_is_only_a_warning() {
    let sandbox = Sandbox::new();
    let log = super::codex_session(&sandbox, 1, &sandbox.project, "Fix it");
    let text = std::fs::read_to_string(&log).unwrap();
    std::fs::write(&log, text.replacen('\n', "\n{\"timestamp\":\"2026\n", 1)).unwrap();
    let shown = sandbox.ok(&["doctor", "codex"]);
    assert!(
        shown.contains("damaged records")
            && shown.contains(&format!("chatport info codex {}", id(1))),
        "{shown}"
    );
}

#[test]
fn a_running_client_is_seen() {
    let sandbox = three_sessions();
    sandbox.port(&["-t", "claudecode"]);
    sandbox.write(
        &format!(".claude/sessions/{}.json", std::process::id()),
        "{}",
    );
    assert_eq!(checkup(&sandbox, "claudecode").1["running"], true);
}
