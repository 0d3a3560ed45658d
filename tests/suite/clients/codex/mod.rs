//! Codex, with small rollouts built from the records below.

mod profiles;
mod prompts;
mod read;
mod scripts;
mod store;
mod write;

use std::path::PathBuf;

use chatport::clients::{self, Store};
use chatport::ucf::{Block, Message, Notes, Session};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const ID: &str = "019cb84a-0000-7000-8000-000000000001";
const SECOND: &str = "019cb84b-0000-7000-8000-000000000002";
const THIRD: &str = "019cb84c-0000-7000-8000-000000000003";
const IMAGE: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// A line's type and payload.
type Record = (&'static str, Value);

fn header(id: &str, mut more: Value) -> Record {
    let members = more.as_object_mut().unwrap();
    let usual = json!({"id": id, "timestamp": "2026-03-04T10:00:00Z", "cwd": "/shop", "source": "cli",
        "base_instructions": {"text": "Say \"no\" to C:\\"}});
    for (key, value) in usual.as_object().unwrap() {
        members.entry(key).or_insert(value.clone());
    }
    ("session_meta", more)
}

fn message(role: &str, text: &str) -> Record {
    (
        "response_item",
        json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}),
    )
}

fn user(text: &str) -> Record {
    message("user", text)
}

fn answer(text: &str) -> Record {
    message("assistant", text)
}

fn call(id: &str, name: &str, args: Value) -> Record {
    (
        "response_item",
        json!({"type": "function_call", "call_id": id, "name": name, "arguments": args.to_string()}),
    )
}

fn output(id: &str, output: impl Into<Value>) -> Record {
    (
        "response_item",
        json!({"type": "function_call_output", "call_id": id, "output": output.into()}),
    )
}

fn event(payload: Value) -> Record {
    ("event_msg", payload)
}

fn shown(item: Value) -> Record {
    event(json!({"type": "item_completed", "turn_id": "t", "item": item}))
}

/// JSON with `type` first in every object, as Codex writes it and as the reader's shortcuts expect.
fn typed_first(value: &Value) -> String {
    let Some(members) = value.as_object() else {
        return value.to_string();
    };
    let mut members: Vec<_> = members.iter().collect();
    members.sort_by_key(|(key, _)| (*key != "type", *key != "role"));
    let members: Vec<_> = members
        .iter()
        .map(|(key, value)| format!("{key:?}:{}", typed_first(value)))
        .collect();
    format!("{{{}}}", members.join(","))
}

fn log(first_ordinal: usize, records: &[Record]) -> String {
    let line = |(ordinal, (channel, payload)): (usize, &Record)| {
        let time = format!("2026-03-04T10:00:{:02}.000Z", ordinal % 60);
        let payload = typed_first(payload);
        format!(
            "{{\"timestamp\":\"{time}\",\"ordinal\":{ordinal},\"type\":\"{channel}\",\"payload\":{payload}}}\n"
        )
    };
    (first_ordinal..).zip(records).map(line).collect()
}

fn place(sandbox: &Sandbox, ids: &str, content: impl AsRef<[u8]>) -> PathBuf {
    sandbox.write(
        &format!(".codex/sessions/2026/03/04/rollout-2026-03-04T10-00-00-{ids}.jsonl"),
        content,
    )
}

fn open(sandbox: &Sandbox) -> Box<dyn Store> {
    chatport::catalog::Source::new(
        clients::named("codex").unwrap(),
        &sandbox.environment(),
        None,
    )
    .store
}

fn load(sandbox: &Sandbox, id: &str) -> (Session, Notes) {
    let store = open(sandbox);
    let mut notes = Notes::default();
    (
        store
            .read(&store.find(id).unwrap().unwrap(), &mut notes)
            .unwrap(),
        notes,
    )
}

fn read_text(content: impl AsRef<[u8]>) -> (Session, Notes) {
    let sandbox = Sandbox::new();
    place(&sandbox, ID, content);
    load(&sandbox, ID)
}

/// The session of a rollout with these records under a plain header.
fn read(records: &[Record]) -> (Session, Notes) {
    read_text(log(0, &[&[header(ID, json!({}))], records].concat()))
}

/// A line for each message.
fn outline(session: &Session) -> Vec<String> {
    let block = |block: &Block| match block {
        Block::Text(text) => text.to_string(),
        Block::Reasoning(text) => format!("({text})"),
        Block::Call(call) => {
            let subject = call.action.as_ref().and_then(|action| action.subject());
            let result = call.result.as_ref().map_or("?".into(), |result| {
                let status = if result.is_error {
                    format!("!{} ", result.exit_status())
                } else {
                    String::new()
                };
                format!(
                    "{status}{}{}",
                    result.text,
                    "[image]".repeat(result.files.len())
                )
            });
            format!(
                "{} {} -> {result}",
                call.name,
                subject.map_or("_".into(), ToString::to_string)
            )
        }
    };
    let line = |message: &Message| match message {
        Message::Input(input) => {
            format!(
                "{:?}: {}{}",
                input.author,
                input.text(),
                "[image]".repeat(input.files().count())
            )
        }
        Message::Step(step) => {
            let blocks: Vec<_> = step.blocks.iter().map(block).collect();
            blocks.join(" | ") + if step.interrupted { " STOPPED" } else { "" }
        }
        Message::Compaction(compaction) => format!("Summary: {}", compaction.text()),
    };
    session.messages.iter().map(line).collect()
}
