//! Sizes in tokens, estimated without a tokenizer.

use super::{Block, Message, Text};

/// Bytes rather than characters, so that scripts that take a token a character are not underrated threefold.
pub const BYTES_PER_TOKEN: usize = 4;

/// What some messages send to a model that is not given their reasoning.
#[derive(Clone, Copy, Default)]
pub struct Size {
    bytes: usize,
    pub images: usize,
}

impl Size {
    /// The tokens of the texts, calls and results. Each provider has its own price for an image.
    pub fn tokens(self) -> usize {
        self.bytes / BYTES_PER_TOKEN
    }
}

impl std::ops::Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            images: self.images + other.images,
        }
    }
}

impl<'a> FromIterator<&'a Message> for Size {
    fn from_iter<I: IntoIterator<Item = &'a Message>>(messages: I) -> Self {
        let mut size = Self::default();
        for message in messages {
            match message {
                Message::Input(input) => {
                    size.bytes += input.texts().map(Text::len).sum::<usize>();
                    size.images += input.files().count();
                }
                Message::Step(step) => {
                    let sent = step
                        .blocks
                        .iter()
                        .filter(|block| !matches!(block, Block::Reasoning(_)));
                    size.bytes += sent.map(bytes_in).sum::<usize>();
                    size.images += step
                        .calls()
                        .map(|call| call.answer().files.len())
                        .sum::<usize>();
                }
                Message::Compaction(compaction) => size.bytes += compaction.text().len(),
            }
        }
        size
    }
}

/// The bytes of a block's text, or of its arguments and result.
pub fn bytes_in(block: &Block) -> usize {
    match block {
        Block::Text(text) | Block::Reasoning(text) => text.len(),
        Block::Call(call) => call.args.as_str().len() + call.answer().text.len(),
    }
}
