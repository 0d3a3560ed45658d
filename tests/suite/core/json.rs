//! UCF version 2 as JSON.

use std::fs;

use chatport::ucf::json::{self, Documents, Layout};
use chatport::ucf::{Note, Notes, Session, Timestamp, ToolKind};

use super::generate::{THEN, conversation, samples};
use super::{log, prompt, read, seen, session};
use crate::sandbox::fixture;

fn written(session: &Session, layout: Layout) -> String {
    let mut out = Vec::new();
    json::write(&mut out, session, layout).unwrap();
    String::from_utf8(out).unwrap()
}

fn parsed(document: &str) -> Session {
    let mut notes = Notes::default();
    let session = json::parse(document, &mut notes).unwrap().session;
    assert_eq!(notes, Notes::default());
    session
}

fn of_messages(messages: &str) -> (Session, Notes) {
    read(format!(
        r#"{{"version":2,"children":null,"messages":[{messages}]}}"#
    ))
    .unwrap()
}

fn refusal(file: impl AsRef<[u8]>) -> String {
    read(file).unwrap_err().to_string()
}

#[test]
fn a_session_comes_back_from_json_exactly() {
    for session in samples(conversation(), 100) {
        assert_eq!(parsed(&written(&session, Layout::OneLine)), session);
        assert_eq!(parsed(&written(&session, Layout::Indented)), session);
    }
}

#[test]
fn the_schema_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/schema/ucf-v2.schema.json");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(path, json::schema()).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == json::schema(),
        "{path} is stale: run the tests with UPDATE=1"
    );
}

#[test]
fn the_minimal_document_in_the_docs_has_all_that_the_schema_requires() {
    let block = include_str!("../../../docs/ucf.md")
        .split("```json")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let [document, schema] =
        [block, &json::schema()].map(|json| json.parse::<serde_json::Value>().unwrap());
    let messages = document["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| (message, &schema["$defs"]["Message"]));
    for (object, shape) in messages.chain([(&document, &schema)]) {
        for member in shape["required"].as_array().unwrap() {
            assert!(object.get(member.as_str().unwrap()).is_some(), "{member}");
        }
    }
    assert_eq!(parsed(block).messages.len(), 2);
}

/// People keep such files as archives. Never edit this one: add another.
#[test]
fn a_file_of_the_first_release_stays_readable() {
    let file = fs::read_to_string(fixture("ucf/v2.json")).unwrap();
    let session = parsed(&file);
    let work = "Looking.+Bash=1 failed+Edit=Edited+Task=Two places";
    assert_eq!(
        seen(&session),
        [
            "Why is the café's total off?",
            "#Kept notes\n\nRounding was fixed.",
            work,
            "(Done)",
            "+db_query="
        ]
    );
    assert!(session.calls().map(|call| call.kind()).eq([
        Some(ToolKind::Shell),
        Some(ToolKind::Edit),
        Some(ToolKind::Subagent),
        None
    ]));
    assert_eq!(
        (
            session.counts().attachments,
            session.children[0].parent_call.as_deref()
        ),
        (2, Some("c3"))
    );
    // Every field was understood, or writing it again would lose one.
    let value = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap();
    assert_eq!(value(&written(&session, Layout::OneLine)), value(&file));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let file = fs::read_to_string(fixture("ucf/v2.json")).unwrap();
    let windows = format!("\u{feff}\r\n{}\r\n\r\n", file.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(windows).unwrap(), read(&file).unwrap());
    assert_eq!(read(utf16).unwrap(), read(&file).unwrap());
}

#[test]
fn what_is_no_readable_ucf_is_refused_with_its_cause() {
    let later = "this is UCF version 3, and this chatport reads 1 and 2";
    assert!(refusal(r#"{"version":3,"messages":[]}"#).contains(later));
    assert!(refusal(r#"{"messages":{"new":"shape"},"version":3}"#).contains(later));
    assert!(refusal(r#"{"name":"shop"}"#).contains("it has no \"version\""));
    assert!(refusal("[2]").contains("not a JSON object"));
    assert!(refusal("# Notes\n{\"version\":2}").contains("not a JSON object"));
    assert!(refusal(b"{\"title\":\"caf\xe9\"}").contains("not UTF-8"));
    assert!(refusal("{\"version\":2,\n\"messages\":[{\"role\":\"robot\"}]}").contains("at line 2"));
}

#[test]
fn messages_written_by_hand_need_only_a_role_and_a_text() {
    let (session, notes) = of_messages(
        r#"{"role":"User","text":"p","blocks":[],"timestamp":"2026-03-04 10:00"},
           {"role":"assistant","blocks":[{"type":"tool_call","tool":"a","callId":"1"},{"type":"tool_call","tool":"b","callId":"2"}]},
           {"role":"tool","toolCallId":"2","blocks":[{"type":"text","text":"two"}]},
           {"role":"tool","toolCallId":"1","text":"one"},
           {"role":"assistant","text":42}"#,
    );
    assert_eq!(
        (log(&session).join(" "), notes),
        ("p +a=one+b=two 42".into(), Notes::default())
    );
    assert_eq!(session.created_at, Some(Timestamp(THEN)));
}

#[test]
fn an_unreadable_date_and_a_message_with_no_text_are_counted() {
    let (session, notes) = of_messages(
        r#"{"role":"user","text":"p","timestamp":"03/04/2026"},{"role":"user","content":"q"}"#,
    );
    assert_eq!(session.messages, [prompt("p")]);
    assert_eq!(
        Vec::from_iter(notes.iter()),
        [(Note::DamagedRecord, 1), (Note::UnreadableTime, 1)]
    );
}

#[test]
fn a_compaction_keeps_each_earlier_message_at_most_once() {
    let (session, _) = of_messages(
        r#"{"id":"a","role":"user","text":"p"},
           {"id":"b","role":"system","text":"S","compaction":{"keptBefore":["a","a","gone"],"keptAfter":["a","b","c"]}},
           {"id":"c","role":"user","text":"q"}"#,
    );
    assert_eq!(seen(&session), ["p", "#S", "q"]);
}

#[test]
fn a_stream_holds_documents_in_any_layout_and_a_torn_one_costs_no_other() {
    let one = session([prompt("}\n{")]);
    let [line, indented] = [Layout::OneLine, Layout::Indented].map(|layout| written(&one, layout));
    let stream = format!("{{\"version\":2,\"tit\n{line}\n{indented}{indented}{line}");
    let documents: Vec<String> = Documents::new(stream.as_bytes())
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        Vec::from_iter(documents[1..].iter().map(|document| parsed(document))),
        vec![one; 4]
    );
}

#[test]
fn deep_nesting_is_carried_in_arguments_and_refused_in_children() {
    let args = "[".repeat(100_000) + &"]".repeat(100_000);
    let call = format!(
        r#"{{"role":"assistant","blocks":[{{"type":"tool_call","tool":"t","args":{args}}}]}}"#
    );
    assert!(written(&of_messages(&call).0, Layout::Indented).contains(&args));

    let nested =
        |depth| r#"{"version":2,"messages":[],"children":["#.repeat(depth) + &"]}".repeat(depth);
    assert!(read(nested(50)).is_ok());
    assert!(refusal(nested(100_000)).contains("recursion limit exceeded"));
}
