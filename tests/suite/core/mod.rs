//! What holds for every client: the contract, UCF's JSON, the passes and redaction.

mod contract;
mod drift;
mod fitting;
mod generate;
mod history;
mod json;
mod legal;
mod meaning;
mod secrets;
mod stores;
mod tools;
mod v1;
mod windows;

use chatport::passes::{self, History};
use chatport::port::Original;
use chatport::ucf::dialect::{Limits, Toolbox};
use chatport::ucf::{Author, Block, Call, Compaction, Input, Message, Notes, Session, Step};

/// A target with no tools of its own, and a window of 200,000 tokens.
const PLAIN: Limits = Limits::new(&Toolbox(&[]));

fn session(messages: impl IntoIterator<Item = Message>) -> Session {
    Session {
        messages: messages.into_iter().collect(),
        ..Session::default()
    }
}

fn prompt(text: &str) -> Message {
    Message::Input(Input::new(Author::Human, None, text))
}

fn step(blocks: impl IntoIterator<Item = impl Into<Block>>) -> Message {
    Message::Step(Step {
        blocks: blocks.into_iter().map(Into::into).collect(),
        ..Step::default()
    })
}

fn answer(text: &str) -> Message {
    step([Block::Text(text.into())])
}

fn compaction(summary: Option<&str>, kept_before: &[usize], kept_after: &[usize]) -> Message {
    let summary = summary.map(Into::into);
    let kept_before = kept_before.into();
    let kept_after = kept_after.into();
    Message::Compaction(Compaction {
        summary,
        kept_before,
        kept_after,
        ..Compaction::default()
    })
}

/// The session as a writer receives it.
fn handed(mut session: Session, history: History, limits: &Limits) -> (Session, Notes) {
    let mut notes = Notes::default();
    passes::for_client(
        &mut session,
        &history,
        limits,
        passes::Origin::OtherClient,
        "/shop",
        &mut notes,
    )
    .unwrap();
    (session, notes)
}

/// The session in a UCF file, as a port reads it.
fn read(file: impl AsRef<[u8]>) -> chatport::Result<(Session, Notes)> {
    let mut notes = Notes::default();
    Ok((
        Original::from_stream(file.as_ref(), "in.json".as_ref())?.read(&mut notes)?,
        notes,
    ))
}

/// A message in a few words: its text, and each call's name and result.
fn line(message: &Message) -> String {
    let call = |call: &Call| {
        format!(
            "+{}={}",
            call.name,
            call.result.clone().unwrap_or_default().text
        )
    };
    match message {
        Message::Input(input) if input.author == Author::Human => input.text().to_string(),
        Message::Input(input) => format!("({})", input.text()),
        Message::Step(step) => step
            .calls()
            .fold(step.text().to_string(), |line, next| line + &call(next)),
        Message::Compaction(compaction) => format!("#{}", compaction.text()),
    }
}

/// What the log holds.
fn log(session: &Session) -> Vec<String> {
    session.messages.iter().map(line).collect()
}

/// What the model sees.
fn seen(session: &Session) -> Vec<String> {
    session
        .context()
        .into_iter()
        .map(|position| line(&session.messages[position]))
        .collect()
}
