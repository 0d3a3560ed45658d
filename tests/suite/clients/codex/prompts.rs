//! Which records are the user's prompts, and the title that they give.

use chatport::ucf::Note;

use super::*;

const OBJECTIVE: &str = "Make <cart> pass";

/// The session, after a check that the list has its title.
fn listed_and_read(records: &[Record]) -> (Session, Notes) {
    let sandbox = Sandbox::new();
    place(
        &sandbox,
        ID,
        log(0, &[&[header(ID, json!({}))], records].concat()),
    );
    let store = open(&sandbox);
    let (session, notes) = load(&sandbox, ID);
    assert_eq!(
        store
            .summary(&store.find(ID).unwrap().unwrap())
            .unwrap()
            .unwrap()
            .title,
        session.title
    );
    (session, notes)
}

fn labelled(text: &str, label: &str) -> Record {
    let mut record = user(text);
    record.1["internal_chat_message_metadata_passthrough"] = json!({"content_item_kinds": [label]});
    record
}

fn delivered(name: &str, text: &str) -> Record {
    (
        "response_item",
        json!({"type": "function_call_output", "name": name, "output": text}),
    )
}

fn goal_set(objective: &str) -> Record {
    event(
        json!({"type": "thread_goal_updated", "goal": {"objective": objective, "status": "active"}}),
    )
}

fn next_round() -> Record {
    user("<codex_internal_context source=\"goal\">\nCarry on.\n</codex_internal_context>")
}

#[test]
fn a_goal_is_one_prompt_and_the_title_in_each_of_its_shapes() {
    let told = "Carry on.\n<objective>\nMake &lt;cart&gt; pass\n</objective>";
    let set = format!(
        "<codex_internal_context source=\"user_goal\">\nUser set the goal: {OBJECTIVE:?}\n</codex_internal_context>"
    );
    for reminder in [
        user(&format!(
            "<codex_internal_context source=\"goal\">\n{told}\n</codex_internal_context>"
        )),
        user(&format!("<goal_context>\n{told}\n</goal_context>")),
        labelled(&set, "user.goal"),
        delivered("goal_objective", OBJECTIVE),
    ] {
        let rounds = [reminder.clone(), answer("1"), reminder, answer("2")];
        for records in [
            rounds.to_vec(),
            [&[goal_set(OBJECTIVE)], &rounds[..]].concat(),
        ] {
            let (session, notes) = listed_and_read(&records);
            assert_eq!(
                outline(&session),
                [&format!("Human: {OBJECTIVE}"), "1", "2"]
            );
            assert_eq!(
                (session.counts().turns, session.title.as_deref()),
                (1, Some("Make pass"))
            );
            assert_eq!(notes.count(Note::OrphanResult), 0);
        }
    }
}

#[test]
fn an_edited_goal_is_another_prompt_and_outlasts_a_compaction() {
    let (session, _) = read(&[
        goal_set("First"),
        next_round(),
        answer("1"),
        goal_set("Second"),
        next_round(),
        (
            "compacted",
            json!({"message": "Sum.", "replacement_history": []}),
        ),
        next_round(),
        answer("2"),
    ]);
    assert_eq!(
        outline(&session),
        ["Human: First", "1", "Human: Second", "Summary: Sum.", "2"]
    );
    assert_eq!(session.context(), [2, 3, 4]);
}

#[test]
fn a_goal_that_the_model_sets_itself_is_no_prompt() {
    let sets = call("a", "create_goal", json!({"objective": "Mine"}));
    let (session, _) = read(&[
        user("Go."),
        sets,
        goal_set("Mine"),
        output("a", "set"),
        next_round(),
        answer("1"),
    ]);
    assert_eq!(session.counts().turns, 1);
}

#[test]
fn a_review_is_the_prompt_of_its_turn() {
    let own = json!({"type": "EnteredReviewMode", "target": {"type": "custom", "instructions": "Check the tax"}});
    let preset = json!({"type": "entered_review_mode", "user_facing_hint": "current changes"});
    for (record, prompt) in [
        (shown(own), "Check the tax"),
        (event(preset), "/review current changes"),
    ] {
        let (session, _) = listed_and_read(&[
            record,
            user("<user_action>None.</user_action>"),
            answer("Fine."),
        ]);
        assert_eq!(
            (session.counts().turns, session.title.as_deref()),
            (1, Some(prompt))
        );
    }
}

#[test]
fn what_an_app_puts_before_a_request_stays_as_context() {
    let files = "# Files mentioned by the user:\n\n## plan.pdf: /srv/plan.pdf";
    let tabs = format!(
        "<in-app-browser-context source=\"ambient-ui-state\">\nOne tab.\n</in-app-browser-context>\n\n{files}"
    );
    for context in [files, &tabs, "## Referenced chats:\nOne."] {
        for heading in ["## My request for Codex:", "## My request:"] {
            let text = format!("\n{context}\n\n{heading}\nFollow this plan\n");
            for record in [user(&text), labelled(&text, "user.text")] {
                let (session, _) = listed_and_read(&[record]);
                assert_eq!(
                    outline(&session),
                    [
                        "Human: Follow this plan".into(),
                        format!("Harness: {context}")
                    ]
                );
                assert_eq!(session.title.as_deref(), Some("Follow this plan"));
            }
        }
    }
    assert_eq!(
        outline(&read(&[user(&format!("{files}\n## My request:\n"))]).0),
        [format!("Human: {files}")]
    );
}

#[test]
fn a_prompt_that_only_resembles_an_apps_wrapper_stays_whole() {
    for text in [
        "# Bug\nIt fails.\n## My request:\nFix it.",
        "Why ## My request for Codex: here?",
        "<heartbeat> is what?",
    ] {
        assert_eq!(outline(&read(&[user(text)]).0), [format!("Human: {text}")]);
    }
}

#[test]
fn what_an_app_sends_in_the_users_role_has_its_own_author() {
    let heartbeat = "<heartbeat><instructions>Check.</instructions></heartbeat>";
    let delegated =
        |words| format!("<codex_delegation>\n  <input>{words}</input>\n</codex_delegation>");
    let reply = r#"<send_user_message_question_reply>[{"question":"Ship?","answer":"No"}]</send_user_message_question_reply>"#;
    let (session, _) = listed_and_read(&[
        delivered("create_thread", &delegated("Fix a &amp; b")),
        labelled(heartbeat, "user.text"),
        delivered("automation_update", heartbeat),
        user(&delegated("Mine is done.")),
        user(
            "<realtime_delegation><input>Run it</input><transcript_delta>user: hm</transcript_delta></realtime_delegation>",
        ),
        labelled(reply, "user.text"),
    ]);
    let beat = &*format!("Harness: {heartbeat}");
    assert_eq!(
        outline(&session),
        [
            "Human: Fix a & b",
            beat,
            beat,
            "Subagent: Mine is done.",
            "Human: Run it",
            "Harness: user: hm",
            "Human: > Ship?\n\nNo"
        ]
    );
}

#[test]
fn the_earlier_shapes_of_mail_are_mail() {
    let mail = json!({"author": "/root/a", "recipient": "/root", "content": "Two.", "trigger_turn": false});
    let (session, _) = read(&[
        answer(&mail.to_string()),
        ("inter_agent_communication", mail),
    ]);
    assert_eq!(outline(&session), ["Subagent: From /root/a:\nTwo."; 2]);
}

#[test]
fn a_rollback_of_a_turn_that_no_human_began_spares_the_one_before() {
    let rollback = event(json!({"type": "thread_rolled_back", "num_turns": 1}));
    let (session, notes) = read(&[
        user("One."),
        answer("1"),
        user("<heartbeat></heartbeat>"),
        answer("2"),
        rollback,
    ]);
    assert_eq!(outline(&session), ["Human: One.", "1"]);
    assert_eq!(
        notes.iter().collect::<Vec<_>>(),
        [(Note::AbandonedMessage, 2)]
    );
}

#[test]
fn the_title_is_that_of_the_first_prompt_with_words_even_if_it_was_rolled_back() {
    let rollback = event(json!({"type": "thread_rolled_back", "num_turns": 1}));
    let (session, _) = listed_and_read(&[
        user("```\ncode\n```"),
        answer("?"),
        user("Two."),
        rollback,
        user("Three."),
    ]);
    assert_eq!(session.title.as_deref(), Some("Two."));
}
