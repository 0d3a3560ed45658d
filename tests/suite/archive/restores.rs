//! What a restore leaves alone, and what goes on working after one.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{DEFAULT, example, id, listed, log, run, say, text, with_sessions};
use crate::sandbox::{Sandbox, fixture};

fn age(sandbox: &Sandbox, number: usize, days: u64) {
    let file = fs::File::options()
        .write(true)
        .open(log(sandbox, number))
        .unwrap();
    file.set_modified(SystemTime::now() - Duration::from_hours(24 * days))
        .unwrap();
}

#[test]
fn a_session_that_is_there_is_never_overwritten() {
    let home = with_sessions(1);
    let short = fs::read(log(&home, 0)).unwrap();
    say(&home, 0, "More.");
    run(&home, &["backup"]);
    fs::write(log(&home, 0), &short).unwrap();
    let report = home.json(&["restore", "--force", "--json"])["sessions"][0].take();
    assert_eq!(report["status"], "unchanged");
    assert!(report["reason"].as_str().unwrap().contains("later state"));
    assert_eq!(fs::read(log(&home, 0)).unwrap(), short);
}

#[test]
fn doctor_counts_what_will_be_deleted_and_a_restore_starts_the_days_again() {
    let home = with_sessions(3);
    age(&home, 0, 29);
    age(&home, 1, 20);
    let checkup = || home.json(&["doctor", "claudecode", "--json"])[0].take();
    let counts = || {
        json!([
            checkup()["expiring"]["sessions"],
            checkup()["expiring"]["notBackedUp"]
        ])
    };
    assert_eq!(counts(), json!([1, 1]));
    assert!(
        checkup()["problems"][0]["hint"]
            .as_str()
            .unwrap()
            .contains("chatport backup")
    );
    home.write(".claude/settings.json", r#"{"cleanupPeriodDays": 25}"#);
    run(&home, &["backup"]);
    assert_eq!(
        (counts(), checkup()["problems"].take()),
        (json!([2, 0]), json!([]))
    );

    fs::remove_file(log(&home, 0)).unwrap();
    assert_eq!(run(&home, &["restore"]), "written unchanged unchanged");
    assert_eq!(counts(), json!([1, 0]));
}

#[test]
fn a_bulk_port_speaks_once_of_its_targets_clean_up() {
    let home = Sandbox::new();
    example::copy(&fixture("pi/sessions"), &home, ".pi/agent/sessions");
    let output = home.run(&["port", "--all", "-t", "claudecode", "--cwd", "."]);
    assert_eq!(
        output.stderr.matches("chatport backup").count(),
        1,
        "{}",
        output.stderr
    );
}

#[test]
fn grok_shows_an_old_session_in_its_picker_again() {
    let home = Sandbox::new();
    let folder = ".grok/sessions/%2Fhome%2Fdev%2Fshop/01a2d7db-8284-7180-bd77-0ee9eb040bfd";
    example::copy(&fixture(&folder[1..]), &home, folder);
    let path = home.home.join(folder).join("summary.json");
    let summary = || serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap();
    let mut old = summary();
    for key in ["updated_at", "last_active_at"] {
        old[key] = "2025-01-01T00:00:00Z".into();
    }
    fs::write(&path, old.to_string()).unwrap();
    run(&home, &["backup"]);
    fs::remove_dir_all(home.home.join(folder)).unwrap();
    assert_eq!(run(&home, &["restore"]), "written");
    assert!(summary()["updated_at"].as_str() > Some("2026"));
    assert_eq!(summary()["last_active_at"], old["last_active_at"]);
}

#[test]
fn a_conversation_stays_joined_on_another_machine() {
    let (old, new) = (with_sessions(1), Sandbox::new());
    let copy = old.port(&["-s", &id(0), "-t", "pi"]);
    run(&old, &["backup"]);
    let archive = old.home.join(DEFAULT);
    assert_eq!(
        run(&new, &["restore", text(&archive), "--cwd", "."]),
        "written written"
    );
    let rows = listed(&new, &[]);
    assert_eq!(rows[0]["conversation"], rows[1]["conversation"]);

    let port = || new.port(&["-s", &id(0), "-t", "pi"]);
    assert_eq!(
        json!([port()["status"], port()["targetId"]]),
        json!(["unchanged", copy["targetId"]])
    );
    fs::create_dir_all(log(&new, 0).parent().unwrap()).unwrap();
    let own = rows
        .iter()
        .find(|row| row["source"] == "claudecode")
        .unwrap();
    fs::rename(own["path"].as_str().unwrap(), log(&new, 0)).unwrap();
    say(&new, 0, "More.");
    let appended = port();
    assert_eq!(
        json!([appended["status"], appended["targetId"]]),
        json!(["updated", copy["targetId"]])
    );
}

#[test]
fn undo_keeps_what_was_continued_or_has_no_other_copy() {
    let home = with_sessions(2);
    run(&home, &["backup"]);
    fs::remove_dir_all(home.home.join(".claude")).unwrap();
    assert_eq!(run(&home, &["restore"]), "written written");
    say(&home, 0, "Mine.");
    fs::remove_dir_all(home.home.join(DEFAULT)).unwrap();
    let told = home.fails(&["undo", "--force"]);
    assert!(
        told.contains("continued since") && told.contains("only copy"),
        "{told}"
    );
    assert_eq!(listed(&home, &[]).len(), 2);
}

#[test]
fn a_database_needs_to_be_there_and_needs_consent() {
    let home = Sandbox::new();
    let archive = example::folder();
    let restore = ["restore", text(&archive), "-f", "opencode"];
    assert!(home.fails(&restore).contains("start OpenCode once"));
    let database = home.database(".local/share/opencode/opencode.db", "opencode/schema.sql");
    assert!(home.fails(&restore).contains("--force"));
    assert_eq!(crate::sandbox::rows(&database), "");
}

#[test]
fn a_moved_fork_of_codex_still_names_the_byte_at_which_it_left_its_base() {
    let (old, new) = (Sandbox::new(), Sandbox::new());
    let line = |ordinal: usize, kind: &str, payload: Value| {
        format!(
            "{}\n",
            json!({"timestamp": format!("2026-03-04T10:00:0{ordinal}.000Z"), "ordinal": ordinal, "type": kind, "payload": payload})
        )
    };
    let prompt = |ordinal, text: &str| {
        line(
            ordinal,
            "response_item",
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}),
        )
    };
    let shared = line(
        0,
        "session_meta",
        json!({"id": "base", "cwd": "/a", "history_mode": "paginated"}),
    ) + &prompt(1, "First");
    let base =
        json!({"thread_id": "base", "end_ordinal_exclusive": 2, "end_byte_offset": shared.len()});
    let header = json!({"id": "fork", "cwd": "/a", "history_mode": "paginated", "forked_from_id": "base", "history_base": base});
    let path =
        |id: &str| format!(".codex/sessions/2026/03/04/rollout-2026-03-04T10-00-00-{id}.jsonl");
    old.write(&path("base"), shared + &prompt(2, "Second"));
    old.write(
        &path("fork"),
        line(2, "session_meta", header) + &prompt(3, "Another"),
    );
    assert_eq!(run(&old, &["backup"]), "written written");

    assert_eq!(
        run(
            &new,
            &["restore", text(&old.home.join(DEFAULT)), "--cwd", "."]
        ),
        "written written"
    );
    let [base, fork] =
        ["base", "fork"].map(|id| fs::read_to_string(new.home.join(path(id))).unwrap());
    let header: Value = serde_json::from_str(fork.lines().next().unwrap()).unwrap();
    let shared: usize = base.split_inclusive('\n').take(2).map(str::len).sum();
    assert_eq!(header["payload"]["history_base"]["end_byte_offset"], shared);
    assert_eq!(listed(&new, &["--here"]).len(), 2);
}
