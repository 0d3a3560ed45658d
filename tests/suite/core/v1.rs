//! UCF version 1, as the Node chatport wrote it.

use std::fs;

use chatport::ucf::{Note, Notes, Session, Timestamp, ToolKind};

use super::generate::THEN;
use super::{log, read, seen};
use crate::sandbox::fixture;

fn v1(source: &str) -> (Session, Notes) {
    read(fs::read(fixture(&format!("ucf/v1-{source}.json"))).unwrap()).unwrap()
}

#[test]
fn codex_has_its_model_one_result_a_call_and_its_compactions() {
    let (session, notes) = v1("codex");
    assert_eq!(
        log(&session),
        [
            "Round the tax",
            "Looking.+exec_command=cart.py",
            "#Tax is rounded.",
            "And this?",
            "#"
        ]
    );
    assert_eq!(seen(&session), ["Round the tax", "And this?", "#"]);
    assert_eq!(
        (
            session.model.as_deref(),
            session.calls().next().unwrap().kind()
        ),
        (Some("gpt-5"), Some(ToolKind::Shell))
    );
    assert_eq!(Vec::from_iter(notes.iter()), [(Note::InjectedText, 2)]);
}

#[test]
fn claude_codes_results_open_no_turn_and_its_subagents_are_children() {
    let (session, _) = v1("claudecode");
    assert_eq!(log(&session), ["Check twice", "+Task=Fine+Task=Slow"]);
    let children = session
        .children
        .iter()
        .map(|child| (child.parent_call.as_deref().unwrap(), log(child).join(" ")));
    assert_eq!(
        Vec::from_iter(children),
        [("t1", "Check Fine".into()), ("t2", "Check Slow".into())]
    );
    let results: Vec<_> = session.calls().flat_map(|call| &call.result).collect();
    assert_eq!(
        (results[0].files[0].bytes().unwrap(), results[1].is_error),
        (b"png".to_vec(), true)
    );
}

#[test]
fn a_result_inside_its_call_is_read() {
    let (session, _) = v1("inline");
    assert_eq!(
        log(&session),
        [
            "Build",
            "+wait=+bash=broken",
            "+test={\"passed\": 3}",
            "Fixed."
        ]
    );
    assert!(
        session
            .calls()
            .nth(1)
            .unwrap()
            .result
            .as_ref()
            .unwrap()
            .is_error
    );
    assert_eq!(
        (session.title.as_deref(), session.model.as_deref()),
        (Some("Build"), Some("big"))
    );
    assert_eq!(session.created_at, Some(Timestamp(THEN)));
}
