//! Finds sessions by what was said or run in them.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::literal::Extractor;
use serde::Serialize;

use super::{Filter, Listing, Source};
use crate::client::Entry;
use crate::storage::prefilter::Prefilter;
use crate::ucf::{Author, Block, Message, Notes, Session, Text};
use crate::{Error, Result};

/// What to look for. Case is ignored unless the text has capitals.
pub struct Query {
    pattern: Regex,
    prefilter: Option<Prefilter>,
}

impl Query {
    /// This very text.
    pub fn text(text: &str) -> Result<Self> {
        Self::new(
            &regex::escape(text),
            text.contains(char::is_uppercase),
            Prefilter::new([text]),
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
        let prefilter = openings
            .as_ref()
            .and_then(|openings| openings.literals())
            .and_then(|literals| {
                Prefilter::new(literals.iter().map(|literal| {
                    literal
                        .as_bytes()
                        .utf8_chunks()
                        .next()
                        .map_or("", |c| c.valid())
                }))
            });
        Self::new(pattern, has_capitals, prefilter)
    }

    fn new(pattern: &str, has_capitals: bool, prefilter: Option<Prefilter>) -> Result<Self> {
        if pattern.is_empty() {
            return Err(Error::Usage("there is no text to look for".into()));
        }
        let built = RegexBuilder::new(pattern)
            .case_insensitive(!has_capitals)
            .multi_line(true)
            .crlf(true)
            .build();
        Ok(Self {
            pattern: built.map_err(|error| Error::Usage(error.to_string()))?,
            prefilter,
        })
    }

    /// The first match in a session or its children; one in what was said, if there is any.
    pub fn best_in(&self, session: &Session) -> Option<Snippet> {
        let mut texts = Vec::new();
        gather(session, &mut texts);
        texts.sort_by_key(|(place, _)| *place);
        let mut candidates = texts.iter().filter(|(_, text)| {
            self.prefilter
                .as_ref()
                .is_none_or(|s| s.may_match(text.escaped().as_bytes()))
        });
        candidates.find_map(|(place, text)| {
            let text = text.decode();
            Some(Snippet::around(
                *place,
                &text,
                self.pattern.find(&text)?.range(),
            ))
        })
    }
}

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
    /// What precedes it.
    pub before: String,
    /// The match.
    pub matched: String,
    /// What follows it.
    pub after: String,
}

impl Snippet {
    /// It reaches to the ends of words, so that redaction can still recognise a secret in it.
    fn around(place: Place, text: &str, found: Range<usize>) -> Self {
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
            before: mark(from > 0).to_owned() + &line(from..found.start),
            matched: line(found.start..end),
            after: line(end..to) + mark(to < text.len()),
        }
    }
}

fn gather<'a>(session: &'a Session, texts: &mut Vec<(Place, Cow<'a, Text>)>) {
    for message in &session.messages {
        match message {
            Message::Input(input) => {
                let place = match input.author {
                    Author::Human => Place::Prompt,
                    Author::Subagent => Place::Answer,
                    Author::Harness => continue,
                };
                texts.extend(input.texts().map(|text| (place, Cow::Borrowed(text))));
            }
            Message::Step(step) => {
                for block in &step.blocks {
                    match block {
                        Block::Text(text) => texts.push((Place::Answer, Cow::Borrowed(text))),
                        Block::Reasoning(_) => {}
                        Block::Call(call) => {
                            texts.extend(
                                call.args
                                    .strings()
                                    .map(|text| (Place::Call, Cow::Owned(text))),
                            );
                            texts.extend(
                                call.result
                                    .iter()
                                    .map(|result| (Place::Result, Cow::Borrowed(&result.text))),
                            );
                        }
                    }
                }
            }
            Message::Compaction(_) => {}
        }
    }
    for child in &session.children {
        gather(child, texts);
    }
}

/// The sessions that match, newest first, and what could not be searched.
pub struct Found<'a> {
    /// Each session, with its best match.
    pub hits: Vec<(Listing<'a>, Snippet)>,
    /// Stores and sessions that could not be read.
    pub problems: Vec<(&'a Source, Error)>,
}

/// Looks through the prompts, answers, calls and results of every session in `sources` that `filter` takes.
pub fn search<'a>(sources: &'a [Source], filter: &Filter, query: &Query) -> Found<'a> {
    let (entries, mut problems) = super::entries(sources);
    let hit = |source: &'a Source, entry: &Entry| -> Result<Option<(Listing<'a>, Snippet)>> {
        if !query.prefilter.as_ref().map_or(Ok(true), |prefilter| {
            source.store.may_match(entry, prefilter)
        })? {
            return Ok(None);
        }
        let Some(listing) =
            Listing::of(source, entry)?.filter(|listing| filter.takes_summary(&listing.summary))
        else {
            return Ok(None);
        };
        Ok(query
            .best_in(&source.store.read(entry, &mut Notes::default())?)
            .map(|snippet| (listing, snippet)))
    };
    let read: Vec<_> = entries
        .par_iter()
        .with_max_len(4)
        .map(|(source, entry)| (*source, hit(source, entry)))
        .collect();
    let mut hits = Vec::new();
    for (source, result) in read {
        match result {
            Ok(found) => hits.extend(found),
            Err(error) => problems.push((source, error)),
        }
    }
    hits.sort_by(|(a, _), (b, _)| a.newest_first(b));
    super::listing::join(&mut Vec::from_iter(
        hits.iter_mut().map(|(listing, _)| listing),
    ));
    Found { hits, problems }
}
