//! OpenCode 2. The contracts cover its round trips.

use std::fs;

use chatport::ucf::{Notes, ToolKind};
use serde_json::{Value, json};

use super::{Home, OPENCODE_DB, PIXEL, TIME, context, greeting, lines, rich};
use crate::sandbox::{Sandbox, fixture};

fn home_of(dump: &str) -> Home {
    let sandbox = Sandbox::new();
    let db = sandbox.database(OPENCODE_DB, dump);
    Home {
        sandbox,
        client: "opencode",
        db,
        clock: TIME.into(),
    }
}

fn fresh() -> Home {
    home_of("opencode/schema-v2.sql")
}

/// Adds version 2's tables to a database of version 1, as its first start does.
fn upgrade(home: &Home) {
    let schema = fs::read_to_string(fixture("opencode/schema-v2.sql")).unwrap();
    home.sql("DROP TABLE session_message");
    home.sql(&schema.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS"));
    home.sql("INSERT INTO session_v2 (id, project_id, slug, directory, version, time_created, time_updated)
              SELECT id, project_id, slug, directory, version, time_created, time_updated FROM session");
}

fn count(home: &Home, table: &str) -> usize {
    home.column(&format!("SELECT '' FROM {table}")).len()
}

#[test]
fn a_recorded_session_keeps_its_tail_its_commands_and_its_images() {
    let home = home_of("opencode/recorded-v2.sql");
    let with = |text: &str| {
        home.read(
            &home.column(&format!(
                "SELECT session_id FROM session_message WHERE data LIKE '%{text}%'"
            ))[0],
        )
        .0
    };
    let compacted = with("keepID");
    let seen = context(&compacted);
    assert!(
        seen[0].contains("heron-41") && seen[1].starts_with("Round it instead."),
        "{seen:?}"
    );
    let failed = compacted
        .calls()
        .find(|call| call.answer().is_error)
        .unwrap();
    assert_eq!(
        (
            failed.kind(),
            failed.answer().exit_code,
            failed.answer().text.to_string()
        ),
        (Some(ToolKind::Shell), Some(3), "no-such-test-9\n".into())
    );
    assert_eq!(
        with("Look at these").messages[0]
            .prompt()
            .unwrap()
            .files()
            .count(),
        1
    );
    let parent = with("Delegating");
    assert_eq!(
        lines(&parent)[1],
        "Delegating. | subagent = The file has two lines."
    );
    assert_eq!(
        lines(&parent.children[0])[0],
        "Count the lines of cart.py and report the number."
    );
    assert_eq!(
        parent.children[0].parent_call.as_ref(),
        Some(&parent.calls().next().unwrap().id)
    );

    let store = home.store();
    let mut notes = Notes::default();
    let export = store
        .entry_at(&fixture("opencode/export-v2.json"))
        .unwrap()
        .unwrap();
    let exported = store.read(&export, &mut notes).unwrap();
    assert_eq!(
        (exported.cwd.as_deref(), notes.iter().count()),
        (Some("/home/dev/shop"), 0)
    );
    assert_eq!(
        lines(&exported),
        lines(&compacted)[..exported.messages.len()]
    );
}

#[test]
fn what_is_kept_apart_or_taken_back_is_read_as_opencode_reads_it() {
    let home = fresh();
    let id = home.port(&greeting(), &[]);
    let add = |seq: i64, kind: &str, data: Value| {
        let insert = "INSERT INTO session_message VALUES ('msg_' || ?2, ?1, ?3, ?2, 1, 1, ?4)";
        home.db
            .execute(insert, rusqlite::params![id, seq, kind, data.to_string()])
            .unwrap();
    };
    add(
        10,
        "user",
        json!({"text": "Look", "files": [{"mime": "image/png", "uri": "media:h"}, {"mime": "text/plain", "name": "a", "data": "aGk="}]}),
    );
    add(11, "assistant", json!({"content": []}));
    add(12, "idle", json!({"outcome": "interrupted"}));
    add(
        13,
        "shell",
        json!({"command": "ls", "output": {"output": "a"}}),
    );
    add(
        14,
        "compaction",
        json!({"status": "running", "summary": "Half a summ"}),
    );
    add(15, "user", json!({"text": "Undone"}));
    let pixel = chatport::ucf::File::from_base64("image/png", PIXEL.into());
    home.db
        .execute(
            "INSERT INTO blob VALUES ('h', 'image/png', 1, 1, 1, ?1, 1)",
            [pixel.bytes()],
        )
        .unwrap();
    home.sql(&format!(r#"INSERT INTO session_part VALUES ('msg_11', '{id}', 0, 'text', NULL, 1, 1, '{{"type":"text","text":"Apart"}}');
        UPDATE session_v2 SET revert = '{{"messageID":"msg_15"}}'"#));
    let (session, _) = home.read(&id);
    assert_eq!(
        lines(&session)[2..],
        [
            "Look",
            "Harness: Attached file: a\nhi",
            "Apart | stopped",
            "Harness: Shell command: ls\n\na"
        ]
    );
    assert_eq!(
        session.messages[2]
            .prompt()
            .unwrap()
            .files()
            .next()
            .unwrap()
            .data,
        pixel.data
    );
}

#[test]
fn a_port_has_version_2s_tools_and_project_and_is_undone_whole() {
    let home = fresh();
    let id = home.port(&rich(), &[]);
    let reply = &home.records("session_message", &id)[2];
    let names: Vec<_> = reply["content"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|part| part["name"].as_str())
        .collect();
    assert_eq!(
        names,
        ["shell", "edit", "patch", "todowrite", "subagent", "read"]
    );
    assert_eq!(
        reply["content"][2]["state"]["metadata"]["files"][0]["status"],
        "modified"
    );
    assert_eq!(
        home.column("SELECT worktree FROM project"),
        [home.sandbox.project.to_str().unwrap()]
    );
    assert_eq!(
        home.column("SELECT DISTINCT path FROM session_v2 WHERE model IS NULL"),
        [""]
    );
    home.sandbox.ok(&["undo", "--force"]);
    assert_eq!(
        ["project", "session_v2", "session_message", "event_sequence"]
            .map(|table| count(&home, table)),
        [0; 4]
    );
}

#[test]
fn a_call_of_the_other_version_gets_this_ones_arguments() {
    let home = fresh();
    let source = chatport::ucf::Session {
        source: Some("opencode".into()),
        ..rich()
    };
    let reply = &home.records("session_message", &home.port(&source, &[]))[2];
    assert_eq!(reply["content"][2]["state"]["input"]["path"], "/a");
}

#[test]
fn an_upgraded_home_is_written_for_the_version_in_use() {
    let home = Home::opencode();
    home.session("ses_1", "Cart");
    upgrade(&home);
    home.port(&greeting(), &[]);
    assert_eq!(
        [count(&home, "session"), count(&home, "session_v2")],
        [1, 2]
    );
    home.sql("UPDATE session SET time_updated = time_updated + 1");
    // Its copy is in the other version's tables, where it cannot be resumed.
    let args = home.port_args(&greeting());
    let report = home
        .sandbox
        .json(&Vec::from_iter(args.iter().map(String::as_str)))["sessions"][0]
        .take();
    assert!(
        report["status"] == "skipped" && report["reason"].to_string().contains("--again"),
        "{report}"
    );
    home.port(&greeting(), &["--again"]);
    home.port(&greeting(), &["--opencode-format", "v2"]);
    assert_eq!(
        [count(&home, "session"), count(&home, "session_v2")],
        [2, 3]
    );
}

#[test]
fn an_undo_never_takes_version_2s_sessions_with_the_project() {
    let home = Home::opencode();
    let id = home.port(&greeting(), &[]);
    upgrade(&home);
    home.sql(&format!(
        "UPDATE session_v2 SET id = 'ses_mine' WHERE id = '{id}'"
    ));
    home.sandbox.ok(&["undo", "--force"]);
    assert_eq!(
        [count(&home, "session"), count(&home, "session_v2")],
        [0, 1]
    );
}

#[test]
fn a_file_is_written_for_the_users_version_and_names_its_command() {
    let home = fresh();
    let args = home.port_args(&rich());
    let args: Vec<&str> = args
        .iter()
        .map(String::as_str)
        .chain(["-o", "out.json", "--validate"])
        .collect();
    assert!(
        home.sandbox.json(&args)["sessions"][0]["resume"]
            .to_string()
            .contains("opencode session import")
    );
    let file: Value =
        serde_json::from_slice(&fs::read(home.sandbox.project.join("out.json")).unwrap()).unwrap();
    assert_eq!(file["messages"][0]["type"], "user");
    assert_eq!(
        file["info"]["location"]["directory"].as_str(),
        home.sandbox.project.to_str()
    );
}
