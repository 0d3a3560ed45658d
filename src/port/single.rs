//! One session, to a store, a file or a stream.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::commit::Claim;
use super::destination::Destination;
use super::importer::Importer;
use super::prepare::Preparation;
use super::target::{spare_source, spare_store};
use super::validate::Outline;
use super::{Listing, Options, Original, Outcome, Output, Report, Source, Status, Target};
use crate::clients::{Store, Writer};
use crate::error::At;
use crate::export::{self, Format};
use crate::storage::files::{self, Existing};
use crate::storage::plan::Producer;
use crate::ucf::Session;
use crate::{Environment, Error, Result};

/// Ports one session. `stream` gets an export whose output is [`Output::Stream`].
///
/// An error means that nothing was written. A failure while committing or validating is in the report instead.
pub fn port(
    environment: &Environment,
    original: Original,
    target: &Target,
    options: &Options,
    stream: &mut dyn Write,
) -> Result<Outcome> {
    let mut preparation = Preparation { environment, target, options, limits: None, needs_cwd: false };
    let only = |report| Outcome { sessions: vec![report], dry_run: options.dry_run, ..Outcome::default() };
    let (client, path) = match target {
        Target::Export { format, output } => {
            return to_export(&preparation, original, *format, output, stream).map(only);
        }
        Target::Client { client, path } => (client, path.as_deref()),
    };
    let store = (client.open)(environment, path);
    if let Original::Stored(source, _) = &original {
        spare_store(target, store.root(), source)?;
    }
    let writer = store.writer(&options.write)?;
    preparation.limits = Some(writer.limits());
    if writer.is_lone_file() {
        let report = to_lone_file(&preparation, original, &*writer)?;
        return Ok(Outcome { notices: writer.notices(), ..only(report) });
    }
    if let Some(report) = original_in(&*store, &*writer, &original, target, options)? {
        return Ok(only(report));
    }
    preparation.needs_cwd = target.is_live(environment);
    let cwd = match &original {
        Original::Read(session, ..) => session.cwd.clone(),
        Original::Stored(..) if !options.goes_by_cwd() => None,
        Original::Stored(source, entry) => Listing::of(source, entry)?.and_then(|listing| listing.summary.cwd),
    };
    let claim = claim(environment, target, options, store.root())?;
    let importer = Importer::new(preparation, Destination::Store(&*store, &*writer), claim.as_ref(), false)?;
    importer.import(original, cwd.as_deref())?;
    Ok(importer.finish())
}

/// The right to write to a store; none in a dry run.
pub(super) fn claim(
    environment: &Environment,
    target: &Target,
    options: &Options,
    root: &Path,
) -> Result<Option<Claim>> {
    if options.dry_run {
        return Ok(None);
    }
    if let Some(store) = (!options.force).then(|| target.needs_consent(environment)).flatten() {
        let reason = format!("this would write into the live store at {}", store.display());
        return Err(Error::refused(
            reason,
            "add --force to go ahead (`chatport undo` takes it back), or see --dry-run",
        ));
    }
    Claim::take(root).map(Some)
}

/// Sending an untouched copy back where it came from needs no third session.
fn original_in(
    store: &dyn Store,
    writer: &dyn Writer,
    original: &Original,
    target: &Target,
    options: &Options,
) -> Result<Option<Report>> {
    let Original::Stored(source, entry) = original else { return Ok(None) };
    let is_plain = !options.again && options.shape(None).is_empty() && source.client.name != target.name();
    if !is_plain || source.origin(&entry.id).is_none_or(|origin| origin.source != target.name()) || !store.exists() {
        return Ok(None);
    }
    let Some(origin) = source.origin_if_uncontinued(entry)? else { return Ok(None) };
    let Some(first) = store.find(&origin.id)? else { return Ok(None) };
    let summary = store.summary(&first)?.unwrap_or_default();
    let (source, source_id) = original.identity();
    let (target_id, path) = (Some(first.id.clone()), Some(first.path));
    let (title, cwd) = (summary.title, summary.cwd);
    let report = Report { source, source_id, target: target.name(), target_id, path, title, cwd, ..Report::default() };
    let reason = "it is a copy of this session, and has not been continued";
    Ok(Some(report.because(Status::Unchanged, reason).resumed_by(writer.resume(&first.id))))
}

pub(super) fn read(preparation: &Preparation, original: Original) -> Result<(Session, Report)> {
    let mut report = preparation.report_on(&original);
    let mut session = original.read(&mut report.notes)?;
    preparation.apply(&mut session, &mut report.notes)?;
    let (title, cwd, carried) = (session.title.clone(), session.cwd.clone(), Some(session.counts()));
    Ok((session, Report { title, cwd, carried, ..report }))
}

fn to_export(
    preparation: &Preparation,
    original: Original,
    format: Format,
    output: &Output,
    stream: &mut dyn Write,
) -> Result<Report> {
    let (options, source) = (preparation.options, original.path().to_owned());
    let (session, report) = read(preparation, original)?;
    let produce: Producer = Box::new(|out| format.write(out, &session, options.reasoning));
    let (path, keep_existing) = match output {
        Output::Stream if options.dry_run => return Ok(report),
        Output::Stream => return files::buffered(stream, produce).map(|()| report).at(Path::new("standard output")),
        Output::Path(path) if !path.is_dir() => (path.clone(), options.keep_existing),
        Output::Path(folder) | Output::NewFileIn(folder) => {
            (unused_name(folder, &export::slug(&session), format), true)
        }
    };
    write_file(&path, &source, keep_existing, options.dry_run, produce)?;
    if options.validate && !options.dry_run && format == Format::Json {
        let written = Original::from_stream(files::open(&path)?, &path)?.read(&mut Default::default())?;
        Outline::of(&session).compare(&written, Vec::new())?;
    }
    Ok(Report { path: Some(path), ..report })
}

fn unused_name(folder: &Path, slug: &str, format: Format) -> PathBuf {
    let suffixes = [String::new()].into_iter().chain((2..).map(|number: u32| format!("-{number}")));
    let mut paths = suffixes.map(|suffix| folder.join(format!("{slug}{suffix}.{}", format.extension())));
    paths.find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
}

/// A client's format in a file of the user's choosing. It is theirs from then on, so it has no provenance.
fn to_lone_file(preparation: &Preparation, original: Original, writer: &dyn Writer) -> Result<Report> {
    let (options, source) = (preparation.options, original.path().to_owned());
    let (session, mut report) = read(preparation, original)?;
    let key = options.key(&report, None);
    let id = options.id.as_ref().map_or_else(|| Ok(writer.id(key)), |chosen| writer.chosen_id(chosen))?;
    let plan = writer.plan(&session, &id, &mut report.notes)?;
    spare_source(&plan.path, &source)?;
    if options.keep_existing
        && let Some(file) = plan.files.iter().find(|file| file.path.exists())
    {
        return Err(exists(&file.path));
    }
    for file in plan.files {
        write_file(&file.path, &source, options.keep_existing, options.dry_run, file.produce)?;
    }
    if let Target::Client { client, path } = preparation.target
        && options.validate
        && !options.dry_run
    {
        let written = Source::new(client, preparation.environment, path.as_deref());
        Outline::of(&session).check(&written, writer, &id, &plan.path)?;
    }
    let launch = writer.resume(&id);
    Ok(Report { target_id: Some(id), path: Some(plan.path), ..report }.resumed_by(launch))
}

fn exists(path: &Path) -> Error {
    Error::refused(format!("{} exists, and --copy never overwrites", path.display()), "name another file with -o")
}

fn write_file(path: &Path, source: &Path, keep_existing: bool, dry_run: bool, produce: Producer) -> Result<()> {
    spare_source(path, source)?;
    match path.metadata() {
        _ if dry_run && !(keep_existing && path.exists()) => files::buffered(&mut io::sink(), produce).at(path),
        // Renaming over a pipe or a device would replace it.
        Ok(special) if !special.is_file() && !special.is_dir() => {
            files::private().write(true).open(path).and_then(|mut out| files::buffered(&mut out, produce)).at(path)
        }
        Ok(_) if keep_existing => Err(exists(path)),
        _ => files::write_atomically(path, if keep_existing { Existing::Keep } else { Existing::Replace }, produce),
    }
}
