//! The sessions of several clients, seen together.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Original, Originals, Source};
use crate::client::{Entry, Summary};
use crate::ucf::{Timestamp, title};
use crate::{Environment, Error, Result};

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
            }
        }))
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
        listings.sort_unstable_by(|a, b| {
            (b.summary.updated_at, &a.entry.id).cmp(&(a.summary.updated_at, &b.entry.id))
        });
        Self { listings, problems }
    }

    /// The session meant when none is named: the newest in exactly the working folder that is no mere copy of another.
    pub fn newest_here(&self, environment: &Environment) -> Option<&Listing<'a>> {
        let folder = &environment.cwd;
        let originals = Originals::new(environment);
        let is_here = |cwd: &String| {
            Path::new(cwd) == folder || dunce::canonicalize(cwd).is_ok_and(|real| real == *folder)
        };
        let mut here = self
            .listings
            .iter()
            .filter(|listing| listing.summary.cwd.as_ref().is_some_and(is_here));
        here.find(|listing| {
            let import = listing.source.uncontinued_import(&listing.entry);
            import.is_ok_and(|import| import.is_none_or(|import| !originals.stands_for(import)))
        })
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
