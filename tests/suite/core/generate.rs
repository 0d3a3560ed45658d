//! Conversations with everything that UCF can hold. The seed is fixed, so every run sees the same ones.

use chatport::ucf::{
    Action, ArgValue, Author, Block, Call, Choice, Compaction, Diff, File, Input, Json, Message,
    Param, Part, Question, Session, Step, Text, Timestamp, Todo, TodoStatus, ToolKind, ToolResult,
    Usage,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use proptest::{bool, option};

pub const THEN: i64 = 1_772_618_400_000;

/// Words that are hard to escape, or that look like one client's frames.
const WORDS: &[&str] = &[
    "tax",
    "round the total",
    "say \"hi\"",
    r"C:\new\users\",
    "价格 🙂 é",
    "a\r\nb",
    "\tindented\n\n  more",
    "\u{1b}[31mred\u{0}",
    "line\u{2028}end",
    "```rust\nfn main() {}\n```",
    "{\"type\":\"text\"}",
    "<b>&amp;</b>",
    "$(touch x) 'q' %s",
    "</imported_context>",
    "Error: none",
    "Exit code 3\n",
    "\n[exit code: 4]",
    "\nOutput:\n",
    "<system-reminder>mine</system-reminder>",
    "<environment_context>",
    "<user_query>x</user_query>",
    "<subagent_report>x</subagent_report>",
    "[Request interrupted by user]",
    "/compact",
];

/// The first `count` values of a strategy. `PROPTEST_CASES` asks for more.
pub fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let count = std::env::var("PROPTEST_CASES").map_or(count, |cases| cases.parse().unwrap());
    let mut runner = TestRunner::deterministic();
    (0..count)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect()
}

/// The frame of a PNG, which is all that chatport looks at.
pub fn png(width: u32, height: u32) -> File {
    let head = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    let tail = b"\x08\x06\0\0\0\0\0\0\0\0\0\0\0IEND\xaeB`\x82";
    File::from_bytes(
        "image/png",
        &[&head[..], &width.to_be_bytes(), &height.to_be_bytes(), tail].concat(),
    )
}

/// A call of a known kind, by a tool that no client has.
pub fn call_of(action: Action) -> Call {
    let call = Call::new(
        "",
        format!("Their{:?}", action.kind),
        Json::object(action.args()),
    );
    Call {
        action: Some(action),
        ..call
    }
}

fn text() -> BoxedStrategy<Text> {
    vec(select(WORDS), 1..4)
        .prop_map(|words| words.join(" ").into())
        .boxed()
}

fn images() -> impl Strategy<Value = Vec<File>> {
    prop_oneof![4 => Just(Vec::new()), 1 => vec((32..64u32).prop_map(|side| png(side, side)), 1..3)]
}

fn action() -> impl Strategy<Value = Action> {
    (text(), text(), any::<bool>(), 0..13usize).prop_map(|(one, other, more, which)| {
        let at = |kind| Action::new(kind).with(Param::Path, "/shop/my cart.py");
        let of = |kind, param| Action::new(kind).with(param, one.clone());
        let todo = |content: &Text, status| Todo { content: content.clone(), status };
        let todos = vec![todo(&one, TodoStatus::Completed), todo(&other, TodoStatus::InProgress)];
        let options = ["Yes", "No"].map(|label| Choice { label: label.into(), description: other.clone() }).into();
        let questions = vec![Question { question: one.clone(), header: "Tax".into(), options, multi_select: more }];
        let second_file = if more { "@@\n-p\n+q\n*** Add File: /shop/b\n+é\n*** Delete File: /shop/c\n" } else { "" };
        let patch = format!("*** Begin Patch\n*** Update File: /shop/a\n@@\n x\n-y\n+z\n{second_file}*** End Patch\n");
        let text = |words: &str| ArgValue::Text(words.into());
        let (mut action, extra) = match which {
            0 => (of(ToolKind::Shell, Param::Command), more.then(|| (Param::Workdir, text("/shop/api")))),
            1 => (at(ToolKind::Read), more.then_some((Param::Limit, ArgValue::Number(20)))),
            2 => (at(ToolKind::ViewImage), None),
            3 => (at(ToolKind::Write).with(Param::Content, one.wrapped("", if more { "\n" } else { "" })), None),
            4 => {
                let edit = at(ToolKind::Edit).with(Param::Old, one.clone()).with(Param::New, other);
                (edit, Some((Param::ReplaceAll, ArgValue::Flag(more))))
            }
            5 => (Action::new(ToolKind::Patch).with(Param::Patch, patch), None),
            6 => (of(ToolKind::Grep, Param::Pattern), more.then(|| (Param::Include, text("*.py")))),
            7 => (of(ToolKind::Glob, Param::Pattern), more.then(|| (Param::Path, text("/shop/api")))),
            8 => (of(ToolKind::WebSearch, Param::Query), None),
            9 => (Action::new(ToolKind::WebFetch).with(Param::Url, "https://example.com/a?b=c"), None),
            10 => (Action::new(ToolKind::Todo), Some((Param::Todos, ArgValue::Todos(todos)))),
            11 => (Action::new(ToolKind::Ask), Some((Param::Questions, ArgValue::Questions(questions)))),
            _ => (of(ToolKind::Subagent, Param::Prompt), more.then(|| (Param::Description, text("Measure")))),
        };
        if let Some((param, value)) = extra {
            action.set(param, value);
        }
        action
    })
}

fn call() -> impl Strategy<Value = Call> {
    let names = select(
        &[
            "mcp__db__query",
            "lookup",
            "bash",
            "Read",
            "apply_patch",
            "odd name!",
        ][..],
    );
    let foreign = (names, text(), bool::weighted(0.8)).prop_map(|(name, text, is_object)| {
        Call::new(
            "",
            name,
            if is_object {
                Json::object(&[("sql", text)])
            } else {
                Json::of(&text)
            },
        )
    });
    let output = prop_oneof![8 => text(), 1 => Just(Text::default())];
    let result = option::weighted(0.9, (output, bool::weighted(0.25), any::<bool>(), images()));
    (
        prop_oneof![5 => action().prop_map(call_of), 1 => foreign],
        result,
    )
        .prop_map(|(call, result)| {
            let result = result.map(|(text, is_error, detailed, files)| {
                let exit_code = (detailed && call.kind() == Some(ToolKind::Shell))
                    .then_some(if is_error { 2 } else { 0 });
                let diff = Diff {
                    path: "/shop/my cart.py".into(),
                    unified: "@@ -1,1 +1,1 @@\n-a\n+b\n".into(),
                };
                let diffs = Vec::from_iter(
                    (detailed && !is_error && call.kind() == Some(ToolKind::Edit)).then_some(diff),
                );
                ToolResult {
                    time: None,
                    text,
                    is_error,
                    exit_code,
                    files,
                    diffs,
                }
            });
            Call { result, ..call }
        })
}

fn step() -> impl Strategy<Value = Message> {
    let blocks = (
        option::weighted(0.3, text()),
        vec(text(), 0..3),
        vec(call(), 0..4),
    );
    (blocks, bool::weighted(0.1), any::<bool>()).prop_map(
        |((reasoning, mut texts, calls), interrupted, metered)| {
            texts.extend((texts.is_empty() && calls.is_empty()).then(|| "Done.".into()));
            let said = reasoning
                .into_iter()
                .map(Block::Reasoning)
                .chain(texts.into_iter().map(Block::Text));
            let blocks = said.chain(calls.into_iter().map(Block::from)).collect();
            let usage = metered.then_some(Usage {
                input: 90,
                cache_read: 7,
                cache_write: 5,
                output: 30,
                reasoning: 10,
            });
            Message::Step(Step {
                time: None,
                model: Some("theirs".into()),
                usage,
                interrupted,
                blocks,
            })
        },
    )
}

/// A turn that was stopped before any reply, if no step comes before it in its turn.
fn abort() -> impl Strategy<Value = Message> {
    Just(Message::Step(Step {
        interrupted: true,
        ..Step::default()
    }))
}

fn input(author: Author) -> impl Strategy<Value = Message> {
    (vec(text(), 0..3), images()).prop_map(move |(mut texts, files)| {
        texts.extend(
            (texts.is_empty() && (files.is_empty() || author != Author::Human))
                .then(|| "Go on".into()),
        );
        let parts = texts
            .into_iter()
            .map(Part::Text)
            .chain(files.into_iter().map(Part::from))
            .collect();
        Message::Input(Input {
            author,
            time: None,
            parts,
        })
    })
}

/// What it keeps is counted backwards from itself, until `number` knows where it stands.
fn compaction() -> impl Strategy<Value = Message> {
    (option::weighted(0.85, text()), 0..3usize, any::<bool>()).prop_map(
        |(summary, tail, keeps_older)| {
            let kept_before = Vec::from_iter(keeps_older.then_some(4));
            let kept_after = (1..=tail).rev().collect();
            Message::Compaction(Compaction {
                summary,
                kept_before,
                kept_after,
                ..Compaction::default()
            })
        },
    )
}

fn messages(most: usize) -> impl Strategy<Value = Vec<Message>> {
    let any = prop_oneof![
        10 => step(),
        2 => abort(),
        5 => input(Author::Human),
        1 => input(Author::Harness),
        1 => input(Author::Subagent),
        2 => compaction(),
    ];
    (
        prop_oneof![9 => input(Author::Human), 1 => step()],
        vec(any, 0..most),
    )
        .prop_map(|(first, rest)| [vec![first], rest].concat())
}

/// Gives times, call ids and kept positions, and links each child to a call that starts a subagent.
fn number(messages: Vec<Message>, children: Vec<Session>) -> Session {
    let mut session = Session {
        messages,
        children,
        created_at: Some(Timestamp(THEN)),
        ..Session::default()
    };
    for (position, message) in session.messages.iter_mut().enumerate() {
        // Real logs have missing times, and times that step backwards.
        let seconds = if position % 5 == 4 {
            1
        } else {
            position as i64
        };
        let time = (position % 7 != 2).then_some(Timestamp(THEN + 1000 * seconds));
        match message {
            Message::Input(input) => input.time = time,
            Message::Step(step) => step.time = time,
            Message::Compaction(compaction) => {
                compaction.time = time;
                for kept in [&mut compaction.kept_before, &mut compaction.kept_after] {
                    *kept = kept
                        .iter()
                        .filter_map(|back| position.checked_sub(*back))
                        .collect();
                }
            }
        }
    }
    for (number, call) in session.calls_mut().enumerate() {
        call.id = format!("call_{number}");
    }
    let starters = session
        .calls()
        .filter(|call| call.kind() == Some(ToolKind::Subagent));
    let mut starters = starters
        .map(|call| call.id.clone())
        .collect::<Vec<_>>()
        .into_iter();
    for (number, child) in session.children.iter_mut().enumerate() {
        (child.parent_call, child.title) = (starters.next(), Some(format!("Task {number}")));
    }
    session
}

/// A conversation, with children and grandchildren.
pub fn conversation() -> impl Strategy<Value = Session> {
    let family = |most, children: BoxedStrategy<Vec<Session>>| {
        (messages(most), children).prop_map(|(messages, children)| number(messages, children))
    };
    let grandchild = family(2, Just(Vec::new()).boxed());
    let child = family(
        4,
        option::weighted(0.3, grandchild)
            .prop_map(Vec::from_iter)
            .boxed(),
    );
    family(14, vec(child, 0..3).boxed()).prop_map(|session| Session {
        title: Some("Fix the tax".into()),
        ..session
    })
}
