//! What OpenCode's records mean.

use chatport::ucf::{Note, ToolKind};
use serde_json::{Value, json};

use super::{Home, context, lines, session_of, synthetic, text, tool};

fn compact(home: &Home, id: &str, tail: Option<&str>, summary: Value) {
    home.user(
        "ses_1",
        id,
        &[json!({"type": "compaction", "tail_start_id": tail})],
    );
    let mut info = json!({"role": "assistant", "parentID": id, "summary": true});
    info.as_object_mut()
        .unwrap()
        .extend(summary.as_object().unwrap().clone());
    home.message("ses_1", &format!("{id}-summary"), info, &[text(id)]);
}

#[test]
fn messages_are_ordered_by_time_since_ids_wrap() {
    let (session, _) =
        session_of(|home| ["z", "a"].iter().for_each(|name| home.turn("ses_1", name)));
    assert_eq!(lines(&session), ["uz", "az", "ua", "aa"]);
}

#[test]
fn the_model_sees_the_last_finished_summary_and_then_its_tail() {
    let (session, notes) = session_of(|home| {
        for name in ["1", "2"].iter() {
            home.turn("ses_1", name);
        }
        compact(home, "good", Some("a2"), json!({"finish": "stop"}));
        home.user(
            "ses_1",
            "nudge",
            &[json!({"type": "text", "text": "Go on", "synthetic": true, "metadata": {"compaction_continue": true}})],
        );
        home.turn("ses_1", "3");
        compact(home, "unfinished", None, json!({}));
        compact(
            home,
            "failed",
            None,
            json!({"finish": "error", "error": {"name": "APIError"}}),
        );
    });
    assert_eq!(context(&session), ["Summary: good", "a2", "u3", "a3"]);
    assert_eq!(
        (session.messages.len(), notes.count(Note::ClientNotice)),
        (7, 2)
    );
}

#[test]
fn a_tail_that_starts_nowhere_keeps_the_whole_history() {
    let (session, _) = session_of(|home| {
        home.turn("ses_1", "1");
        compact(home, "s", Some("gone"), json!({"finish": "stop"}));
    });
    assert_eq!(context(&session), ["u1", "a1", "Summary: s"]);
}

#[test]
fn undone_turns_and_their_subagents_are_left_out() {
    let undone = |revert: &str| {
        session_of(|home| {
            home.turn("ses_1", "1");
            home.user("ses_1", "u2", &[text("u2")]);
            home.reply(
                "ses_1",
                "a2",
                &[
                    text("a2"),
                    tool("task", json!({}), "", json!({"sessionId": "ses_2"})),
                ],
            );
            home.session("ses_2", "Child");
            home.sql(&format!(
                "UPDATE session SET revert = '{revert}' WHERE id = 'ses_1'"
            ));
            home.sql("UPDATE session SET parent_id = 'ses_1' WHERE id = 'ses_2'");
        })
    };
    let (session, notes) = undone(r#"{"messageID":"u2"}"#);
    assert_eq!(lines(&session), ["u1", "a1"]);
    assert_eq!(
        (session.children.len(), notes.count(Note::UndoneTurn)),
        (0, 1)
    );
    let (session, notes) = undone(r#"{"messageID":"a2","partID":"a2.1"}"#);
    assert_eq!(lines(&session), ["u1", "a1", "u2", "a2"]);
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [(Note::AbandonedMessage, 1)]
    );
}

#[test]
fn only_unflagged_text_is_the_users() {
    let (session, notes) = session_of(|home| {
        let mention = json!({"type": "file", "mime": "text/plain", "url": "file:///etc/passwd"});
        let plan = "<system-reminder>\n# Plan Mode";
        let ignored = json!({"type": "text", "text": "a plugin's notice", "ignored": true});
        home.user(
            "ses_1",
            "u",
            &[
                text(plan),
                mention,
                synthetic("1: content"),
                synthetic(plan),
                ignored,
            ],
        );
        home.user(
            "ses_1",
            "report",
            &[synthetic("<task id=\"ses_9\">done</task>")],
        );
        home.user(
            "ses_1",
            "command",
            &[json!({"type": "subtask", "prompt": "Review it"})],
        );
    });
    let expected = [
        "<system-reminder>\n# Plan Mode",
        "Harness: 1: content",
        "Subagent: <task id=\"ses_9\">done</task>",
        "Review it",
    ];
    assert_eq!(lines(&session), expected);
    assert_eq!(
        (
            session.counts().attachments,
            notes.count(Note::InjectedText)
        ),
        (0, 1)
    );
}

#[test]
fn failed_replies_are_left_out_and_stopped_ones_are_marked() {
    let (session, notes) = session_of(|home| {
        let failed = |name| json!({"role": "assistant", "error": {"name": name}});
        home.turn("ses_1", "1");
        home.message(
            "ses_1",
            "e1",
            failed("MessageAbortedError"),
            &[json!({"type": "step-start"})],
        );
        home.message("ses_1", "e2", failed("APIError"), &[text("never sent")]);
    });
    assert_eq!(lines(&session), ["u1", "a1 | stopped"]);
    assert_eq!(
        (
            notes.count(Note::ClientNotice),
            notes.count(Note::AbandonedMessage)
        ),
        (1, 1)
    );
}

#[test]
fn each_state_of_a_call_gives_the_result_that_the_model_got() {
    let call = |name, state| json!({"type": "tool", "tool": name, "callID": name, "state": state});
    let killed = "\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>";
    let (session, _) = session_of(|home| {
        let parts = [
            tool(
                "bash",
                json!({"command": "x"}),
                "whole",
                json!({"output": "screen", "exit": 3}),
            ),
            tool(
                "bash",
                json!({"command": "x"}),
                "(no output)",
                json!({"exit": 0}),
            ),
            tool(
                "bash",
                json!({"command": "x"}),
                killed,
                json!({"exit": null}),
            ),
            json!({"type": "step-start"}),
            call("a", json!({"status": "error", "error": "denied"})),
            call(
                "b",
                json!({"status": "error", "error": "aborted", "metadata": {"interrupted": true, "output": "so far"}}),
            ),
            call("c", json!({"status": "running", "input": {}})),
        ];
        home.reply("ses_1", "a", &parts);
    });
    assert_eq!(
        lines(&session),
        [
            &*format!("bash ! whole | bash = (no output) | bash ! {killed}"),
            "a ! denied | b ! so far | c ?"
        ]
    );
    let first = session.calls().next().unwrap();
    assert_eq!(
        (first.kind(), first.result.as_ref().unwrap().exit_code),
        (Some(ToolKind::Shell), Some(3))
    );
}

#[test]
fn a_long_output_comes_from_the_stores_own_folder_and_from_nowhere_else() {
    let (session, notes) = session_of(|home| {
        let inside = home
            .sandbox
            .write(".local/share/opencode/tool-output/tool_1", "all of it");
        let outside = home.sandbox.write("secret", "private");
        let spilled = |path| {
            tool(
                "grep",
                json!({}),
                "cut",
                json!({"truncated": true, "outputPath": path}),
            )
        };
        home.reply("ses_1", "a", &[spilled(inside), spilled(outside)]);
    });
    assert_eq!(lines(&session), ["grep = all of it | grep = cut"]);
    assert_eq!(notes.count(Note::PartialResult), 1);
}

#[test]
fn a_diff_is_kept_unless_it_lost_its_indentation() {
    let diffs = |new: &str| {
        let diff = "Index: /a\n===\n--- /a\n+++ /a\n@@ -1 +1 @@\n-x\n+y\n";
        let edit = tool(
            "edit",
            json!({"filePath": "/a", "oldString": "x", "newString": new}),
            "",
            json!({"diff": diff}),
        );
        let (session, _) = session_of(|home| home.reply("ses_1", "a", &[edit]));
        let result = session.calls().next().unwrap().result.clone().unwrap();
        result
            .diffs
            .iter()
            .map(|diff| format!("{} {}", diff.path, diff.unified))
            .collect::<Vec<_>>()
    };
    assert_eq!(diffs("y"), ["/a @@ -1 +1 @@\n-x\n+y\n"]);
    assert!(diffs("    y").is_empty());
}

#[test]
fn subagents_are_linked_children_even_when_they_name_each_other() {
    let task = |child: &str| {
        let output = format!(
            "<task id=\"{child}\" state=\"completed\">\n<task_result>\nTwo\n</task_result>\n</task>"
        );
        tool(
            "task",
            json!({"description": "Count", "prompt": "Go"}),
            &output,
            json!({"sessionId": child}),
        )
    };
    let (session, notes) = session_of(|home| {
        home.reply("ses_1", "a1", &[task("ses_2"), task("ses_gone")]);
        home.session("ses_2", "Count (@explore subagent)");
        home.reply("ses_2", "a2", &[task("ses_1"), task("ses_2")]);
        home.sql("UPDATE session SET parent_id = 'ses_1' WHERE id = 'ses_2'");
        assert_eq!(home.listed(), ["ses_1 Cart"]);
    });
    let [child] = &session.children[..] else {
        panic!("{:?}", session.children)
    };
    assert_eq!(
        (child.title.as_deref(), child.parent_call.as_deref()),
        (Some("Count"), Some("call_task"))
    );
    assert_eq!(lines(&session), ["task = Two | task = Two"]);
    assert_eq!(
        (child.children.len(), notes.count(Note::MissingChild)),
        (0, 1)
    );
}

#[test]
fn a_damaged_record_costs_only_itself() {
    let (session, notes) = session_of(|home| {
        home.user(
            "ses_1",
            "u",
            &[
                text("kept"),
                text("torn"),
                text("half"),
                json!({"type": "hologram"}),
            ],
        );
        let odd = json!({"role": "assistant", "tokens": "many", "modelID": 7, "error": null});
        home.message(
            "ses_1",
            "a",
            odd,
            &[json!({"type": "text", "text": "still here", "synthetic": "no", "metadata": 1})],
        );
        home.sql(r#"UPDATE message SET data = '{"ro' WHERE id = 'u'; UPDATE part SET data = '{"ty' WHERE id = 'u.1'"#);
        home.sql(r#"UPDATE part SET data = '{"type":"text","text":"\ud83d"}' WHERE id = 'u.2'"#);
    });
    assert_eq!(lines(&session), ["kept\n\n\u{FFFD}", "still here"]);
    assert_eq!(
        (
            notes.count(Note::DamagedRecord),
            notes.count(Note::UnknownRecord)
        ),
        (2, 1)
    );
}

#[test]
fn a_placeholder_title_gives_way_to_the_first_prompt_and_blank_sessions_are_not_listed() {
    let home = Home::opencode();
    for id in ["ses_1", "ses_blank"].iter() {
        home.session(id, "New session - 2026-03-04T10:00:00.000Z");
    }
    home.user("ses_1", "u", &[synthetic("context"), text("Fix the cart")]);
    assert_eq!(home.listed(), ["ses_1 Fix the cart"]);
    assert_eq!(home.read("ses_1").0.title, None);
}

#[test]
fn the_fingerprint_follows_the_session_and_its_children_only() {
    let home = Home::opencode();
    for id in ["ses_1", "ses_child", "ses_other"].iter() {
        home.session(id, "Cart");
    }
    home.sql("UPDATE session SET parent_id = 'ses_1' WHERE id = 'ses_child'");
    let fingerprint = || {
        home.store()
            .fingerprint(&home.store().find("ses_1").unwrap().unwrap())
            .unwrap()
    };
    let before = fingerprint();
    home.turn("ses_other", "1");
    assert_eq!(fingerprint(), before);
    home.turn("ses_child", "2");
    assert_ne!(fingerprint(), before);
}

#[test]
fn a_turn_that_is_aborted_before_any_reply_gets_an_empty_step() {
    let (session, _) = session_of(|home| {
        home.user("ses_1", "u", &[text("Go")]);
        home.message(
            "ses_1",
            "a",
            json!({"role": "assistant", "error": {"name": "MessageAbortedError"}}),
            &[],
        );
    });
    assert_eq!(lines(&session), ["Go", "stopped"]);
}

#[test]
fn a_prompt_that_is_stored_again_after_an_overflow_and_a_plugins_reminder_open_no_turn() {
    let (session, _) = session_of(|home| {
        home.user("ses_1", "u", &[text("Go")]);
        home.user(
            "ses_1",
            "m",
            &[json!({"type": "compaction", "auto": true, "overflow": true})],
        );
        let summary =
            json!({"role": "assistant", "parentID": "m", "summary": true, "finish": "stop"});
        home.message("ses_1", "s", summary, &[text("So far")]);
        home.user("ses_1", "copy", &[text("Go")]);
        home.user(
            "ses_1",
            "plugin",
            &[text("Go on\n<!-- OMO_INTERNAL_INITIATOR -->")],
        );
        home.user("ses_1", "again", &[text("Go")]);
    });
    assert_eq!(
        lines(&session),
        [
            "Go",
            "Summary: So far",
            "Harness: Go",
            "Harness: Go on\n<!-- OMO_INTERNAL_INITIATOR -->",
            "Go"
        ]
    );
}

#[test]
fn a_summary_of_an_early_release_is_a_compaction() {
    let (session, _) = session_of(|home| {
        home.turn("ses_1", "1");
        home.message(
            "ses_1",
            "s",
            json!({"role": "assistant", "summary": true}),
            &[text("So far")],
        );
        home.sql("UPDATE message SET data = json_set(data, '$.time.completed', 1750000000100) WHERE id = 's'");
    });
    assert_eq!(context(&session), ["Summary: So far"]);
}

#[test]
fn a_list_finds_the_title_and_the_folder_wherever_a_port_does() {
    let home = Home::opencode();
    home.session("ses_1", "");
    home.sql("UPDATE session SET directory = ''");
    for number in 0..9 {
        home.message(
            "ses_1",
            &format!("m{number}"),
            json!({"role": "assistant", "path": {"cwd": "/shop"}}),
            &[text("Hm")],
        );
    }
    home.turn("ses_1", "1");
    let store = home.store();
    let listed = store
        .summary(&store.find("ses_1").unwrap().unwrap())
        .unwrap()
        .unwrap();
    assert_eq!(
        (listed.title.as_deref(), listed.cwd),
        (Some("u1"), home.read("ses_1").0.cwd)
    );
}
