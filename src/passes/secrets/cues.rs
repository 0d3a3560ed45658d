//! Searches for many short words at once.
//!
//! Every byte of a port goes through here, and `aho-corasick` is several times slower once it has more words than its
//! SIMD search can tell apart. So only the three bytes at every other position are looked up in a hash table: of any
//! four bytes of a word, either the first three or the last three start at such a position.

use std::ops::Range;

use super::looks;

/// The size of a hash. With fewer bits, too many common words collide with a cue.
const BITS: u32 = 17;
/// How many bytes the loop takes at a time.
const BLOCK: usize = 8;

/// A block, and the bytes into which its last sample reaches.
type Block = [u8; BLOCK + 2];

pub(super) struct Cues<T> {
    words: Vec<(&'static str, T)>,
    /// For each hash, the first of its samples. They count from 1, and 0 is none.
    slots: Box<[u16; 1 << BITS]>,
    samples: Vec<Sample>,
}

/// Three bytes in or around a word.
struct Sample {
    word: usize,
    /// How far they start behind the word's start.
    offset: isize,
    /// The next sample of the same hash.
    next: u16,
}

/// Of the first three bytes: the factor's low byte is zero, so the fourth is shifted out.
fn hash(bytes: [u8; 4]) -> usize {
    (u32::from_le_bytes(bytes).wrapping_mul(0x9E37_7900) >> (32 - BITS)) as usize
}

fn slots_of(table: &[u16; 1 << BITS], block: &Block) -> [u16; BLOCK / 2] {
    let slot = |at: usize| table[hash([block[at], block[at + 1], block[at + 2], block[at + 3]])];
    [slot(0), slot(2), slot(4), slot(6)]
}

/// How much the bytes are like common text, in which they would often be found for nothing.
fn commonness(bytes: &[u8]) -> usize {
    let is_common = |pair: &&[u8]| {
        pair[0] == pair[1] || pair.contains(&b' ') || looks::is_common(pair[0], pair[1])
    };
    2 * bytes.windows(2).filter(is_common).count()
        + bytes
            .iter()
            .filter(|byte| byte.is_ascii_lowercase())
            .count()
}

impl<T> Cues<T> {
    /// Each word has at least three bytes.
    pub fn new(words: Vec<(&'static str, T)>) -> Self {
        let slots = vec![0; 1 << BITS]
            .try_into()
            .expect("the length is the array's");
        let mut cues = Self {
            words,
            slots,
            samples: Vec::new(),
        };
        for index in 0..cues.words.len() {
            let word = cues.words[index].0.as_bytes();
            let start = (0..word.len() - 3)
                .min_by_key(|&at| commonness(&word[at..at + 4]))
                .unwrap_or_default();
            let [a, b, c] = [0, 1, 2].map(|at| word[start + at]);
            let offset = start.cast_signed();
            cues.add([a, b, c], index, offset);
            if let Some(&d) = word.get(start + 3) {
                cues.add([b, c, d], index, offset + 1);
                continue;
            }
            // The fourth byte is a neighbour: any of ASCII, or the first of a Chinese or Japanese character.
            for any in (b' '..=b'~').chain(0xE3..=0xEF) {
                if commonness(&[a, b]) < commonness(&[b, c]) {
                    cues.add([any, a, b], index, -1);
                } else {
                    cues.add([b, c, any], index, 1);
                }
            }
        }
        cues
    }

    fn add(&mut self, [a, b, c]: [u8; 3], word: usize, offset: isize) {
        let slot = &mut self.slots[hash([a, b, c, 0])];
        self.samples.push(Sample {
            word,
            offset,
            next: *slot,
        });
        *slot = self.samples.len().try_into().expect("the words are few");
    }

    /// Visits each word in the text, roughly in order. One of three bytes may be missed at the very end.
    pub fn find(&self, text: &[u8], mut visit: impl FnMut(Range<usize>, &T)) {
        let table = &*self.slots;
        let mut rest = text;
        while let Some(block) = rest.first_chunk() {
            let [a, b, c, d] = slots_of(table, block);
            if a | b | c | d != 0 {
                self.confirm(text, text.len() - rest.len(), block, &mut visit);
            }
            rest = &rest[BLOCK..];
        }
        let mut last = [0; BLOCK + 2];
        last[..rest.len()].copy_from_slice(rest);
        self.confirm(text, text.len() - rest.len(), &last, &mut visit);
    }

    /// How many bytes, in whole blocks, hold no sample. Most of the time is spent here.
    /// `block` starts at `at`. This is kept out of the loop, whose registers it would take.
    #[inline(never)]
    fn confirm(
        &self,
        text: &[u8],
        at: usize,
        block: &Block,
        visit: &mut impl FnMut(Range<usize>, &T),
    ) {
        for (pair, mut slot) in slots_of(&self.slots, block).into_iter().enumerate() {
            while slot != 0 {
                let sample = &self.samples[usize::from(slot) - 1];
                let (word, meaning) = &self.words[sample.word];
                if let Some(start) = (at + 2 * pair).checked_add_signed(-sample.offset)
                    && text.get(start) == word.as_bytes().first()
                    && text[start..].starts_with(word.as_bytes())
                {
                    visit(start..start + word.len(), meaning);
                }
                slot = sample.next;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_at_every_position() {
        let words = ["key", "://", "PASS", "-----BEGIN ", "密码"];
        let cues = Cues::new(words.map(|word| (word, word)).into());
        for word in words {
            for (before, after) in
                (0..2 * BLOCK).flat_map(|before| (1..2 * BLOCK).map(move |after| (before, after)))
            {
                let text = "a".repeat(before) + word + &"=".repeat(after);
                let mut found = Vec::new();
                cues.find(text.as_bytes(), |range, meaning| {
                    found.push((range, *meaning))
                });
                assert_eq!(found, [(before..before + word.len(), word)]);
            }
        }
    }
}
