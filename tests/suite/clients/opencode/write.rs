//! What OpenCode is given.

use std::fs;

use chatport::clients::WriteOptions;
use chatport::ucf::{Message, Timestamp};
use serde_json::{Value, json};

use super::{Home, OPENCODE_DB, TIME, context, greeting, lines, rich, session_of, text, tool};

const CONFIG: &str = ".config/opencode/opencode.jsonc";

fn has_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(members) => members.values().any(has_null),
        other => other.is_null(),
    }
}

#[test]
fn a_port_reads_back_as_the_same_conversation() {
    let home = Home::opencode();
    let source = rich();
    let (session, notes) = home.read(&home.port(&source, &[]));
    assert_eq!(
        (lines(&session), context(&session)),
        (lines(&source), context(&source))
    );
    assert!(
        session
            .calls()
            .map(|call| &call.action)
            .eq(source.calls().map(|call| &call.action))
    );
    assert!(
        session
            .calls()
            .all(|call| call.result.as_ref().unwrap().diffs.is_empty()),
        "made-up diffs are not recorded ones"
    );
    assert_eq!(
        (session.counts(), notes.iter().count()),
        (source.counts(), 0)
    );
    assert_eq!(
        session.children[0].parent_call.as_deref(),
        Some("call_task")
    );
    assert_eq!(home.listed().len(), 1);
}

#[test]
fn calls_have_what_the_tui_draws_them_from() {
    let home = Home::opencode();
    let id = home.port(&rich(), &[]);
    let parts = home.records("part", &id);
    let metadata = |name: &str| {
        parts.iter().find(|part| part["tool"] == name).unwrap()["state"]["metadata"].clone()
    };
    assert_eq!(metadata("bash"), json!({"output": "broken\n", "exit": 2}));
    assert_eq!(
        metadata("edit")["diff"],
        "--- /a\n+++ /a\n@@ -1 +1 @@\n-x\n+y\n"
    );
    let files = metadata("apply_patch")["files"].take();
    assert_eq!(
        [
            &files[0]["type"],
            &files[1]["relativePath"],
            &files[1]["deletions"]
        ],
        [&json!("add"), &json!("b"), &json!(1)]
    );
    assert_eq!(metadata("todowrite")["todos"][0]["priority"], "medium");
    assert_eq!(
        home.column("SELECT content || ' ' || status FROM todo"),
        ["Ship in_progress"]
    );
    let child = home.column("SELECT id || ' ' || title FROM session WHERE parent_id IS NOT NULL");
    assert_eq!(
        child,
        [format!(
            "{} Count (@general subagent)",
            metadata("task")["sessionId"].as_str().unwrap()
        )]
    );
    assert!(
        !parts
            .iter()
            .chain(&home.records("message", &id))
            .any(has_null),
        "one null empties the history"
    );
}

#[test]
fn the_model_gets_the_exit_code_a_break_after_reasoning_and_a_user_turn_after_a_summary() {
    let home = Home::opencode();
    let id = home.port(&rich(), &[]);
    let parts = home.records("part", &id);
    assert!(parts.iter().any(|part| part["text"] == "Think\n\n\n"));
    assert!(parts.iter().any(|part| {
        part["state"]["output"]
            .as_str()
            .is_some_and(|text| text.contains("exit code 2"))
    }));
    let messages = home.records("message", &id);
    let summary = messages
        .iter()
        .position(|message| message["summary"] == true)
        .unwrap();
    assert_eq!(messages[summary + 1]["role"], "user");
}

#[test]
fn the_tui_shows_no_call_as_running_and_no_error_twice() {
    let state = json!({"status": "error", "input": {"command": "rm a"}, "error": "Denied"});
    let (source, _) = session_of(|home| {
        home.user("ses_1", "u", &[text("Go")]);
        let denied = json!({"type": "tool", "tool": "bash", "callID": "c", "state": state});
        home.reply(
            "ses_1",
            "a",
            &[
                tool("edit", json!({"edits": []}), "Done", json!({})),
                denied,
            ],
        );
    });
    let home = Home::opencode();
    let id = home.port(&source, &[]);
    let parts = home.records("part", &id);
    assert_eq!(
        [&parts[2]["tool"], &parts[3]["state"]["metadata"]["output"]],
        ["imported_edit", ""]
    );
    assert_eq!(lines(&home.read(&id).0), lines(&source));
}

#[test]
fn times_never_step_back_or_lie_ahead_and_ids_sort_below_any_new_one() {
    let (home, mut source) = (
        Home::opencode(),
        session_of(|home| ["1", "2"].iter().for_each(|n| home.turn("ses_1", n))).0,
    );
    for (message, wanted) in source
        .messages
        .iter_mut()
        .zip([TIME, TIME - 5000, TIME + 1, TIME * 3])
    {
        match message {
            Message::Input(input) => input.time = Some(Timestamp(wanted)),
            Message::Step(step) => step.time = Some(Timestamp(wanted)),
            Message::Compaction(_) => {}
        }
    }
    let (session, _) = home.read(&home.port(&source, &[]));
    let times: Vec<_> = session
        .messages
        .iter()
        .map(|message| message.time().unwrap().0)
        .collect();
    assert_eq!(
        (&times[..3], lines(&session)),
        (&[TIME, TIME, TIME + 1][..], lines(&source))
    );
    assert!(times[3] <= Timestamp::now().0);
    assert!(
        home.column("SELECT id FROM message")
            .iter()
            .all(|id| id.starts_with("msg_0000000000"))
    );
}

#[test]
fn the_last_reply_gives_the_size_of_the_ported_context() {
    let (source, _) = session_of(|home| {
        home.user("ses_1", "u", &[text("four")]);
        home.message(
            "ses_1",
            "a",
            json!({"role": "assistant", "tokens": {"input": 900_000}}),
            &[text("four")],
        );
    });
    let home = Home::opencode();
    let tokens = home.records("message", &home.port(&source, &[]))[1]["tokens"].take();
    assert_eq!(
        (&tokens["total"], &tokens["input"]),
        (&json!(2), &json!(900_000))
    );
}

#[test]
fn a_session_resumes_on_the_users_own_model() {
    let home = Home::opencode();
    let count = std::cell::Cell::new(0);
    let model = |flags: &[&str]| {
        let id = format!("ses_port{}", count.replace(count.get() + 1));
        home.port(&greeting(), &[&["--id", &id], flags].concat());
        let on_prompt = home.records("message", &id)[0]["model"].take();
        let name = format!(
            "{}/{}",
            on_prompt["providerID"].as_str().unwrap(),
            on_prompt["modelID"].as_str().unwrap()
        );
        let query = format!(
            "SELECT (model ->> 'providerID') || '/' || (model ->> 'id') FROM session WHERE id = '{id}'"
        );
        assert_eq!(home.column(&query), [&*name]);
        name
    };
    home.session("ses_own", "Mine");
    home.turn("ses_own", "1");
    assert_eq!(model(&[]), "lab/big");
    home.sandbox.write(
        ".local/state/opencode/model.json",
        r#"{"recent":[{"providerID":"p","modelID":"recent"}]}"#,
    );
    assert_eq!(model(&[]), "p/recent");
    home.sandbox
        .write(CONFIG, "{ // mine\n \"model\": \"router/org/global\", }");
    assert_eq!(model(&[]), "router/org/global");
    home.sandbox
        .write("shop/opencode.json", r#"{"model":"p/project"}"#);
    assert_eq!(model(&[]), "p/project");
    assert_eq!(model(&["--model", "p/chosen"]), "p/chosen");
}

#[test]
fn the_window_and_the_editing_tool_follow_the_model() {
    let patch =
        json!({"patchText": "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** End Patch"});
    let (source, _) = session_of(|home| {
        home.user("ses_1", "u", &[text("Edit")]);
        home.reply(
            "ses_1",
            "a",
            &[tool("apply_patch", patch, "Done", json!({}))],
        );
    });
    let home = Home::opencode();
    home.sandbox.write(
        CONFIG,
        r#"{"model":"p/small","provider":{"p":{"models":{"small":{"limit":{"context":32000}}}}}}"#,
    );
    assert_eq!(
        home.store()
            .writer(&WriteOptions::default())
            .unwrap()
            .window("/shop")
            .tokens,
        32_000
    );
    assert_eq!(
        lines(&home.read(&home.port(&source, &[])).0)[1],
        "edit = Done"
    );
    assert_eq!(
        lines(
            &home
                .read(&home.port(&source, &["--model", "openai/gpt-5"]))
                .0
        )[1],
        "apply_patch = Done"
    );
}

#[test]
fn a_linked_worktree_is_filed_under_its_repositorys_project() {
    let home = Home::opencode();
    home.sandbox.write("main/.git/opencode", "abc123\n");
    home.sandbox
        .write("main/.git/worktrees/shop/commondir", "../..\n");
    home.sandbox
        .write("shop/.git", "gitdir: ../main/.git/worktrees/shop\n");
    let folder = home.sandbox.write("shop/src/a", "").with_file_name("");
    home.port(&greeting(), &["--cwd", folder.to_str().unwrap()]);
    assert_eq!(
        home.column("SELECT project_id || ' ' || path FROM session"),
        ["abc123 src"]
    );
}

#[test]
fn undo_removes_our_project_but_not_the_users_and_spares_a_continued_session() {
    let home = Home::opencode();
    home.port(&rich(), &[]);
    home.sandbox.ok(&["undo", "--force"]);
    let all = "SELECT id FROM project UNION SELECT id FROM session UNION SELECT id FROM part";
    assert!(home.column(all).is_empty());
    home.sql("INSERT INTO project VALUES ('global', '/', NULL, 'Mine', '[]', 1, 2)");
    home.port(&rich(), &[]);
    home.sandbox.ok(&["undo", "--force"]);
    assert_eq!(home.column(all), ["global"]);
    let id = home.port(&greeting(), &[]);
    home.turn(&id, "more");
    home.sandbox.run(&["undo", "--force"]);
    assert_eq!(home.read(&id).0.messages.len(), 4);
}

#[test]
fn an_older_schema_is_written_and_a_newer_or_missing_one_is_not() {
    let home = Home::opencode();
    home.sql("ALTER TABLE session DROP path; ALTER TABLE session DROP agent; ALTER TABLE session DROP model");
    assert_eq!(
        lines(&home.read(&home.port(&greeting(), &[])).0),
        ["u1", "a1"]
    );
    home.sql("DROP TABLE todo; CREATE TABLE todo (session_id TEXT, content TEXT, status TEXT, owner TEXT NOT NULL)");
    assert!(home.refusal().contains("todo.owner"));
    let elsewhere = Home::new("opencode", "elsewhere.db");
    assert!(elsewhere.refusal().contains("has no database"));
    assert!(!elsewhere.sandbox.home.join(OPENCODE_DB).exists());
}

#[test]
fn a_json_path_gets_a_file_for_opencode_import() {
    let home = Home::opencode();
    let source = rich();
    let id = home.port(&source, &["-o", "out.json"]);
    let export: Value =
        serde_json::from_slice(&fs::read(home.sandbox.project.join("out.json")).unwrap()).unwrap();
    let info = &export["messages"][1]["info"];
    let part = &export["messages"][1]["parts"][0];
    assert_eq!(
        [
            &export["info"]["id"],
            &info["sessionID"],
            &part["sessionID"]
        ],
        [&json!(id); 3]
    );
    assert_eq!(part["messageID"], info["id"]);
    assert!(!has_null(&export) && home.listed().is_empty());
}

#[test]
fn one_odd_value_in_the_config_costs_only_itself() {
    for odd in ["1e6", "\"wide\"", "{env:UNSET}", "{file:window}"] {
        let home = crate::home::Home::new();
        let limit = |context: &str| format!(r#"{{"limit": {{"context": {context}}}}}"#);
        let config = format!(
            r#"{{"model": "a/b", "provider": {{"a": {{"models": {{"b": {}, "c": {}}}}}}}}}"#,
            limit("3.2e4"),
            limit(odd)
        );
        home.0.write(".config/opencode/opencode.json", config);
        home.0.write(".config/opencode/window", "8000\n");
        let store = home
            .source(chatport::clients::named("opencode").unwrap())
            .store;
        assert_eq!(
            store
                .writer(&WriteOptions::default())
                .unwrap()
                .window("/shop")
                .tokens,
            32_000,
            "{odd}"
        );
    }
}
