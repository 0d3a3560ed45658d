//! Many sessions at once: in parallel, in bounded memory, and with no failure stopping the rest.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::destination::Destination;
use super::importer::Importer;
use super::prepare::Preparation;
use super::target::{is_same, names_source, spare_store};
use super::walk::Walk;
use super::{Filter, Listing, Options, Outcome, Output, Source, Target, single};
use crate::error::At;
use crate::export::Format;
use crate::storage::files;
use crate::ucf::json::{self, Layout};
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

impl Batch<'_> {
    /// Refuses a destination that is where the sessions come from.
    fn spare(&self, target: &Target, root: &Path) -> Result<()> {
        match self {
            Self::Sources(sources) => sources.iter().try_for_each(|source| spare_store(target, root, source)),
            Self::Chosen(listings) => listings.iter().try_for_each(|one| spare_store(target, root, one.source)),
            Self::Files(paths) if paths.first().and_then(|path| path.parent()).is_some_and(|f| is_same(f, root)) => {
                Err(names_source(root))
            }
            Self::Files(_) | Self::Stream(..) => Ok(()),
        }
    }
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
    let mut walk = Walk::new(&preparation, filter, progress);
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
    batch.spare(target, destination.root())?;
    preparation.limits = writer.as_ref().map(|writer| writer.limits());
    if let Some(store) = store.as_ref().filter(|store| store.exists()) {
        walk.taken = store.bindings()?.into_iter().map(|binding| (binding.client, binding.session)).collect();
    }
    let claim = single::claim(environment, target, options, destination.root())?;
    let importer = Importer::new(preparation, destination, claim.as_ref(), true)?;
    let others = walk.feeding(&importer).over(batch, &|original, cwd| importer.import(original, cwd));
    let mut outcome = importer.finish();
    outcome.sessions.extend(others);
    Ok(in_order(outcome))
}

fn to_stream(preparation: &Preparation, walk: &Walk, batch: Batch, stream: &mut (dyn Write + Send)) -> Result<Outcome> {
    let (shared, is_broken) = (Mutex::new((stream, Vec::new(), None)), AtomicBool::new(false));
    let mut sessions = walk.over(batch, &|original, _| {
        if is_broken.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (session, report) = single::read(preparation, original)?;
        if session.is_blank() {
            return Err(Error::Blank);
        }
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
    Ok(in_order(Outcome { sessions, dry_run: preparation.options.dry_run, ..Outcome::default() }))
}

fn in_order(mut outcome: Outcome) -> Outcome {
    outcome.sessions.sort_by(|a, b| (&a.source, &a.source_id).cmp(&(&b.source, &b.source_id)));
    outcome
}
