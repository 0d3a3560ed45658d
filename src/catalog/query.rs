//! What a search looks for.

use std::ops::Range;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::literal::Extractor;

use super::grams::{Grams, Needle};
use super::passages::passages;
use super::{Snippet, Source};
use crate::client::Entry;
use crate::storage::prefilter::Prefilter;
use crate::ucf::Session;
use crate::{Error, Result};

/// What to look for: texts that a session must all hold. The case of each is ignored unless it has capitals.
#[derive(Clone)]
pub struct Query(Vec<Arc<Term>>);

struct Term {
    pattern: Regex,
    prefilter: Option<Prefilter>,
    /// Every match holds one of these.
    needles: Option<Vec<Needle>>,
}

impl Term {
    fn may_match(&self, escaped: &[u8]) -> bool {
        self.prefilter
            .as_ref()
            .is_none_or(|prefilter| prefilter.may_match(escaped))
    }
}

impl Query {
    /// This very text.
    pub fn text(text: &str) -> Result<Self> {
        Self::new(
            &regex::escape(text),
            text.contains(char::is_uppercase),
            Some(vec![text]),
        )
    }

    /// A regular expression, in which `^` and `$` go by lines.
    pub fn regex(pattern: &str) -> Result<Self> {
        // The capital in `\S` is no letter to look for.
        let mut pairs = [' ']
            .into_iter()
            .chain(pattern.chars())
            .zip(pattern.chars());
        let has_capitals =
            pairs.any(|(before, character)| character.is_uppercase() && before != '\\');
        let openings = regex_syntax::parse(pattern)
            .ok()
            .map(|parsed| Extractor::new().extract(&parsed));
        let openings = openings
            .as_ref()
            .and_then(|openings| openings.literals())
            .map(|literals| {
                let chunks = literals
                    .iter()
                    .map(|literal| literal.as_bytes().utf8_chunks().next());
                chunks
                    .map(|chunk| chunk.map_or("", |chunk| chunk.valid()))
                    .collect()
            });
        Self::new(pattern, has_capitals, openings)
    }

    /// All of these, each anywhere in a session.
    pub fn all(queries: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let queries: Vec<Self> = queries.into_iter().collect::<Result<_>>()?;
        if queries.is_empty() {
            return Err(nothing_to_look_for());
        }
        Ok(Self(
            queries.into_iter().flat_map(|query| query.0).collect(),
        ))
    }

    /// `openings` are texts of which every match starts with one.
    fn new(pattern: &str, has_capitals: bool, openings: Option<Vec<&str>>) -> Result<Self> {
        if pattern.is_empty() {
            return Err(nothing_to_look_for());
        }
        let built = RegexBuilder::new(pattern)
            .case_insensitive(!has_capitals)
            .multi_line(true)
            .crlf(true)
            .build();
        Ok(Self(vec![Arc::new(Term {
            pattern: built.map_err(|error| Error::Usage(error.to_string()))?,
            needles: openings
                .as_ref()
                .map(|texts| texts.iter().copied().map(Needle::of).collect()),
            prefilter: openings.and_then(Prefilter::new),
        })]))
    }

    /// What is left to find once `text`, such as a title, has been looked through. `None` if it holds everything.
    pub fn beyond(&self, text: &str) -> Option<Self> {
        let missing = self.0.iter().filter(|term| !term.pattern.is_match(text));
        Some(Self(missing.cloned().collect())).filter(|rest| !rest.0.is_empty())
    }

    /// Where any of its parts is in a text, in the order of their starts. They may overlap.
    pub fn ranges_in(&self, text: &str) -> Vec<Range<usize>> {
        let found = self.0.iter().flat_map(|term| term.pattern.find_iter(text));
        let mut ranges = Vec::from_iter(found.map(|found| found.range()));
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    /// The best match in a session and its children, if they hold every part. That is the first text with the most
    /// parts, in the most telling place.
    pub fn best_in(&self, session: &Session) -> Option<Snippet> {
        let mut passages = passages(session);
        passages.sort_by_key(|passage| passage.place);
        let mut is_found = vec![false; self.0.len()];
        let (mut best, mut most) = (None, 0);
        for passage in passages {
            if !self.0.iter().any(|term| term.may_match(passage.escaped())) {
                continue;
            }
            for text in passage.texts() {
                let matches = self
                    .0
                    .iter()
                    .zip(&mut is_found)
                    .filter_map(|(term, is_found)| {
                        let range = term.pattern.find(&text)?.range();
                        *is_found = true;
                        Some(range)
                    });
                let ranges = Vec::from_iter(matches);
                if ranges.len() > most {
                    most = ranges.len();
                    let first = ranges.into_iter().min_by_key(|range| range.start)?;
                    best = Some(Snippet::around(passage.place, passage.turn, &text, first));
                }
                if most == self.0.len() {
                    return best;
                }
            }
        }
        best.filter(|_| !is_found.contains(&false))
    }

    pub(super) fn passes_grams(&self, grams: &Grams) -> bool {
        let mut needed = self.0.iter().filter_map(|term| term.needles.as_ref());
        needed.all(|needles| needles.iter().any(|needle| grams.may_hold(needle)))
    }

    /// Whether a session's raw bytes may hold every part.
    pub(super) fn passes_bytes(&self, source: &Source, entry: &Entry) -> Result<bool> {
        for prefilter in self.0.iter().filter_map(|term| term.prefilter.as_ref()) {
            if !source.store.may_match(entry, prefilter)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn nothing_to_look_for() -> Error {
    Error::Usage("there is no text to look for".into())
}
