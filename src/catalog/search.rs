//! Finds sessions by what was said or run in them.
//!
//! A session is parsed only if neither the cache nor its raw bytes rule it out, and only until enough have matched.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::grams::Grams;
use super::listing::{join, summarized};
use super::passages::passages;
use super::{Cache, Filter, Links, Listing, Query, Snippet, Source, groups, links_for};
use crate::ucf::{Notes, Session, Timestamp};
use crate::{Error, Result};

/// Which of the sessions that match a search returns. The default is all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    /// Only the newest so many.
    pub limit: Option<usize>,
    /// Each conversation once, by the furthest of its sessions that match.
    pub once: bool,
}

/// The sessions that match, newest first, and what could not be searched.
pub struct Found<'a> {
    /// Each session, with its best match.
    pub hits: Vec<(Listing<'a>, Snippet)>,
    /// Whether the search ended at its limit, with sessions left that match or were not looked at.
    pub is_cut: bool,
    /// Stores and sessions that could not be read.
    pub problems: Vec<(&'a Source, Error)>,
}

/// Looks through the prompts, answers, calls and results of every session in `sources` that `filter` takes.
pub fn search<'a>(sources: &'a [Source], filter: &Filter, query: &Query) -> Found<'a> {
    Cache::default().search(sources, filter, query, Wanted::default())
}

impl Cache {
    /// As [`search`], but quicker from run to run, and only as far as is wanted.
    pub fn search<'a>(
        &self,
        sources: &'a [Source],
        filter: &Filter,
        query: &Query,
        wanted: Wanted,
    ) -> Found<'a> {
        let may_match =
            |source: &Source, entry: &_| query.passes_bytes(source, entry).unwrap_or(true);
        let (catalog, links) = rayon::join(
            || summarized(sources, filter, self, may_match),
            || links_for(sources),
        );
        let (listings, mut problems) = (catalog.listings, catalog.problems);
        let searcher = Searcher::new(self, listings.len());
        let limit = wanted.limit.unwrap_or(usize::MAX);
        let mut queue = Queue::new(&listings, &links);
        let mut hits = Vec::new();
        let mut certain = 0;
        while certain < limit && !queue.is_empty() {
            // As few as could be enough, and more at a time the rarer matches turn out to be.
            let batch = queue.take((limit - certain).max(queue.next / (2 * hits.len() + 2)));
            let look = |&position: &usize| (position, searcher.best_in(&listings[position], query));
            let mut found = Vec::new();
            for (position, result) in batch
                .par_iter()
                .with_max_len(4)
                .map(look)
                .collect::<Vec<_>>()
            {
                let listing = &listings[position];
                match result {
                    Ok(best) => {
                        found.extend(best.map(|snippet| (position, listing.clone(), snippet)))
                    }
                    Err(error) => problems.push((listing.source, error)),
                }
            }
            join(
                &mut Vec::from_iter(found.iter_mut().map(|(_, listing, _)| listing)),
                &links,
                self,
            );
            found
                .retain(|(_, listing, _)| !wanted.once || listing.standing.superseded_by.is_none());
            hits.append(&mut found);
            certain = hits
                .iter()
                .filter(|(position, ..)| *position < queue.next)
                .count();
        }
        hits.sort_by_key(|(position, ..)| *position);
        Found {
            is_cut: hits.len() > limit || !queue.is_empty(),
            hits: hits
                .into_iter()
                .take(limit)
                .map(|(_, listing, snippet)| (listing, snippet))
                .collect(),
            problems,
        }
    }
}

/// Hands out positions from the newest on. Each brings the rest of its conversation, on which its standing depends.
struct Queue {
    /// All before this have been handed out.
    next: usize,
    is_taken: Vec<bool>,
    /// The positions of each conversation, by the first of them.
    conversations: HashMap<usize, Vec<usize>>,
}

impl Queue {
    fn new(listings: &[Listing], links: &Links) -> Self {
        let sessions = listings
            .iter()
            .map(|listing| (listing.origin(), listing.summary.kin.as_deref()));
        let groups = groups(&Vec::from_iter(sessions), links);
        Self {
            next: 0,
            is_taken: vec![false; listings.len()],
            conversations: groups.into_iter().map(|group| (group[0], group)).collect(),
        }
    }

    fn is_empty(&self) -> bool {
        !self.is_taken[self.next..].contains(&false)
    }

    fn take(&mut self, count: usize) -> Vec<usize> {
        let end = self.next.saturating_add(count).min(self.is_taken.len());
        let mut batch = Vec::new();
        for first in std::mem::replace(&mut self.next, end)..end {
            for position in self
                .conversations
                .remove(&first)
                .unwrap_or_else(|| vec![first])
            {
                if !std::mem::replace(&mut self.is_taken[position], true) {
                    batch.push(position);
                }
            }
        }
        batch.sort_unstable();
        batch
    }
}

/// One search, a session at a time and from any thread, for a caller that chooses the order and when to stop.
pub struct Searcher<'a> {
    cache: &'a Cache,
    /// How many more sessions may be read only for the sake of later searches.
    allowance: AtomicUsize,
}

impl<'a> Searcher<'a> {
    /// A search among so many sessions, which were listed through `cache`.
    pub fn new(cache: &'a Cache, sessions: usize) -> Self {
        // Indexing takes ten times as long as searching raw bytes, so it is spread over three searches.
        let allowance = sessions.div_ceil(3).max(64).into();
        Self { cache, allowance }
    }

    /// A session's best match.
    pub fn best_in(&self, listing: &Listing, query: &Query) -> Result<Option<Snippet>> {
        let Listing { source, entry, .. } = listing;
        let facts = self.cache.facts(listing);
        let grams = facts.as_ref().and_then(|facts| facts.grams());
        if grams
            .as_ref()
            .is_some_and(|grams| !query.passes_grams(grams))
        {
            return Ok(None);
        }
        let unindexed = facts.filter(|_| grams.is_none());
        let read = || {
            let session = source.store.read(entry, &mut Notes::default())?;
            if let Some(facts) = &unindexed {
                facts.keep_grams(grams_of(&session));
            }
            Ok::<_, Error>(session)
        };
        if query.passes_bytes(source, entry)? {
            return Ok(query.best_in(&read()?));
        }
        if unindexed
            .as_ref()
            .is_some_and(|facts| facts.is_worth_reading())
            && !is_in_use(listing)
            && self.may_read_one_more()
        {
            // It does not match, so it is no concern of this search if it cannot be read.
            let _ = read();
        }
        Ok(None)
    }

    fn may_read_one_more(&self) -> bool {
        let less = |left: usize| left.checked_sub(1);
        self.allowance
            .try_update(Ordering::Relaxed, Ordering::Relaxed, less)
            .is_ok()
    }
}

/// Whether it is likely to change again before the next search.
fn is_in_use(listing: &Listing) -> bool {
    const QUIET_SECONDS: u64 = 600;
    let now = Timestamp::now().seconds();
    listing
        .summary
        .updated_at
        .is_some_and(|time| time.seconds().abs_diff(now) < QUIET_SECONDS)
}

fn grams_of(session: &Session) -> Grams {
    let passages = passages(session);
    let bytes = passages.iter().map(|passage| passage.escaped().len()).sum();
    Grams::of(passages.iter().flat_map(|passage| passage.texts()), bytes)
}
