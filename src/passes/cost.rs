//! What messages cost in a request, estimated without a tokenizer.

use std::iter::Sum;
use std::ops::{Add, RangeInclusive};

use super::calls::MAX_RESULT_BYTES;
use crate::ucf::tokens::BYTES_PER_TOKEN;
use crate::ucf::{Block, File, Message, Part, Session};

const TOKENS_PER_ITEM: usize = 8;
/// Anthropic charges by area, up to a size to which it scales an image down. No other provider charges more.
const PIXELS_PER_TOKEN: usize = 750;
const IMAGE_TOKENS: RangeInclusive<usize> = 1600..=3200;

/// The size of what the model sees now, in tokens.
pub fn live_tokens(session: &Session) -> usize {
    live(session).tokens
}

pub(super) fn live(session: &Session) -> Cost {
    session
        .context()
        .into_iter()
        .filter_map(|position| session.messages.get(position))
        .map(Cost::of)
        .sum()
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub tokens: usize,
    items: usize,
    images: usize,
    large_images: usize,
    image_bytes: usize,
}

impl Cost {
    pub fn of(message: &Message) -> Self {
        match message {
            Message::Compaction(compaction) => Self::text(compaction.text().len()),
            Message::Input(input) => (input.parts.iter())
                .map(|part| match part {
                    Part::Text(text) => Self::text(text.len()),
                    Part::File(file) => Self::file(file),
                })
                .sum(),
            Message::Step(step) => step.blocks.iter().map(Self::block).sum(),
        }
    }

    fn block(block: &Block) -> Self {
        match block {
            Block::Text(text) | Block::Reasoning(text) => Self::text(text.len()),
            Block::Call(call) => {
                let output = call
                    .result
                    .as_ref()
                    .map_or(0, |result| result.text.len().min(MAX_RESULT_BYTES));
                let files = call
                    .result
                    .iter()
                    .flat_map(|result| &result.files)
                    .map(Self::file)
                    .sum();
                // With room for the id, and for the target's frame around the output.
                Self::text(call.name.len() + call.args.as_str().len() + 64)
                    + Self::text(output + 32)
                    + files
            }
        }
    }

    fn text(bytes: usize) -> Self {
        Self {
            tokens: bytes.div_ceil(BYTES_PER_TOKEN) + TOKENS_PER_ITEM,
            items: 1,
            ..Self::default()
        }
    }

    fn file(file: &File) -> Self {
        let Some(data) = &file.data else {
            return Self::text(file.content.as_ref().map_or(0, |text| text.len()));
        };
        let large = file
            .pixels
            .is_some_and(|(width, height)| width.max(height) > 2000);
        let area = file.pixels.map_or(0, |(width, height)| {
            (width as usize).saturating_mul(height as usize)
        });
        Self {
            tokens: (area / PIXELS_PER_TOKEN).clamp(*IMAGE_TOKENS.start(), *IMAGE_TOKENS.end()),
            items: 1,
            images: 1,
            large_images: large.into(),
            image_bytes: data.len(),
        }
    }

    /// Whether it stays within `tokens` and `items`, and leaves room under Anthropic's limits on a request's images:
    /// 100, or 20 once one is over 2,000 pixels, and 32 MB in all.
    pub fn fits(self, tokens: usize, items: usize) -> bool {
        let max_images = if self.large_images > 0 { 16 } else { 80 };
        self.tokens <= tokens
            && self.items <= items
            && self.images <= max_images
            && self.image_bytes <= 24_000_000
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens + other.tokens,
            items: self.items + other.items,
            images: self.images + other.images,
            large_images: self.large_images + other.large_images,
            image_bytes: self.image_bytes + other.image_bytes,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}
