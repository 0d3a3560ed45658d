//! zcode, on rows shaped after its published source.

use chatport::clients::{self, WriteOptions};
use chatport::ucf::{Message, Note};
use serde_json::{Value, json};

use super::{Home, PIXEL, context, greeting, lines, rich, synthetic, text, tool};
use crate::sandbox::fixture;

fn empty() -> Home {
    Home::new("zcode", ".zcode/cli/db/db.sqlite")
}

fn home() -> Home {
    let home = empty();
    home.session("sess_1", "Cart");
    home
}

fn of_kind(role: &str, kind: &str) -> Value {
    json!({"role": role, "semantics": {"origin": "agent_runtime", "kind": kind}})
}

#[test]
fn forks_are_listed_and_children_and_deleted_sessions_are_not() {
    let home = home();
    for id in [
        "sess_1",
        "sess_fork",
        "sess_child",
        "sess_binned",
        "sess_purged",
    ] {
        (id != "sess_1").then(|| home.session(id, "Other"));
        home.turn(id, id);
    }
    home.sql(
        "UPDATE session SET parent_id = 'sess_1', task_type = 'fork' WHERE id = 'sess_fork';
         UPDATE session SET parent_id = 'sess_1', task_type = 'subagent_child' WHERE id = 'sess_child';
         UPDATE session SET time_deleted = 1 WHERE id = 'sess_binned';
         INSERT INTO session_purge VALUES ('sess_purged')",
    );
    home.sandbox
        .write(".zcode/v2/sessions/abc/sess_binned.json", "{}");
    assert_eq!(home.listed(), ["sess_1 Cart", "sess_fork Other"]);
    assert_eq!(home.read("sess_1").0.children.len(), 1);
}

#[test]
fn sequence_and_block_index_decide_the_order() {
    let home = home();
    let block =
        |words: &str, index: u8| json!({"type": "text", "text": words, "blockIndex": index});
    home.reply("sess_1", "a", &[block("second", 1), block("first", 0)]);
    home.user("sess_1", "u", &[text("y"), text("x")]);
    home.sql("UPDATE message SET sequence = (id = 'a'); UPDATE part SET sequence = (id = 'u.0')");
    assert_eq!(lines(&home.read("sess_1").0), ["x\n\ny", "first | second"]);
}

#[test]
fn a_rewind_hides_its_branch_in_both_forms() {
    let home = home();
    for name in ["1", "2", "3"].iter() {
        home.turn("sess_1", name);
    }
    for revert in [
        json!({"targetMessageID": "u2", "keptMessageIDs": ["u1", "a1"], "branchCutAfterMessageID": "a2"}),
        json!({"targetMessageID": "u2", "createdMessageID": "u3"}),
    ] {
        home.sql(&format!("UPDATE session SET revert = '{revert}'"));
        let (session, notes) = home.read("sess_1");
        assert_eq!(lines(&session), ["u1", "a1", "u3", "a3"]);
        assert_eq!(notes.count(Note::UndoneTurn), 1);
    }
}

#[test]
fn a_compaction_keeps_its_preserved_segment_and_a_failed_one_cuts_nothing() {
    let home = home();
    for name in ["1", "2"].iter() {
        home.turn("sess_1", name);
    }
    let kept = json!({"preservedSegment": {"headMessageId": "u2", "tailMessageId": "a2"}});
    let mut info = of_kind("user", "compact_summary");
    info["summary"] = json!({"body": "So far", "diffs": []});
    let boundary = json!({"type": "compaction", "tail_start_id": "a1", "compactBoundary": kept});
    home.message(
        "sess_1",
        "s",
        info,
        &[synthetic("This session is continued. So far"), boundary],
    );
    home.turn("sess_1", "3");
    let failed = json!({"type": "compaction", "timelineStatus": "failed"});
    home.message(
        "sess_1",
        "t",
        of_kind("assistant", "timeline_event"),
        &[failed],
    );
    assert_eq!(
        context(&home.read("sess_1").0),
        ["Summary: So far", "u2", "a2", "u3", "a3"]
    );
}

#[test]
fn the_runtimes_messages_open_no_turn() {
    let home = home();
    for kind in [
        "todo_reminder",
        "background_notification",
        "subagent_notification",
    ] {
        home.message("sess_1", kind, of_kind("user", kind), &[text(kind)]);
    }
    let pending = json!({"role": "user", "metadata": {"sharedContextStatus": "pending"}});
    home.message("sess_1", "shared", pending, &[text("never sent")]);
    let retried = json!({"role": "assistant", "error": {"name": "StreamRecoveryDiscarded"}});
    home.message("sess_1", "retried", retried, &[text("thrown away")]);
    let (session, notes) = home.read("sess_1");
    assert_eq!(
        lines(&session),
        [
            "Harness: background_notification",
            "Subagent: subagent_notification"
        ]
    );
    assert_eq!(notes.count(Note::InjectedText), 1);
}

#[test]
fn results_lose_their_frames_and_link_their_subagents() {
    let home = home();
    home.session("sess_subagent_agent_7", "Count");
    home.reply("sess_subagent_agent_7", "c", &[text("Two")]);
    let calls = [
        tool(
            "Bash",
            json!({"command": "make"}),
            "Exit code 2\nbroken",
            json!({"providerIsError": true}),
        ),
        tool(
            "Agent",
            json!({"prompt": "Go"}),
            "Two\nagentId: agent_7 (use SendMessage)",
            json!({}),
        ),
        tool(
            "Browser",
            json!({"source": "browser_turn_end"}),
            "",
            json!({}),
        ),
    ];
    home.reply("sess_1", "a", &calls);
    let (session, _) = home.read("sess_1");
    assert_eq!(lines(&session), ["Bash ! broken | Agent = Two"]);
    assert_eq!(
        session
            .calls()
            .next()
            .unwrap()
            .result
            .as_ref()
            .unwrap()
            .exit_code,
        Some(2)
    );
    assert_eq!(
        session.children[0].parent_call.as_deref(),
        Some("call_Agent")
    );
}

#[test]
fn artifacts_are_read_from_their_folder_and_from_nowhere_else() {
    let home = home();
    home.sandbox.write(
        ".zcode/cli/artifacts/sess_1/call-picture 1.txt",
        format!("data:image/png;base64,{PIXEL}"),
    );
    let whole = home
        .sandbox
        .write(".zcode/cli/artifacts/sess_1/call-result.json", "all of it");
    let secret = home.sandbox.write(".zcode/cli/config.json", "{}");
    let file = |url| json!({"type": "file", "mime": "image/png", "url": url});
    home.user(
        "sess_1",
        "u",
        &[
            file("zcode-artifact://sess_1/picture%201"),
            file("zcode-artifact://%2E%2E/config"),
        ],
    );
    let cut = |path| {
        tool(
            "Grep",
            json!({}),
            "cut",
            json!({"serialization": {"truncated": true, "artifactPath": path}}),
        )
    };
    home.reply("sess_1", "a", &[cut(whole), cut(secret)]);
    let (session, notes) = home.read("sess_1");
    let data: Vec<_> = session.messages[0]
        .prompt()
        .unwrap()
        .files()
        .map(|file| file.data.clone())
        .collect();
    assert_eq!(
        (data, &*lines(&session)[1]),
        (
            vec![Some(PIXEL.into()), None],
            "Grep = all of it | Grep = cut"
        )
    );
    assert_eq!(
        (
            notes.count(Note::MissingAttachment),
            notes.count(Note::PartialResult)
        ),
        (1, 1)
    );
}

#[test]
fn a_legacy_snapshot_has_its_tools_reasoning_and_attachments() {
    let home = empty();
    let snapshot = std::fs::read(fixture("zcode/snapshot.json")).unwrap();
    home.sandbox
        .write(".zcode/v2/sessions/abc/task-1.json", &snapshot);
    home.sandbox
        .write(".zcode/v2/sessions/abc/task-2.deleted.json", &snapshot);
    assert_eq!(home.listed(), ["task-1 List the files"]);
    let (session, _) = home.read("task-1");
    let expected = [
        "What is here?",
        "(Use ls.) | Bash = a.rs",
        "One file.",
        "Remove it.",
        "Bash ! Not allowed",
        "I may not. | stopped",
    ];
    assert_eq!(
        (lines(&session), session.counts().attachments),
        (expected.map(Into::into).into(), 1)
    );
}

#[test]
fn the_database_is_found_by_variable_then_by_configuration() {
    let home = empty();
    home.sandbox.write(
        ".zcode/cli/config.json",
        r#"{"storage":{"sessionDbPath":"~/moved.sqlite"}}"#,
    );
    assert_eq!(home.store().root(), home.sandbox.home.join("moved.sqlite"));
    let mut environment = home.sandbox.environment();
    environment
        .variables
        .insert("ZCODE_SESSION_DB".into(), "~/set.sqlite".into());
    let open = |path: Option<&std::path::Path>| {
        chatport::catalog::Source::new(clients::named("zcode").unwrap(), &environment, path).store
    };
    assert_eq!(open(None).root(), home.sandbox.home.join("set.sqlite"));
    for named in [".zcode", ".zcode/cli/db", ".zcode/v2/sessions"] {
        let store = open(Some(&home.sandbox.home.join(named)));
        assert_eq!(
            store.root(),
            home.sandbox.home.join(".zcode/cli/db/db.sqlite")
        );
    }
}

#[test]
fn a_port_reads_back_and_has_the_rows_of_zcodes_own_importer() {
    let home = home();
    let source = rich();
    let id = home.port(&source, &[]);
    let (session, _) = home.read(&id);
    // The patch of two files is two calls.
    let counts = chatport::ucf::Counts {
        calls: source.counts().calls + 1,
        ..source.counts()
    };
    assert_eq!(
        (context(&session), session.counts()),
        (context(&source), counts)
    );
    assert!(lines(&session)[2].starts_with("(Think\n) | Bash ! broken\n | Edit = Edited"));
    assert_eq!(
        session.children[0].parent_call.as_deref(),
        Some("call_task")
    );
    assert!(
        session
            .messages
            .iter()
            .filter_map(Message::time)
            .is_sorted_by(|a, b| a < b)
    );
    let row = format!(
        "SELECT concat_ws(' ', slug = id, project_id, version, title_source) FROM session WHERE id = '{id}'"
    );
    assert_eq!(home.column(&row), ["1 global 1.2.3 custom"]);
    assert!(
        home.records("message", &id)
            .iter()
            .all(|info| info["role"] != "user" || info["model"] == json!({}))
    );
    let image = home
        .records("part", &id)
        .into_iter()
        .find(|part| part["tool"] == "Read")
        .unwrap();
    assert_eq!(
        image["state"]["metadata"]["modelContentLayout"][1],
        json!({"type": "attachment", "attachmentIndex": 0})
    );
    assert!(
        home.store()
            .writer(&WriteOptions::default())
            .unwrap()
            .notices()[0]
            .contains("experimental")
    );
}

#[test]
fn nothing_is_written_while_zcode_runs_or_to_an_unknown_schema() {
    let home = empty();
    home.sql(&format!(
        "INSERT INTO session_runtime_presence VALUES ('sess_1', 'app', {})",
        std::process::id()
    ));
    assert!(home.refusal().contains("zcode is running"));
    home.sql("DELETE FROM session_runtime_presence; DROP TABLE schema_migration");
    assert!(home.refusal().contains("unknown schema"));
    assert!(home.column("SELECT id FROM session").is_empty());
}

#[test]
fn a_session_that_the_sidebar_lists_is_not_undone() {
    let home = empty();
    let id = home.port(&greeting(), &[]);
    let index =
        rusqlite::Connection::open(home.sandbox.write(".zcode/v2/tasks-index.sqlite", "")).unwrap();
    index
        .execute_batch(&format!("CREATE TABLE tasks AS SELECT '{id}' AS task_id"))
        .unwrap();
    home.sandbox.run(&["undo", "--force"]);
    assert_eq!(home.listed().len(), 1);
    index.execute_batch("DELETE FROM tasks").unwrap();
    home.sandbox.ok(&["undo", "--force"]);
    assert!(home.listed().is_empty());
}

#[test]
fn words_that_the_model_is_not_sent_are_counted_and_give_no_title() {
    let home = empty();
    home.session("sess_1", "");
    for name in ["1", "2"].iter() {
        home.turn("sess_1", name);
    }
    home.sql(r#"UPDATE session SET revert = '{"targetMessageID":"u1","createdMessageID":"u2"}'"#);
    let discarded = json!({"role": "assistant", "error": {"name": "StreamRecoveryDiscarded"}});
    home.message("sess_1", "d", discarded, &[text("Half")]);
    home.message(
        "sess_1",
        "h",
        json!({"role": "user", "semantics": {"providerVisibility": "hidden"}}),
        &[text("Hid")],
    );
    let (session, notes) = home.read("sess_1");
    assert_eq!(
        (lines(&session), notes.count(Note::AbandonedMessage)),
        (vec!["u2".into(), "a2".into()], 2)
    );
    assert_eq!(home.listed(), ["sess_1 u2"]);
}

#[test]
fn a_turn_that_is_stopped_before_any_reply_gets_an_empty_step_in_either_store() {
    let home = home();
    home.user("sess_1", "u", &[text("Go")]);
    home.message(
        "sess_1",
        "a",
        json!({"role": "assistant", "error": {"name": "AbortError"}}),
        &[],
    );
    let messages = json!([{"role": "user", "content": "Go"}, {"role": "assistant", "content": "", "interrupted": true}]);
    home.sandbox.write(
        ".zcode/v2/sessions/shop/old.json",
        json!({"meta": {"taskId": "old"}, "messages": messages}).to_string(),
    );
    for id in ["sess_1", "old"] {
        assert_eq!(lines(&home.read(id).0), ["Go", "stopped"]);
    }
}
