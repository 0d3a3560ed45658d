use chatport::clients::Entry;
use chatport::ucf::{Author, Message, Note, Notes, Param, Session, TodoStatus, ToolKind};
use serde_json::{Value, json};

use super::{context, open, read_file};
use crate::sandbox::{Sandbox, fixture};

const STEM: &str = ".omp/agent/sessions/-shop/2026-03-01T10-00-00-000Z_s";

/// A log in which each entry's id is its position and its parent the one before, unless it says otherwise.
pub fn log(entries: &[Value]) -> String {
    let header = json!({"type": "session", "version": 3, "id": "s", "timestamp": "2026-03-01T10:00:00Z", "cwd": "/a"});
    let lines = entries.iter().enumerate().map(|(position, entry)| {
        let mut line = json!({"id": position.to_string(), "parentId": position.checked_sub(1).map(|p| p.to_string())});
        line.as_object_mut().unwrap().extend(entry.as_object().unwrap().clone());
        line
    });
    [header]
        .into_iter()
        .chain(lines)
        .map(|line| format!("{line}\n"))
        .collect()
}

fn message(message: Value) -> Value {
    json!({"type": "message", "message": message})
}

pub fn user(text: &str) -> Value {
    message(json!({"role": "user", "content": text}))
}

fn answer(text: &str) -> Value {
    message(
        json!({"role": "assistant", "content": [{"type": "text", "text": text}], "stopReason": "stop"}),
    )
}

fn call(name: &str, arguments: Value, stop_reason: &str) -> Value {
    let call = json!({"type": "toolCall", "id": "c", "name": name, "arguments": arguments});
    message(
        json!({"role": "assistant", "content": [{"type": "text", "text": "On it."}, call], "stopReason": stop_reason}),
    )
}

fn result(text: &str, details: Value) -> Value {
    message(
        json!({"role": "toolResult", "toolCallId": "c", "content": [{"type": "text", "text": text}], "details": details}),
    )
}

fn under(parent: &str, mut entry: Value) -> Value {
    entry["parentId"] = parent.into();
    entry
}

fn read_in(sandbox: &Sandbox, entries: &[Value]) -> (Session, Notes) {
    read_file(
        sandbox,
        "omp",
        &sandbox.write(&format!("{STEM}.jsonl"), log(entries)),
    )
}

fn read(entries: &[Value]) -> (Session, Notes) {
    read_in(&Sandbox::new(), entries)
}

fn authors(session: &Session) -> Vec<Author> {
    session
        .messages
        .iter()
        .filter_map(|m| {
            if let Message::Input(input) = m {
                Some(input.author)
            } else {
                None
            }
        })
        .collect()
}

/// The recorded session with a subagent, and the one that was compacted.
fn recorded(client: &str) -> [Session; 2] {
    let store = open(&Sandbox::new(), client, Some(&fixture(client)));
    let mut entries = store.entries().unwrap();
    entries.sort_by_key(|entry| entry.path.clone());
    let sessions: Vec<_> = entries
        .iter()
        .map(|entry| store.read(entry, &mut Notes::default()).unwrap())
        .collect();
    sessions.try_into().unwrap()
}

#[test]
fn a_recorded_session_has_bare_output_diffs_and_the_context_that_its_model_had() {
    for (client, edit) in [("omp", ToolKind::Patch), ("pi", ToolKind::Edit)] {
        let [_, session] = recorded(client);
        assert_eq!(session.title.as_deref(), Some("Fix the tax rounding"));
        let calls: Vec<_> = session
            .calls()
            .map(|call| (call.kind().unwrap(), call.result.as_ref().unwrap()))
            .collect();
        let kinds: Vec<_> = calls.iter().map(|call| call.0).collect();
        assert_eq!(
            kinds,
            [
                ToolKind::Read,
                ToolKind::Shell,
                ToolKind::Shell,
                edit,
                ToolKind::Shell
            ]
        );
        assert_eq!(
            (calls[1].1.text.escaped(), calls[1].1.exit_code),
            (r"otter-42\n", Some(0))
        );
        assert_eq!(
            (calls[2].1.text.escaped(), calls[2].1.exit_code),
            (r"no-such-test-9\n", Some(3))
        );
        let diff = &calls[3].1.diffs[0];
        assert!(diff.path.ends_with("cart.py"));
        assert!(
            diff.unified
                .decode()
                .starts_with("@@ -1,2 +1,2 @@\n def total(cents, rate):\n-    return")
        );
        let context = context(&session);
        assert!(context[0].starts_with("Summary of earlier work"));
        assert_eq!(
            context[1..3],
            [
                "The tax is rounded now. 已修复 ✅",
                "Is anything else left to do?"
            ]
        );
    }
}

#[test]
fn a_recorded_subagent_is_a_child_of_its_call() {
    for client in ["omp", "pi"] {
        let [session, _] = recorded(client);
        let call = session.calls().next().unwrap();
        let child = &session.children[0];
        assert_eq!(
            (call.kind(), child.parent_call.as_ref()),
            (Some(ToolKind::Subagent), Some(&call.id))
        );
        let task = child.messages[0].prompt().unwrap().text();
        assert_eq!(
            task.decode(),
            "Count the lines of cart.py and report the number."
        );
        assert_eq!(
            child
                .calls()
                .next()
                .unwrap()
                .result
                .as_ref()
                .unwrap()
                .text
                .decode(),
            "lynx-2\n"
        );
    }
}

#[test]
fn only_the_branch_of_the_last_entry_is_read() {
    let summary = under(
        "2",
        json!({"type": "branch_summary", "summary": "Tried B."}),
    );
    let (session, notes) = read(&[
        user("A"),
        answer("a"),
        json!({"type": "new"}),
        user("B"),
        answer("b"),
        summary,
    ]);
    assert_eq!(context(&session)[..2], ["A", "a"]);
    assert!(context(&session)[2].ends_with("\nTried B."));
    assert_eq!(authors(&session), [Author::Human, Author::Harness]);
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [(Note::UnknownRecord, 1), (Note::UndoneTurn, 1)]
    );
}

#[test]
fn a_missing_or_circular_parent_is_bridged() {
    let (session, notes) = read(&[
        user("A"),
        under("gone", answer("a")),
        under("3", user("B")),
        answer("b"),
    ]);
    assert_eq!(context(&session), ["A", "a", "B", "b"]);
    assert_eq!(notes.count(Note::MissingHistory), 2);
}

#[test]
fn a_compaction_keeps_its_tail_without_older_summaries_and_clear_keeps_nothing() {
    let compaction = |summary, first| json!({"type": "compaction", "summary": summary, "firstKeptEntryId": first});
    let mut entries = vec![
        user("A"),
        answer("a"),
        compaction("S", "1"),
        user("B"),
        compaction("T", "1"),
        answer("b"),
    ];
    assert_eq!(context(&read(&entries).0), ["T", "a", "B", "b"]);
    entries.push(compaction("U", "6"));
    assert_eq!(context(&read(&entries).0), ["U"]);
    entries.extend([json!({"type": "reset_boundary"}), user("C")]);
    let (session, _) = read(&entries);
    assert_eq!(
        (context(&session), session.counts().turns),
        (vec![String::new(), "C".into()], 3)
    );
}

#[test]
fn pictures_and_ciphertext_are_no_summary_but_anthropics_text_is() {
    for (key, readable) in [
        ("snapcompact", false),
        ("openaiRemoteCompaction", false),
        ("anthropicCompaction", true),
    ] {
        let (session, _) = read(&[
            user("A"),
            json!({"type": "compaction", "summary": "S", "preserveData": {key: {}}}),
        ]);
        assert_eq!(
            session.messages[1].compaction().unwrap().summary.is_some(),
            readable
        );
    }
}

#[test]
fn version_one_is_chained_by_its_order() {
    let header = json!({"type": "session", "id": "s", "timestamp": "2025-10-01T10:00:00Z"});
    let compaction = json!({"type": "compaction", "summary": "S", "firstKeptEntryIndex": 3});
    let text = [header, user("A"), answer("a"), user("B"), compaction]
        .map(|line| format!("{line}\n"))
        .concat();
    let sandbox = Sandbox::new();
    assert_eq!(
        context(&read_file(&sandbox, "pi", &sandbox.write("old.jsonl", text)).0),
        ["S", "B"]
    );
}

#[test]
fn a_failed_answer_is_dropped_and_an_aborted_one_keeps_its_words_but_not_its_calls() {
    let attempt = |reason| {
        read(&[
            user("A"),
            call("bash", json!({}), reason),
            result("Never ran.", json!({})),
        ])
    };
    let (failed, notes) = attempt("error");
    assert_eq!(
        (context(&failed), notes.count(Note::ClientNotice)),
        (vec!["A".into()], 1)
    );
    let (aborted, _) = attempt("aborted");
    assert_eq!(
        (context(&aborted), aborted.calls().count()),
        (vec!["A".into(), "On it.".into()], 0)
    );
    assert!(aborted.messages[1].step().unwrap().interrupted);
}

#[test]
fn the_latest_context_edit_decides_what_the_model_sees() {
    let edit = |target, replacement| json!({"type": "context_edit", "targetId": target, "replacement": replacement});
    let edits = [
        edit("1", Value::Null),
        edit("2", Value::Null),
        edit("2", json!({"content": "b"})),
    ];
    assert_eq!(
        context(&read(&[&[user("A"), answer("x"), answer("y")], &edits[..]].concat()).0),
        ["A", "b"]
    );
}

#[test]
fn what_the_user_did_not_type_opens_no_turn() {
    let custom = |kind, details| json!({"type": "custom_message", "customType": kind, "content": "x", "details": details});
    let (session, notes) = read(&[
        message(json!({"role": "system", "content": "You are an agent."})),
        custom("plan-mode-context", json!({})),
        user("<skill name=\"fix\" location=\"/s\">\nSteps.\n</skill>\n\nthe cart"),
        message(json!({"role": "bashExecution", "command": "ls", "output": "cart.py"})),
        message(
            json!({"role": "bashExecution", "command": "env", "output": "KEY=1", "excludeFromContext": true}),
        ),
        message(json!({"role": "fileMention", "files": [{"path": "a.py", "content": "pass"}]})),
        message(json!({"role": "user", "content": "Go on.", "synthetic": true})),
        custom("async-result", json!({"jobs": [{"type": "task"}]})),
    ]);
    use Author::{Harness, Human, Subagent};
    assert_eq!(
        authors(&session),
        [Human, Harness, Harness, Harness, Harness, Subagent]
    );
    assert_eq!(context(&session)[0], "/skill:fix the cart");
    assert_eq!(
        context(&session)[2..4],
        [
            "The user ran:\n```sh\nls\n```\ncart.py",
            "<file path=\"a.py\">\npass\n</file>"
        ]
    );
    assert_eq!(notes.count(Note::InjectedText), 2);
}

#[test]
fn a_todo_operation_gets_the_list_that_came_of_it() {
    let tasks =
        json!([{"content": "a", "status": "completed"}, {"content": "b", "status": "abandoned"}]);
    let done = call("todo", json!({"op": "done", "task": "a"}), "toolUse");
    let (session, _) = read(&[
        user("A"),
        done,
        result("ok", json!({"phases": [{"tasks": tasks}]})),
    ]);
    let todos = session
        .calls()
        .next()
        .unwrap()
        .action
        .as_ref()
        .unwrap()
        .todos();
    assert_eq!(
        todos.iter().map(|todo| todo.status).collect::<Vec<_>>(),
        [TodoStatus::Completed]
    );
}

#[test]
fn a_line_patch_is_a_patch_unless_it_also_moved_a_file() {
    let action = |details| {
        let edit = call(
            "edit",
            json!({"input": "[a#1234]\nPUT 1.=1:\n+y"}),
            "toolUse",
        );
        read(&[user("A"), edit, result("ok", details)])
            .0
            .calls()
            .next()
            .unwrap()
            .action
            .clone()
    };
    let patch = action(json!({"path": "a", "diff": "-1|x\n+1|y"})).unwrap();
    assert_eq!(
        patch.text(Param::Patch).unwrap().decode(),
        "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** End Patch\n"
    );
    assert_eq!(
        action(json!({"path": "b", "move": "b", "diff": "-1|x\n+1|y"})),
        None
    );
}

#[test]
fn images_come_from_the_blobs_and_from_nowhere_else() {
    let sandbox = Sandbox::new();
    sandbox.write(".omp/agent/blobs/abc", "png");
    sandbox.write(".omp/agent/config.yml", "private");
    let images = ["abc", "gone", "../config.yml"]
        .map(|name| json!({"type": "image", "data": format!("blob:sha256:{name}")}));
    let (session, notes) = read_in(
        &sandbox,
        &[message(json!({"role": "user", "content": images}))],
    );
    let bytes: Vec<_> = session.messages[0]
        .prompt()
        .unwrap()
        .files()
        .map(|file| file.bytes())
        .collect();
    assert_eq!(
        (bytes, notes.count(Note::MissingAttachment)),
        (vec![Some(b"png".into()), None, None], 2)
    );
}

#[test]
fn spilled_output_is_inlined_while_its_file_is_there() {
    let sandbox = Sandbox::new();
    let spilled = result(
        "The start",
        json!({"meta": {"truncation": {"artifactId": "7"}}}),
    );
    let output = || {
        let (session, notes) = read_in(
            &sandbox,
            &[
                user("A"),
                call("bash", json!({}), "toolUse"),
                spilled.clone(),
            ],
        );
        let text = session
            .calls()
            .next()
            .unwrap()
            .result
            .as_ref()
            .unwrap()
            .text
            .to_string();
        (text, notes.count(Note::PartialResult))
    };
    assert_eq!(output(), ("The start".into(), 1));
    sandbox.write(&format!("{STEM}/7.bash.log"), "All of it");
    assert_eq!(output(), ("All of it".into(), 0));
}

#[test]
fn background_subagents_are_found_and_missing_ones_counted() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("{STEM}/Scout.jsonl"), log(&[user("Look.")]));
    sandbox.write(
        &format!("{STEM}/Scout/Scout.Deep.jsonl"),
        log(&[user("Dig.")]),
    );
    sandbox.write(&format!("{STEM}/Torn.jsonl"), "{");
    let progress = ["Scout", "Torn", "../../x"].map(|id| json!({"agent": "task", "id": id}));
    let spawned = result("Spawned.", json!({"results": [], "progress": progress}));
    let (session, notes) = read_in(
        &sandbox,
        &[user("A"), call("task", json!({}), "toolUse"), spawned],
    );
    let [child] = &session.children[..] else {
        panic!("{:?}", session.children)
    };
    assert_eq!(
        (child.title.as_deref(), child.parent_call.as_deref()),
        (Some("Scout"), Some("c"))
    );
    assert_eq!(context(&child.children[0]), ["Dig."]);
    assert_eq!(notes.count(Note::MissingChild), 2);
}

#[test]
fn damage_costs_no_more_than_its_own_record() {
    let odd = message(
        json!({"role": "assistant", "content": [{"type": "text", "text": "a"}], "usage": 1, "model": []}),
    );
    let text = log(&[user("A HALF"), odd, user("torn"), answer("b")])
        .replace("HALF", r"\ud83d")
        .replace("torn\"", "");
    let sandbox = Sandbox::new();
    let (session, notes) = read_file(&sandbox, "pi", &sandbox.write("log.jsonl", text));
    assert_eq!(context(&session)[0], "A \u{FFFD}");
    assert_eq!(context(&session)[1..], ["a", "b"]);
    assert_eq!(notes.count(Note::DamagedRecord), 1);
}

#[test]
fn another_clients_log_is_an_error() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(
        "other.jsonl",
        "{\"type\":\"session\",\"id\":\"s\",\"createdAt\":1}\n{\"type\":\"turn\"}\n",
    );
    let store = open(&sandbox, "pi", None);
    assert_eq!(store.entry_at(&path).unwrap(), None);
    assert!(
        store
            .read(
                &Entry {
                    id: "s".into(),
                    path
                },
                &mut Notes::default()
            )
            .is_err()
    );
}

fn left_out(notes: &Notes) -> (usize, usize) {
    (
        notes.count(Note::UndoneTurn),
        notes.count(Note::AbandonedMessage),
    )
}

#[test]
fn a_side_entry_or_a_repeated_one_does_not_pick_the_branch() {
    let last = |entry: Value| {
        context(&read(&[user("A"), answer("a"), user("B"), answer("b"), entry]).0)
            .pop()
            .unwrap()
    };
    for entry in [
        json!({"type": "custom", "customType": "session_exit", "parentId": "1"}),
        json!({"type": "model_usage", "parentId": "0"}),
        json!({"type": "session_info", "name": "N", "parentId": "1"}),
        json!({"type": "model_change", "parentId": null}),
        json!({"type": "message", "id": "1", "parentId": "0", "message": answer("a")["message"]}),
    ] {
        assert_eq!(last(entry), "b");
    }
    assert_eq!(last(json!({"type": "leaf", "targetId": "1"})), "a");
}

#[test]
fn an_entry_may_be_written_before_its_parent() {
    let (session, notes) = read(&[
        user("A"),
        under("2", user("B")),
        under("0", answer("a")),
        under("1", answer("b")),
    ]);
    assert_eq!(context(&session), ["A", "a", "B", "b"]);
    assert_eq!(notes, Notes::default());
}

#[test]
fn text_that_leaves_the_branch_is_counted() {
    assert_eq!(
        left_out(&read(&[user("A"), answer("a"), under("0", answer("again"))]).1),
        (0, 1)
    );
    assert_eq!(
        left_out(
            &read(&[
                user("A"),
                answer("a"),
                user("B"),
                answer("b"),
                under("1", user("C"))
            ])
            .1
        ),
        (1, 0)
    );
    assert_eq!(
        left_out(&read(&[user("A"), call("bash", json!({}), "error")]).1),
        (0, 1)
    );
}

#[test]
fn a_retained_tail_is_kept_once_whether_or_not_the_log_has_its_originals() {
    let tail = [user("B"), answer("b")];
    let copies = tail.clone().map(|entry| entry["message"].clone());
    let compaction = json!({"type": "compaction", "summary": "S", "firstKeptEntryId": "gone", "retainedTail": copies});
    for earlier in [&tail[..], &[]] {
        let (session, _) = read(&[earlier, &[compaction.clone(), user("C")]].concat());
        assert_eq!(context(&session), ["S", "B", "b", "C"]);
        assert_eq!(session.messages.len(), 4);
    }
}

#[test]
fn a_turn_that_the_user_stopped_before_any_reply_has_an_empty_step() {
    let steps = |reason: &str, error: &str| {
        let stop = message(
            json!({"role": "assistant", "content": [], "stopReason": reason, "errorMessage": error}),
        );
        let (session, _) = read(&[user("A"), answer("a"), user("B"), stop]);
        session
            .messages
            .iter()
            .filter_map(Message::step)
            .map(|it| (it.blocks.len(), it.interrupted))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        steps("aborted", "Interrupted by user"),
        [(1, false), (0, true)]
    );
    assert_eq!(
        steps("error", "This operation was aborted"),
        [(1, false), (0, true)]
    );
    assert_eq!(steps("aborted", "__omp.silent_abort__"), [(1, false)]);
}

#[test]
fn a_tool_that_ran_at_the_provider_is_a_call_with_its_result() {
    let served = |block| json!({"type": "anthropicServerTool", "block": block});
    let content = [
        served(
            json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "tax"}}),
        ),
        served(
            json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": "Tax"}]}),
        ),
        json!({"type": "text", "text": "a"}),
    ];
    let (session, _) = read(&[
        user("A"),
        message(json!({"role": "assistant", "content": content})),
    ]);
    assert_eq!(context(&session), ["A", "", "a"]);
    assert_eq!(
        session
            .calls()
            .next()
            .unwrap()
            .result
            .as_ref()
            .unwrap()
            .text
            .escaped(),
        "Tax"
    );
}

#[test]
fn a_guided_goal_and_a_spoken_request_are_prompts() {
    let kickoff = "`/guided-goal`: ask.\n\n<rough-goal>\nRound the tax\n</rough-goal>\n\nGo.";
    let (session, _) = read(&[
        message(json!({"role": "developer", "content": kickoff, "synthetic": true})),
        json!({"type": "custom_message", "customType": "live-delegation", "content": "B", "attribution": "agent"}),
    ]);
    assert_eq!(
        authors(&session),
        [Author::Human, Author::Harness, Author::Human]
    );
    assert_eq!(context(&session)[0], "Round the tax");
}

#[test]
fn a_list_has_the_title_and_the_time_that_a_port_has() {
    let mut long = answer(&"x ".repeat(50_000));
    long["timestamp"] = "2026-03-02T10:00:00Z".into();
    let named = json!({"type": "session_info", "name": "Tax rounding"});
    let mut retyped = user("Tax rounding");
    retyped["parentId"] = Value::Null;
    for middle in [named, retyped] {
        let sandbox = Sandbox::new();
        sandbox.write(
            &format!("{STEM}.jsonl"),
            log(&[user("A"), long.clone(), middle, long.clone()]),
        );
        for facts in [
            sandbox.json(&["list", "--json"])[0].take(),
            sandbox.json(&["port", "-s", "s", "-t", "json"]),
        ] {
            assert_eq!(facts["title"], "Tax rounding");
            assert!(
                facts["updatedAt"]
                    .as_str()
                    .unwrap()
                    .starts_with("2026-03-02T10:00")
            );
        }
    }
}

#[test]
fn search_finds_a_skill_as_it_was_typed() {
    let details = json!({"name": "fix", "args": "the cart"});
    let omp = json!({"type": "custom_message", "customType": "skill-prompt", "attribution": "user", "details": details});
    for entry in [
        user("<skill name=\"fix\" location=\"/s\">\nSteps.\n</skill>\n\nthe cart"),
        omp,
    ] {
        let sandbox = Sandbox::new();
        // omp writes the name first.
        let text = log(&[entry]).replace(
            r#""args":"the cart","name":"fix""#,
            r#""name":"fix","args":"the cart""#,
        );
        sandbox.write(&format!("{STEM}.jsonl"), text);
        for query in ["/skill:fix the cart", "fix the", "/skill"] {
            assert_eq!(
                sandbox.json(&["search", "--json", query])[0]["id"],
                "s",
                "{query}"
            );
        }
    }
}

#[test]
fn a_late_entry_off_the_branch_leaves_the_conversation_where_it_stood() {
    let sandbox = Sandbox::new();
    let mut late = message(json!({"role": "bashExecution", "command": "make", "output": "done"}));
    late["parentId"] = "0".into();
    late["activeLeafId"] = "3".into();
    let entries = [
        user("One"),
        answer("1"),
        user("Two"),
        answer("2"),
        json!({"type": "sampling_change", "activeLeafId": "3"}),
        late,
    ];
    let (session, notes) = read_file(
        &sandbox,
        "omp",
        &sandbox.write(&format!("{STEM}.jsonl"), log(&entries)),
    );
    assert_eq!(
        (
            session.messages.len(),
            notes.count(Note::UndoneTurn),
            notes.count(Note::UnknownRecord)
        ),
        (4, 0, 0)
    );
}
