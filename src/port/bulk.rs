//! Many sessions at once: in parallel, in bounded memory, and with no failure stopping the rest.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::importer::{Destination, Importer};
use super::prepare::Preparation;
use super::{Filter, Listing, Options, Original, Outcome, Output, Report, Source, Status, Target, catalog, single};
use crate::clients::Entry;
use crate::error::At;
use crate::export::Format;
use crate::storage::files;
use crate::ucf::json::{self, Documents, Layout};
use crate::{Environment, Error, Result};

/// The sessions of a bulk run.
pub enum Batch<'a> {
    /// Every session that these stores list.
    Sources(&'a [Source]),
    /// These sessions, even if they are untouched imports.
    Chosen(&'a [Listing<'a>]),
    /// Every UCF document in a stream; the path names it in errors.
    Stream(Box<dyn Read + Send>, PathBuf),
    /// The UCF document in each of these files.
    Files(Vec<PathBuf>),
}

/// Told how many sessions are done, and how many there are if that is known.
pub type Progress<'a> = &'a (dyn Fn(usize, Option<usize>) + Sync);

/// Ports every session of `batch` that `filter` takes. `stream` gets JSON Lines if the output is [`Output::Stream`].
pub fn port_all(
    environment: &Environment,
    batch: Batch,
    filter: &Filter,
    target: &Target,
    options: &Options,
    stream: &mut (dyn Write + Send),
    progress: Progress,
) -> Result<Outcome> {
    let mut preparation = Preparation { environment, target, options, limits: None, needs_cwd: false };
    let mut walk = Walk { filter, target: target.name(), progress, taken: HashSet::new(), own_logs: HashSet::new() };
    let store = target.store(environment);
    let writer = store.as_ref().map(|store| store.writer(&options.write)).transpose()?;
    let destination = match (target, store.as_deref().zip(writer.as_deref())) {
        (_, Some((store, writer))) if !writer.is_lone_file() => Destination::Store(store, writer),
        (Target::Export { format, output: Output::Path(folder) }, _) if !folder.is_file() => {
            Destination::Folder(folder, *format)
        }
        (Target::Export { format: Format::Json, output: Output::Stream }, _) => {
            return to_stream(&preparation, &walk, batch, stream);
        }
        _ => return Err(Error::Usage("many sessions need a folder: name one with -o".into())),
    };
    preparation.limits = writer.as_ref().map(|writer| writer.limits());
    if let Some(store) = store.as_ref().filter(|store| store.exists()) {
        walk.taken = store.bindings()?.into_iter().map(|binding| (binding.client, binding.session)).collect();
    }
    let claim = single::claim(environment, target, options, destination.root())?;
    let importer = Importer::new(preparation, destination, claim.as_ref(), true)?;
    walk.own_logs = importer.own_logs().into_iter().cloned().collect();
    let others = walk.over(batch, &|original, cwd| importer.import(original, cwd));
    let mut outcome = importer.finish();
    outcome.sessions.extend(others);
    outcome.sessions.sort_by(|a, b| (&a.source, &a.source_id).cmp(&(&b.source, &b.source_id)));
    Ok(outcome)
}

fn to_stream(preparation: &Preparation, walk: &Walk, batch: Batch, stream: &mut (dyn Write + Send)) -> Result<Outcome> {
    let (shared, is_broken) = (Mutex::new((stream, Vec::new(), None)), AtomicBool::new(false));
    let mut sessions = walk.over(batch, &|original, _| {
        if is_broken.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (session, report) = single::read(preparation, original)?;
        let (stream, reports, failure) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
        if !preparation.options.dry_run
            && let Err(error) = files::buffered(stream, |out| json::write(out, &session, Layout::OneLine))
        {
            is_broken.store(true, Ordering::Relaxed);
            *failure = Some(error);
        }
        reports.push(report);
        Ok(())
    });
    let (_, reports, failure) = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
    failure.map_or(Ok(()), Err).at(Path::new("standard output"))?;
    sessions.extend(reports);
    Ok(Outcome { sessions, dry_run: preparation.options.dry_run, ..Outcome::default() })
}

/// Takes one session, with its project folder.
type Take<'a> = &'a (dyn Fn(Original, Option<&str>) -> Result<()> + Sync);

/// Hands each session of a batch to a target.
struct Walk<'a> {
    filter: &'a Filter,
    target: &'static str,
    progress: Progress<'a>,
    /// Native sessions that the target's own threads are bound to.
    taken: HashSet<(&'static str, String)>,
    own_logs: HashSet<PathBuf>,
}

impl Walk<'_> {
    /// Reports on the sessions that were not taken: the failed, and the untouched imports.
    fn over(&self, batch: Batch, take: Take) -> Vec<Report> {
        let done = AtomicUsize::new(0);
        let tick = |total, report| {
            (self.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, total);
            report
        };
        match batch {
            Batch::Sources(sources) => {
                let (entries, problems) = catalog::entries(sources);
                let total = Some(entries.len());
                let each = entries
                    .par_iter()
                    .with_max_len(8)
                    .filter_map(|(source, entry)| tick(total, self.stored(source, entry, take)));
                let mut reports: Vec<Report> = each.collect();
                reports.extend(problems.iter().map(|(source, error)| self.about(source.client.name, "").failed(error)));
                reports
            }
            Batch::Chosen(listings) => (listings.par_iter())
                .filter_map(|one| {
                    tick(Some(listings.len()), self.hand_over(one.original(), one.summary.cwd.as_deref(), take))
                })
                .collect(),
            Batch::Files(paths) => (paths.par_iter())
                .filter_map(|path| tick(Some(paths.len()), self.document(files::read_text(path), path, take)))
                .collect(),
            Batch::Stream(stream, path) => {
                let mut is_readable = true;
                let documents = Documents::new(files::decoded(stream)).take_while(move |read| {
                    let is_bad_text = read.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::InvalidData);
                    std::mem::replace(&mut is_readable, read.is_ok() || is_bad_text)
                });
                let each = (1..).zip(documents).par_bridge().filter_map(|(number, document): (usize, _)| {
                    let name = PathBuf::from(format!("{}, document {number}", path.display()));
                    tick(None, self.document(document.at(&name), &name, take))
                });
                each.collect()
            }
        }
    }

    fn about(&self, source: &str, id: &str) -> Report {
        Report { source: source.into(), source_id: id.into(), target: self.target, ..Report::default() }
    }

    fn stored(&self, source: &Source, entry: &Entry, take: Take) -> Option<Report> {
        if self.own_logs.contains(&entry.path) || self.taken.contains(&(source.client.name, entry.id.clone())) {
            return None;
        }
        let report = || self.about(source.client.name, &entry.id);
        let listing = match Listing::of(source, entry) {
            Ok(listing) => listing.filter(|found| self.filter.takes_summary(&found.summary))?,
            // With a filter, there is no telling whether it was wanted; reporting it is the safe side.
            Err(error) => return Some(report().failed(&error)),
        };
        match source.origin_if_uncontinued(entry) {
            Ok(None) => self.hand_over(listing.original(), listing.summary.cwd.as_deref(), take),
            Ok(Some(origin)) => {
                Some(report().because(Status::Skipped, format!("an untouched import from {}", origin.source)))
            }
            Err(error) => Some(report().failed(&error)),
        }
    }

    fn document(&self, text: Result<String>, path: &Path, take: Take) -> Option<Report> {
        match text.and_then(|text| Original::from_json(&text, path)) {
            Ok(Original::Read(session, ..)) if !self.filter.takes(session.cwd.as_deref(), session.updated_at) => None,
            Ok(original) => {
                let cwd = if let Original::Read(session, ..) = &original { session.cwd.clone() } else { None };
                self.hand_over(original, cwd.as_deref(), take)
            }
            Err(error) => Some(self.about("json", "").failed(&error)),
        }
    }

    fn hand_over(&self, original: Original, cwd: Option<&str>, take: Take) -> Option<Report> {
        let (source, id) = original.identity();
        take(original, cwd).err().map(|error| self.about(&source, &id).failed(&error))
    }
}
