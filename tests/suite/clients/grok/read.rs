use std::fs;

use chatport::ucf::{Block, Call, Note, Notes, Session, Timestamp, TodoStatus, ToolResult};
use serde_json::{Value, json};

use super::{BUSY, CHILD, COMMANDS, COMPACTED, PROJECT, file, open, outline, read, recorded};
use crate::sandbox::Sandbox;

const CHAT: &str = "chat_history.jsonl";
const UPDATES: &str = "updates.jsonl";

fn edit(sandbox: &Sandbox, id: &str, name: &str, change: impl FnOnce(String) -> String) {
    let path = file(sandbox, id, name);
    fs::write(&path, change(fs::read_to_string(&path).unwrap())).unwrap();
}

fn without(id: &str, name: &str) -> (Session, Notes) {
    let sandbox = recorded();
    fs::remove_file(file(&sandbox, id, name)).unwrap();
    read(&sandbox, id)
}

fn of_one_log(name: &str, records: &[Value]) -> (Session, Notes) {
    let sandbox = Sandbox::new();
    sandbox.write(
        &format!("{PROJECT}/s/{name}"),
        records
            .iter()
            .map(|record| format!("{record}\n"))
            .collect::<String>(),
    );
    read(&sandbox, "s")
}

/// An update in the old form, which has no envelope.
fn chunk(kind: &str, text: &str, index: Option<u64>, seconds: u64) -> Value {
    let update = json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}, "_meta": {"promptIndex": index}});
    json!({"update": update, "_meta": {"agentTimestampMs": seconds * 1000}})
}

fn call<'a>(session: &'a Session, argument: &str) -> &'a Call {
    session
        .calls()
        .find(|call| call.args.as_str().contains(argument))
        .unwrap()
}

fn result<'a>(session: &'a Session, argument: &str) -> &'a ToolResult {
    call(session, argument).result.as_ref().unwrap()
}

#[test]
fn each_message_of_the_two_logs_comes_out_once_with_its_author() {
    let (session, notes) = read(&recorded(), BUSY);
    assert_eq!(
        outline(&session)[3..],
        [
            "> done",
            "Human: slow one",
            ">  +run_terminal_command",
            "Human: also do this",
            "> after interjection",
            "Human: cancel me",
            "> starting +run_terminal_command",
            "Human: after cancel",
            "> ok",
            "Human: background",
            ">  +spawn_subagent",
            "> spawned",
            "Subagent: <system-reminder>",
            "> default answer",
            "Human: bg cmd",
            ">  +run_terminal_command",
            "> started",
            "Harness: <system-reminder>",
            "> default answer",
            "Human: last",
            "> bye",
        ]
    );
    let prompt = session.messages[0].prompt().unwrap();
    assert_eq!(
        (prompt.text().escaped(), prompt.files().count()),
        ("look [Image #1]", 1)
    );
    assert_eq!(prompt.time, Some(Timestamp(1_798_917_572_857)));
    let interrupted: Vec<_> = session
        .messages
        .iter()
        .filter_map(|m| m.step().filter(|step| step.interrupted))
        .collect();
    assert_eq!(
        interrupted
            .iter()
            .map(|step| step.text().to_string())
            .collect::<Vec<_>>(),
        ["starting"]
    );
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [
            (Note::UndoneTurn, 1),
            (Note::InjectedText, 2),
            (Note::PartialResult, 1)
        ]
    );
}

#[test]
fn any_one_of_the_three_files_may_be_missing() {
    let (whole, _) = read(&recorded(), BUSY);
    for name in [CHAT, UPDATES, "summary.json"] {
        let (session, _) = without(BUSY, name);
        assert_eq!(outline(&session), outline(&whole), "{name}");
        assert_eq!(session.cwd.as_deref(), Some("/home/dev/shop"), "{name}");
        assert_eq!(
            session.children[0].parent_call, whole.children[0].parent_call,
            "{name}"
        );
        for argument in [
            "nope",
            "kill -9",
            "target_directory",
            "in_progress",
            "x + 2",
        ] {
            let [found, wanted] = [&session, &whole].map(|session| result(session, argument));
            assert_eq!(
                (&found.text, found.is_error),
                (&wanted.text, wanted.is_error),
                "{name}"
            );
        }
    }
}

#[test]
fn results_lose_their_frames_and_keep_their_failures() {
    let (session, _) = read(&recorded(), BUSY);
    let ended = |argument| {
        Some(result(&session, argument))
            .map(|end| (end.text.escaped(), end.exit_code, end.is_error))
    };
    assert_eq!(ended("sleep 4"), Some(("", Some(0), false)));
    assert_eq!(ended("kill -9"), Some(("killed (signal 9)\\n", None, true)));
    assert!(result(&session, "nope").is_error && result(&session, "sleep 30").is_error);
}

#[test]
fn erased_results_are_recovered_from_the_updates() {
    let sandbox = recorded();
    let (whole, _) = read(&recorded(), BUSY);
    edit(&sandbox, BUSY, CHAT, |chat| {
        let rows = chat.lines().map(|line| {
            let mut row: Value = serde_json::from_str(line).unwrap();
            if row["type"] == "tool_result" {
                row["content"] = "[Tool result omitted — too old]".into();
            }
            format!("{row}\n")
        });
        rows.collect()
    });
    let (session, notes) = read(&sandbox, BUSY);
    for argument in [
        "\"pattern\"",
        "target_directory",
        "nope",
        "n.txt",
        "x + 2",
        "seq 1",
        "in_progress",
    ] {
        assert_eq!(result(&session, argument), result(&whole, argument));
    }
    // The cut output, and the cancelled call, which the updates never answered.
    assert_eq!(notes.count(Note::PartialResult), 2);
}

#[test]
fn a_merged_todo_stands_for_the_whole_list() {
    let (session, _) = read(&recorded(), BUSY);
    let todos = call(&session, "completed").action.as_ref().unwrap().todos();
    let todos: Vec<_> = todos
        .iter()
        .map(|todo| (todo.content.escaped(), todo.status))
        .collect();
    assert_eq!(
        todos,
        [("one", TodoStatus::Completed), ("two", TodoStatus::Pending)]
    );
    assert_eq!(call(&without(BUSY, UPDATES).0, "completed").action, None);
}

#[test]
fn a_turns_usage_is_shared_between_its_steps() {
    let usage = read(&recorded(), BUSY).0.messages[3]
        .step()
        .unwrap()
        .usage
        .unwrap();
    assert_eq!((usage.input, usage.output), (1200, 80));
}

#[test]
fn a_compaction_keeps_the_history_and_the_prompt_of_its_turn() {
    for (session, _) in [read(&recorded(), COMPACTED), without(COMPACTED, CHAT)] {
        assert_eq!(
            outline(&session),
            [
                "Human: first",
                "> one",
                "Human: read big",
                "> reading +read_file",
                "Summary: Summary of earlie",
                "> more +run_terminal_command",
                "> finished",
                "Human: third",
                "> three +run_terminal_command",
                "> 3 done",
                "Human: fourth again",
                "> four again",
            ]
        );
        assert_eq!(session.context()[..3], [2, 4, 5]);
        assert!(
            session.messages[4]
                .compaction()
                .unwrap()
                .text()
                .escaped()
                .ends_with("heron-41.")
        );
        assert!(
            result(&session, "big.txt")
                .text
                .escaped()
                .starts_with("1→line 0")
        );
    }
}

#[test]
fn history_that_only_the_lost_updates_had_is_reported() {
    let (session, notes) = without(COMPACTED, UPDATES);
    assert_eq!(
        outline(&session)[..3],
        [
            "Human: read big",
            "Summary: Summary of earlie",
            "> morefinished"
        ]
    );
    assert_eq!(
        (session.context()[0], notes.count(Note::MissingHistory)),
        (0, 1)
    );
}

#[test]
fn a_rewind_to_before_a_compaction_undoes_it() {
    let sandbox = recorded();
    fs::remove_file(file(&sandbox, COMPACTED, CHAT)).unwrap();
    let marker = json!({"update": {"sessionUpdate": "rewind_marker", "target_prompt_index": 1}});
    edit(&sandbox, COMPACTED, UPDATES, |updates| {
        format!("{updates}{marker}\n")
    });
    let (session, notes) = read(&sandbox, COMPACTED);
    assert_eq!(outline(&session), ["Human: first", "> one"]);
    assert_eq!(notes.count(Note::UndoneTurn), 4);
}

#[test]
fn a_prompt_cancelled_before_any_output_gives_way_to_the_next() {
    let user = "user_message_chunk";
    let agent = "agent_message_chunk";
    let records = [
        chunk(user, "oops", Some(0), 1),
        chunk(user, "meant", Some(0), 9),
        chunk(agent, "o", None, 9),
        chunk(agent, "k", None, 9),
    ];
    let (session, notes) = of_one_log(UPDATES, &records);
    assert_eq!(outline(&session), ["Human: meant", "> ok"]);
    assert_eq!(notes.count(Note::UndoneTurn), 1);
}

#[test]
fn mentioned_files_and_own_commands_are_context_and_slash_commands_are_nothing() {
    let (session, _) = read(&recorded(), COMMANDS);
    assert_eq!(
        outline(&session),
        [
            "Human: see @a.py please",
            "Harness: <system-reminder>",
            "> seen",
            "Harness: I executed a term"
        ]
    );
    assert_eq!(
        without(COMMANDS, CHAT).0.messages.last(),
        session.messages.last()
    );
}

#[test]
fn rows_older_than_the_updates_stay_in_front() {
    let sandbox = recorded();
    let older = [
        json!({"type": "user", "content": "imported"}),
        json!({"type": "assistant", "content": "child report"}),
    ];
    edit(&sandbox, CHILD, CHAT, |chat| {
        format!("{}\n{}\n{chat}", older[0], older[1])
    });
    assert_eq!(
        outline(&read(&sandbox, CHILD).0),
        [
            "Human: imported",
            "> child report",
            "Human: CHILDTASK",
            "> child report"
        ]
    );
}

#[test]
fn what_is_torn_in_one_log_comes_from_the_other() {
    let whole = outline(&read(&recorded(), BUSY).0);
    for name in [CHAT, UPDATES] {
        let sandbox = recorded();
        edit(&sandbox, BUSY, name, |log| {
            let is_torn = |line: &str| {
                ["slow one", "after interjection", "bye"]
                    .iter()
                    .any(|text| line.contains(text))
            };
            log.lines()
                .map(|line| format!("{}\r\n", if is_torn(line) { &line[..20] } else { line }))
                .collect()
        });
        let (session, notes) = read(&sandbox, BUSY);
        assert_eq!(
            (outline(&session), notes.count(Note::DamagedRecord)),
            (whole.clone(), 3),
            "{name}"
        );
    }
}

#[test]
fn older_rows_and_the_servers_own_calls_are_read() {
    let search = json!({"type": "web_search_call", "id": "ws", "action": {"query": "q", "sources": [{"url": "https://a.test"}]}});
    let thought = json!({"type": "reasoning", "summary": [{"text": "third"}]});
    let function = json!({"id": "c", "function": {"name": "run_terminal_cmd", "arguments": "{\"command\":\"ls\"}"}});
    let (session, notes) = of_one_log(
        CHAT,
        &[
            json!({"role": "user", "content": [{"text": "hi"}, {"image_url": {"url": "data:image/png;base64,AA=="}}]}),
            json!({"role": "assistant", "content": null, "reasoning_content": "first", "tool_calls": [function]}),
            json!({"role": "tool", "tool_call_id": "c", "content": [{"type": "text", "text": "exit: 2\nno"}]}),
            json!({"type": "assistant", "content": "a", "reasoning": {"text": "second"}, "tool_calls": 7}),
            json!({"type": "reasoning", "summary": [], "encrypted_content": "x"}),
            json!({"type": "backend_tool_call", "kind": search}),
            json!({"type": "assistant", "content": "b", "reasoning": {"text": "copy"}, "raw_output": [thought, search]}),
            json!({"type": "from_the_future"}),
        ],
    );
    assert_eq!(
        outline(&session),
        [
            "Human: hi",
            ">  +run_terminal_cmd",
            "> a",
            "> b +web_search"
        ]
    );
    let blocks = session
        .messages
        .iter()
        .filter_map(|message| message.step())
        .flat_map(|step| &step.blocks);
    let thoughts = blocks.filter_map(|block| {
        if let Block::Reasoning(text) = block {
            Some(text.escaped())
        } else {
            None
        }
    });
    assert_eq!(thoughts.collect::<Vec<_>>(), ["first", "second", "third"]);
    assert_eq!(
        (
            result(&session, "ls").exit_code,
            session.counts().attachments
        ),
        (Some(2), 1)
    );
    assert_eq!(result(&session, "query").text.escaped(), "https://a.test");
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [(Note::UnknownRecord, 1), (Note::UnreadableReasoning, 1)]
    );
}

#[test]
fn an_edit_has_a_diff_only_where_its_whole_lines_are_known() {
    let sandbox = recorded();
    assert_eq!(result(&read(&sandbox, BUSY).0, "x + 2").diffs, []);
    edit(&sandbox, BUSY, UPDATES, |log| {
        log.replace("\"x + 1\"", "\"x + 1\\n\"")
            .replace("\"x + 2\"", "\"x + 2\\n\"")
    });
    assert_eq!(
        result(&read(&sandbox, BUSY).0, "x + 2").diffs[0]
            .unified
            .decode(),
        "@@ -1,3 +1,3 @@\n x = 1 # one\n-y = x + 1\n+y = x + 2\n z = 3\n"
    );
}

#[test]
fn a_child_is_found_under_its_own_cwd_and_linked_to_its_call() {
    let sandbox = recorded();
    let elsewhere = sandbox
        .write(".grok/sessions/%2Fworktree/prompt_history.jsonl", "")
        .with_file_name(CHILD);
    fs::rename(file(&sandbox, CHILD, ""), elsewhere).unwrap();
    let (session, _) = read(&sandbox, BUSY);
    let [child] = &session.children[..] else {
        panic!("{:?}", session.children)
    };
    assert_eq!(outline(child), ["Human: CHILDTASK", "> child report"]);
    assert_eq!(
        (child.title.as_deref(), child.parent_call.as_ref()),
        (Some("bg kid"), Some(&call(&session, "CHILDTASK").id))
    );
}

#[test]
fn a_child_that_is_gone_circular_or_outside_the_store_is_left_out() {
    // A session that names itself has lost nothing.
    for (id, missing) in [
        ("gone", 1),
        (BUSY, 0),
        (&format!("../%2Fhome%2Fdev%2Fshop/{CHILD}"), 1),
    ] {
        let sandbox = recorded();
        edit(&sandbox, BUSY, UPDATES, |log| log.replace(CHILD, id));
        let (session, notes) = read(&sandbox, BUSY);
        assert_eq!(
            (session.children.len(), notes.count(Note::MissingChild)),
            (0, missing),
            "{id}"
        );
    }
}

#[test]
fn a_checkpoint_outside_the_session_is_not_read() {
    let sandbox = recorded();
    fs::remove_file(file(&sandbox, COMPACTED, CHAT)).unwrap();
    fs::rename(
        file(&sandbox, COMPACTED, "compaction_checkpoints"),
        file(&sandbox, BUSY, "moved"),
    )
    .unwrap();
    edit(&sandbox, COMPACTED, UPDATES, |log| {
        log.replace("compaction_checkpoints", &format!("../{BUSY}/moved"))
    });
    let (session, notes) = read(&sandbox, COMPACTED);
    assert_eq!(
        (
            &session.messages[4].compaction().unwrap().summary,
            notes.count(Note::MissingHistory)
        ),
        (&None, 1)
    );
}

#[test]
fn a_log_of_another_client_is_an_error() {
    let sandbox = Sandbox::new();
    let log = sandbox.write(
        &format!("{PROJECT}/s/{CHAT}"),
        r#"{"type":"user","message":{"content":"hi"}}"#,
    );
    let store = open(&sandbox, None);
    assert_eq!(store.entry_at(&log).unwrap(), None);
    assert!(
        store
            .read(&store.find("s").unwrap().unwrap(), &mut Notes::default())
            .is_err()
    );
}

#[test]
fn a_turn_that_is_cancelled_before_any_reply_gets_one_step_from_either_log_or_both() {
    let lines = |records: &[Value]| {
        records
            .iter()
            .map(|record| format!("{record}\n"))
            .collect::<String>()
    };
    let prompt = |text, index| chunk("user_message_chunk", text, Some(index), 9 * index);
    let cancelled =
        json!({"update": {"sessionUpdate": "turn_completed", "stop_reason": "cancelled"}});
    let chat = lines(&[
        json!({"type": "user", "content": "one", "prompt_index": 0}),
        json!({"type": "user", "content": "two", "prompt_index": 1, "prior_turn_interrupt": "mid_turn_abort"}),
    ]);
    let silent = lines(&[prompt("one", 0), cancelled.clone(), prompt("two", 1)]);
    let begun = lines(&[
        prompt("one", 0),
        chunk("agent_message_chunk", "Hal", None, 1),
        cancelled,
        prompt("two", 1),
    ]);
    for (chat, updates, reply) in [
        (&*chat, "", "> "),
        ("", &silent, "> "),
        (&chat, &silent, "> "),
        (&chat, &begun, "> Hal"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("{PROJECT}/s/{CHAT}"), chat);
        sandbox.write(&format!("{PROJECT}/s/{UPDATES}"), updates);
        let (session, _) = read(&sandbox, "s");
        assert_eq!(outline(&session), ["Human: one", reply, "Human: two"]);
        assert!(session.messages[1].step().unwrap().interrupted);
    }
}

#[test]
fn a_goal_is_its_objective_and_a_command_is_what_was_typed() {
    let goal = "<system-reminder>\nA goal has been set: Make it pass\n\nYou are working directly on this goal.\n</system-reminder>";
    let row = json!({"type": "user", "content": format!("<user_query>\n{goal}\n</user_query>"), "prompt_index": 0});
    assert_eq!(
        outline(&of_one_log(CHAT, &[row]).0),
        ["Human: Make it pass"]
    );

    let shown_as = |text, index, meta| {
        let mut record = chunk("user_message_chunk", text, Some(index), 9 * index);
        record["update"]["content"]["_meta"] = meta;
        record
    };
    let records = [
        shown_as(goal, 0, json!({})),
        shown_as(
            "How to schedule",
            1,
            json!({"displayText": "/loop 1h check"}),
        ),
        shown_as("Time to check", 2, json!({"displayAsCron": true})),
    ];
    assert_eq!(
        outline(&of_one_log(UPDATES, &records).0),
        [
            "Human: Make it pass",
            "Human: /loop 1h check",
            "Harness: How to schedule",
            "Harness: Time to check"
        ]
    );
}

#[test]
fn what_either_log_holds_twice_is_read_once() {
    let record = |kind, text, id| {
        let mut record = chunk(kind, text, None, 1);
        record["_meta"]["eventId"] = json!(id);
        record
    };
    let turn = [
        record("user_message_chunk", "one", "s-1"),
        record("agent_message_chunk", "1", "s-2"),
    ];
    assert_eq!(
        outline(&of_one_log(UPDATES, &[turn.clone(), turn].concat()).0),
        ["Human: one", "> 1"]
    );

    let (session, notes) = of_one_log(
        CHAT,
        &[
            json!({"type": "assistant", "content": "", "tool_calls": [{"id": "c", "name": "x", "arguments": "{}"}]}),
            json!({"type": "tool_result", "tool_call_id": "c", "content": "Tool execution was cancelled"}),
            json!({"type": "tool_result", "tool_call_id": "c", "content": "real"}),
        ],
    );
    assert_eq!(
        (result(&session, "{}"), notes),
        (&ToolResult::new(None, "real", false), Notes::default())
    );
}

#[test]
fn an_untitled_session_is_listed_by_its_first_live_prompt_and_a_rewound_event_is_counted() {
    let user = "user_message_chunk";
    let agent = "agent_message_chunk";
    let mut event = chunk(user, "A task ended", Some(1), 20);
    event["update"]["_meta"]["hideFromScrollback"] = json!(true);
    let rewind = json!({"update": {"sessionUpdate": "rewind_marker", "target_prompt_index": 1}});
    let records = [
        chunk(user, "oops", Some(0), 1),
        chunk(agent, "?", None, 2),
        chunk(user, "meant", Some(0), 9),
        event,
        rewind,
    ];
    let sandbox = Sandbox::new();
    sandbox.write(
        &format!("{PROJECT}/s/{UPDATES}"),
        records.map(|record| format!("{record}\n")).concat(),
    );
    let store = open(&sandbox, None);
    assert_eq!(
        store
            .summary(&store.find("s").unwrap().unwrap())
            .unwrap()
            .unwrap()
            .title
            .unwrap(),
        "meant"
    );
    assert_eq!(
        read(&sandbox, "s").1.iter().collect::<Vec<_>>(),
        [(Note::UndoneTurn, 1), (Note::AbandonedMessage, 1)]
    );
}
