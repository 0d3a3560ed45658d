//! Which lines are the conversation, and what they say.

use chatport::ucf::{Note, ToolKind};

use super::*;
use crate::sandbox::fixture;

fn two_turns() -> Vec<Value> {
    vec![
        user("u1", "", "one"),
        reply("a1", "u1", "1"),
        user("u2", "a1", "two"),
        reply("a2", "u2", "2"),
    ]
}

fn after_two_turns(more: &[Value]) -> (Session, Notes) {
    read(&[&two_turns(), more].concat())
}

fn boundary(logical_parent: &str, metadata: Value) -> Value {
    let members = json!({"subtype": "compact_boundary", "logicalParentUuid": logical_parent, "compactMetadata": metadata});
    node("system", "b", "", members)
}

fn summary(parent: &str) -> Value {
    with(user("s", parent, "gist"), json!({"isCompactSummary": true}))
}

#[test]
fn a_recorded_session_reads_with_its_tools_and_compaction() {
    let store = store(&Sandbox::new(), Some(&fixture("claudecode")));
    let (session, notes) = read_from(&*store, "59509a9b-1869-4197-8e94-61a7fcf278bc");
    let calls: Vec<_> = session
        .calls()
        .map(|call| (call.kind().unwrap(), call.result.clone().unwrap()))
        .collect();
    let codes: Vec<_> = calls
        .iter()
        .map(|(kind, result)| (*kind, result.exit_code))
        .collect();
    let shell = |code| (ToolKind::Shell, Some(code));
    assert_eq!(
        codes,
        [
            (ToolKind::Read, None),
            shell(0),
            shell(3),
            (ToolKind::Edit, None),
            shell(0)
        ]
    );
    assert_eq!(calls[2].1.text.decode(), "no-such-test-9");
    assert!(
        calls[3].1.diffs[0]
            .unified
            .decode()
            .starts_with("@@ -1,2 +1,2 @@\n def total(cents, rate):\n-")
    );
    assert_eq!(
        context(&session),
        [
            "[Summary of earlier work: cart.py truncated the tax; it now rounds. Marker heron-41.]",
            "The tax is rounded now. 已修复 ✅",
            "Human: Is anything else left to do?",
            "Bash=badger-25",
            "Nothing is left; the cart is right.",
        ]
    );
    assert_eq!(
        session.messages[1].step().unwrap().usage.unwrap().input,
        1200
    );
    assert!(
        notes.iter().all(|(note, _)| note == Note::InjectedText),
        "{notes:?}"
    );
}

#[test]
fn a_rewound_turn_is_left_out_whatever_its_time() {
    let earlier = json!({"timestamp": "2020-01-01T00:00:00Z"});
    let (session, notes) = after_two_turns(&[with(user("u3", "a1", "again"), earlier)]);
    assert_eq!(history(&session), ["Human: one", "1", "Human: again"]);
    assert_eq!(notes.count(Note::UndoneTurn), 1);
}

#[test]
fn the_last_prompt_line_picks_the_branch() {
    let last = |leaf, explicit| {
        let pointer = json!({"type": "last-prompt", "leafUuid": leaf, "explicit": explicit});
        history(&after_two_turns(&[user("u3", "a1", "again"), pointer]).0)
            .pop()
            .unwrap()
    };
    assert_eq!(last("a2", false), "2");
    assert_eq!(last("a1", false), "Human: again");
    assert_eq!(last("a1", true), "1");
    assert_eq!(last("00000000", true), "Human: again");
}

#[test]
fn late_progress_and_repeated_lines_are_no_rewind() {
    let (session, _) = after_two_turns(&[
        node("progress", "p", "u1", json!({})),
        reply("a1", "u1", "1"),
    ]);
    assert_eq!(history(&session), ["Human: one", "1", "Human: two", "2"]);
}

#[test]
fn parallel_calls_are_one_step_whichever_fork_goes_on() {
    for fork in ["r1", "r2"] {
        let (session, notes) = read(&[
            user("u", "", "go"),
            bash("c1", "u", "m", "t1"),
            bash("c2", "c1", "m", "t2"),
            node("progress", "p", "c2", json!({})),
            result("r2", "p", "t2", "second"),
            result("r1", "c1", "t1", "first"),
            json!({"type": "last-prompt", "leafUuid": "r2"}),
            reply("a", fork, "done"),
        ]);
        assert_eq!(
            history(&session),
            ["Human: go", "Bash=first + Bash=second", "done"]
        );
        assert_eq!(notes, Notes::default());
    }
}

#[test]
fn a_result_may_be_written_before_its_call() {
    let lines = [
        user("u", "", "go"),
        result("r", "c", "t", "out"),
        bash("c", "u", "m", "t"),
        reply("a", "r", "done"),
    ];
    assert_eq!(history(&read(&lines).0), ["Human: go", "Bash=out", "done"]);
    assert_eq!(history(&read(&lines[..3]).0), ["Human: go", "Bash=out"]);
}

#[test]
fn a_missing_parent_is_bridged_and_a_cycle_ends() {
    let (session, notes) = after_two_turns(&[user("u3", "lost", "three")]);
    assert_eq!(
        (session.messages.len(), notes.count(Note::MissingHistory)),
        (5, 1)
    );
    let (session, notes) = after_two_turns(&[user("u3", "a3", "three"), reply("a3", "u3", "3")]);
    assert_eq!(
        (session.messages.len(), notes.count(Note::MissingHistory)),
        (6, 1)
    );
}

#[test]
fn the_anchor_says_where_kept_messages_go() {
    let seen = |metadata, parent| {
        let (session, _) = after_two_turns(&[
            boundary("a2", metadata),
            summary("b"),
            user("u3", parent, "three"),
        ]);
        assert_eq!(session.messages.len(), 6);
        context(&session).join(", ")
    };
    let listed = |anchor, uuids: &[&str]| json!({"preservedMessages": {"anchorUuid": anchor, "uuids": uuids}});
    let range =
        json!({"preservedSegment": {"headUuid": "u2", "anchorUuid": "s", "tailUuid": "a2"}});
    assert_eq!(seen(json!({}), "s"), "[gist], Human: three");
    assert_eq!(seen(range, "s"), "[gist], Human: two, 2, Human: three");
    assert_eq!(
        seen(listed("b", &["u1", "a1"]), "s"),
        "Human: one, 1, [gist], Human: three"
    );
    assert_eq!(
        seen(listed("s", &["lost", "a2"]), "s"),
        "[gist], Human: three"
    );
    // What hangs on a kept line comes after the compaction, and rewinds the kept lines behind that one.
    assert_eq!(
        seen(listed("s", &["a1", "u2", "a2"]), "a2"),
        "[gist], 1, Human: two, 2, Human: three"
    );
    assert_eq!(
        seen(listed("s", &["a1", "u2", "a2"]), "a1"),
        "[gist], 1, Human: three"
    );
}

#[test]
fn a_line_written_again_behind_a_summary_is_kept() {
    let more = [
        boundary("a2", json!({})),
        summary("b"),
        reply("a2", "s", "2"),
        user("u3", "a2", "three"),
    ];
    assert_eq!(
        context(&after_two_turns(&more).0),
        ["[gist]", "2", "Human: three"]
    );
}

#[test]
fn a_summary_without_a_boundary_cuts_only_as_a_new_root() {
    let (session, _) = after_two_turns(&[summary("")]);
    assert_eq!(
        (session.messages.len(), context(&session)),
        (5, vec!["[gist]".into()])
    );
    assert_eq!(
        context(&after_two_turns(&[summary("a2")]).0)[3..],
        ["2", "Harness: gist"]
    );
}

#[test]
fn a_prompt_typed_during_a_turn_comes_out_once() {
    let queue = |operation| json!({"type": "queue-operation", "operation": operation, "content": "also this"});
    let attached = node(
        "attachment",
        "q",
        "a2",
        json!({"attachment": {"type": "queued_command", "prompt": "also this"}}),
    );
    let logged = [
        queue("enqueue"),
        queue("remove"),
        attached,
        reply("a3", "q", "3"),
    ];
    let only_queued = [queue("enqueue"), queue("remove"), reply("a3", "a2", "3")];
    for more in [&logged[..], &only_queued] {
        assert_eq!(
            history(&after_two_turns(more).0)[3..],
            ["2", "Human: also this", "3"]
        );
    }
    assert_eq!(
        after_two_turns(&[queue("enqueue"), queue("popAll")])
            .0
            .messages
            .len(),
        4
    );
}

#[test]
fn only_the_users_own_words_open_a_turn() {
    let review = "<command-message>review</command-message>\n<command-name>/review</command-name>\n<command-args>a.py</command-args>";
    let mention = json!({"type": "file", "filename": "a.py", "content": {"type": "text", "file": {"content": "x = 1"}}});
    let (session, _) = read(&[
        user(
            "1",
            "",
            "<command-name>/clear</command-name>\n<command-args></command-args>",
        ),
        user(
            "2",
            "1",
            "<local-command-stdout>Cleared</local-command-stdout>",
        ),
        user("3", "2", review),
        with(user("4", "3", "Review it well."), json!({"isMeta": true})),
        user("5", "4", "<bash-input>ls</bash-input>"),
        user(
            "6",
            "5",
            "<system-reminder>A worktree.</system-reminder>\nWhat is a <system-reminder>?",
        ),
        node("attachment", "7", "6", json!({"attachment": mention})),
        node(
            "attachment",
            "8",
            "7",
            json!({"attachment": {"type": "skill_listing", "content": "skills"}}),
        ),
    ]);
    assert_eq!(
        history(&session),
        [
            "Human: /review a.py",
            "Harness: Review it well.",
            "Harness: <bash-input>ls</bash-input>",
            "Human: What is a <system-reminder>?",
            "Harness: [Contents of a.py]\nx = 1",
        ]
    );
}

#[test]
fn notices_and_hidden_thinking_are_not_replies() {
    let (session, notes) = after_two_turns(&[
        user("i", "a2", "[Request interrupted by user]"),
        block(
            "t",
            "i",
            "m",
            json!({"type": "thinking", "thinking": "", "signature": "x"}),
        ),
        node(
            "assistant",
            "e",
            "t",
            json!({"message": {"model": "<synthetic>", "content": "API Error"}}),
        ),
        json!({"type": "api-request-blob", "message": {"role": "user", "content": "one"}}),
        json!({"type": "from-the-future"}),
    ]);
    assert_eq!(session.messages.len(), 4);
    assert!(session.messages[3].step().unwrap().interrupted);
    let expected = [
        (Note::UnknownRecord, 1),
        (Note::ClientNotice, 1),
        (Note::UnreadableReasoning, 1),
    ];
    assert_eq!(notes.iter().collect::<Vec<_>>(), expected);
}

#[test]
fn a_spilled_result_is_read_only_from_the_sessions_own_folder() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("{PROJECT}/{ID}/tool-results/big.txt"), "all of it");
    let outside = sandbox.write("private.txt", "private");
    let output = |path: &str| {
        let preview =
            format!("<persisted-output>\nToo large. Full output saved to: {path}\n\nPreview:\nall");
        let (session, notes) = read_in(
            &sandbox,
            &[
                user("u", "", "go"),
                bash("c", "u", "m", "t"),
                result("r", "c", "t", preview),
            ],
        );
        (
            history(&session)[1].lines().last().unwrap().to_owned(),
            notes.count(Note::PartialResult),
        )
    };
    assert_eq!(
        output(r"C:\moved\tool-results\big.txt"),
        ("Bash=all of it".into(), 0)
    );
    assert_eq!(output(outside.to_str().unwrap()), ("all".into(), 1));
}

#[test]
fn a_diff_has_the_files_own_tabs_or_is_not_recorded() {
    let diffs = |original: Value| {
        let hunk = json!({"oldStart": 1, "oldLines": 2, "newStart": 1, "newLines": 2, "lines": ["   a", "-  b", "+  c"]});
        let shown = json!({"filePath": "/x.go", "oldString": "\tb", "newString": "\tc", "originalFile": original, "structuredPatch": [hunk]});
        let edit = block("c", "u", "m", tool_use("t", "Edit", json!({})));
        let (session, _) = read(&[
            user("u", "", "go"),
            edit,
            with(result("r", "c", "t", "ok"), json!({"toolUseResult": shown})),
        ]);
        session
            .calls()
            .flat_map(|call| call.result.clone().unwrap().diffs)
            .map(|it| it.unified.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        diffs("\ta\n\tb\n".into()),
        ["@@ -1,2 +1,2 @@\n \ta\n-\tb\n+\tc\n"]
    );
    assert!(diffs(Value::Null).is_empty());
}

#[test]
fn damage_costs_no_more_than_its_own_line() {
    let sandbox = Sandbox::new();
    let odd = with(
        reply("a1", "u1", "1"),
        json!({"isSidechain": "no", "cwd": 7, "timestamp": "soon"}),
    );
    let log = format!(
        "\u{FEFF}{}\r\n\r\n{odd}\nnull\n{{\"type\":\"user\",\"mess{}",
        user("u1", "", "half @ \u{FFFD}\u{FFFD}\u{FFFD}"),
        user("u3", "u2", "3")
    );
    sandbox.write(
        &format!("{PROJECT}/{ID}.jsonl"),
        log.replace('@', "\\ud83d"),
    );
    let (session, notes) = read_from(&*store(&sandbox, None), ID);
    assert_eq!(
        history(&session),
        [
            "Human: half \u{FFFD} \u{FFFD}\u{FFFD}\u{FFFD}",
            "1",
            "Human: 3"
        ]
    );
    assert_eq!(
        (
            notes.count(Note::DamagedRecord),
            notes.count(Note::UnreadableTime)
        ),
        (2, 1)
    );
}

#[test]
fn a_tool_that_ran_at_the_provider_is_a_call_with_its_result() {
    let page = json!({"type": "document", "source": {"type": "text", "data": "page"}});
    let outputs = [
        (
            json!({"type": "advisor_result", "text": "advice"}),
            "advice",
            false,
        ),
        (
            json!([{"title": "Tax", "url": "https://a.test", "encrypted_content": "x"}]),
            "Tax\nhttps://a.test",
            false,
        ),
        (
            json!({"url": "https://a.test", "content": page}),
            "https://a.test\npage",
            false,
        ),
        (
            json!({"stdout": "", "stderr": "no", "return_code": 2}),
            "no",
            true,
        ),
        (json!({"error_code": "unavailable"}), "unavailable", true),
    ];
    for (content, text, failed) in outputs {
        let (session, notes) = read(&[
            user("u", "", "ask"),
            block(
                "c",
                "u",
                "m",
                json!({"type": "server_tool_use", "id": "s", "name": "advisor", "input": {}}),
            ),
            block(
                "r",
                "c",
                "m",
                json!({"type": "advisor_tool_result", "tool_use_id": "s", "content": content}),
            ),
            block("a", "r", "m", json!({"type": "text", "text": "answer"})),
        ]);
        assert_eq!(
            history(&session),
            ["Human: ask", &format!("advisor={text}"), "answer"]
        );
        assert_eq!(
            session
                .calls()
                .next()
                .unwrap()
                .result
                .as_ref()
                .unwrap()
                .is_error,
            failed
        );
        assert_eq!(notes, Notes::default());
    }
}
