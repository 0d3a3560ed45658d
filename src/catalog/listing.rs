//! The sessions of several clients, seen together.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Origin, Standing, links_for, standings};
use super::{Original, Source};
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
        Ok(source.store.summary(entry)?.map(|mut summary| {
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
                entry: entry.clone(),
                summary,
                standing: Standing::default(),
            }
        }))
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
        let (entries, mut problems) = entries(sources);
        let summarized: Vec<_> = entries
            .par_iter()
            .map(|(source, entry)| (*source, Listing::of(source, entry)))
            .collect();
        let mut listings = Vec::with_capacity(summarized.len());
        for (source, result) in summarized {
            match result {
                Ok(found) => listings.extend(found.filter(|l| filter.takes_summary(&l.summary))),
                Err(error) => problems.push((source, error)),
            }
        }
        listings.sort_unstable_by(Listing::newest_first);
        Self { listings, problems }
    }

    /// The sessions of the conversation that `session` is part of, by ports.
    pub fn of_conversation(sources: &'a [Source], session: &Origin) -> Self {
        let links = links_for(sources);
        let find = |member: &Origin| {
            let source = sources
                .iter()
                .find(|source| source.client.name == member.source)?;
            Listing::of(source, &source.store.find(&member.id).ok()??).ok()?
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
        join(&mut Vec::from_iter(&mut self.listings));
        self
    }

    /// Each conversation once, by its furthest session; by each of them, if they diverged.
    pub fn once(mut self) -> Self {
        self.listings
            .retain(|listing| listing.standing.superseded_by.is_none());
        self
    }
}

/// Gives each session its standing among these.
pub(super) fn join(listings: &mut [&mut Listing]) {
    let links = links_for(listings.iter().map(|listing| listing.source));
    let found = standings(
        &Vec::from_iter(listings.iter().map(|listing| &**listing)),
        &links,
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
