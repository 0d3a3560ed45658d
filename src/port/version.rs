//! Tells whether a source has changed since it was copied.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::Options;
use super::provenance::Import;
use crate::ucf::{Block, File, Message, Part, Session, Text, Timestamp};

/// How a source differs from what a copy was made of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Nothing,
    Title,
    Conversation,
}

/// A source as it was read. It holds digests only, since nothing has been redacted yet.
pub(super) struct Version {
    pub content: String,
    pub title: u64,
}

impl Version {
    pub fn of(session: &Session, options: &Options) -> Self {
        let title = options.title.as_ref().or(session.title.as_ref());
        Self { content: content_digest(session), title: title.map_or(0, |title| xxh3_64(title.as_bytes())) }
    }

    pub fn change_since(&self, copy: &Import) -> Change {
        if copy.content.as_ref() != Some(&self.content) {
            Change::Conversation
        } else if copy.source_title != self.title {
            Change::Title
        } else {
            Change::Nothing
        }
    }
}

/// A digest of what was said and run, and when. It is stored, and it names a session that has no id, so it must be
/// the same in every build and release: changing what goes into it duplicates copies.
pub(super) fn content_digest(session: &Session) -> String {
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
        file.data.iter().chain(&file.content).for_each(|bytes| self.text(b'b', bytes));
    }

    fn session(&mut self, session: &Session) {
        self.field(b's', &[]);
        for message in &session.messages {
            let Timestamp(time) = message.time().unwrap_or_default();
            self.field(b'm', &time.to_le_bytes());
            match message {
                Message::Input(input) => input.parts.iter().for_each(|part| match part {
                    Part::Text(text) => self.text(b'i', text),
                    Part::File(file) => self.file(file),
                }),
                Message::Step(step) => step.blocks.iter().for_each(|block| self.block(block)),
                Message::Compaction(compaction) => self.text(b'c', &compaction.text()),
            }
        }
        session.children.iter().for_each(|child| self.session(child));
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
                    result.files.iter().for_each(|file| self.file(file));
                }
            }
        }
    }
}
