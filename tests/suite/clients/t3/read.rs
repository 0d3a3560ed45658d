use chatport::ucf::{Note, Param, ToolKind};
use serde_json::json;

use super::{App, outline};

#[test]
fn the_rows_of_one_call_become_one_call_in_the_place_of_the_first() {
    let app = App::with_thread("t3");
    let command = |id, output: Option<&str>, code: Option<i64>| {
        json!({"itemType": "command_execution", "data": {"item": {"type": "commandExecution", "id": id,
            "command": format!("/bin/bash -lc 'make {id}'"), "aggregatedOutput": output, "exitCode": code}}})
    };
    app.say("t", "user", "Build it.");
    app.say("t", "assistant", "Building.");
    app.act("tool.started", "", command("one", None, None));
    app.act("tool.started", "", command("two", None, None));
    app.act(
        "tool.completed",
        "",
        command("two", Some("no rule"), Some(2)),
    );
    app.act("context-window.updated", "", json!({"usedTokens": 5}));
    app.act("tool.completed", "", command("one", Some("done"), Some(0)));
    app.act("tool.started", "", command("three", None, None));
    app.sql(&format!(
        "INSERT INTO projection_turns VALUES ('t', 'interrupted', '{}')",
        app.tick()
    ));
    let (session, notes) = app.read("t");
    assert_eq!(
        outline(&session),
        [
            "Human: Build it.",
            "Building. | Shell[make one] -> 0 done | Shell[make two] -> 2 no rule",
            "Shell[make three] -> nothing"
        ]
    );
    assert!(session.messages[2].step().unwrap().interrupted);
    assert_eq!(notes.iter().count(), 0);
}

#[test]
fn each_agents_shape_of_a_call_is_read() {
    let app = App::with_thread("t3");
    let done = |id, data| {
        app.act(
            "tool.completed",
            "",
            json!({"itemType": "other", "toolCallId": id, "data": data}),
        )
    };
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}});
    done(
        "a",
        json!({"toolName": "Read", "input": {"file_path": "/a.png"}, "result": {"content": [image]}}),
    );
    done(
        "b",
        json!({"item": {"type": "fileChange", "changes": [
            {"path": "a", "kind": {"type": "update"}, "diff": "@@ -1 +1 @@\n-x\n+y\n"},
            {"path": "b", "kind": {"type": "add"}, "diff": "new\n"}]}}),
    );
    done(
        "c",
        json!({"item": {"type": "mcpToolCall", "server": "db", "tool": "ask", "arguments": {}, "status": "failed",
            "result": null, "error": {"message": "down"}}}),
    );
    done(
        "d",
        json!({"kind": "think", "rawOutput": {"content": "so"}}),
    );
    let (session, _) = app.read("t");
    assert_eq!(
        outline(&session),
        [
            "Read[/a.png] -> 0 ",
            "Patch[] -> 0 ",
            "mcp__db__ask[] -> 1 down",
            "other[] -> 0 so"
        ]
    );
    let calls: Vec<_> = session.calls().collect();
    assert_eq!(
        calls[0].result.as_ref().unwrap().files[0].bytes().unwrap(),
        [0, 0, 0]
    );
    assert_eq!(
        calls[1]
            .action
            .as_ref()
            .unwrap()
            .text(Param::Patch)
            .unwrap()
            .decode(),
        "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** Add File: b\n+new\n*** End Patch\n"
    );
    assert!(calls[3].args.as_str().contains("think"));
}

#[test]
fn plans_todos_reports_and_compactions_take_their_places() {
    let app = App::with_thread("t3");
    app.say("t", "user", "Plan it.");
    app.act(
        "turn.plan.updated",
        "",
        json!({"plan": [{"step": "Test", "status": "inProgress"}]}),
    );
    app.act(
        "task.completed",
        "",
        json!({"taskType": "local_bash", "summary": "exited"}),
    );
    app.act(
        "task.completed",
        "",
        json!({"taskType": "local_agent", "summary": "Two lines."}),
    );
    app.sql(&format!(
        "INSERT INTO projection_thread_proposed_plans VALUES ('t', 'p', '# Plan', '{}')",
        app.tick()
    ));
    app.say("t", "user", "/compact");
    app.act("context-compaction", "", json!({"status": "inProgress"}));
    app.act(
        "context-compaction",
        "",
        json!({"state": "compacted", "detail": {"type": "system"}}),
    );
    let (session, notes) = app.read("t");
    assert_eq!(
        outline(&session),
        [
            "Human: Plan it.",
            "Todo[] -> 0 Plan updated",
            "Subagent: Two lines.",
            "# Plan",
            "Compaction: "
        ]
    );
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [(Note::UnreadableSummary, 1)]
    );
}

#[test]
fn attachments_are_read_only_from_their_own_folder() {
    let app = App::with_thread("synara");
    app.sandbox.write(
        ".synara/userdata/attachments/objects/ab/att_v2_ab.png",
        [1, 2, 3],
    );
    app.sandbox
        .write(".synara/userdata/attachments/notes.txt", "remember");
    app.sandbox.write(".synara/userdata/outside.txt", "private");
    app.say("t", "user", "Look.");
    let attached = json!([{"type": "image", "id": "att_v2_ab", "mimeType": "image/png"}, {"type": "file", "id": "notes"},
        {"type": "file", "id": "../outside"}, {"type": "assistant-selection", "id": "q", "text": "this"}]);
    app.sql(&format!(
        "UPDATE projection_thread_messages SET attachments_json = '{attached}'"
    ));
    let (session, notes) = app.read("t");
    let prompt = session.messages[0].prompt().unwrap();
    let files: Vec<_> = prompt
        .files()
        .map(|file| (file.bytes(), file.content.clone()))
        .collect();
    assert_eq!(
        files,
        [
            (Some(vec![1, 2, 3]), None),
            (None, Some("remember".into())),
            (None, None)
        ]
    );
    assert_eq!(prompt.text().decode(), "Look.\n\n> this");
    assert_eq!(notes.count(Note::MissingAttachment), 1);
}

#[test]
fn events_that_the_app_has_not_projected_are_folded_in_once() {
    let app = App::with_thread("synara");
    app.send("1", "user", "Hello?", false);
    app.send("2", "assistant", "Hel", true);
    app.sql(
        "INSERT INTO projection_thread_messages (thread_id, message_id, role, text, created_at, sequence) VALUES
            ('t', '2', 'assistant', 'Hel', '2026-03-04', 2), ('t', '1', 'user', 'Hello?', '2026-03-05', 1);
         INSERT INTO projection_state VALUES ('projection.thread-messages', 0), ('projection.hot', 2)",
    );
    app.send("2", "assistant", "lo.", true);
    app.send("2", "assistant", "", false);
    app.event(
        "t",
        "thread.meta-updated",
        json!({"title": "Greeting", "worktreePath": "/tree"}),
    );
    app.thread("gone");
    app.event("gone", "thread.deleted", json!({}));
    let (session, _) = app.read("t");
    assert_eq!(outline(&session), ["Human: Hello?", "Hello."]);
    assert_eq!(
        (session.title.unwrap(), session.cwd.unwrap()),
        ("Greeting".into(), "/tree".into())
    );
    assert_eq!(app.store().entries().unwrap().len(), 1);
}

#[test]
fn a_revert_that_is_not_projected_yet_undoes_its_turns() {
    let app = App::with_thread("t3");
    app.send("1", "user", "Keep.", false);
    app.send("2", "user", "Undo.", false);
    app.act("tool.completed", "", json!({"toolCallId": "undone"}));
    app.event("t", "thread.reverted", json!({"turnCount": 1}));
    app.send("3", "user", "Again.", false);
    let (session, notes) = app.read("t");
    assert_eq!(outline(&session), ["Human: Keep.", "Human: Again."]);
    assert_eq!(notes.count(Note::UndoneTurn), 1);
}

#[test]
fn synaras_chunks_reasoning_and_cut_results_are_read() {
    let app = App::with_thread("synara");
    app.act(
        "task.progress",
        "Reasoning trace",
        json!({"detail": "Think.", "data": {"toolCallId": "rs_1"}}),
    );
    app.say("t", "assistant", "stale");
    app.sql(
        r#"UPDATE projection_thread_messages SET message_id = 'm', text_json = '"Fine \ud83d"';
           INSERT INTO message_text_chunks VALUES ('t', 'm', 2, '"\ud83d"'), ('t', 'm', 1, '"\ude42"')"#,
    );
    let data = json!({"toolCallId": "c", "toolName": "Bash", "input": {"command": "ls"}, "result": {"content": "a... [truncated]"}});
    app.act("tool.completed", "", json!({"data": data}));
    let (session, notes) = app.read("t");
    assert_eq!(
        outline(&session),
        ["(Think.) | Fine 🙂\u{FFFD} | Shell[ls] -> 0 a... [truncated]"]
    );
    assert_eq!(notes.iter().collect::<Vec<_>>(), [(Note::PartialResult, 1)]);
}

#[test]
fn a_bad_row_costs_only_itself() {
    let app = App::with_thread("t3");
    app.say("t", "user", "Still here.");
    app.say("t", "tool", "?");
    app.sql(
        "INSERT INTO projection_thread_activities VALUES ('t', 'tool.completed', '', '{\"cut', NULL);
         INSERT INTO projection_thread_messages VALUES ('t', 'x', 'assistant', CAST(x'6fff' AS TEXT), NULL, '2027-01-01');
         UPDATE projection_threads SET model_selection_json = '{'",
    );
    let (session, notes) = app.read("t");
    assert_eq!(outline(&session), ["Human: Still here.", "o\u{FFFD}"]);
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [(Note::DamagedRecord, 1), (Note::UnknownRecord, 1)]
    );
}

#[test]
fn subagent_threads_are_children_and_a_cycle_of_them_ends() {
    let app = App::with_thread("synara");
    for id in ["child", "blank"] {
        app.thread(id);
    }
    for id in ["t", "child"] {
        app.say(id, "user", id);
    }
    app.sql("UPDATE projection_threads SET parent_thread_id = 't' WHERE thread_id = 'child'");
    assert_eq!(app.listed(), ["t"]);
    app.sql("UPDATE projection_threads SET parent_thread_id = 'child' WHERE thread_id = 't'");
    let (session, notes) = app.read("t");
    assert_eq!(outline(&session.children[0]), ["Human: child"]);
    assert!(session.children[0].children.is_empty());
    assert_eq!(notes.count(Note::MissingChild), 0);
}

#[test]
fn a_running_synara_is_named_as_the_cause_and_a_running_t3_is_read() {
    let synara = App::with_thread("synara");
    let t3 = App::with_thread("t3");
    assert_eq!(t3.store().is_running(), Some(false));
    synara.pretend_to_run();
    t3.pretend_to_run();
    assert!(
        synara
            .store()
            .entries()
            .unwrap_err()
            .to_string()
            .starts_with("Synara is running, and locks")
    );
    assert_eq!(
        (t3.store().is_running(), t3.store().entries().unwrap().len()),
        (Some(true), 1)
    );
}

#[test]
fn another_programs_database_does_not_look_empty() {
    let app = App::new("t3");
    app.sql("UPDATE effect_sql_migrations SET name = 'ThreadHandoffMetadata'");
    assert!(
        app.store()
            .entries()
            .unwrap_err()
            .to_string()
            .ends_with("a database of Synara, not of T3 Code")
    );
    app.sql("DROP TABLE effect_sql_migrations; DROP TABLE projection_threads");
    assert!(
        app.store()
            .entries()
            .unwrap_err()
            .to_string()
            .ends_with("no tables of T3 Code")
    );
}

#[test]
fn the_fingerprint_follows_the_thread_and_not_the_app() {
    let app = App::with_thread("t3");
    let fingerprint = || {
        app.store()
            .fingerprint(&app.store().find("t").unwrap().unwrap())
            .unwrap()
    };
    app.send("1", "user", "One.", false);
    let before = fingerprint();
    app.event("t", "thread.session-set", json!({}));
    assert_eq!(fingerprint(), before);
    app.send("2", "user", "Two.", false);
    assert_ne!(fingerprint(), before);
}

#[test]
fn the_second_generation_is_read_with_its_forks_and_migrated_threads() {
    let app = App::with_thread("t3");
    app.sandbox
        .database(".t3/userdata/statev2.sqlite", "t3/v2.sql");
    assert_eq!(app.listed(), ["fork", "old", "tax"]);
    let first_turn = [
        "Human: Why is it short?",
        "(Run the tests.) | Shell[pytest] -> 3 1 failed",
        "It truncates.",
    ];

    let (session, notes) = app.read("tax");
    assert_eq!(outline(&session)[..3], first_turn);
    assert_eq!(
        outline(&session)[3..],
        [
            "Compaction: The tax is truncated.",
            "Human: Round it.",
            "Edit[cart.py] -> 0 ",
            "Subagent[Count the lines.] -> 0 Two.",
            "Rounded."
        ]
    );
    let delegation = session
        .calls()
        .find(|call| call.kind() == Some(ToolKind::Subagent))
        .unwrap();
    assert_eq!(
        session
            .children
            .iter()
            .filter(|child| child.parent_call.as_ref() == Some(&delegation.id))
            .count(),
        1
    );
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [(Note::UndoneTurn, 1), (Note::AbandonedMessage, 1)]
    );
    assert_eq!(app.store().bindings().unwrap()[0].session, "current");

    assert_eq!(
        outline(&app.read("fork").0),
        [&first_turn[..], &["Human: Use decimals."]].concat()
    );

    app.act(
        "tool.completed",
        "",
        json!({"data": {"toolName": "Bash", "input": {"command": "ls"}, "result": "a"}}),
    );
    app.sql("UPDATE projection_thread_activities SET thread_id = 'old'");
    assert_eq!(
        outline(&app.read("old").0),
        ["Human: List it.", "Shell[ls] -> 0 a", "One file."]
    );
}

#[test]
fn a_turn_that_is_stopped_before_any_reply_gets_an_empty_step() {
    let app = App::with_thread("t3");
    app.say("t", "user", "Go.");
    app.sql(&format!(
        "INSERT INTO projection_turns VALUES ('t', 'interrupted', '{}')",
        app.tick()
    ));
    let (session, _) = app.read("t");
    assert_eq!(outline(&session), ["Human: Go.", ""]);
    assert!(session.messages[1].step().unwrap().interrupted);
}

/// Binds the thread `t` to a Codex session of these prompts and answers.
fn bind_to_codex(app: &App, turns: &[(&str, &str)]) {
    let line = |role, text: &str| {
        let content = [json!({"type": "input_text", "text": text})];
        format!(
            "{}\n",
            json!({"type": "response_item", "payload": {"type": "message", "role": role, "content": content}})
        )
    };
    let turn = |(prompt, answer): &(&str, &str)| {
        line("user", prompt)
            + &if answer.is_empty() {
                String::new()
            } else {
                line("assistant", answer)
            }
    };
    app.sandbox.write(
        ".codex/sessions/rollout-2026-03-04T10-00-00-n.jsonl",
        turns.iter().map(turn).collect::<String>(),
    );
    app.sql(r#"INSERT INTO provider_session_runtime (thread_id, provider_name, adapter_key, status, last_seen_at, resume_cursor_json)
               VALUES ('t', 'codex', '', '', '', '{"threadId":"n"}')"#);
}

#[test]
fn a_stop_that_only_the_events_record_marks_the_end_of_its_turn() {
    let app = App::with_thread("t3");
    app.say("t", "user", "One.");
    app.event("t", "thread.turn-interrupt-requested", json!({}));
    app.say("t", "assistant", "Late.");
    app.say("t", "user", "Two.");
    app.event("t", "thread.turn-interrupt-requested", json!({}));
    let stopped = || -> Vec<_> {
        app.read("t")
            .0
            .messages
            .iter()
            .map(|m| m.step().map(|step| step.interrupted))
            .collect()
    };
    assert_eq!(stopped(), [None, Some(true), None, Some(true)]);
    bind_to_codex(&app, &[("One.", "Late."), ("Two.", "")]);
    assert_eq!(stopped()[2..], [None, Some(true)]);
}

#[test]
fn undone_turns_are_counted_whether_or_not_their_rows_are_gone() {
    let app = App::with_thread("synara");
    app.send("1", "user", "Keep.", false);
    app.event(
        "t",
        "thread.turn-start-requested",
        json!({"messageId": "gone"}),
    );
    app.event("t", "thread.turn-interrupt-requested", json!({}));
    app.event("t", "thread.reverted", json!({"turnCount": 1}));
    app.send("2", "user", "Edited.", false);
    app.event(
        "t",
        "thread.turn-start-requested",
        json!({"messageId": "2"}),
    );
    app.event(
        "t",
        "thread.conversation-rolled-back",
        json!({"messageId": "2", "numTurns": 1}),
    );
    let (session, notes) = app.read("t");
    assert_eq!(
        (outline(&session), notes.count(Note::UndoneTurn)),
        (vec!["Human: Keep.".into()], 2)
    );
}

#[test]
fn turns_before_a_clear_stay_in_the_log_and_leave_the_context() {
    let app = App::with_thread("t3");
    for (role, text) in [
        ("user", "One."),
        ("assistant", "1"),
        ("user", "/clear"),
        ("user", "Two."),
        ("assistant", "2"),
    ] {
        app.say("t", role, text);
    }
    bind_to_codex(&app, &[("Two.", "2")]);
    let (session, notes) = app.read("t");
    assert_eq!(
        outline(&session),
        ["Human: One.", "1", "Compaction: ", "Human: Two.", "2"]
    );
    assert_eq!(
        (session.context(), notes.iter().count()),
        (vec![2, 3, 4], 0)
    );
}

#[test]
fn what_the_app_adds_for_the_agent_is_not_the_users() {
    let app = App::with_thread("t3");
    app.sql("UPDATE projection_threads SET title = 'New thread'");
    app.say("t", "user", "Look.");
    app.say("t", "assistant", "Seen.");
    let saved = "[Pasted text \"log\" is saved at: /log. Inspect it as needed.]";
    bind_to_codex(
        &app,
        &[
            (&format!("Look.\n\n{saved}"), ""),
            ("Continue where you left off.", "Seen."),
        ],
    );
    let expected = [
        "Human: Look.",
        &format!("Harness: {saved}"),
        "Harness: Continue where you left off.",
        "Seen.",
    ];
    assert_eq!(outline(&app.read("t").0), expected);
    let store = app.store();
    assert_eq!(
        store
            .summary(&store.find("t").unwrap().unwrap())
            .unwrap()
            .unwrap()
            .title
            .unwrap(),
        "Look."
    );
}

#[test]
fn synaras_goal_is_one_prompt() {
    let app = App::with_thread("synara");
    for (role, text) in [
        ("assistant", "1"),
        ("assistant", "2"),
        ("user", "Faster."),
        ("assistant", "3"),
    ] {
        app.say("t", role, text);
    }
    let framed = |words| {
        format!(
            "<synara_goal>\nRules.\n<objective>\nShip &amp; test\n</objective>\n</synara_goal>\n\n{words}"
        )
    };
    let round = framed("Continue working toward the active thread goal.");
    bind_to_codex(
        &app,
        &[(&round, "1"), (&round, "2"), (&framed("Faster."), "3")],
    );
    assert_eq!(
        outline(&app.read("t").0),
        [
            "Human: Ship & test",
            "1",
            "Harness: The goal is still: Ship & test",
            "2",
            "Human: Faster.",
            "3"
        ]
    );
}

#[test]
fn in_the_second_generation_a_stop_counts_only_if_it_ended_its_run() {
    let app = App::with_thread("t3");
    let database = app
        .sandbox
        .database(".t3/userdata/statev2.sqlite", "t3/v2.sql");
    let stop = "INSERT INTO orchestration_v2_projection_turn_items (thread_id, run_id, ordinal, turn_item_id, type, payload_json)
                VALUES ('tax', 'last', 13, 'z', 'run_interrupt_result', '{}')";
    database.execute(stop, []).unwrap();
    let is_stopped = || {
        app.read("tax")
            .0
            .messages
            .last()
            .unwrap()
            .step()
            .unwrap()
            .interrupted
    };
    assert!(!is_stopped());
    database
        .execute("UPDATE orchestration_v2_projection_runs SET status = 'interrupted' WHERE run_id = 'last'", [])
        .unwrap();
    assert!(is_stopped());
}
