//! What holds for any text. The texts are the cases, cut up and joined at random with a fixed seed.

use chatport::passes::{redact, redact_text};
use chatport::ucf::{Action, Call, Json, Notes, Param, Text, ToolKind};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

use super::MARKER;
use super::cases::{harmless, leaks};
use crate::core::generate::samples;
use crate::core::{session, step};

fn texts() -> Vec<String> {
    let cases: Vec<String> = leaks()
        .into_iter()
        .chain(harmless())
        .map(|case| case.text)
        .collect();
    let cut =
        (0..cases.len(), any::<Index>(), any::<Index>()).prop_map(move |(case, start, end)| {
            let text = &cases[case];
            let rest = &text[text.floor_char_boundary(start.index(text.len()) / 2)..];
            rest[..rest.floor_char_boundary(end.index(2 * rest.len()))].to_owned()
        });
    let glue = select(
        &[
            "",
            " ",
            "\n",
            "\\",
            "\\n",
            "\"",
            "'",
            "=",
            ": ",
            "\0",
            "é",
            "价",
            "\x1b[0m",
            "\\\x1b[1m",
        ][..],
    );
    samples(
        vec((cut, glue).prop_map(|(text, glue)| text + glue), 1..4)
            .prop_map(|pieces| pieces.concat()),
        CASES,
    )
}

const CASES: usize = 2000;

#[test]
fn only_secrets_are_cut_out_and_the_rest_keeps_its_order() {
    for text in texts() {
        let redacted = redact_text(&text);
        let mut rest = text.as_str();
        for kept in redacted.split(MARKER) {
            rest = rest
                .split_once(kept)
                .unwrap_or_else(|| panic!("{text:?} became {redacted:?}"))
                .1;
        }
    }
}

#[test]
fn a_second_pass_changes_nothing() {
    for text in texts() {
        let once = redact_text(&text);
        assert_eq!(redact_text(&once), once, "{text:?}");
    }
}

#[test]
fn arguments_keep_their_members_and_agree_with_the_action() {
    for text in texts() {
        let args =
            Json::of(&json!({ "command": text, "description": "Run it", "timeout": 120000 }));
        let action = Action::new(ToolKind::Shell).with(Param::Command, text.as_str());
        let mut session = session([step([Call {
            action: Some(action),
            ..Call::new("1", "bash", args)
        }])]);
        redact(&mut session, &mut Notes::default());
        let call = session.calls().next().unwrap();
        let command: &Text = call.action.as_ref().unwrap().text(Param::Command).unwrap();
        let wanted =
            json!({ "command": command.to_string(), "description": "Run it", "timeout": 120000 });
        assert_eq!(call.args, Json::of(&wanted), "{text:?}");
        assert_eq!(redact_text(&command.decode()), command.to_string());
    }
}
