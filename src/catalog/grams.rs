//! A Bloom filter of every four bytes in a row within a session's words, in any letter case.
//!
//! It rules a session out for any part of a word, where an index of whole words could not, and holds none of the text.
//! SQLite's trigram index does the same, but most long sessions have all the trigrams of any word.

/// The most of a filter's bits that are set, which lets one absent gram in about thirty through.
const MAX_PERCENT_SET: usize = 36;
const MAX_BLOCKS: usize = 1 << 18;

/// The grams of some texts.
pub struct Grams(Vec<u8>);

/// The grams that a session must have if it holds a text.
pub struct Needle(Vec<u32>);

impl Needle {
    pub fn of(text: &str) -> Self {
        let mut grams = Vec::new();
        each_gram(text, |gram| grams.push(gram));
        Self(grams)
    }
}

impl Grams {
    /// `bytes` is about the size of the texts together.
    pub fn of(texts: impl Iterator<Item = impl AsRef<str>>, bytes: usize) -> Self {
        let mut blocks = vec![0u64; (bytes / 8).next_power_of_two().min(MAX_BLOCKS)];
        let mask = blocks.len() - 1;
        for text in texts {
            each_gram(text.as_ref(), |gram| {
                let (block, bits) = place(gram);
                blocks[block & mask] |= bits;
            });
        }
        // Text repeats itself, so most of the room was not needed. A filter that is folded in half is still right.
        while blocks.len() > 1 {
            let (low, high) = blocks.split_at(blocks.len() / 2);
            let folded = Vec::from_iter(low.iter().zip(high).map(|(low, high)| low | high));
            let set: usize = folded.iter().map(|block| block.count_ones() as usize).sum();
            if set * 100 > folded.len() * 64 * MAX_PERCENT_SET {
                break;
            }
            blocks = folded;
        }
        Self(blocks.into_iter().flat_map(u64::to_le_bytes).collect())
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        (bytes.len() >= 8 && bytes.len().is_power_of_two()).then_some(Self(bytes))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    pub fn may_hold(&self, needle: &Needle) -> bool {
        let (blocks, _) = self.0.as_chunks::<8>();
        needle.0.iter().all(|&gram| {
            let (block, bits) = place(gram);
            u64::from_le_bytes(blocks[block & (blocks.len() - 1)]) & bits == bits
        })
    }
}

/// A gram's block, and its three bits there.
fn place(gram: u32) -> (usize, u64) {
    let hash = u64::from(gram).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let bit = |shift: u32| 1 << (hash >> shift & 63);
    ((hash >> 46) as usize, bit(40) | bit(34) | bit(28))
}

fn each_gram(text: &str, mut visit: impl FnMut(u32)) {
    // The last four bytes of the word so far. No byte of a word is 0.
    let mut window = 0u32;
    let mut push = |byte: u8| {
        let is_of_word = !byte.is_ascii() || byte.is_ascii_alphanumeric();
        window = if is_of_word {
            window << 8 | u32::from(byte.to_ascii_lowercase())
        } else {
            0
        };
        if window >> 24 != 0 {
            visit(window);
        }
    };
    for character in text.chars() {
        if character.is_ascii() {
            push(character as u8);
        } else {
            for folded in fold(character) {
                folded.encode_utf8(&mut [0; 4]).bytes().for_each(&mut push);
            }
        }
    }
}

/// The same characters for all that a pattern which ignores case takes as one, such as `Σ`, `σ` and `ς`.
fn fold(character: char) -> impl Iterator<Item = char> {
    character
        .to_lowercase()
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

    use super::*;

    #[test]
    fn characters_that_a_pattern_takes_as_one_fold_alike() {
        for character in '\0'..='\u{1FFFF}' {
            let mut class = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
            class.case_fold_simple();
            for other in class.iter().flat_map(|range| range.start()..=range.end()) {
                assert!(fold(character).eq(fold(other)), "{character} {other}");
            }
        }
    }

    #[test]
    fn few_absent_words_pass() {
        let words = |range: std::ops::Range<u32>| {
            range.map(|n| hex::encode(&blake3::hash(&n.to_le_bytes()).as_bytes()[..3]))
        };
        let grams = Grams::of(words(0..2000), 1 << 20);
        let passed = words(2000..3000).filter(|word| grams.may_hold(&Needle::of(word)));
        assert!(passed.count() < 10);
        assert!(grams.into_bytes().len() <= 16 << 10);
    }

    proptest! {
        #[test]
        fn every_part_of_a_text_passes_in_any_case(text in "[a-cA-C ßſΣσς价_\n]{0,60}", start in 0..60usize, length in 0..20usize) {
            let part: String = text.chars().skip(start).take(length).collect();
            let grams = Grams::of([&text].into_iter(), text.len());
            prop_assert!(grams.may_hold(&Needle::of(&part)) && grams.may_hold(&Needle::of(&part.to_uppercase())));
        }
    }
}
