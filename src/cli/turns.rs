//! A range of turns, as it is typed.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::str::FromStr;

use chatport::passes::History;
use chatport::{Error, Result};

use super::terminal::counted;

/// `A..B`, counted from 1, with both ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Turns {
    first: Option<NonZeroUsize>,
    last: Option<NonZeroUsize>,
}

impl FromStr for Turns {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        const FORMS: &str = "write 3..5, 3.., ..5 or 3; turns count from 1";
        let (first, last) = typed.split_once("..").unwrap_or((typed, typed));
        let end = |end: &str| match end.trim() {
            "" if typed.contains("..") => Ok(None),
            number => number.parse().map(Some).map_err(|_| FORMS),
        };
        match (end(first)?, end(last)?) {
            (Some(first), Some(last)) if first > last => Err("it ends before it begins"),
            (first, last) => Ok(Self { first, last }),
        }
    }
}

impl Turns {
    /// The positions of these turns among so many.
    pub fn among(self, turns: usize) -> Result<Range<usize>> {
        let start = self.first.map_or(0, |first| first.get() - 1);
        if start >= turns.max(1) {
            let reason = format!(
                "there is no turn {}: the session has {}",
                start + 1,
                counted(turns, "turn")
            );
            return Err(Error::refused(reason, "choose earlier ones with --turns"));
        }
        Ok(start..self.last.map_or(turns, |last| last.get().min(turns)))
    }

    /// The same history, cut to these turns.
    pub fn limit(self, history: History) -> History {
        History {
            from_turn: self
                .first
                .map(|first| first.get() - 1)
                .or(history.from_turn),
            to_turn: self.last.map(NonZeroUsize::get),
            ..history
        }
    }
}
