//! What providers demand of a replayed history.

use chatport::passes::{self, History};
use chatport::ucf::{Block, Call, File, Input, Json, Message, Note, Notes, Session, ToolResult};

use super::generate::png;
use super::{PLAIN, answer, compaction, handed, log, prompt, seen, session, step};

fn call(id: &str, name: &str, args: &str) -> Call {
    answered(
        Call::new(id, name, serde_json::from_str(args).unwrap()),
        ToolResult::new(None, "ok", false),
    )
}

fn answered(call: Call, result: ToolResult) -> Call {
    Call {
        result: Some(result),
        ..call
    }
}

fn made_legal(calls: impl IntoIterator<Item = Call>) -> (Vec<Call>, Notes) {
    let (ported, notes) = handed(
        session([prompt("p"), step(calls)]),
        History::default(),
        &PLAIN,
    );
    (ported.calls().cloned().collect(), notes)
}

fn result_of(result: ToolResult) -> (ToolResult, Notes) {
    let (mut calls, notes) = made_legal([answered(call("a", "t", "{}"), result)]);
    (calls.remove(0).result.unwrap(), notes)
}

#[test]
fn ids_become_legal_and_distinct_and_a_child_keeps_its_link() {
    let longest = "x".repeat(40);
    let too_long = "x".repeat(41);
    let ids = ["a", "a", "", "fc|1", &too_long, "c0000001_ported", &longest];
    let child = Session {
        parent_call: Some("fc|1".into()),
        ..session([prompt("task")])
    };
    let parent = Session {
        children: vec![child],
        ..session([prompt("p"), step(ids.map(|id| call(id, "t", "{}")))])
    };
    let (ported, notes) = handed(parent, History::default(), &PLAIN);
    let [b, c, d, e] = [2, 3, 4, 5].map(|number| format!("c000000{number}_ported"));
    assert!(ported.calls().map(|call| &call.id).eq([
        "a",
        &b,
        &c,
        &d,
        &e,
        "c0000001_ported",
        &longest
    ]));
    assert_eq!(
        (
            ported.children[0].parent_call.as_ref(),
            notes.count(Note::CallIdRewritten)
        ),
        (Some(&d), 4)
    );
}

#[test]
fn names_become_legal() {
    let (calls, notes) =
        made_legal(["db.query é", "", &"n".repeat(65), "a-B_1"].map(|name| call("a", name, "{}")));
    assert!(calls.iter().map(|call| &call.name).eq([
        "db_query__",
        "tool",
        &"n".repeat(64),
        "a-B_1"
    ]));
    assert_eq!(notes.count(Note::ToolRenamed), 3);
}

#[test]
fn arguments_become_an_object() {
    let (calls, notes) =
        made_legal([r#""{\"cut""#, "[1]", "null"].map(|args| call("a", "t", args)));
    let wrapped = [
        r#"{"input":"{\"cut"}"#,
        r#"{"input":[1]}"#,
        r#"{"input":null}"#,
    ];
    assert!(calls.iter().map(|call| call.args.as_str()).eq(wrapped));
    assert_eq!(notes.count(Note::ArgumentsWrapped), 3);
}

#[test]
fn arguments_with_a_key_over_256_characters_become_one_string() {
    let with_key = |length| {
        format!(
            r#"{{"a\\":"\"{}\":","b":[{{"{}" :1}}]}}"#,
            "v".repeat(300),
            "é".repeat(length)
        )
    };
    let (calls, _) = made_legal([256, 257].map(|length| call("a", "t", &with_key(length))));
    assert_eq!(calls[0].args.as_str(), with_key(256));
    assert_eq!(calls[1].args, Json::object(&[("input", with_key(257))]));
}

#[test]
fn an_unanswered_call_fails_and_says_why() {
    let (calls, notes) = made_legal([Call::new("a", "t", Json::default())]);
    assert_eq!(
        calls[0].result,
        Some(ToolResult::new(
            None,
            "[No result was recorded for this call.]",
            true
        ))
    );
    assert_eq!(notes.count(Note::UnansweredCall), 1);
}

#[test]
fn no_result_is_blank() {
    let blank = ToolResult::new(None, " \n", false);
    assert_eq!(result_of(blank.clone()).0.text, "(no output)".into());
    assert!(
        result_of(ToolResult {
            files: vec![png(9, 9)],
            ..blank
        })
        .0
        .text
        .is_empty()
    );
}

#[test]
fn a_result_over_64_kb_keeps_both_ends_and_says_so() {
    let whole = ToolResult::new(None, "\n".repeat(65_535) + "x", false);
    assert_eq!(result_of(whole.clone()).0, whole);

    let (cut, notes) = result_of(ToolResult::new(
        None,
        format!("first{}last", "价".repeat(30_000)),
        false,
    ));
    let text = cut.text.decode();
    assert!(text.len() <= 65_536 && text.starts_with("first价") && text.ends_with("价last"));
    let missing = 3 * (30_000 - text.matches('价').count());
    assert!(text.contains(&format!(
        "价\n[… chatport cut {missing} bytes of this output …]\n价"
    )));
    assert_eq!(notes.count(Note::ResultCut), 1);
}

#[test]
fn a_failed_result_holds_only_text() {
    let (result, notes) = result_of(ToolResult {
        files: vec![png(9, 9)],
        ..ToolResult::new(None, "no", true)
    });
    assert_eq!(
        result.text,
        "no\n[The attachment image/png is left out: the call failed.]".into()
    );
    assert_eq!(
        (result.files.len(), notes.count(Note::AttachmentReplaced)),
        (0, 1)
    );
}

fn attached(file: File) -> Session {
    let input = Message::Input(Input {
        parts: vec![file.into()],
        ..Input::default()
    });
    handed(session([input]), History::default(), &PLAIN).0
}

#[test]
fn an_image_gets_its_true_type() {
    let ported = attached(File {
        media_type: Some("image/jpeg".into()),
        ..png(8000, 1)
    });
    let file = ported.messages[0].prompt().unwrap().files().next().unwrap();
    assert_eq!(
        (file.media_type(), file.pixels),
        ("image/png", Some((8000, 1)))
    );
}

#[test]
fn any_other_attachment_becomes_its_text_or_a_placeholder() {
    let cases = [
        (png(8001, 1), "does not take an image of its size.]"),
        (
            File::from_bytes("image/png", &png(9, 9).bytes().unwrap()[..30]),
            "its bytes are damaged.]",
        ),
        (
            File::from_base64("image/png", "not base64!".into()),
            "its bytes are damaged.]",
        ),
        (
            File::from_base64("image/png", "A".repeat(5_242_884).into()),
            "too large for this agent.]",
        ),
        (
            File::from_bytes("application/pdf", b"%PDF-1.7 and so on"),
            "does not take its format.]",
        ),
        (
            File::from_url(&"https://example.com/a.png".into()),
            "the source does not hold its bytes.]",
        ),
        (
            File::from_bytes("text/csv", b"a,b"),
            "[Attached: text/csv]\na,b",
        ),
    ];
    for (file, ending) in cases {
        let ported = attached(file);
        assert!(
            ported.counts().attachments == 0 && log(&ported)[0].ends_with(ending),
            "{:?}",
            log(&ported)
        );
    }
}

#[test]
fn a_history_starts_with_the_user() {
    let (ported, notes) = handed(session([answer("a")]), History::default(), &PLAIN);
    assert!(matches!(
        ported.messages[..],
        [Message::Input(_), Message::Step(_)]
    ));
    assert_eq!(
        (ported.counts().turns, notes.count(Note::OpeningAdded)),
        (0, 1)
    );
}

#[test]
fn reasoning_alone_joins_the_next_step_or_is_dropped() {
    let thought = || step([Block::Reasoning("hm".into())]);
    let (ported, notes) = handed(
        session([prompt("p"), thought(), answer("a"), thought()]),
        History::default(),
        &PLAIN,
    );
    assert_eq!(
        ported.messages[1..],
        [step([
            Block::Reasoning("hm".into()),
            Block::Text("a".into())
        ])]
    );
    assert_eq!(notes.count(Note::ReasoningDropped), 1);
}

#[test]
fn blank_messages_go_and_a_compaction_still_keeps_the_right_ones() {
    let mut source = session([
        prompt(" "),
        prompt("p"),
        answer("\n"),
        answer("a"),
        compaction(Some("S"), &[1], &[2, 3]),
    ]);
    let mut notes = Notes::default();
    passes::tidy(&mut source, "Test", &mut notes);
    assert_eq!(
        (seen(&source).join(" "), notes.count(Note::BlankText)),
        ("p #S a".into(), 2)
    );
    assert_eq!(source.title.as_deref(), Some("p"));
}

#[test]
fn ids_stay_distinct_where_a_provider_keeps_nine_characters() {
    let calls = ["toolu_bdrk_01A", "toolu_bdrk_01B", "call_other"]
        .map(|id| Call::new(id, "t", Json::default()));
    let mut source = super::session([super::prompt("Go"), super::step(calls)]);
    source.children.push(chatport::ucf::Session {
        parent_call: Some("toolu_bdrk_01B".into()),
        ..super::session([super::prompt("Task")])
    });
    chatport::passes::for_client(
        &mut source,
        &Default::default(),
        &super::PLAIN,
        chatport::passes::Origin::OtherClient,
        "/shop",
        &mut Default::default(),
    )
    .unwrap();
    let ids: Vec<&str> = source.calls().map(|call| &*call.id).collect();
    assert_eq!(ids, ["toolu_bdrk_01A", "c0000001_ported", "call_other"]);
    assert_eq!(source.children[0].parent_call.as_deref(), Some(ids[1]));
}
