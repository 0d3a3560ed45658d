//! What a port into Codex leaves there.

use std::fs;

use super::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/codex-session.jsonl");

fn indexed() -> (Sandbox, rusqlite::Connection) {
    let sandbox = Sandbox::new();
    let database = sandbox.database(".codex/state_5.sqlite", "codex/schema.sql");
    (sandbox, database)
}

/// The report of a port, and the lines that it wrote.
fn port(sandbox: &Sandbox, source: &str, more: &[&str]) -> (Value, Vec<Value>) {
    let report = sandbox.port(
        &[
            &["-s", source, "-t", "codex", "--cwd", ".", "--validate"],
            more,
        ]
        .concat(),
    );
    let log = fs::read_to_string(report["path"].as_str().unwrap()).unwrap();
    (
        report,
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    )
}

fn types(lines: &[Value], pointer: &str) -> Vec<String> {
    lines
        .iter()
        .filter_map(|line| Some(line.pointer(pointer)?.as_str()?.to_owned()))
        .collect()
}

#[test]
fn a_paginated_store_gets_items_a_row_and_a_name_under_the_users_provider() {
    let (sandbox, database) = indexed();
    sandbox.write(
        ".codex/config.toml",
        "model_provider = 'a'\nprofile = 'work'\n[profiles.work]\nmodel_provider = 'b'",
    );
    sandbox.write(".codex/session_index.jsonl", "{\"id\":\"torn");
    let (report, lines) = port(&sandbox, EXAMPLE, &["--title", "Tax", "--model", "gpt-x"]);
    let id = report["targetId"].as_str().unwrap();
    assert_eq!(lines[0]["payload"]["model_provider"], "b");
    let shown = types(&lines, "/payload/item/type");
    assert_eq!(
        shown[..5],
        [
            "UserMessage",
            "Reasoning",
            "AgentMessage",
            "CommandExecution",
            "CommandExecution"
        ]
    );
    assert!(shown.contains(&"FileChange".into()) && shown.contains(&"ContextCompaction".into()));
    assert!(!types(&lines, "/payload/type").contains(&"reasoning".into()));
    assert!(
        report["resume"].to_string().contains("--model gpt-x")
            && !json!(lines).to_string().contains("gpt-x")
    );

    let query = "SELECT id || ' ' || name || ' ' || model_provider || ' ' || history_mode || ' ' || preview FROM threads";
    let row: String = database.query_row(query, [], |row| row.get(0)).unwrap();
    assert_eq!(
        row,
        format!("{id} Tax b paginated The checkout total is one cent short. Find out why.")
    );
    let index = fs::read_to_string(sandbox.home.join(".codex/session_index.jsonl")).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(index.lines().nth(1).unwrap()).unwrap()["thread_name"],
        "Tax"
    );
}

#[test]
fn a_store_without_a_database_gets_legacy_events_and_no_database() {
    let sandbox = Sandbox::new();
    let (_, lines) = port(&sandbox, EXAMPLE, &[]);
    assert!(lines.iter().all(|line| line.get("ordinal").is_none()));
    let events = types(&lines, "/payload/type");
    for wanted in [
        "user_message",
        "agent_message",
        "mcp_tool_call_end",
        "patch_apply_end",
        "context_compacted",
    ] {
        assert!(events.contains(&wanted.into()), "{wanted}");
    }
    assert!(!sandbox.home.join(".codex/state_5.sqlite").exists());
}

#[test]
fn the_last_count_is_the_size_of_the_live_context() {
    let sandbox = Sandbox::new();
    let source = sandbox.write(
        "source.jsonl",
        log(
            0,
            &[
                header(ID, json!({})),
                user(&"a".repeat(400)),
                answer("abcd"),
            ],
        ),
    );
    let (_, lines) = port(&sandbox, source.to_str().unwrap(), &[]);
    let last = lines
        .iter()
        .rev()
        .find_map(|line| line.pointer("/payload/info/last_token_usage/total_tokens"));
    let notice = lines
        .iter()
        .rev()
        .find_map(|line| line.pointer("/payload/content/0/text"));
    let notice =
        notice.unwrap().to_string().len() - "\"<imported_context></imported_context>\"".len();
    assert_eq!(last, Some(&json!((404 + notice) / 4)));
}

#[test]
fn every_turn_has_the_duration_by_which_the_screen_unfolds_it() {
    let sandbox = Sandbox::new();
    let source = log(0, &[header(ID, json!({})), user("Go"), answer("Gone")]);
    let (_, lines) = port(
        &sandbox,
        sandbox.write("source.jsonl", source).to_str().unwrap(),
        &[],
    );
    let ends = Vec::from_iter(
        lines
            .iter()
            .filter(|line| line["payload"]["type"] == "task_complete"),
    );
    assert!(
        !ends.is_empty()
            && ends
                .iter()
                .all(|end| end["payload"]["duration_ms"].is_u64())
    );
}

#[test]
fn a_child_is_a_hidden_thread_that_its_parent_names() {
    let (sandbox, database) = indexed();
    let spawn = call("a", "spawn_agent", json!({"message": "Count."}));
    let records = [
        header(ID, json!({})),
        user("Go."),
        spawn,
        output("a", json!({"agent_id": SECOND}).to_string()),
    ];
    place(&sandbox, ID, log(0, &records));
    place(
        &sandbox,
        SECOND,
        log(
            0,
            &[header(SECOND, json!({})), user("Count."), answer("Two.")],
        ),
    );
    let (report, lines) = port(&sandbox, ID, &[]);
    let edge = "SELECT child_thread_id FROM thread_spawn_edges WHERE parent_thread_id = ?1";
    let child: String = database
        .query_row(edge, [report["targetId"].as_str()], |row| row.get(0))
        .unwrap();
    assert_eq!(
        types(&lines, "/payload/item/agent_thread_id"),
        [&*child, &*child]
    );
    let store = open(&sandbox);
    assert_eq!(
        store
            .summary(&store.find(&child).unwrap().unwrap())
            .unwrap(),
        None
    );
    let (written, _) = load(&sandbox, report["targetId"].as_str().unwrap());
    assert!(
        written
            .children
            .iter()
            .map(|child| child.parent_call.as_deref())
            .eq([Some("a")])
    );
}

#[test]
fn a_rollout_that_codex_has_cached_is_never_replaced() {
    let (sandbox, _database) = indexed();
    let mut records = vec![header(ID, json!({})), user("One.")];
    let mut grow = || {
        records.push(answer("More."));
        place(&sandbox, ID, log(0, &records));
        port(&sandbox, ID, &[]).0
    };
    let first = grow();
    let second = grow();
    assert_eq!(
        (&second["status"], &second["targetId"]),
        (&json!("updated"), &first["targetId"])
    );
    let cache =
        rusqlite::Connection::open(sandbox.home.join(".codex/thread_history_1.sqlite")).unwrap();
    let fill = "CREATE TABLE thread_history_projection_state AS SELECT ?1 AS thread_id";
    cache.execute(fill, [first["targetId"].as_str()]).unwrap();
    assert_ne!(grow()["targetId"], first["targetId"]);
}

#[test]
fn a_damaged_or_unknown_database_and_broken_settings_stop_a_port() {
    for (file, content, cause) in [
        (
            "state_5.sqlite",
            "not a database, but long enough to be taken for one",
            "damaged",
        ),
        ("state_5.sqlite", "", "schema"),
        ("config.toml", "model_provider = [", "config.toml"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!(".codex/{file}"), content);
        let error = open(&sandbox)
            .writer(&clients::WriteOptions::default())
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_folder_that_the_user_named_is_all_that_is_written() {
    let (sandbox, _database) = indexed();
    let before = sandbox.files(".codex");
    let (report, _) = port(&sandbox, EXAMPLE, &["-o", "out"]);
    assert!(
        report["path"]
            .as_str()
            .unwrap()
            .starts_with(sandbox.project.join("out").to_str().unwrap())
    );
    assert_eq!(sandbox.files(".codex"), before);
}

#[test]
fn removing_a_name_from_the_index_spares_every_other_line() {
    let sandbox = Sandbox::new();
    let others = "{\"id\":\"b\",\"thread_name\":\"B\",\"new\":1}\r\ngarbage\n";
    let path = sandbox.write(
        ".codex/session_index.jsonl",
        format!("{{\"id\":\"a\",\"thread_name\":\"A\"}}\n{others}"),
    );
    let card = clients::IndexEntry {
        id: "a".into(),
        title: "A".into(),
        cwd: String::new(),
        updated_at: Default::default(),
    };
    let store = open(&sandbox);
    assert_eq!(store.index(&[&card], &[]).unwrap(), []);
    let [edit] = &store.index(&[], &[&card]).unwrap()[..] else {
        panic!()
    };
    assert_eq!((&edit.path, &*edit.bytes), (&path, others.as_bytes()));
}
