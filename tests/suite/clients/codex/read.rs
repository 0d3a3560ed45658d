//! What one rollout's records become.

use chatport::ucf::{Note, ToolKind, Usage};

use super::*;

const SUMMARY: &str = "Another language model started to solve this problem.\nIt rounds now.";

fn compacted(message: &str, items: &[Record]) -> Record {
    let items: Vec<_> = items.iter().map(|(_, item)| item).collect();
    (
        "compacted",
        json!({"message": message, "replacement_history": items}),
    )
}

fn with_image(text: &str) -> Record {
    let content = json!([{"type": "input_text", "text": "<image name=[Image #1]>"},
        {"type": "input_image", "image_url": IMAGE}, {"type": "input_text", "text": "</image>"},
        {"type": "input_text", "text": text}]);
    (
        "response_item",
        json!({"type": "message", "role": "user", "content": content}),
    )
}

fn tokens(total: u64, input: u64) -> Record {
    let last = json!({"input_tokens": input, "cached_input_tokens": 10, "output_tokens": 5});
    event(
        json!({"type": "token_count", "info": {"total_token_usage": {"total_tokens": total}, "last_token_usage": last}}),
    )
}

#[test]
fn the_example_has_each_message_once_and_its_compaction_keeps_the_prompts() {
    let (session, notes) = read_text(include_str!("../../../../examples/codex-session.jsonl"));
    let counts = session.counts();
    assert_eq!(
        (
            counts.turns,
            counts.messages,
            counts.calls,
            counts.compactions
        ),
        (3, 10, 5, 1)
    );
    assert_eq!(session.context(), [0, 3, 7, 8, 9, 10]);
    assert_eq!(
        (session.cwd.as_deref(), session.model.as_deref()),
        (Some("/home/dev/shop"), Some("gpt-5.5"))
    );
    let results: Vec<_> = session
        .calls()
        .map(|call| call.result.as_ref().unwrap())
        .collect();
    assert_eq!((results[1].exit_code, results[1].is_error), (Some(1), true));
    assert_eq!(results[2].diffs[0].path, "/home/dev/shop/cart.py");
    assert_eq!(notes.iter().collect::<Vec<_>>(), [(Note::InjectedText, 1)]);
}

#[test]
fn a_bare_rollout_takes_its_folder_from_the_environment_report() {
    let wrapped =
        json!({"output": "cart.py\n", "metadata": {"exit_code": 0, "duration_seconds": 0.1}});
    let lines = [
        json!({"id": ID, "timestamp": "2025-08-10T10:00:00Z", "instructions": null}),
        json!({"record_type": "state"}),
        user("<environment_context>\nCurrent working directory: /old\n</environment_context>").1,
        user("List.").1,
        call("a", "shell", json!({"command": ["bash", "-lc", "ls"]})).1,
        output("a", wrapped.to_string()).1,
    ];
    let (session, notes) = read_text(lines.map(|line| format!("{line}\n")).concat());
    assert_eq!(outline(&session), ["Human: List.", "shell ls -> cart.py\n"]);
    assert_eq!(
        (session.cwd.as_deref(), notes.count(Note::UnknownRecord)),
        (Some("/old"), 0)
    );
}

#[test]
fn harness_text_opens_no_turn_and_typed_text_always_does() {
    let labelled = |text, label| {
        let mut record = user(text);
        record.1["internal_chat_message_metadata_passthrough"] =
            json!({"content_item_kinds": [label]});
        record
    };
    let (session, notes) = read(&[
        message("developer", "Be brief."),
        user("# AGENTS.md instructions for /shop"),
        labelled("Some new notice.", "plugins.instructions"),
        labelled("<environment_context> is what?", "user.text"),
        user("<user_shell_command>ls</user_shell_command>"),
        user("# Context from my IDE setup:\ncart.py\n\n## My request for Codex:\nFix it.\n"),
        with_image("And this?"),
    ]);
    let expected = [
        "Human: <environment_context> is what?",
        "Harness: <user_shell_command>ls</user_shell_command>",
        "Human: Fix it.",
        "Harness: # Context from my IDE setup:\ncart.py",
        "Human: And this?[image]",
    ];
    assert_eq!(outline(&session), expected);
    assert_eq!(notes.count(Note::InjectedText), 3);
}

#[test]
fn parallel_calls_share_a_step_and_pair_by_id() {
    let (session, notes) = read(&[
        (
            "response_item",
            json!({"type": "reasoning", "summary": [], "encrypted_content": "gAAAAAx"}),
        ),
        call("a", "exec_command", json!({"cmd": "one"})),
        call("b", "shell", json!({"command": ["git", "add", "my file"]})),
        (
            "response_item",
            json!({"type": "function_call", "call_id": "c", "name": "x", "arguments": "{\"cut"}),
        ),
        output("b", "Exit code: 2\nWall time: 0 seconds\nOutput:\nno"),
        output(
            "a",
            json!([{"type": "input_text", "text": "1"}, {"type": "input_image", "image_url": IMAGE}]),
        ),
        output("z", "stray"),
    ]);
    assert_eq!(
        outline(&session)[0],
        "exec_command one -> 1[image] | shell git add 'my file' -> !2 no | x _ -> ?"
    );
    assert_eq!(
        (
            notes.count(Note::UnreadableReasoning),
            notes.count(Note::OrphanResult)
        ),
        (1, 1)
    );
}

#[test]
fn every_form_of_a_patch_is_a_patch() {
    let patch = "*** Begin Patch\n*** Delete File: a\n*** End Patch";
    let (session, _) = read(&[
        (
            "response_item",
            json!({"type": "custom_tool_call", "call_id": "a", "name": "apply_patch", "input": patch}),
        ),
        call("b", "apply_patch", json!({"input": patch})),
        call("c", "shell", json!({"command": ["apply_patch", patch]})),
    ]);
    assert_eq!(
        session.calls().map(|call| call.kind()).collect::<Vec<_>>(),
        [Some(ToolKind::Patch); 3]
    );
}

#[test]
fn a_failure_that_only_an_event_records_is_carried() {
    let mut lookup = call("a", "find", json!({}));
    lookup.1["namespace"] = "mcp__docs".into();
    let failure = event(
        json!({"type": "mcp_tool_call_end", "call_id": "a", "result": {"Ok": {"isError": true}}}),
    );
    assert_eq!(
        outline(&read(&[lookup, failure, output("a", "gone")]).0),
        ["mcp__docs__find _ -> !1 gone"]
    );
}

#[test]
fn hosted_tools_are_calls_with_results() {
    let (session, notes) = read(&[
        (
            "response_item",
            json!({"type": "web_search_call", "action": {"type": "search", "queries": ["a", "b"]}}),
        ),
        (
            "response_item",
            json!({"type": "image_generation_call", "id": "ig_1", "result": "AAAA"}),
        ),
        answer("Done."),
    ]);
    let lines = outline(&session);
    assert!(
        lines[0].starts_with("web_search a; b -> [The provider ran"),
        "{lines:?}"
    );
    assert_eq!(lines[1..], ["image_generation _ -> [image]", "Done."]);
    assert_eq!(notes.count(Note::PartialResult), 1);
}

#[test]
fn usage_goes_to_its_own_step_whether_logged_after_it_or_before() {
    let inputs = |records: &[Record]| -> Vec<_> {
        read(records)
            .0
            .messages
            .iter()
            .filter_map(|message| Some(message.step()?.usage))
            .collect()
    };
    let usage = |input| {
        Some(Usage {
            input,
            cache_read: 10,
            output: 5,
            ..Usage::default()
        })
    };
    let asks = call("a", "x", json!({}));
    let result = output("a", "y");
    let after = [
        asks.clone(),
        tokens(1, 110),
        result.clone(),
        tokens(1, 110),
        answer("b"),
        tokens(2, 210),
    ];
    assert_eq!(inputs(&after), [usage(100), usage(200)]);
    assert_eq!(
        inputs(&[tokens(1, 110), asks, result, tokens(2, 210), answer("b")]),
        [usage(100), usage(200)]
    );
}

#[test]
fn an_aborted_turn_marks_its_last_step() {
    let (session, _) = read(&[
        user("Go."),
        call("a", "exec_command", json!({"cmd": "sleep 9"})),
        output("a", "Wall time: 1.0 seconds\naborted by user"),
        event(json!({"type": "turn_aborted", "reason": "interrupted"})),
    ]);
    assert_eq!(
        outline(&session)[1],
        "exec_command sleep 9 -> !1 Wall time: 1.0 seconds\naborted by user STOPPED"
    );
}

#[test]
fn a_rollback_removes_its_turns_and_their_compaction() {
    let (session, notes) = read(&[
        user("One."),
        answer("1"),
        user("Two."),
        compacted(SUMMARY, &[user("One."), user("Two."), user(SUMMARY)]),
        user("Three."),
        event(json!({"type": "thread_rolled_back", "num_turns": 2})),
        user("Again."),
        compacted(SUMMARY, &[user("Again."), user(SUMMARY)]),
    ]);
    assert_eq!(
        outline(&session),
        [
            "Human: One.",
            "1",
            "Human: Again.",
            "Summary: It rounds now."
        ]
    );
    assert_eq!(
        (session.context(), notes.count(Note::UndoneTurn)),
        (vec![2, 3], 2)
    );
}

#[test]
fn an_encrypted_compaction_has_no_summary_and_refers_to_its_images() {
    let sealed = (
        "response_item",
        json!({"type": "compaction", "encrypted_content": "gAAAAAx"}),
    );
    let (session, _) = read(&[
        user("Go on."),
        with_image("Look."),
        answer("Teal."),
        user("Go on."),
        compacted(
            "",
            &[with_image("Look."), answer("Teal."), sealed, user("Go on.")],
        ),
    ]);
    assert_eq!(
        (session.context(), session.counts().attachments),
        (vec![1, 2, 4, 3], 1)
    );
    assert_eq!(session.messages[4].compaction().unwrap().summary, None);
}

#[test]
fn a_kept_prompt_that_was_shortened_goes_before_the_summary() {
    let (session, _) = read(&[
        user("A long prompt."),
        compacted(SUMMARY, &[user("A lo…pt."), user(SUMMARY)]),
    ]);
    assert_eq!(
        (session.context(), &*outline(&session)[1]),
        (vec![1], "Summary: A lo…pt.\n\nIt rounds now.")
    );
}

#[test]
fn a_compaction_that_lists_nothing_keeps_the_prompts() {
    let (session, _) = read(&[
        user("One."),
        answer("1"),
        tokens(1, 20),
        answer("Sum."),
        ("compacted", json!({"message": "Sum."})),
    ]);
    assert_eq!(outline(&session), ["Human: One.", "1", "Summary: Sum."]);
    assert_eq!(session.context(), [0, 2]);
}

#[test]
fn a_record_behind_a_torn_event_is_saved() {
    let torn = &log(
        1,
        &[event(
            json!({"type": "agent_message", "message": "a long, long answer"}),
        )],
    )[..125];
    let later = log(
        2,
        &[user("Saved."), ("hologram", json!({})), answer("half ~")],
    )
    .replace('~', "\\ud83d");
    let (session, notes) = read_text(log(0, &[header(ID, json!({}))]) + torn + &later);
    assert_eq!(outline(&session), ["Human: Saved.", "half \u{FFFD}"]);
    assert_eq!(
        (
            notes.count(Note::DamagedRecord),
            notes.count(Note::UnknownRecord)
        ),
        (1, 1)
    );
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let clean = include_str!("../../../../examples/codex-session.jsonl");
    let sorted = clean
        .lines()
        .map(|line| format!("{}\n", serde_json::from_str::<Value>(line).unwrap()));
    for saved in [
        format!("\u{FEFF}{}", clean.replace('\n', "\r\n\r\n")),
        sorted.collect(),
    ] {
        assert_eq!(read_text(saved), read_text(clean));
    }
}

#[test]
fn the_header_is_found_under_a_line_of_prose_and_an_unknown_role_is_no_instruction() {
    let (session, notes) = read_text(format!(
        "```jsonl\n{}",
        log(0, &[header(ID, json!({})), message("oracle", "?")])
    ));
    assert_eq!(session.cwd.as_deref(), Some("/shop"));
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [(Note::DamagedRecord, 1), (Note::UnknownRecord, 1)]
    );
}

#[test]
fn a_turn_that_is_aborted_before_any_reply_gets_one_empty_step() {
    let notice = user("<turn_aborted>\nThe user stopped it.\n</turn_aborted>");
    let aborted = event(json!({"type": "turn_aborted", "reason": "interrupted"}));
    for marks in [
        vec![notice.clone()],
        vec![aborted.clone()],
        vec![notice, aborted],
    ] {
        let (session, _) = read(
            &[
                vec![user("One."), answer("1"), user("Two.")],
                marks,
                vec![user("Three.")],
            ]
            .concat(),
        );
        assert_eq!(
            outline(&session),
            [
                "Human: One.",
                "1",
                "Human: Two.",
                " STOPPED",
                "Human: Three."
            ]
        );
    }
}

#[test]
fn a_stop_with_nothing_in_its_turn_does_not_mark_the_turn_before() {
    let aborted = event(json!({"type": "turn_aborted", "reason": "interrupted"}));
    let (session, _) = read(&[
        user("One."),
        answer("1"),
        event(json!({"type": "task_complete"})),
        aborted,
    ]);
    assert_eq!(outline(&session), ["Human: One.", "1"]);
}

#[test]
fn a_record_that_is_written_again_is_read_once_and_another_with_its_ordinal_is_kept() {
    let turn = log(1, &[user("One."), answer("1")]);
    let (session, _) = read_text(
        [
            log(0, &[header(ID, json!({}))]),
            turn.clone(),
            turn,
            log(2, &[user("Two.")]),
        ]
        .concat(),
    );
    assert_eq!(outline(&session), ["Human: One.", "1", "Human: Two."]);
}
