//! DSH's estimate of a message's tokens, which a compaction must state for what it covers.

use crate::clients::dsh::data::Block;
use crate::ucf::Raw;

const CHARACTERS_PER_TOKEN: usize = 4;
const OVERHEAD: usize = 4;

/// The price of a message with this content. It errs low: 0.1.2 cannot open a log that claims to free too much.
pub fn of(content: &[Block]) -> usize {
    let block = |block: &Block| match &block.content {
        Some(wrapped) => of(wrapped),
        None => {
            let name = block.name.as_deref().map_or(0, |name| name.chars().count());
            let text = block.text.or(block.arguments).map_or(0, characters);
            OVERHEAD + name.div_ceil(CHARACTERS_PER_TOKEN) + text.div_ceil(CHARACTERS_PER_TOKEN)
        }
    };
    OVERHEAD + content.iter().map(block).sum::<usize>()
}

/// At most the UTF-16 length of a string, found without decoding it.
fn characters(literal: &Raw) -> usize {
    let literal = literal.get();
    let escapes = memchr::memchr_iter(b'\\', literal.as_bytes()).count();
    let hex_digits = 4 * memchr::memmem::find_iter(literal.as_bytes(), b"\\u").count();
    literal
        .chars()
        .count()
        .saturating_sub(2 + escapes + hex_digits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ucf::Text;

    #[test]
    fn a_price_is_never_above_dshs_own() {
        assert_eq!(
            of(&[Block::of_text(&"价格\n\"ok\"\u{1b}".into())]),
            4 + 4 + 2
        );
        for text in ["", "🙂🙂🙂", r"C:\users\\", "\u{0}\u{1}\t", "é"] {
            assert!(
                characters(Text::from(text).raw()) <= text.encode_utf16().count(),
                "{text}"
            );
        }
    }
}
