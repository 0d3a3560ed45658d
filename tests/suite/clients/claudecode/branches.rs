//! Links that mislead, clears, and what is counted when text leaves the live branch.

use chatport::ucf::Note;

use super::*;

const ONE_TURN: [&str; 3] = ["Human: ask", "Bash=output", "answer"];

fn after_a_turn(more: &[Value]) -> (Session, Notes) {
    let turn = [
        user("u", "", "ask"),
        bash("c", "u", "m", "t"),
        result("r", "c", "t", "output"),
        reply("a", "r", "answer"),
    ];
    read(&[&turn, more].concat())
}

fn system(id: &str, parent: &str, subtype: &str) -> Value {
    node("system", id, parent, json!({"subtype": subtype}))
}

fn compaction(id: &str, logical_parent: &str, metadata: Value) -> [Value; 2] {
    let members = json!({"logicalParentUuid": logical_parent, "compactMetadata": metadata});
    let summary = with(
        user(id, &format!("before {id}"), id),
        json!({"isCompactSummary": true}),
    );
    [
        with(
            system(&format!("before {id}"), "", "compact_boundary"),
            members,
        ),
        summary,
    ]
}

fn left_out(notes: &Notes) -> (usize, usize) {
    (
        notes.count(Note::UndoneTurn),
        notes.count(Note::AbandonedMessage),
    )
}

#[test]
fn a_side_record_on_an_old_line_of_the_turn_is_no_rewind() {
    let hook = json!({"attachment": {"type": "hook_success"}});
    for parent in ["u", "c", "r"] {
        let sides = [
            system("x", parent, "api_error"),
            system("x", parent, "away_summary"),
            node("progress", "x", parent, json!({})),
            node("attachment", "x", parent, hook.clone()),
        ];
        for side in sides {
            let (session, notes) = after_a_turn(&[side.clone(), user("v", "x", "next")]);
            assert_eq!(
                history(&session),
                [&ONE_TURN[..], &["Human: next"]].concat(),
                "{side}"
            );
            assert_eq!(left_out(&notes), (0, 0));
            assert_eq!(
                history(&after_a_turn(&[side, system("y", "x", "stop_hook_summary")]).0),
                ONE_TURN
            );
        }
    }
}

#[test]
fn only_a_record_that_may_follow_a_rewind_can_skip_a_turn() {
    let turns = |side: Value| {
        let (session, notes) = after_a_turn(&[
            user("v", "a", "next"),
            reply("b", "v", "last"),
            side,
            user("w", "x", "on"),
        ]);
        (session.counts().turns, left_out(&notes))
    };
    let nudge = with(
        user("x", "a", "Continue from where you left off."),
        json!({"isMeta": true}),
    );
    for side in [
        system("x", "a", "stop_hook_summary"),
        system("x", "", "turn_duration"),
        nudge,
    ] {
        assert_eq!(turns(side), (3, (0, 0)));
    }
    for side in [
        node("progress", "x", "a", json!({})),
        user("x", "a", "<bash-input>ls</bash-input>"),
    ] {
        assert_eq!(turns(side), (2, (1, 0)));
    }
}

#[test]
fn a_dead_command_does_not_pick_the_branch_but_an_explicit_rewind_does() {
    let last = |output: &str, rewind: &[Value]| {
        let command = with(
            system("x", "a", "local_command"),
            json!({"content": output}),
        );
        let pointer = json!({"type": "last-prompt", "leafUuid": "x"});
        let lines = [
            &[user("v", "a", "next"), reply("b", "v", "last")],
            rewind,
            &[command, pointer],
        ]
        .concat();
        history(&after_a_turn(&lines).0).pop().unwrap()
    };
    let cancelled = "<local-command-stdout>Cancelled</local-command-stdout>";
    assert_eq!(last(cancelled, &[]), "last");
    assert_eq!(
        last(
            "<command-name>/model</command-name><command-args>opus</command-args>",
            &[]
        ),
        "last"
    );
    assert_eq!(
        last(
            cancelled,
            &[json!({"type": "last-prompt", "leafUuid": "a", "explicit": true})]
        ),
        "answer"
    );
}

#[test]
fn what_hangs_on_a_replayed_history_comes_after_all_of_it() {
    let middle = [
        user("v", "S1", "next"),
        reply("b", "v", "last"),
        user("u", "", "ask"),
        reply("a", "r", "answer"),
    ];
    for (between, parent) in [
        (vec![system("x", "a", "stop_hook_summary")], "x"),
        (vec![], "a"),
    ] {
        let first = compaction("S1", "a", json!({}));
        let second = compaction("S2", parent, json!({}));
        let (session, _) = after_a_turn(
            &[
                &first[..],
                &middle,
                &between,
                &second,
                &[user("w", "S2", "on")],
            ]
            .concat(),
        );
        assert_eq!(
            history(&session)[3..],
            ["[S1]", "Human: next", "last", "[S2]", "Human: on"]
        );
        assert_eq!(context(&session), ["[S2]", "Human: on"]);
    }
}

#[test]
fn turns_that_were_summarized_from_a_point_on_stay_in_the_log() {
    let kept =
        json!({"preservedMessages": {"anchorUuid": "before S", "uuids": ["u", "c", "r", "a"]}});
    let (session, _) = after_a_turn(
        &[
            [user("v", "a", "next"), reply("b", "v", "last")],
            compaction("S", "a", kept),
        ]
        .concat(),
    );
    assert_eq!(history(&session)[3..], ["Human: next", "last", "[S]"]);
    assert_eq!(context(&session), [&ONE_TURN[..], &["[S]"]].concat());
}

#[test]
fn a_late_result_replaces_its_placeholder_and_undoes_nothing() {
    let placeholder = with(
        result("p", "c", "t", "cut off"),
        json!({"interruptedByShutdown": true}),
    );
    let start = [user("u", "", "ask"), bash("c", "u", "m", "t"), placeholder];
    let real = result("r", "c", "t", "output");
    let answer = reply("a", "p", "answer");
    for end in [[real.clone(), answer.clone()], [answer, real]] {
        assert_eq!(history(&read(&[&start[..], &end].concat()).0), ONE_TURN);
    }
}

#[test]
fn a_reply_that_lost_its_link_follows_its_prompt() {
    assert_eq!(
        history(&read(&[user("u", "", "ask"), reply("a", "", "answer")]).0),
        ["Human: ask", "answer"]
    );
}

#[test]
fn a_prompt_attached_to_a_parallel_result_is_live() {
    let typed = node(
        "attachment",
        "q",
        "r2",
        json!({"attachment": {"type": "queued_command", "prompt": "also"}}),
    );
    let calls = [
        user("u", "", "ask"),
        bash("c1", "u", "m", "t1"),
        bash("c2", "c1", "m", "t2"),
    ];
    let rest = [
        result("r2", "c2", "t2", "2"),
        typed,
        result("r1", "c1", "t1", "1"),
        reply("a", "r1", "done"),
    ];
    assert_eq!(
        history(&read(&[&calls[..], &rest].concat()).0),
        ["Human: ask", "Bash=1 + Bash=2", "Human: also", "done"]
    );
}

#[test]
fn turns_from_before_a_clear_stay_in_the_log() {
    let clears = [
        vec![
            user("x", "", "<command-name>/clear</command-name>"),
            user("v", "x", "next"),
        ],
        vec![with(user("v", "", "next"), json!({"sessionId": "another"}))],
        vec![
            json!({"type": "last-prompt", "leafUuid": null, "explicit": true}),
            user("v", "", "next"),
        ],
        vec![
            user("x", "", "<command-name>/clear</command-name>"),
            user("w", "x", "typo"),
            user("v", "", "next"),
        ],
    ];
    for lines in clears {
        let (session, _) = after_a_turn(&lines);
        assert_eq!(
            history(&session),
            [&ONE_TURN[..], &["[]", "Human: next"]].concat(),
            "{lines:?}"
        );
        assert_eq!(context(&session), ["[]", "Human: next"]);
    }
    let (session, notes) = after_a_turn(&[user("v", "", "next")]);
    assert_eq!(
        (history(&session), left_out(&notes)),
        (vec!["Human: next".into()], (1, 0))
    );
}

#[test]
fn a_reply_that_was_given_again_is_counted() {
    for again in [
        vec![reply("b", "r", "better")],
        vec![
            system("x", "r", "model_fallback"),
            reply("b", "x", "better"),
        ],
    ] {
        let (session, notes) = after_a_turn(&again);
        assert_eq!(history(&session), ["Human: ask", "Bash=output", "better"]);
        assert_eq!(left_out(&notes), (0, 1));
    }
}

#[test]
fn a_turn_that_was_stopped_before_any_reply_has_an_empty_step() {
    let synthetic =
        json!({"message": {"model": "<synthetic>", "content": "API Error: Request was aborted."}});
    let stops = [
        vec![user("x", "v", "[Request interrupted by user]")],
        vec![user(
            "x",
            "v",
            json!([{"type": "text", "text": "[This turn ended before it finished.]"}]),
        )],
        vec![node("assistant", "x", "v", synthetic)],
        vec![
            block("t", "v", "n", json!({"type": "redacted_thinking"})),
            user("x", "t", "[Request interrupted by user]"),
        ],
    ];
    for stop in stops {
        let (session, _) = after_a_turn(
            &[
                vec![user("v", "a", "next")],
                stop,
                vec![user("w", "x", "on")],
            ]
            .concat(),
        );
        assert_eq!(
            history(&session)[2..],
            ["answer", "Human: next", "", "Human: on"]
        );
        assert_eq!(
            [2, 4].map(|at| session.messages[at].step().unwrap().interrupted),
            [false, true]
        );
    }
}
