//! The three kinds of message.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, File, Text, Timestamp};

/// One entry of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Message {
    /// Something said to the model.
    Input(Input),
    /// One call of the model, with the tools that it ran.
    Step(Step),
    /// The point where earlier messages gave way to a summary.
    Compaction(Compaction),
}

impl Message {
    /// When it was written.
    pub fn time(&self) -> Option<Timestamp> {
        match self {
            Self::Input(Input { time, .. }) | Self::Step(Step { time, .. }) => *time,
            Self::Compaction(compaction) => compaction.time,
        }
    }

    /// The input, if the human wrote it. Each such prompt starts a turn.
    pub fn prompt(&self) -> Option<&Input> {
        match self {
            Self::Input(input) if input.author == Author::Human => Some(input),
            _ => None,
        }
    }

    /// The step, if it is one.
    pub fn step(&self) -> Option<&Step> {
        if let Self::Step(step) = self {
            Some(step)
        } else {
            None
        }
    }

    /// The step, to change.
    pub fn step_mut(&mut self) -> Option<&mut Step> {
        if let Self::Step(step) = self {
            Some(step)
        } else {
            None
        }
    }

    /// The compaction, if it is one.
    pub fn compaction(&self) -> Option<&Compaction> {
        if let Self::Compaction(compaction) = self {
            Some(compaction)
        } else {
            None
        }
    }
}

/// Who wrote a message in the user's role.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// The user; in a child session, the agent that gave the task.
    #[default]
    Human,
    /// The client, with context that the model needed: a mentioned file, a command that the user ran.
    Harness,
    /// Another agent, with its report.
    Subagent,
}

/// A message in the user's role.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Input {
    /// Who wrote it.
    pub author: Author,
    /// When.
    pub time: Option<Timestamp>,
    /// Its text and attachments, in order.
    pub parts: Vec<Part>,
}

impl Input {
    /// An input of one text.
    pub fn new(author: Author, time: Option<Timestamp>, text: impl Into<Text>) -> Self {
        Self {
            author,
            time,
            parts: vec![Part::Text(text.into())],
        }
    }

    /// Its text parts.
    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        self.parts.iter().filter_map(|part| {
            if let Part::Text(text) = part {
                Some(text)
            } else {
                None
            }
        })
    }

    /// Its text parts as one.
    pub fn text(&self) -> Cow<'_, Text> {
        Text::join(self.texts(), "\n\n")
    }

    /// Its attachments.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.parts.iter().filter_map(|part| {
            if let Part::File(file) = part {
                Some(&**file)
            } else {
                None
            }
        })
    }
}

/// A piece of an [`Input`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// Words.
    Text(Text),
    /// An image or another attachment.
    File(Box<File>),
}

impl From<File> for Part {
    fn from(file: File) -> Self {
        Self::File(Box::new(file))
    }
}

/// What the model answered to one request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Step {
    /// When.
    pub time: Option<Timestamp>,
    /// The model's name.
    pub model: Option<String>,
    /// What the request cost.
    pub usage: Option<Usage>,
    /// Whether the user stopped the turn here.
    pub interrupted: bool,
    /// Its reasoning, text and calls, in order. There are none only if the turn was stopped before any reply.
    pub blocks: Vec<Block>,
}

impl Step {
    /// Its text blocks.
    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        self.blocks.iter().filter_map(|block| {
            if let Block::Text(text) = block {
                Some(text)
            } else {
                None
            }
        })
    }

    /// Its text blocks as one.
    pub fn text(&self) -> Cow<'_, Text> {
        Text::join(self.texts(), "\n\n")
    }

    /// Its calls.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.blocks.iter().filter_map(|block| {
            if let Block::Call(call) = block {
                Some(&**call)
            } else {
                None
            }
        })
    }

    /// Its calls, to change.
    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut Call> {
        self.blocks.iter_mut().filter_map(|block| {
            if let Block::Call(call) = block {
                Some(&mut **call)
            } else {
                None
            }
        })
    }
}

/// A piece of a [`Step`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Block {
    /// Words for the user.
    Text(Text),
    /// Readable reasoning. Signatures and ciphertext are never kept.
    Reasoning(Text),
    /// A tool call, with its result.
    Call(Box<Call>),
}

impl From<Call> for Block {
    fn from(call: Call) -> Self {
        Self::Call(Box::new(call))
    }
}

/// Token counts of one request. The three input counts do not overlap; `output` includes `reasoning`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = []))]
pub struct Usage {
    /// Input that was neither read from nor written to the cache.
    pub input: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Input written to the cache.
    pub cache_write: u64,
    /// All output.
    pub output: u64,
    /// The part of the output that was reasoning.
    pub reasoning: u64,
}

/// From here on the model sees `kept_before`, the summary, `kept_after`, and then what follows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Compaction {
    /// When.
    pub time: Option<Timestamp>,
    /// Text in the user's role that precedes the summary: kept messages that a client could hold in no other way.
    pub preface: Option<Text>,
    /// The summary without the client's framing. `None` if only the source's provider can read it, and empty if
    /// the context was cleared.
    pub summary: Option<Text>,
    /// Positions of earlier messages that stay in front of the summary.
    pub kept_before: Vec<usize>,
    /// Positions of earlier messages that stay behind the summary.
    pub kept_after: Vec<usize>,
}

impl Compaction {
    /// The preface and the summary as one text.
    pub fn text(&self) -> Cow<'_, Text> {
        Text::join(self.preface.iter().chain(&self.summary), "\n\n")
    }
}
