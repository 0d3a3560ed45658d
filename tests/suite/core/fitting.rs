//! Fitting a history into the target's window.

use chatport::passes::{History, live_tokens};
use chatport::ucf::dialect::Limits;
use chatport::ucf::{
    Action, ArgValue, Input, Message, Note, Param, Session, Todo, TodoStatus, ToolKind,
};

use super::generate::{call_of, conversation, png, samples};
use super::{PLAIN, answer, compaction, handed, log, prompt, seen, session, step};

const SMALL: Limits = Limits {
    window: 10_000,
    ..PLAIN
};

/// Turns of about 280 tokens each.
fn turns(count: usize) -> Vec<Message> {
    (0..count)
        .flat_map(|n| {
            [
                prompt(&format!("ask {n}")),
                answer(&"work ".repeat(200)),
                answer(&format!("end {n}")),
            ]
        })
        .collect()
}

fn within(tokens: usize) -> History {
    History {
        max_tokens: Some(tokens),
        ..History::default()
    }
}

#[test]
fn the_fitted_context_is_within_any_budget_and_the_log_keeps_everything() {
    let said = |session: &Session| {
        Vec::from_iter(
            log(session)
                .into_iter()
                .filter(|line| !line.starts_with('#')),
        )
    };
    for source in samples(conversation(), 60) {
        let whole = handed(source.clone(), History::default(), &PLAIN).0;
        for budget in [100, 101, 160, 333, 700, 1500, 4000] {
            let fitted = handed(source.clone(), within(budget), &PLAIN).0;
            assert!(
                live_tokens(&fitted) <= budget,
                "{} over {budget}: {:#?}",
                live_tokens(&fitted),
                seen(&fitted)
            );
            assert_eq!(said(&fitted), said(&whole));
        }
    }
}

#[test]
fn a_history_over_four_fifths_of_the_window_is_fitted_into_half() {
    let (roomy, notes) = handed(session(turns(28)), History::default(), &SMALL);
    assert!((7500..=8000).contains(&live_tokens(&roomy)) && notes.count(Note::Fitted) == 0);

    let (fitted, notes) = handed(session(turns(30)), History::default(), &SMALL);
    assert!(
        (3750..=5000).contains(&live_tokens(&fitted)),
        "{}",
        live_tokens(&fitted)
    );
    assert_eq!(
        seen(&fitted)[1..],
        log(&session(turns(30)))[notes.count(Note::Fitted)..]
    );
}

#[test]
fn too_many_items_or_images_are_fitted_too() {
    let fitted = handed(
        session(turns(30)),
        History::default(),
        &Limits {
            items: 100,
            ..PLAIN
        },
    )
    .0;
    assert_eq!(seen(&fitted).len(), 1 + 50);

    let pictures = |side, count| {
        let picture = Message::Input(Input {
            parts: vec![png(side, 9).into()],
            ..Input::default()
        });
        seen(
            &handed(
                session(vec![picture; count]),
                History::default(),
                &Limits {
                    window: 1_000_000,
                    ..PLAIN
                },
            )
            .0,
        )
        .len()
    };
    assert_eq!(
        (pictures(2000, 70), pictures(2000, 101), pictures(2001, 21)),
        (70, 1 + 80, 1 + 16)
    );
}

#[test]
fn the_digest_says_what_it_is_and_has_prompts_closing_answers_files_and_open_todos() {
    let todo = |content: &str, status| Todo {
        content: content.into(),
        status,
    };
    let mut plan = Action::new(ToolKind::Todo);
    plan.set(
        Param::Todos,
        ArgValue::Todos(vec![
            todo("Test", TodoStatus::Completed),
            todo("Ship", TodoStatus::Pending),
        ]),
    );
    let write = Action::new(ToolKind::Write)
        .with(Param::Path, "cart.py")
        .with(Param::Content, "x");
    let mut messages = turns(400);
    messages.insert(1, step([plan, write].map(call_of)));
    let digest = seen(&handed(session(messages), within(4000), &PLAIN).0).remove(0);

    assert!(
        digest.starts_with(
            "#[A digest of the earlier conversation. chatport made it without a model"
        )
    );
    assert!(digest.contains("]\n\nUser: ask 0\n[…]\n\n"), "{digest}");
    assert!(
        digest.ends_with("Files changed, latest first:\n- cart.py\n\nOpen todos:\n- Ship"),
        "{digest}"
    );
    let newest = digest.rsplit("User: ").nth(1).unwrap();
    assert!(
        newest.contains("\nAssistant: work") && newest.contains("\nAssistant: end"),
        "{digest}"
    );
    assert!(!digest.contains("ask 100"));
    assert!(live_tokens(&session([prompt(&digest)])) <= 4000 / 5 * 2);
}

/// One turn of so many commands, each with a long output.
fn long_turn(commands: usize) -> Vec<Message> {
    let run = |number| {
        let mut call =
            call_of(Action::new(ToolKind::Shell).with(Param::Command, format!("check {number}")));
        call.id = format!("call{number}");
        call.result = Some(chatport::ucf::ToolResult {
            exit_code: Some(number as i64 % 2),
            ..chatport::ucf::ToolResult::new(
                None,
                format!("start {} end {number}", "x".repeat(4000)),
                number % 2 == 1,
            )
        });
        step([call])
    };
    [prompt("Fix it")]
        .into_iter()
        .chain((0..commands).map(run))
        .collect()
}

#[test]
fn old_output_is_shortened_before_any_command_is_left_out() {
    let source = Session {
        id: Some("one".into()),
        branch: Some("fix-tax".into()),
        ..session(long_turn(72))
    };
    let digest = seen(&handed(source, within(8000), &PLAIN).0).remove(0);
    for wanted in [
        "- Ran `check 0`: ok\n",
        "- Ran `check 1`: exit 1\n",
        "x end 66",
        "Git branch: fix-tax",
        "`chatport show one`",
    ] {
        assert!(digest.contains(wanted), "{wanted}: {digest}");
    }
}

#[test]
fn a_digest_is_made_of_the_turns_and_not_of_an_earlier_digest() {
    let first = [
        long_turn(30),
        vec![prompt("Use decimals after all")],
        long_turn(30),
    ]
    .concat();
    let once = handed(session(first.clone()), within(4000), &PLAIN).0;
    let twice = handed(
        session([once.messages.clone(), long_turn(9)].concat()),
        within(4000),
        &PLAIN,
    )
    .0;
    let digest = seen(&twice).remove(0);
    assert!(digest.contains("User: Use decimals after all") && !digest.contains("Earlier summary"));
    assert_eq!(twice.counts().compactions, 1);
    // A larger window needs none.
    assert_eq!(
        seen(&handed(once, History::default(), &PLAIN).0).len(),
        first.len()
    );
}

#[test]
fn an_unreadable_summary_gives_way_to_a_digest_and_no_more_than_the_source_saw() {
    let source = session([turns(50), vec![compaction(None, &[], &[])], turns(3)].concat());
    let (fitted, notes) = handed(source.clone(), History::default(), &PLAIN);
    let context = seen(&fitted);
    assert!(context[0].contains("User: ask 49\n") && context[0].contains("\nAssistant: end 49"));
    assert_eq!(
        (&context[1..], notes.count(Note::UnreadableSummary)),
        (&seen(&source)[1..], 1)
    );
    assert_eq!(fitted.counts().turns, 53);
}

#[test]
fn the_last_turn_stays_whole_at_the_digests_expense() {
    let last = [prompt("last"), answer(&"x".repeat(3200))];
    let fitted = handed(
        session([turns(9), last.to_vec()].concat()),
        within(1000),
        &PLAIN,
    )
    .0;
    assert_eq!(seen(&fitted)[1..], log(&session(last)));
    assert!(live_tokens(&fitted) <= 1000);
}

#[test]
fn a_step_larger_than_the_budget_reaches_the_model_only_through_the_digest() {
    let fitted = handed(
        session([prompt("p"), answer(&"é\n".repeat(9000))]),
        within(1000),
        &PLAIN,
    )
    .0;
    assert!(matches!(&seen(&fitted)[..], [digest] if digest.contains("User: p\nAssistant: é\né")));
}

#[test]
fn a_child_is_fitted_into_the_window() {
    let parent = Session {
        children: vec![session(turns(60))],
        ..session(turns(1))
    };
    assert!(live_tokens(&handed(parent, History::default(), &SMALL).0.children[0]) <= 5000);
}
