//! The history policy: what the target's log holds under each flag, and what its model sees.

use chatport::passes::{self, History, Keep};
use chatport::ucf::{Author, Call, Input, Json, Message, Note, Notes, Session};

use super::generate::png;
use super::{PLAIN, answer, compaction, handed, log, prompt, seen, session, step};

const OPENING: &str = "([The start of this conversation is not part of this copy.])";

/// Three turns. The compaction after the second kept that turn.
fn compacted() -> Session {
    let context = Message::Input(Input::new(Author::Harness, None, "h"));
    let kept = compaction(Some("S"), &[], &[2, 3]);
    session([
        prompt("p1"),
        answer("a1"),
        prompt("p2"),
        answer("a2"),
        kept,
        prompt("p3"),
        context,
        answer("a3"),
    ])
}

fn keeping(keep: Keep) -> History {
    History {
        keep,
        ..History::default()
    }
}

fn turns(from_turn: Option<usize>, last_turns: Option<usize>) -> History {
    History {
        from_turn,
        last_turns,
        ..History::default()
    }
}

#[test]
fn by_default_the_log_has_everything_and_the_model_sees_what_the_sources_saw() {
    let (ported, notes) = handed(compacted(), History::default(), &PLAIN);
    assert_eq!(
        log(&ported),
        ["p1", "a1", "#S", "p2", "a2", "p3", "(h)", "a3"]
    );
    assert_eq!(
        (seen(&ported), notes),
        (seen(&compacted()), Notes::default())
    );
}

#[test]
fn full_history_has_no_checkpoint_and_warns_if_it_cannot_fit() {
    let (ported, notes) = handed(compacted(), keeping(Keep::Full), &PLAIN);
    assert_eq!(seen(&ported), ["p1", "a1", "p2", "a2", "p3", "(h)", "a3"]);
    assert_eq!(Vec::from_iter(notes.iter()), [(Note::CompactionRemoved, 1)]);

    let (ported, notes) = handed(
        session([prompt(&"x".repeat(700_000)), answer("a")]),
        keeping(Keep::Full),
        &PLAIN,
    );
    assert_eq!((seen(&ported).len(), notes.count(Note::OverWindow)), (2, 1));
}

#[test]
fn tail_is_only_what_the_sources_model_saw() {
    let (ported, notes) = handed(compacted(), keeping(Keep::Tail), &PLAIN);
    assert_eq!(log(&ported), [OPENING, "#S", "p2", "a2", "p3", "(h)", "a3"]);
    assert_eq!(
        (seen(&ported), notes.count(Note::MessageCut)),
        (seen(&compacted()), 2)
    );
    assert_eq!(
        log(&handed(
            session([prompt("p"), answer("a")]),
            keeping(Keep::Tail),
            &PLAIN
        )
        .0),
        ["p", "a"]
    );
}

#[test]
fn summary_only_is_the_last_summary_or_a_digest() {
    assert_eq!(
        log(&handed(compacted(), keeping(Keep::Summary), &PLAIN).0),
        [OPENING, "#S"]
    );
    let [digest] = &seen(
        &handed(
            session([prompt("p"), answer("a")]),
            keeping(Keep::Summary),
            &PLAIN,
        )
        .0,
    )[..] else {
        panic!("there is more than the digest")
    };
    assert!(
        digest.starts_with("#[A digest") && digest.ends_with("User: p\nAssistant: a"),
        "{digest}"
    );
}

#[test]
fn turns_start_at_the_humans_prompts_and_the_two_flags_combine() {
    let cut = |from, last| seen(&handed(compacted(), turns(from, last), &PLAIN).0).join(" ");
    assert_eq!(cut(None, Some(1)), "p3 (h) a3");
    assert_eq!(cut(Some(1), None), "p2 a2 p3 (h) a3");
    assert_eq!(cut(Some(1), Some(9)), "p2 a2 p3 (h) a3");
    assert_eq!(cut(Some(1), Some(1)), "p3 (h) a3");
    assert_eq!(cut(None, Some(9)), "p1 a1 p2 a2 p3 (h) a3");
    assert_eq!(cut(Some(0), None), "#S p2 a2 p3 (h) a3");
}

#[test]
fn skipping_every_turn_is_refused() {
    let error = passes::for_export(
        &mut compacted(),
        &turns(Some(3), None),
        &mut Notes::default(),
    )
    .unwrap_err();
    assert_eq!(
        error.to_string(),
        "skipping 3 turns leaves none: the session has 3"
    );
}

#[test]
fn a_child_is_cut_with_the_call_that_started_it() {
    let start = |id| step([Call::new(id, "task", Json::default())]);
    let child = |id: &str| Session {
        parent_call: Some(id.into()),
        ..session([prompt(id)])
    };
    let parent = session([prompt("p1"), start("old"), prompt("p2"), start("new")]);
    let parent = Session {
        children: vec![child("old"), child("new")],
        ..parent
    };
    let (ported, notes) = handed(parent, turns(None, Some(1)), &PLAIN);
    assert_eq!(Vec::from_iter(ported.children.iter().map(log)), [["new"]]);
    assert_eq!(notes.count(Note::ChildDropped), 1);
}

#[test]
fn an_export_is_whole_unless_a_flag_cuts_it() {
    let export = |history| {
        let mut session = compacted();
        passes::for_export(&mut session, &history, &mut Notes::default()).unwrap();
        session
    };
    assert_eq!(export(History::default()), compacted());
    assert_eq!(log(&export(keeping(Keep::Tail))), seen(&compacted()));
}

#[test]
fn kept_messages_that_are_no_tail_are_quoted_once_before_the_summary() {
    let first = compaction(Some("S1"), &[0], &[]);
    let second = compaction(Some("S2"), &[0, 3], &[]);
    let source = session([
        prompt("p1"),
        answer("a1"),
        first,
        prompt("p2"),
        answer("a2"),
        second,
        prompt("p3"),
    ]);
    let ported = handed(source, History::default(), &PLAIN).0;
    let quoted = "Earlier messages, kept word for word:\n<user>\np1\n</user>\n<user>\np2\n</user>";
    assert_eq!(
        seen(&ported),
        [
            &format!("#{quoted}\n\nA summary of the rest follows.\n\nS2"),
            "p3"
        ]
    );
    assert_eq!(log(&ported)[2], "#S1");
}

#[test]
fn an_image_that_a_checkpoint_cannot_quote_is_counted() {
    let picture = Message::Input(Input {
        parts: vec![png(9, 9).into()],
        ..Input::default()
    });
    let source = session([picture, answer("a"), compaction(Some("S"), &[0], &[])]);
    let (ported, notes) = handed(source, History::default(), &PLAIN);
    assert!(seen(&ported)[0].contains("[An attachment is left out here.]"));
    assert_eq!(
        (
            notes.count(Note::AttachmentReplaced),
            ported.counts().attachments
        ),
        (1, 1)
    );
}

#[test]
fn a_cleared_context_stays_cleared() {
    let source = session([
        prompt("p1"),
        answer("a1"),
        compaction(Some(""), &[], &[]),
        prompt("p2"),
    ]);
    assert_eq!(
        seen(&handed(source, History::default(), &PLAIN).0),
        ["#[The context was cleared here.]", "p2"]
    );
}
