//! What an app shows of a thread, as messages.

pub mod activity;
pub mod catalog;
pub mod merge;
mod threads;
pub mod timeline;
pub mod v2;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::records::Attachment;
use crate::storage::files;
use crate::ucf::{
    Author, Block, Call, Compaction, File, Input, Message, Note, Notes, Part, Step, Text,
    Timestamp, Transcript,
};

/// One thing in a thread, from either generation of the database.
pub struct Item {
    pub time: Option<Timestamp>,
    pub body: Body,
}

pub enum Body {
    Prompt(Text, Vec<Attachment>),
    Context(Author, Text),
    Text(Text),
    Reasoning(Text),
    Call(Box<Call>),
    /// With its summary, where the app has one.
    Compaction(Option<Text>),
    Interruption,
}

/// Puts `work` between `messages` by time, leaving those in their order. On a tie the message is first.
pub fn interleave(messages: Vec<Item>, mut work: Vec<Item>) -> Vec<Item> {
    work.sort_by_key(|item| item.time);
    let mut all = Vec::with_capacity(messages.len() + work.len());
    let mut work = work.into_iter().peekable();
    for message in messages {
        all.extend(std::iter::from_fn(|| {
            work.next_if(|item| item.time < message.time)
        }));
        all.push(message);
    }
    all.extend(work);
    all
}

/// The apps do not record where one model call ends, so a step ends where its calls have been answered.
fn continues(step: &Step, block: &Block, time: Option<Timestamp>) -> bool {
    match (step.blocks.last(), block) {
        (Some(Block::Call(running)), Block::Call(_)) => running
            .result
            .as_ref()
            .is_none_or(|result| result.time > time),
        (Some(Block::Text(_)), Block::Call(_)) | (Some(Block::Reasoning(_)), _) => true,
        _ => false,
    }
}

/// A thread's messages. What they lack is counted by [`count_losses`], since a native session may yet supply it.
pub fn messages(items: Vec<Item>, attachments: &Attachments) -> Vec<Message> {
    let mut transcript = Transcript::default();
    let mut is_stopped = false;
    let mut items = items.into_iter().peekable();
    while let Some(Item { time, body }) = items.next() {
        // An agent may still say something after the user has asked it to stop.
        if matches!(body, Body::Prompt(..)) && std::mem::take(&mut is_stopped) {
            transcript.interrupt();
        }
        let is_unanswered = items
            .peek()
            .is_none_or(|next| matches!(next.body, Body::Prompt(..)));
        let block = match body {
            Body::Interruption => {
                is_stopped = true;
                continue;
            }
            // Claude Code then starts a new session, while the app goes on showing the old one.
            Body::Prompt(text, _) if is_unanswered && text.escaped() == "/clear" => {
                transcript.compaction(Compaction {
                    time,
                    summary: Some(Text::default()),
                    ..Compaction::default()
                });
                continue;
            }
            Body::Text(text) => Block::Text(text),
            Body::Reasoning(text) => Block::Reasoning(text),
            Body::Call(call) => Block::Call(call),
            other => {
                add_input(&mut transcript, time, other, attachments);
                continue;
            }
        };
        match transcript.messages().last().and_then(Message::step) {
            Some(step) if continues(step, &block, time) => {
                transcript.extend_step(transcript.messages().len() - 1, block)
            }
            _ => {
                _ = transcript.step(Step {
                    time,
                    blocks: vec![block],
                    ..Step::default()
                })
            }
        }
    }
    if is_stopped {
        transcript.interrupt();
    }
    transcript.finish()
}

fn add_input(
    transcript: &mut Transcript,
    time: Option<Timestamp>,
    body: Body,
    attachments: &Attachments,
) {
    match body {
        Body::Prompt(text, attached)
            if attached.is_empty() && text.decode().trim() == "/compact" => {}
        Body::Prompt(text, attached) => {
            let said = (!text.is_empty()).then_some(Part::Text(text));
            let parts = said
                .into_iter()
                .chain(attached.into_iter().map(|one| attachments.part(one)))
                .collect();
            transcript.input(Input {
                author: Author::Human,
                time,
                parts,
            });
        }
        Body::Context(author, text) => _ = transcript.input(Input::new(author, time, text)),
        Body::Compaction(summary) => {
            _ = transcript.compaction(Compaction {
                time,
                summary,
                ..Compaction::default()
            })
        }
        Body::Interruption | Body::Text(_) | Body::Reasoning(_) | Body::Call(_) => {}
    }
}

/// Counts what the app does not have of a message.
pub fn count_losses(message: &Message, notes: &mut Notes) {
    match message {
        Message::Input(input) => {
            let missing = input
                .files()
                .filter(|file| file.data.is_none() && file.content.is_none());
            notes.add_many(Note::MissingAttachment, missing.count());
        }
        Message::Step(step) => {
            let cut = |text: &Text| text.escaped().ends_with("... [truncated]");
            let results = step
                .calls()
                .filter_map(|call| Some((call, call.result.as_ref()?)));
            let partial = results.filter(|(call, result)| {
                let args = call.args.as_str();
                cut(&result.text)
                    || args.contains("... [truncated]\"")
                    || args.contains("\"__synaraTruncated\"")
            });
            notes.add_many(Note::PartialResult, partial.count());
        }
        Message::Compaction(compaction) => {
            notes.add_if(Note::UnreadableSummary, compaction.summary.is_none())
        }
    }
}

/// The folder of uploaded files, each named by its id and an extension that the rows do not give.
pub struct Attachments {
    pub folder: PathBuf,
    by_id: OnceLock<HashMap<String, PathBuf>>,
}

impl Attachments {
    pub fn new(state_folder: &Path) -> Self {
        Self {
            folder: state_folder.join("attachments"),
            by_id: OnceLock::new(),
        }
    }

    fn part(&self, attachment: Attachment) -> Part {
        if let Some(quoted) = attachment.text {
            return Part::Text(format!("> {}", quoted.decode().replace('\n', "\n> ")).into());
        }
        let by_id = self.by_id.get_or_init(|| {
            let found = walkdir::WalkDir::new(&self.folder)
                .into_iter()
                .filter_map(Result::ok);
            found
                .filter_map(|file| {
                    Some((
                        file.path().file_stem()?.to_str()?.to_owned(),
                        file.into_path(),
                    ))
                })
                .collect()
        });
        let bytes = by_id
            .get(&attachment.id)
            .and_then(|path| files::read_within(&self.folder, path));
        let media_type = Some(attachment.mime_type).filter(|media_type| !media_type.is_empty());
        let mut file = File {
            name: Some(attachment.name).filter(|name| !name.is_empty()),
            media_type,
            ..File::default()
        };
        match bytes.as_deref().map(|bytes| (bytes, str::from_utf8(bytes))) {
            Some((_, Ok(content))) if attachment.kind != "image" && !content.contains('\0') => {
                file.content = Some(content.into());
            }
            Some((bytes, _)) => file.data = File::from_bytes("", bytes).data,
            None => {}
        }
        file.into()
    }
}
