//! The sessions of several clients, seen together.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::iter::Either;
use rayon::prelude::*;

use super::{Cache, Links, Origin, Original, Source, Standing, links_for, standings};
use crate::client::{Entry, Summary};
use crate::ucf::{Timestamp, title};
use crate::{Error, Result};

/// Which sessions to take. The default takes all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A part of the project folder's path, in any case.
    pub project: Option<String>,
    /// This folder, or one below it.
    pub within: Option<PathBuf>,
    /// Active at or after this time.
    pub since: Option<Timestamp>,
}

impl Filter {
    /// Whether a session that ran in `cwd` and was last active at `updated_at` is taken.
    pub fn takes(&self, cwd: Option<&str>, updated_at: Option<Timestamp>) -> bool {
        let cwd = cwd.unwrap_or_default();
        self.project
            .as_ref()
            .is_none_or(|part| cwd.to_lowercase().contains(&part.to_lowercase()))
            && self
                .within
                .as_ref()
                .is_none_or(|folder| dunce::simplified(Path::new(cwd)).starts_with(folder))
            && self
                .since
                .is_none_or(|since| updated_at.is_some_and(|time| time >= since))
    }

    pub(crate) fn takes_summary(&self, summary: &Summary) -> bool {
        self.takes(summary.cwd.as_deref(), summary.updated_at)
    }
}

/// A session that its client lists.
#[derive(Clone)]
pub struct Listing<'a> {
    /// Its store.
    pub source: &'a Source,
    /// Where it is.
    pub entry: Entry,
    /// What is known without reading it. The title is always set.
    pub summary: Summary,
    /// Its place in its conversation, once its catalog is [joined](Catalog::joined).
    pub standing: Standing,
}

impl<'a> Listing<'a> {
    /// What a list shows of a session, unless its client hides it.
    pub fn of(source: &'a Source, entry: &Entry) -> Result<Option<Self>> {
        Ok(source
            .store
            .summary(entry)?
            .map(|summary| Self::with(source, entry.clone(), summary)))
    }

    /// A session with the summary that its store gave.
    pub fn with(source: &'a Source, entry: Entry, mut summary: Summary) -> Self {
        summary.updated_at = summary.updated_at.or(summary.created_at);
        let own = summary.title.as_deref().and_then(title::one_line);
        summary.title = own.or_else(|| {
            Some(title::of_last_resort(
                source.client.label,
                summary.created_at,
            ))
        });
        Self {
            source,
            entry,
            summary,
            standing: Standing::default(),
        }
    }

    /// Its client and id.
    pub fn origin(&self) -> Origin {
        self.source.origin_for(&self.entry.id)
    }

    pub(super) fn newest_first(&self, other: &Self) -> std::cmp::Ordering {
        (other.summary.updated_at, &self.entry.id).cmp(&(self.summary.updated_at, &other.entry.id))
    }

    /// The session, to read or port.
    pub fn original(&self) -> Original<'a> {
        Original::Stored(self.source, self.entry.clone())
    }
}

/// The sessions of some stores, newest first, and what could not be listed.
pub struct Catalog<'a> {
    /// The sessions.
    pub listings: Vec<Listing<'a>>,
    /// Stores and sessions that could not be read.
    pub problems: Vec<(&'a Source, Error)>,
}

impl<'a> Catalog<'a> {
    /// Lists the sessions of `sources` from the heads and tails of their logs.
    pub fn of(sources: &'a [Source], filter: &Filter) -> Self {
        summarized(sources, filter, &Cache::default(), |_, _| true)
    }

    /// The sessions of the conversation that `session` is part of, by ports.
    pub fn of_conversation(sources: &'a [Source], session: &Origin) -> Self {
        let links = links_for(sources);
        let find = |member: &Origin| {
            let mut own = sources
                .iter()
                .filter(|source| source.client.name == member.source);
            own.find_map(|source| {
                Listing::of(source, &source.store.find(&member.id).ok()??).ok()?
            })
        };
        let members = links.members(session).into_keys();
        let members = members.filter(|member| *member == session || !links.is_bound(member));
        let mut listings = Vec::from_iter(members.filter_map(find));
        listings.sort_by(Listing::newest_first);
        Self {
            listings,
            problems: Vec::new(),
        }
    }

    /// The same, with each session's [`Standing`] among them. Sessions of one conversation that have each gone on are
    /// read for this.
    pub fn joined(mut self) -> Self {
        let links = links_for(self.listings.iter().map(|listing| listing.source));
        join(
            &mut Vec::from_iter(&mut self.listings),
            &links,
            &Cache::default(),
        );
        self
    }

    /// Each conversation once, by its furthest session; by each of them, if they diverged.
    pub fn once(mut self) -> Self {
        self.listings
            .retain(|listing| listing.standing.superseded_by.is_none());
        self
    }
}

impl Cache {
    /// As [`Catalog::of`] and [`Catalog::joined`], but only the sessions that have changed are read.
    pub fn catalog<'a>(&self, sources: &'a [Source], filter: &Filter) -> Catalog<'a> {
        let (mut catalog, links) = rayon::join(
            || summarized(sources, filter, self, |_, _| true),
            || links_for(sources),
        );
        join(&mut Vec::from_iter(&mut catalog.listings), &links, self);
        catalog
    }
}

/// The sessions that `filter` takes. One that is not wanted may be left out, and is no problem if it cannot be read.
pub(super) fn summarized<'a>(
    sources: &'a [Source],
    filter: &Filter,
    cache: &Cache,
    is_wanted: impl Fn(&Source, &Entry) -> bool + Sync,
) -> Catalog<'a> {
    let (entries, mut problems) = entries(sources);
    let is_listed = |source: &&Source| {
        !problems
            .iter()
            .any(|(other, _)| std::ptr::eq(*other, *source))
    };
    let listed = Vec::from_iter(sources.iter().filter(is_listed));
    let summaries = cache.summaries(&listed, &entries, &is_wanted);
    let listing = |((source, entry), summary): ((&'a Source, Entry), Result<Option<Summary>>)| {
        match summary {
            Ok(summary) => {
                let listing = Listing::with(source, entry, summary?);
                filter
                    .takes_summary(&listing.summary)
                    .then_some(Either::Left(listing))
            }
            Err(error) => is_wanted(source, &entry).then_some(Either::Right((source, error))),
        }
    };
    let (mut listings, mut unreadable): (Vec<_>, Vec<_>) = entries
        .into_par_iter()
        .zip(summaries)
        .filter_map(listing)
        .partition_map(|either| either);
    problems.append(&mut unreadable);
    listings.sort_unstable_by(Listing::newest_first);
    Catalog { listings, problems }
}

/// Gives each session its standing among these.
pub(super) fn join(listings: &mut [&mut Listing], links: &Links, cache: &Cache) {
    let found = standings(
        &Vec::from_iter(listings.iter().map(|listing| &**listing)),
        links,
        cache,
    );
    for (listing, standing) in listings.iter_mut().zip(found) {
        listing.standing = standing;
    }
}

type Problems<'a> = Vec<(&'a Source, Error)>;

/// Every session of `sources`. An app's thread and the native session bound to it are one, under the thread.
pub fn entries(sources: &[Source]) -> (Vec<(&Source, Entry)>, Problems<'_>) {
    let listed: Vec<_> = sources
        .par_iter()
        .map(|source| {
            source
                .store
                .entries()
                .and_then(|all| Ok((all, source.store.bindings()?)))
        })
        .collect();
    let mut entries = Vec::new();
    let mut bindings = Vec::new();
    let mut problems = Vec::new();
    for (source, result) in sources.iter().zip(listed) {
        match result {
            Ok((all, bound)) => {
                entries.extend(all.into_iter().map(|entry| (source, entry)));
                bindings.extend(bound);
            }
            Err(error) => problems.push((source, error)),
        }
    }
    let bound: HashSet<(&str, &str)> = bindings
        .iter()
        .map(|binding| (binding.client, &*binding.session))
        .collect();
    entries.retain(|(source, entry)| !bound.contains(&(source.client.name, &entry.id)));
    (entries, problems)
}
