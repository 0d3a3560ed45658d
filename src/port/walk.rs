//! Hands each session of a batch to a target, in parallel, with no failure stopping the rest.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::importer::Importer;
use super::prepare::Preparation;
use super::{Batch, Original, Report, Source, Status};
use crate::catalog::{self, Copy, Filter, Import, Imports, Listing, Origin, Originals};
use crate::client::{Binding, Entry};
use crate::clients::CLIENTS;
use crate::error::At;
use crate::storage::files;
use crate::ucf::json::Documents;
use crate::{Environment, Error, Result};

/// The bytes of logs that are read at the same time, however many cores there are. One log may be larger.
const BUDGET: u64 = 96 << 20;

/// Takes one session, with its project folder.
type Take<'a> = &'a (dyn Fn(Original, Option<&str>) -> Result<()> + Sync);

/// The imports of apps, by their logs. Those lie in an agent's store, whose own journal knows nothing of them.
type AppLogs<'a> = HashMap<&'a Path, &'a Copy>;

pub(super) struct Walk<'a, 'run> {
    environment: &'a Environment,
    filter: &'a Filter,
    /// Whether anything depends on where or when a session ran.
    needs_summaries: bool,
    target: &'static str,
    progress: Progress<'a>,
    done: AtomicUsize,
    /// Native sessions that the target's own threads are bound to.
    taken: HashSet<(&'static str, String)>,
    originals: Originals<'a>,
    /// None if the target is a stream.
    importer: Option<&'a Importer<'run>>,
}

impl<'a, 'run> Walk<'a, 'run> {
    pub fn new(preparation: &Preparation<'a>, filter: &'a Filter, progress: Progress<'a>) -> Self {
        Self {
            environment: preparation.environment,
            filter,
            needs_summaries: !filter.takes(None, None) || preparation.options.goes_by_cwd(),
            target: preparation.target.name(),
            progress,
            done: 0.into(),
            taken: HashSet::new(),
            originals: Originals::new(preparation.environment),
            importer: None,
        }
    }

    pub fn feeding(self, importer: &'a Importer<'run>, bindings: Vec<Binding>) -> Self {
        let taken = bindings
            .into_iter()
            .map(|binding| (binding.client, binding.session))
            .collect();
        Self {
            importer: Some(importer),
            taken,
            ..self
        }
    }

    /// Reports on the sessions that were not taken: the failed, and the untouched imports.
    pub fn over(&self, batch: Batch, take: Take) -> Vec<Report> {
        match batch {
            Batch::Sources(sources) => self.stores(sources, take),
            Batch::Chosen(listings) => self.each(
                listings,
                |one| log_size(one.source, &one.entry),
                |one| self.hand_over(one.original(), one.summary.cwd.as_deref(), take),
            ),
            Batch::Files(paths) => self.each(
                &paths,
                |path| size(path),
                |path| self.document(files::read_text(path), path, take),
            ),
            Batch::Stream(stream, path) => self.stream(stream, &path, take),
        }
    }

    fn tick(&self, total: Option<usize>, report: Option<Report>) -> Option<Report> {
        (self.progress)(self.done.fetch_add(1, Ordering::Relaxed) + 1, total);
        report
    }

    fn each<T: Sync>(
        &self,
        items: &[T],
        size: impl Fn(&T) -> u64 + Sync,
        visit: impl Fn(&T) -> Option<Report> + Sync,
    ) -> Vec<Report> {
        let sized = items.par_iter().map(|item| (item, size(item))).collect();
        let mut reports = Vec::new();
        for wave in waves(sized, share()) {
            let visits = wave.into_par_iter().with_max_len(8);
            reports.par_extend(visits.filter_map(|item| self.tick(Some(items.len()), visit(item))));
        }
        reports
    }

    fn stores(&self, sources: &[Source], take: Take) -> Vec<Report> {
        let (entries, problems) = catalog::entries(sources);
        let own = self.importer.map(|importer| &importer.contents.imports);
        let own_logs = logs(own);
        let apps = CLIENTS
            .iter()
            .filter(|client| client.drives_agents && client.name != self.target);
        let others: Vec<Source> = apps
            .map(|client| Source::new(client, self.environment, None))
            .collect();
        let app_logs = logs(others.iter().map(Source::imports));
        let is_in_target = |source: &Source, entry: &Entry| {
            own_logs.contains_key(&*entry.path)
                || self.taken.contains(&(source.client.name, entry.id.clone()))
        };
        let superseded = self.superseded(&entries);
        let visit = |(source, entry): &(&Source, Entry)| {
            if superseded.contains(&source.origin_for(&entry.id)) {
                let reason = "another session has all of its conversation";
                let report = self.about(source.client.name, &entry.id);
                return Some(report.because(Status::Skipped, reason));
            }
            let result = (!is_in_target(source, entry))
                .then(|| self.stored(source, entry, &app_logs, take))?;
            // A filter cannot tell whether an unreadable session was wanted; reporting it is the safe side.
            result.unwrap_or_else(|error| {
                let is_blank = matches!(source.store.summary(entry), Ok(None));
                (!is_blank).then(|| self.not_taken(source.client.name, &entry.id, &error))
            })
        };
        let mut reports = self.each(&entries, |(source, entry)| log_size(source, entry), visit);
        reports.extend(
            problems
                .iter()
                .map(|(source, error)| self.about(source.client.name, "").failed(error)),
        );
        reports
    }

    /// The sessions of which another of `entries` has all. Untouched imports are left to [`stored`](Self::stored).
    fn superseded(&self, entries: &[(&Source, Entry)]) -> HashSet<Origin> {
        let loaded = OnceCell::new();
        let links = self.importer.map_or_else(
            || loaded.get_or_init(|| catalog::links_for(entries.iter().map(|(source, _)| *source))),
            Importer::links,
        );
        let kin = |(source, entry): &(&Source, Entry)| source.store.kin(entry).ok().flatten();
        let kin: Vec<Option<String>> = entries.par_iter().map(kin).collect();
        let sessions = entries.iter().zip(&kin);
        let sessions =
            sessions.map(|((source, entry), kin)| (source.origin_for(&entry.id), kin.as_deref()));
        let grouped = catalog::groups(&Vec::from_iter(sessions), links).concat();

        let listing = |&position: &usize| {
            let (source, entry) = &entries[position];
            let listing = Listing::of(source, entry).ok()??;
            let is_own = source.uncontinued_import(entry).ok()?.is_none();
            (is_own && self.filter.takes_summary(&listing.summary)).then_some(listing)
        };
        let listings: Vec<Listing> = grouped.par_iter().filter_map(listing).collect();
        let standings = catalog::standings(
            &Vec::from_iter(&listings),
            links,
            &catalog::Cache::default(),
        );
        let pairs = listings.iter().zip(standings);
        pairs
            .filter_map(|(listing, standing)| standing.superseded_by.map(|_| listing.origin()))
            .collect()
    }

    fn stream(&self, stream: Box<dyn Read + Send>, path: &Path, take: Take) -> Vec<Report> {
        let mut is_readable = true;
        let documents = Documents::new(files::decoded(stream)).take_while(move |read| {
            let is_bad_text = read
                .as_ref()
                .is_err_and(|error| error.kind() == io::ErrorKind::InvalidData);
            std::mem::replace(&mut is_readable, read.is_ok() || is_bad_text)
        });
        let visit = |(number, document): (usize, io::Result<String>)| {
            let name = PathBuf::from(format!("{}, document {number}", path.display()));
            self.tick(None, self.document(document.at(&name), &name, take))
        };
        // A large document is taken before the next is read.
        let mut of_large = Vec::new();
        let small = (1..).zip(documents).filter_map(|numbered| {
            if numbered
                .1
                .as_ref()
                .is_ok_and(|text| text.len() as u64 > share())
            {
                of_large.extend(visit(numbered));
                return None;
            }
            Some(numbered)
        });
        let mut reports: Vec<Report> = small.par_bridge().filter_map(visit).collect();
        reports.append(&mut of_large);
        reports
    }

    fn about(&self, source: &str, id: &str) -> Report {
        Report {
            source: source.into(),
            source_id: id.into(),
            target: self.target,
            ..Report::default()
        }
    }

    fn not_taken(&self, source: &str, id: &str, error: &Error) -> Report {
        match error {
            Error::Blank => self
                .about(source, id)
                .because(Status::Skipped, error.to_string()),
            _ => self.about(source, id).failed(error),
        }
    }

    fn stored(
        &self,
        source: &Source,
        entry: &Entry,
        app_logs: &AppLogs,
        take: Take,
    ) -> Result<Option<Report>> {
        let original = Original::Stored(source, entry.clone());
        let cwd = if self.needs_summaries {
            let listing = Listing::of(source, entry)?
                .filter(|found| self.filter.takes_summary(&found.summary));
            let Some(listing) = listing else {
                return Ok(None);
            };
            listing.summary.cwd
        } else if self.importer.is_some_and(|i| i.passes_over(&original))
            || source.store.is_hidden(entry)?
        {
            return Ok(None);
        } else {
            None
        };
        let for_app = app_logs
            .get(&*entry.path)
            .filter(|copy| copy.footprint.has_logs_intact());
        let import = for_app.map_or_else(
            || source.uncontinued_import(entry),
            |copy| Ok(Some(&copy.record)),
        )?;
        // An app's thread stands for the log behind it, whatever has become of their original.
        let Some(import) = import.filter(|import| for_app.is_some() || self.is_redundant(import))
        else {
            return take(original, cwd.as_deref()).map(|()| None);
        };
        let reason = format!("an untouched import from {}", import.origin.source);
        Ok(Some(
            self.about(source.client.name, &entry.id)
                .because(Status::Skipped, reason),
        ))
    }

    /// Whether the target gets, or has got, the conversation of an untouched import by another way.
    fn is_redundant(&self, import: &Import) -> bool {
        self.originals.stands_for(import)
            || self
                .importer
                .is_some_and(|importer| importer.contents.has_sibling_of(import))
    }

    fn document(&self, text: Result<String>, path: &Path, take: Take) -> Option<Report> {
        match text.and_then(|text| Original::from_json(&text, path)) {
            Ok(Original::Read(session, ..))
                if !self
                    .filter
                    .takes(session.cwd.as_deref(), session.updated_at) =>
            {
                None
            }
            Ok(original) => {
                let cwd = if let Original::Read(session, ..) = &original {
                    session.cwd.clone()
                } else {
                    None
                };
                self.hand_over(original, cwd.as_deref(), take)
            }
            Err(error) => Some(self.about("json", "").failed(&error)),
        }
    }

    fn hand_over(&self, original: Original, cwd: Option<&str>, take: Take) -> Option<Report> {
        let Origin { source, id } = original.origin();
        take(original, cwd)
            .err()
            .map(|error| self.not_taken(&source, &id, &error))
    }
}

fn logs<'a>(journals: impl IntoIterator<Item = &'a Imports>) -> AppLogs<'a> {
    let copies = journals.into_iter().flat_map(Imports::iter);
    copies
        .flat_map(|copy| copy.footprint.log_paths().map(move |log| (log, copy)))
        .collect()
}

/// The size of a log that every thread may be reading at once.
fn share() -> u64 {
    BUDGET / rayon::current_num_threads() as u64
}

fn size(file: &Path) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

/// A session that is kept as rows has no files, and counts for nothing.
fn log_size(source: &Source, entry: &Entry) -> u64 {
    source
        .store
        .files(entry)
        .unwrap_or_default()
        .iter()
        .map(|file| size(file))
        .sum()
}

/// Groups that run one after another: all that are within a thread's share, and then the rest by the [`BUDGET`].
fn waves<T>(sized: Vec<(T, u64)>, share: u64) -> Vec<Vec<T>> {
    let (small, mut large): (Vec<_>, Vec<_>) =
        sized.into_iter().partition(|(_, size)| *size <= share);
    large.sort_by_key(|(_, size)| *size);
    let mut waves = vec![small.into_iter().map(|(item, _)| item).collect::<Vec<_>>()];
    let mut room = 0;
    for (item, size) in large {
        match waves.last_mut().filter(|_| size <= room) {
            Some(wave) => wave.push(item),
            None => {
                waves.push(vec![item]);
                room = BUDGET;
            }
        }
        room = room.saturating_sub(size);
    }
    waves
}

/// Told how many sessions are done, and how many there are if that is known.
pub type Progress<'a> = &'a (dyn Fn(usize, Option<usize>) + Sync);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_logs_share_a_wave_only_within_the_budget() {
        let megabytes = [500, 1, 40, 2, 30, 90, 3].map(|size: u64| (size, size << 20));
        assert_eq!(
            waves(megabytes.into(), 8 << 20),
            [vec![1, 2, 3], vec![30, 40], vec![90], vec![500]]
        );
    }
}
