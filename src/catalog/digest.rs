//! What is remembered of a source, to tell later how it has changed. It is digests only, since nothing is redacted yet.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::ucf::{Block, File, Message, Part, Session, Text, Timestamp};

/// A source as it was read.
pub struct SourceDigest {
    pub content: String,
    pub title: u64,
    pub extent: Extent,
}

impl SourceDigest {
    /// `title` is the one that the copy is to have.
    pub fn of(session: &Session, title: Option<&str>) -> Self {
        let title = title.map_or(0, |title| xxh3_64(title.as_bytes()));
        Self {
            content: content_digest(session),
            title,
            extent: Extent::of(session),
        }
    }
}

/// How far a conversation has got.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Extent {
    messages: usize,
    /// Stands for those messages.
    lineage: u64,
    /// Its texts, calls and results, with those of its children.
    pub size: usize,
    pub active_at: Option<Timestamp>,
}

impl Extent {
    fn of(session: &Session) -> Self {
        let Session {
            messages,
            updated_at,
            ..
        } = session;
        Self {
            messages: messages.len(),
            lineage: lineage(messages),
            size: size(session),
            active_at: *updated_at,
        }
    }

    /// Whether `session`, whose extent is `now`, starts with this conversation and has lost nothing of it.
    pub fn is_continued_by(&self, session: &Session, now: &Self) -> bool {
        now.size >= self.size
            && session
                .messages
                .get(..self.messages)
                .is_some_and(|start| lineage(start) == self.lineage)
    }
}

/// A message goes by its time where it has one, which outlasts redaction, an edit by hand and the rest of a reply.
fn lineage(messages: &[Message]) -> u64 {
    let mut digest = Digest(Xxh3Default::new());
    for message in messages {
        match message.time() {
            Some(Timestamp(time)) => digest.field(b'm', &time.to_le_bytes()),
            None => digest.message(message),
        }
    }
    digest.0.digest()
}

fn size(session: &Session) -> usize {
    let blocks = session
        .messages
        .iter()
        .map(|message| message.step().map_or(1, |step| step.blocks.len()));
    let results = session.calls().filter(|call| call.result.is_some()).count();
    blocks
        .chain(session.children.iter().map(size))
        .sum::<usize>()
        + results
}

/// A digest of what was said and run, and when. It is stored, and it names a session that has no id, so it must be
/// the same in every build and release: changing what goes into it duplicates copies.
pub fn content_digest(session: &Session) -> String {
    let mut digest = Digest(Xxh3Default::new());
    digest.session(session);
    format!("{:016x}", digest.0.digest())
}

struct Digest(Xxh3Default);

impl Digest {
    fn field(&mut self, tag: u8, bytes: &[u8]) {
        self.0.update(&[tag]);
        self.0.update(&(bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }

    fn text(&mut self, tag: u8, text: &Text) {
        self.field(tag, text.escaped().as_bytes());
    }

    fn file(&mut self, file: &File) {
        self.field(b'f', file.name.as_deref().unwrap_or_default().as_bytes());
        for bytes in file.data.iter().chain(&file.content) {
            self.text(b'b', bytes);
        }
    }

    fn session(&mut self, session: &Session) {
        self.field(b's', &[]);
        for message in &session.messages {
            self.message(message);
        }
        for child in &session.children {
            self.session(child);
        }
    }

    fn message(&mut self, message: &Message) {
        let Timestamp(time) = message.time().unwrap_or_default();
        self.field(b'm', &time.to_le_bytes());
        match message {
            Message::Input(input) => {
                for part in &input.parts {
                    match part {
                        Part::Text(text) => self.text(b'i', text),
                        Part::File(file) => self.file(file),
                    }
                }
            }
            Message::Step(step) => {
                for block in &step.blocks {
                    self.block(block);
                }
            }
            Message::Compaction(compaction) => self.text(b'c', &compaction.text()),
        }
    }

    fn block(&mut self, block: &Block) {
        match block {
            Block::Text(text) => self.text(b't', text),
            Block::Reasoning(text) => self.text(b'r', text),
            Block::Call(call) => {
                self.field(b'n', call.name.as_bytes());
                self.field(b'a', call.args.as_str().as_bytes());
                if let Some(result) = &call.result {
                    self.text(b'o', &result.text);
                    for file in &result.files {
                        self.file(file);
                    }
                }
            }
        }
    }
}
