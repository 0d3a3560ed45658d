//! Claude Code.

mod branches;
mod prompts;
mod read;
mod store;
mod subagents;
mod write;

use std::path::{Path, PathBuf};

use chatport::clients::{self, Store};
use chatport::ucf::{Block, Message, Notes, Session};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const ID: &str = "7b1e4c52-9a3d-4f60-8c27-5d0e9f1a2b34";
const PROJECT: &str = ".claude/projects/-home-dev-shop";

fn store(sandbox: &Sandbox, path: Option<&Path>) -> Box<dyn Store> {
    chatport::catalog::Source::new(
        clients::named("claudecode").unwrap(),
        &sandbox.environment(),
        path,
    )
    .store
}

/// A line with more members.
fn with(mut line: Value, members: Value) -> Value {
    line.as_object_mut()
        .unwrap()
        .extend(members.as_object().unwrap().clone());
    line
}

/// A line of the tree. Ids are short names, and an empty parent is none.
fn node(kind: &str, id: &str, parent: &str, members: Value) -> Value {
    let parent = (!parent.is_empty()).then_some(parent);
    let common =
        json!({"timestamp": "2026-03-01T10:00:00.000Z", "cwd": "/home/dev/shop", "sessionId": ID});
    with(
        with(
            json!({"type": kind, "uuid": id, "parentUuid": parent}),
            common,
        ),
        members,
    )
}

fn user(id: &str, parent: &str, content: impl Into<Value>) -> Value {
    node(
        "user",
        id,
        parent,
        json!({"message": {"role": "user", "content": content.into()}}),
    )
}

fn block(id: &str, parent: &str, response: &str, block: Value) -> Value {
    node(
        "assistant",
        id,
        parent,
        json!({"message": {"id": response, "model": "claude-x", "content": [block]}}),
    )
}

fn reply(id: &str, parent: &str, text: &str) -> Value {
    block(id, parent, id, json!({"type": "text", "text": text}))
}

fn tool_use(call: &str, name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": call, "name": name, "input": input})
}

fn bash(id: &str, parent: &str, response: &str, call: &str) -> Value {
    block(
        id,
        parent,
        response,
        tool_use(call, "Bash", json!({"command": "ls"})),
    )
}

fn result(id: &str, parent: &str, call: &str, content: impl Into<Value>) -> Value {
    user(
        id,
        parent,
        json!([{"type": "tool_result", "tool_use_id": call, "content": content.into()}]),
    )
}

fn jsonl(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn save(sandbox: &Sandbox, lines: &[Value]) -> PathBuf {
    sandbox.write(&format!("{PROJECT}/{ID}.jsonl"), jsonl(lines))
}

fn read_from(store: &dyn Store, id: &str) -> (Session, Notes) {
    let mut notes = Notes::default();
    (
        store
            .read(&store.find(id).unwrap().unwrap(), &mut notes)
            .unwrap(),
        notes,
    )
}

fn read_in(sandbox: &Sandbox, lines: &[Value]) -> (Session, Notes) {
    save(sandbox, lines);
    read_from(&*store(sandbox, None), ID)
}

fn read(lines: &[Value]) -> (Session, Notes) {
    read_in(&Sandbox::new(), lines)
}

/// A message in a few words.
fn sketch(message: &Message) -> String {
    let block = |block: &Block| match block {
        Block::Text(text) => text.to_string(),
        Block::Reasoning(text) => format!("({text})"),
        Block::Call(call) => format!(
            "{}={}",
            call.name,
            call.result.clone().unwrap_or_default().text
        ),
    };
    match message {
        Message::Input(input) => format!("{:?}: {}", input.author, input.text()),
        Message::Step(step) => step
            .blocks
            .iter()
            .map(block)
            .collect::<Vec<_>>()
            .join(" + "),
        Message::Compaction(compaction) => format!("[{}]", compaction.text()),
    }
}

fn history(session: &Session) -> Vec<String> {
    session.messages.iter().map(sketch).collect()
}

fn context(session: &Session) -> Vec<String> {
    session
        .context()
        .into_iter()
        .map(|position| sketch(&session.messages[position]))
        .collect()
}
