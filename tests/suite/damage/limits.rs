//! Input past a limit is refused, or cut short with a note.

use std::io::{self, Read};

use chatport::clients::CLIENTS;
use chatport::port::Options;
use chatport::ucf::{Author, Input, Message, Note, Session};

use crate::home::Home;
use crate::sandbox::Sandbox;

#[test]
fn a_log_that_unpacks_to_far_more_than_any_real_one_is_refused() {
    let sandbox = Sandbox::new();
    let frame = zstd::encode_all(io::repeat(b'a').take(8 << 20), 1).unwrap();
    let log = sandbox.write(
        ".codex/sessions/rollout-2026-03-04T10-00-00-a.jsonl.zst",
        frame.repeat(16),
    );
    let error = sandbox.fails(&["port", "-s", log.to_str().unwrap(), "-t", "dsh"]);
    assert!(
        error.contains("it unpacks to over 1000 times its size"),
        "{error}"
    );
    assert!(!sandbox.home.join(".dsh").exists());
}

#[test]
fn subagents_are_followed_to_a_fixed_depth_and_the_rest_are_counted() {
    let parent_of = |children| {
        let messages = vec![Message::Input(Input::new(
            Author::Human,
            None,
            "Pass it on",
        ))];
        Session {
            messages,
            children,
            ..Session::default()
        }
    };
    let family =
        (0..Session::MAX_DEPTH + 2).fold(parent_of(Vec::new()), |child, _| parent_of(vec![child]));
    let mut faults = Vec::new();
    for client in CLIENTS {
        let home = Home::new();
        let report = home.port(home.original(&family), client, Options::default());
        let (copy, notes) = home.read(&report);
        let depth =
            std::iter::successors(copy.children.first(), |child| child.children.first()).count();
        let lost = report.notes.count(Note::ChildDropped) + notes.count(Note::MissingChild);
        faults.extend((depth != Session::MAX_DEPTH || lost == 0).then_some((
            client.name,
            depth,
            lost,
        )));
    }
    assert_eq!(faults, []);
}
