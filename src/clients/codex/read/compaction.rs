//! A `compacted` record lists the whole new context. Here that list becomes positions of messages already read.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::clients::codex::authors::{self, Bytes, PREAMBLE, Said};
use crate::clients::codex::records::{self, Payload, Role, Type};
use crate::ucf::{Author, Block, Compaction, Input, Message, Note, Notes, Text};

/// The line in front of the summaries that we write.
pub const OWN_PREAMBLE: &str = "What follows sums up the earlier part of this conversation.";

/// A summary without the line in front of it, if it has that line.
fn unframed(text: &Text) -> Option<Text> {
    let framed = [PREAMBLE, OWN_PREAMBLE]
        .iter()
        .any(|preamble| text.escaped().starts_with(preamble));
    framed.then(|| {
        Text::from_escaped(&[text
            .escaped()
            .split_once("\\n")
            .map_or("", |(_, summary)| summary)])
    })
}

/// The summary that Codex logged as an answer of the model, just before this record.
pub fn echoed_summary(record: &Payload) -> Option<Text> {
    let message = record
        .message
        .text()
        .filter(|text| !text.is_blank() && !text.escaped().starts_with(OWN_PREAMBLE))?;
    Some(unframed(&message).unwrap_or(message))
}

/// What a message, or a piece of a step, is found again by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Input(Author, u64),
    Answer(u64),
    Call(u64),
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

/// Images play no part: a local compaction drops them, and joins the texts as this does.
fn input_key(input: &Input) -> Key {
    Key::Input(
        input.author,
        hash(Text::join(input.texts(), "\n").escaped()),
    )
}

fn keys(message: &Message) -> Vec<Key> {
    let of_block = |block: &Block| match block {
        Block::Text(text) => Some(Key::Answer(hash(text.escaped()))),
        Block::Call(call) => Some(Key::Call(hash(&call.id))),
        Block::Reasoning(_) => None,
    };
    match message {
        Message::Input(input) => vec![input_key(input)],
        Message::Step(step) => step.blocks.iter().filter_map(of_block).collect(),
        Message::Compaction(_) => Vec::new(),
    }
}

/// Where the messages read so far are. It is only brought up to date when a compaction needs it.
#[derive(Default)]
pub struct Positions {
    by_key: FxHashMap<Key, Vec<usize>>,
    /// The keys of each message that has been indexed.
    indexed: Vec<Vec<Key>>,
}

/// One thing in the new context.
struct Kept {
    key: Key,
    /// Its words, in case no earlier message has them.
    text: Option<Text>,
    files: usize,
}

impl Positions {
    /// Forgets the messages from `position` on.
    pub fn truncate(&mut self, position: usize) {
        for key in self
            .indexed
            .drain(position.min(self.indexed.len())..)
            .flatten()
        {
            self.by_key.entry(key).or_default().pop();
        }
    }

    /// The compaction that a record describes. `prompts` are what the oldest releases keep, which list nothing.
    pub fn compaction(
        &mut self,
        record: &Payload,
        messages: &[Message],
        prompts: &[usize],
        notes: &mut Notes,
    ) -> Compaction {
        let message = record.message.text().unwrap_or_default();
        let Some(items) = &record.replacement_history else {
            let summary = Some(unframed(&message).unwrap_or(message));
            return Compaction {
                summary,
                kept_before: prompts.into(),
                ..Compaction::default()
            };
        };
        for message in &messages[self.indexed.len()..] {
            let keys = keys(message);
            for key in keys.iter() {
                self.by_key
                    .entry(*key)
                    .or_default()
                    .push(self.indexed.len());
            }
            self.indexed.push(keys);
        }
        let (place, summary) = summary(items, message);
        let mut compaction = Compaction {
            summary,
            ..Compaction::default()
        };
        // From the newest back, since of several equal prompts it is the later ones that are kept.
        let mut limit = messages.len();
        let mut unmatched = Vec::new();
        for (at, item) in items
            .iter()
            .enumerate()
            .rev()
            .filter(|(at, _)| *at != place)
        {
            for Kept { key, text, files } in kept(item).into_iter().rev() {
                let positions = self.by_key.get(&key).map_or(&[][..], Vec::as_slice);
                // Several items may belong to one step.
                let bound = limit + usize::from(!matches!(key, Key::Input(..)));
                let Some(&position) =
                    positions[..positions.partition_point(|position| *position < bound)].last()
                else {
                    notes.add_many(Note::MissingAttachment, files);
                    unmatched.extend(text.map(|text| unframed(&text).unwrap_or(text)));
                    continue;
                };
                if position < limit {
                    if at < place {
                        &mut compaction.kept_before
                    } else {
                        &mut compaction.kept_after
                    }
                    .push(position);
                }
                limit = position;
            }
        }
        compaction.kept_before.reverse();
        compaction.kept_after.reverse();
        unmatched.retain(|text| !text.is_blank());
        compaction.preface = (!unmatched.is_empty())
            .then(|| Text::join(unmatched.iter().rev(), "\n\n").into_owned());
        compaction
    }
}

/// Where in the list the summary stands, and its text unless it is encrypted.
fn summary(items: &[Payload], message: Text) -> (usize, Option<Text>) {
    if let Some(place) = items.iter().rposition(|item| item.kind == Type::Compaction) {
        return (
            place,
            (!message.is_blank()).then(|| unframed(&message).unwrap_or(message)),
        );
    }
    let said = items
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, item)| item.role.parse() == Some(Role::User));
    let mut texts =
        said.filter_map(|(place, item)| Some((place, records::texts(item.content).pop()?)));
    let listed = texts.find_map(|(place, text)| {
        Some((
            place,
            unframed(&text).or_else(|| (text == message && !text.is_blank()).then_some(text))?,
        ))
    });
    match listed {
        Some((place, summary)) => (place, Some(summary)),
        None => (
            items.len(),
            (!message.is_blank() || items.is_empty())
                .then(|| unframed(&message).unwrap_or(message)),
        ),
    }
}

fn kept(item: &Payload) -> Vec<Kept> {
    // What is dropped here was counted where it first appeared.
    let notes = &mut Notes::default();
    let of_input = |input: Input| Kept {
        key: input_key(&input),
        text: Some(input.text().into_owned()),
        files: input.files().count(),
    };
    let of_answer = |text: Text| Kept {
        key: Key::Answer(hash(text.escaped())),
        text: Some(text.wrapped("[An earlier answer]\n", "")),
        files: 0,
    };
    match (item.kind, item.role.parse()) {
        (Type::Message, Some(Role::User)) => Said::of(item, Bytes::Skip, notes)
            .inputs
            .into_iter()
            .map(of_input)
            .collect(),
        (Type::Message, Some(Role::Assistant)) => records::texts(item.content)
            .into_iter()
            .map(of_answer)
            .collect(),
        (Type::AgentMessage, _) => vec![of_input(authors::mail(item, notes))],
        (Type::FunctionCall | Type::CustomToolCall | Type::LocalShellCall, _) => {
            vec![Kept {
                key: Key::Call(hash(&item.call_id())),
                text: None,
                files: 0,
            }]
        }
        _ => Vec::new(),
    }
}
