//! Terminal colours, which `grep` and `jq` put between a name and its value, and even inside them.

use std::ops::Range;

/// How a colour code starts, once escaped.
pub(super) const OPENING: &str = "\\u001b[";

/// An escaped text without its colour codes.
pub(super) struct Plain {
    pub text: String,
    /// For each code: where it was in `text`, and how many bytes are gone up to its end.
    gaps: Vec<(usize, usize)>,
}

impl Plain {
    pub fn of(escaped: &str) -> Self {
        let mut plain = Self {
            text: String::with_capacity(escaped.len()),
            gaps: Vec::new(),
        };
        let mut done = 0;
        for at in memchr::memmem::find_iter(escaped.as_bytes(), OPENING) {
            let code = &escaped[at + OPENING.len()..];
            let Some(rest) = code
                .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
                .strip_prefix(['m', 'K'])
            else {
                continue;
            };
            // Each level of JSON doubles the escape's backslashes. Any others are the text's own.
            let backslashes = escaped[..=at]
                .bytes()
                .rev()
                .take_while(|&byte| byte == b'\\')
                .count();
            plain
                .text
                .push_str(&escaped[done..at + 1 - (1 << backslashes.trailing_zeros())]);
            done = escaped.len() - rest.len();
            plain.gaps.push((plain.text.len(), done - plain.text.len()));
        }
        plain.text.push_str(&escaped[done..]);
        plain
    }

    /// Where a range of the plain text was, without the codes at its ends.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let original = |position: usize| {
            let before = &self.gaps[..self.gaps.partition_point(|&(at, _)| at <= position)];
            position + before.last().map_or(0, |&(_, gone)| gone)
        };
        original(range.start)..original(range.end - 1) + 1
    }
}
