//! Subagents, in each of the three layouts.

use chatport::ucf::Note;

use super::*;
use crate::sandbox::fixture;

fn delegation(agent: Option<&str>) -> Vec<Value> {
    let task = tool_use(
        "t",
        "Task",
        json!({"description": "Count", "prompt": "count"}),
    );
    let report = json!([{"type": "text", "text": "two"}]);
    let answer = with(
        result("r", "c", "t", report),
        json!({"toolUseResult": {"agentId": agent}}),
    );
    vec![user("u", "", "go"), block("c", "u", "m", task), answer]
}

fn child(task: &str) -> Vec<Value> {
    let lines = [
        user(task, "", task),
        reply(&format!("{task}!"), task, "two"),
    ];
    lines
        .map(|line| with(line, json!({"isSidechain": true})))
        .into()
}

#[track_caller]
fn assert_linked(session: &Session) {
    assert_eq!(history(session), ["Human: go", "Task=two"]);
    let [child] = &session.children[..] else {
        panic!("{:?}", session.children)
    };
    assert_eq!(
        (child.parent_call.as_deref(), child.title.as_deref()),
        (Some("t"), Some("Count"))
    );
    assert_eq!(history(child), ["Human: count", "two"]);
}

#[test]
fn a_background_agent_reports_after_its_receipt() {
    let store = store(&Sandbox::new(), Some(&fixture("claudecode")));
    let (session, _) = read_from(&*store, "ef8163b3-f3fa-47af-ae0d-82b81b01f533");
    let history = history(&session);
    assert_eq!(
        history[1],
        "Delegating. + Agent=Async agent launched successfully."
    );
    assert_eq!(
        history[3],
        "Subagent: Agent \"Measure the cart\" finished\n\nThe file has two lines."
    );
    assert_eq!(
        session.children[0].parent_call.as_ref(),
        Some(&session.calls().next().unwrap().id)
    );
    assert_eq!(context(&session.children[0])[1], "Bash=lynx-2");
}

#[test]
fn lines_inside_the_log_are_linked_by_their_task() {
    assert_linked(&read(&[child("Warmup"), delegation(None), child("count")].concat()).0);
}

#[test]
fn a_log_beside_the_session_is_linked_by_its_id_and_not_listed() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("{PROJECT}/agent-a1.jsonl"), jsonl(&child("count")));
    assert_linked(&read_in(&sandbox, &delegation(Some("a1"))).0);
    let listed = sandbox.json(&["list", "claudecode", "--json"]);
    assert_eq!(
        (listed.as_array().unwrap().len(), listed[0]["id"].as_str()),
        (1, Some(ID))
    );
}

#[test]
fn an_agent_in_the_shared_folder_goes_under_the_agent_that_called_it() {
    let sandbox = Sandbox::new();
    let write = |name: &str, text: String| {
        sandbox.write(&format!("{PROJECT}/{ID}/subagents/agent-{name}"), text)
    };
    write(
        "a1.jsonl",
        jsonl(&[
            user("u", "", "count"),
            block("c", "u", "m", tool_use("inner", "Agent", json!({}))),
        ]),
    );
    write("a2.jsonl", jsonl(&child("deeper")));
    write(
        "a2.meta.json",
        json!({"toolUseId": "inner", "description": "Deeper"}).to_string(),
    );
    write("acompact-1.jsonl", jsonl(&child("summarize")));
    let (session, _) = read_in(&sandbox, &delegation(Some("a1")));
    assert_eq!(session.children.len(), 1);
    assert_eq!(
        session.children[0].children[0].title.as_deref(),
        Some("Deeper")
    );
}

#[test]
fn the_agent_of_an_undone_turn_is_left_out() {
    let sandbox = Sandbox::new();
    sandbox.write(
        &format!("{PROJECT}/{ID}/subagents/agent-a1.jsonl"),
        jsonl(&child("count")),
    );
    let (session, notes) = read_in(
        &sandbox,
        &[delegation(Some("a1")), vec![user("v", "", "anew")]].concat(),
    );
    assert_eq!(
        (session.children.len(), notes.count(Note::UndoneTurn)),
        (0, 1)
    );
}

#[test]
fn an_id_that_names_no_log_in_the_store_is_a_missing_child() {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("{PROJECT}/agent-x/keep"), "");
    sandbox.write("outside.jsonl", jsonl(&child("count")));
    for id in ["gone", "x/../../../../outside"] {
        let (session, notes) = read_in(&sandbox, &delegation(Some(id)));
        assert_eq!(
            (session.children.len(), notes.count(Note::MissingChild)),
            (0, 1)
        );
    }
}
