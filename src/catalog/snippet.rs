//! Where a match is, and the text around it.

use std::ops::Range;

use serde::Serialize;

/// Where in a conversation a match is, from the most telling to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// In what the user wrote.
    Prompt,
    /// In what the model, or a subagent, answered.
    Answer,
    /// In a call's arguments.
    Call,
    /// In a tool's output.
    Result,
}

/// A match with the text around it, on one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Snippet {
    /// Where it is.
    pub place: Place,
    /// Its turn, counted from 1. A subagent's words are in the turn that started it.
    pub turn: usize,
    /// What precedes it.
    pub before: String,
    /// The match.
    pub matched: String,
    /// What follows it.
    pub after: String,
}

impl Snippet {
    /// It reaches to the ends of words, so that redaction can still recognise a secret in it.
    pub(super) fn around(place: Place, turn: usize, text: &str, found: Range<usize>) -> Self {
        const CONTEXT: usize = 60;
        const LONGEST_WORD: usize = 200;
        let ends_word = |c: char| !c.is_ascii_graphic();
        let end = text.floor_char_boundary(found.end.min(found.start + LONGEST_WORD));
        let from = text.floor_char_boundary(found.start.saturating_sub(CONTEXT));
        let to = text.floor_char_boundary(end + CONTEXT);
        let from = from
            - text[..from]
                .chars()
                .rev()
                .take(LONGEST_WORD)
                .take_while(|&c| !ends_word(c))
                .count();
        let to = to
            + text[to..]
                .chars()
                .take(LONGEST_WORD)
                .take_while(|&c| !ends_word(c))
                .count();
        let line = |range: Range<usize>| {
            let mut line: Vec<char> = text[range]
                .chars()
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect();
            line.dedup_by(|next, previous| *next == ' ' && *previous == ' ');
            line.into_iter().collect::<String>()
        };
        let mark = |is_cut| if is_cut { "…" } else { "" };
        Self {
            place,
            turn,
            before: mark(from > 0).to_owned() + &line(from..found.start),
            matched: line(found.start..end),
            after: line(end..to) + mark(to < text.len()),
        }
    }
}
