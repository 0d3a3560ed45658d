//! Prompts that have no line of their own, and text that only looks like one.

use super::*;

const NOTICE: &str =
    "<task-notification>\n<summary>The build ended</summary>\n</task-notification>";

fn enqueue(content: impl Into<Value>) -> Value {
    json!({"type": "queue-operation", "operation": "enqueue", "content": content.into()})
}

fn operation(name: &str) -> Value {
    json!({"type": "queue-operation", "operation": name})
}

fn prompts(lines: &[Value]) -> Vec<String> {
    read(lines)
        .0
        .messages
        .iter()
        .filter_map(Message::prompt)
        .map(|prompt| prompt.text().to_string())
        .collect()
}

#[test]
fn an_entry_that_is_never_closed_does_not_shift_the_queue() {
    let command = "<command-message>go</command-message><command-name>/go</command-name>";
    let earlier = [
        vec![enqueue(NOTICE), user("n", "a", NOTICE)],
        vec![enqueue("died with its process"), user("n", "a", "next")],
        vec![
            enqueue(NOTICE),
            enqueue("next"),
            operation("dequeue"),
            user("o", "a", "next"),
            user("n", "o", NOTICE),
        ],
        vec![
            enqueue("/go"),
            operation("dequeue"),
            user("n", "a", command),
        ],
        vec![user("n", "a", "next"), enqueue("/compact")],
    ];
    for earlier in earlier {
        let turn = [
            bash("c", "n", "m", "t"),
            enqueue(json!([{"type": "text", "text": "typed"}])),
            operation("remove"),
            result("r", "c", "t", "output"),
            reply("b", "r", "obeyed"),
        ];
        let history = history(
            &read(
                &[
                    &[user("u", "", "ask"), reply("a", "u", "ok")],
                    &earlier[..],
                    &turn,
                ]
                .concat(),
            )
            .0,
        );
        assert_eq!(
            history[history.len() - 3..],
            ["Bash=output", "Human: typed", "obeyed"],
            "{earlier:?}"
        );
    }
}

#[test]
fn the_queue_is_read_for_each_release_that_logs_no_attachment() {
    let attached =
        json!({"version": "2.1.108", "attachment": {"type": "queued_command", "prompt": "new"}});
    let lines = [
        with(user("u", "", "ask"), json!({"version": "2.0.76"})),
        enqueue("old"),
        operation("remove"),
        with(reply("a", "u", "ok"), json!({"version": "2.1.108"})),
        enqueue("new"),
        operation("remove"),
        node("attachment", "q", "a", attached),
    ];
    assert_eq!(prompts(&lines), ["ask", "old", "new"]);
}

#[test]
fn what_no_human_wrote_is_no_prompt() {
    let notice = json!({"attachment": {"type": "queued_command", "prompt": "done", "commandMode": "task-notification"}});
    let others = [
        vec![
            enqueue(r#"{"task_id":"b1","task_type":"local_bash"}"#),
            operation("remove"),
        ],
        vec![node("attachment", "x", "a", notice)],
        vec![user("x", "a", "Stop hook feedback:\nTests fail.")],
        vec![user("x", "a", "<tick>10:00</tick>")],
        vec![user("x", "a", "<ide_diagnostics>none</ide_diagnostics>")],
        vec![user(
            "x",
            "a",
            "<agent-message from=\"scout\">Found it.</agent-message>",
        )],
    ];
    for other in others {
        assert_eq!(
            prompts(&[vec![user("u", "", "ask"), reply("a", "u", "ok")], other].concat()),
            ["ask"]
        );
    }
}

#[test]
fn what_was_said_in_a_voice_call_is_a_prompt() {
    let talk =
        json!({"subtype": "voice_call_talk", "content": "ask", "origin": {"kind": "voice-call"}});
    assert_eq!(
        prompts(&[node("system", "u", "", talk), reply("a", "u", "ok")]),
        ["ask"]
    );
}

#[test]
fn a_command_of_the_clients_own_is_a_prompt_if_it_starts_the_work() {
    let goal = user(
        "g",
        "",
        "<command-name>/goal</command-name>\n<command-args>Make it pass</command-args>",
    );
    let hook = with(
        user("h", "g", "A hook is now active."),
        json!({"isMeta": true}),
    );
    let later = with(hook.clone(), json!({"timestamp": "2026-03-01T11:00:00Z"}));
    assert_eq!(
        prompts(&[goal.clone(), hook, reply("a", "h", "ok")]),
        ["/goal Make it pass"]
    );
    assert_eq!(
        prompts(&[goal.clone(), later, reply("a", "h", "ok")]),
        [""; 0]
    );
    assert_eq!(
        prompts(&[goal, user("u", "g", "ask"), reply("a", "u", "ok")]),
        ["ask"]
    );
}

#[test]
fn a_shell_command_that_the_model_answers_is_a_prompt_however_long_it_ran() {
    let output = with(
        user("o", "i", "<bash-stdout>ok</bash-stdout>"),
        json!({"timestamp": "2026-03-01T11:00:00Z"}),
    );
    let lines = [
        user("i", "", "<bash-input>make all</bash-input>"),
        output,
        reply("a", "o", "Built."),
    ];
    let sandbox = Sandbox::new();
    let (session, _) = read_in(&sandbox, &lines);
    assert_eq!(
        history(&session),
        [
            "Human: !make all",
            "Harness: <bash-stdout>ok</bash-stdout>",
            "Built."
        ]
    );
    assert_eq!(
        sandbox.json(&["search", "--json", "!make all"])[0]["id"],
        ID
    );
}

#[test]
fn search_finds_a_command_as_it_was_typed() {
    let sandbox = Sandbox::new();
    let tags = "<command-message>review</command-message>\n<command-name>/review</command-name>\n";
    save(
        &sandbox,
        &[user(
            "u",
            "",
            format!("{tags}<command-args>tax rounding</command-args>"),
        )],
    );
    for query in [
        &["/review tax"][..],
        &["view tax rounding"],
        &["^/review t.x", "--regex"],
    ] {
        assert_eq!(
            sandbox.json(&[&["search", "--json"], query].concat())[0]["id"],
            ID
        );
    }
}
