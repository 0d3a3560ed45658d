//! DeepSeek Harness.

mod read;
mod sidebar;
mod write;

use std::fs;
use std::path::{Path, PathBuf};

use chatport::clients::{self, Store, WriteOptions};
use chatport::ucf::{
    Author, Block, Call, Input, Json, Message, Notes, Session, Step, Timestamp, ToolResult,
};
use serde_json::Value;

use crate::sandbox::Sandbox;

const TIME: Option<Timestamp> = Some(Timestamp(1_780_000_000_000));

fn store(sandbox: &Sandbox, path: Option<&Path>) -> Box<dyn Store> {
    chatport::catalog::Source::new(clients::named("dsh").unwrap(), &sandbox.environment(), path)
        .store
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

fn input(author: Author, text: &str) -> Message {
    Message::Input(Input::new(author, TIME, text))
}

fn step(blocks: Vec<Block>) -> Message {
    Message::Step(Step {
        time: TIME,
        blocks,
        ..Step::default()
    })
}

fn answer(text: &str) -> Message {
    step(vec![Block::Text(text.into())])
}

fn call(id: &str, name: &str, args: Value, result: ToolResult) -> Block {
    let call = clients::named("dsh")
        .unwrap()
        .tools
        .call(id, name, Json::of(&args));
    Call {
        result: Some(ToolResult {
            time: TIME,
            ..result
        }),
        ..call
    }
    .into()
}

/// A session as the passes hand it to a writer.
fn session(sandbox: &Sandbox, messages: Vec<Message>) -> Session {
    let title = Some("Fix the cart".into());
    let cwd = Some(sandbox.project.to_str().unwrap().into());
    Session {
        title,
        cwd,
        created_at: TIME,
        updated_at: TIME,
        messages,
        ..Session::default()
    }
}

fn greeting(sandbox: &Sandbox) -> Session {
    session(sandbox, vec![input(Author::Human, "Hello"), answer("Hi")])
}

fn format(name: &str) -> WriteOptions {
    let option = clients::named("dsh").unwrap().options()[0];
    WriteOptions {
        choices: vec![(option, name.into())],
        ..WriteOptions::default()
    }
}

/// Carries out the writer's plan, and gives the log's path.
fn put(
    store: &dyn Store,
    options: &WriteOptions,
    session: &Session,
    id: &str,
) -> chatport::Result<PathBuf> {
    let writer = store.writer(options)?;
    let ready = chatport::ucf::Ready::new(session);
    let plan = writer.plan(&ready, id, &mut Notes::default())?;
    for file in plan.files {
        crate::sandbox::produce(&file.path, file.produce).map_err(|source| {
            chatport::Error::Io {
                path: file.path,
                source,
            }
        })?;
    }
    Ok(plan.path)
}

/// A log's lines, header first.
fn records(log: &Path) -> Vec<Value> {
    let bytes = fs::read(log).unwrap();
    let text = String::from_utf8(zstd::decode_all(&*bytes).unwrap_or(bytes)).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn json_file(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}
