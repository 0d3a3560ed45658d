//! A secret that was known by its place, where it stands again with nothing around it.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use percent_encoding::percent_decode_str;

use super::escaped::is_inside_word;
use super::{find, values};

/// A longer value is a key or a certificate, which is found by itself.
const LONGEST: usize = 2048;

pub(super) struct Repeats(AhoCorasick);

impl Repeats {
    /// `None` if there is nothing to look for. A plain word is left alone, since elsewhere it is only a word.
    pub fn of(secrets: &[String]) -> Option<Self> {
        let decoded = secrets
            .iter()
            .map(|secret| percent_decode_str(secret).decode_utf8_lossy());
        let spellings: BTreeSet<_> = secrets
            .iter()
            .map(|secret| secret.as_str().into())
            .chain(decoded)
            .collect();
        let is_wanted = |value: &str| {
            let is_escaped = value.contains(|c: char| c == '\\' || c == '"' || c.is_control());
            let names_itself = || find::secrets(value).first() == Some(&(0..value.len()));
            value.len() <= LONGEST
                && !is_escaped
                && values::is_distinctive(value)
                && !names_itself()
        };
        let wanted: Vec<&str> = spellings
            .iter()
            .map(|value| &**value)
            .filter(|value| is_wanted(value))
            .collect();
        if wanted.is_empty() {
            return None;
        }
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(wanted)
            .ok()
            .map(Self)
    }

    /// Where they stand as whole words, or joined to a flag as in `-p…`.
    pub fn find(&self, escaped: &str) -> Vec<Range<usize>> {
        let is_whole = |range: &Range<usize>| {
            let before = &escaped[..range.start];
            let follows_flag =
                matches!(before.as_bytes(), [.., b'-', letter] if letter.is_ascii_alphabetic());
            (follows_flag || !is_inside_word(before))
                && !escaped[range.end..].starts_with(|c: char| c.is_ascii_alphanumeric())
        };
        self.0
            .find_iter(escaped)
            .map(|found| found.range())
            .filter(is_whole)
            .collect()
    }
}
