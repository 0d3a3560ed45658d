//! One session, to a store, a file or a stream.

use std::io::Write;
use std::path::Path;

use super::decide::RunKind;
use super::open_target::OpenTarget;
use super::prepare::Preparation;
use super::target::{refuse_if_source, refuse_if_source_store};
use super::{
    Options, Original, Outcome, Output, Report, Source, Status, Target, importer, lone_file,
};
use crate::catalog::Origin;
use crate::catalog::{Listing, Originals};
use crate::client::StoreKind;
use crate::client::{Client, Entry};
use crate::error::At;
use crate::export::Format;
use crate::storage::files;
use crate::ucf::Note;
use crate::{Environment, Result};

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
    port_one(environment, original, target, options, stream).map(Outcome::with_drift)
}

fn port_one(
    environment: &Environment,
    original: Original,
    target: &Target,
    options: &Options,
    stream: &mut dyn Write,
) -> Result<Outcome> {
    let mut preparation = Preparation::new(environment, target, options)?;
    let source = match target {
        Target::Export { format, output } => {
            return to_export(&preparation, original, *format, output, stream);
        }
        Target::Client { client, path } => Source::new(client, environment, path.as_deref()),
    };
    if let Original::Stored(from, _) = &original {
        refuse_if_source_store(target, source.store.root(), from)?;
    }
    if let Some(report) = original_in(&source, &original, &preparation)? {
        return Ok(Outcome::of_one(report, options));
    }
    let writer = target.writer(&source, options)?;
    preparation.writer = Some(&*writer);
    if source.store.kind() == StoreKind::LoneFile {
        return lone_file::session(&preparation, original, &source, &*writer);
    }
    let is_live = target.is_live(environment);
    preparation.needs_cwd = is_live && !options.dry_run;
    let cwd = match &original {
        Original::Read(session, ..) => session.cwd.clone(),
        Original::Stored(..) if !options.goes_by_cwd() => None,
        Original::Stored(source, entry) => {
            Listing::of(source, entry)?.and_then(|listing| listing.summary.cwd)
        }
    };
    let mut outcome = importer::run(
        &preparation,
        OpenTarget::Store(&source, &*writer),
        RunKind::Single,
        |importer| {
            importer
                .import(original, cwd.as_deref())
                .map(|()| Vec::new())
        },
    )?;
    if is_live
        && outcome
            .sessions
            .iter()
            .any(|report| report.notes.count(Note::MissingCwd) > 0)
    {
        outcome
            .notices
            .push("the real run needs a project folder that exists here".into());
    }
    Ok(outcome)
}

/// Sending an untouched copy back where it came from needs no third session.
fn original_in(
    target: &Source,
    original: &Original,
    preparation: &Preparation,
) -> Result<Option<Report>> {
    let Preparation {
        environment,
        options,
        ..
    } = *preparation;
    let Original::Stored(source, entry) = original else {
        return Ok(None);
    };
    let is_plain = options.is_plain() && source.client != target.client;
    let is_from_target = source
        .origin(&entry.id)
        .is_some_and(|origin| origin.source == target.client.name);
    if !is_plain
        || !is_from_target
        || !target.store.exists()
        || target.store.kind() == StoreKind::LoneFile
    {
        return Ok(None);
    }
    let Some(import) = source.uncontinued_import(entry)? else {
        return Ok(None);
    };
    let Some(first) = target.store.find(&import.origin.id)? else {
        return Ok(None);
    };
    let is_behind =
        preparation.target.is_live(environment) && !Originals::new(environment).stands_for(import);
    if is_behind || !target.store.can_resume(&first)? {
        return Ok(None);
    }
    let reason = "it is a copy of this session, and has not been continued";
    unchanged(original, target, first, reason).map(Some)
}

/// The report on a session that is in `client`'s own store, and so needs no port to be resumed there.
pub fn already_in(
    environment: &Environment,
    original: &Original,
    client: &'static Client,
) -> Result<Option<Report>> {
    let own = Source::new(client, environment, None);
    let Original::Stored(source, entry) = original else {
        return Ok(None);
    };
    let is_there = source.client == client
        && own.store.exists()
        && own.store.find(&entry.id)?.as_ref() == Some(entry);
    let reason = format!("{} has this session already", client.label);
    is_there
        .then(|| unchanged(original, &own, entry.clone(), &reason))
        .transpose()
}

fn unchanged(original: &Original, target: &Source, there: Entry, reason: &str) -> Result<Report> {
    let summary = Listing::of(target, &there)?
        .map(|listing| listing.summary)
        .unwrap_or_default();
    let resume = target.resume(&there.id);
    let Origin { source, id } = original.origin();
    let report = Report {
        source,
        source_id: id,
        target: target.client.name,
        target_id: Some(there.id),
        path: Some(there.path),
        title: summary.title,
        cwd: summary.cwd,
        ..Report::default()
    };
    Ok(report.because(Status::Unchanged, reason).resumed_by(resume))
}

fn to_export(
    preparation: &Preparation,
    original: Original,
    format: Format,
    output: &Output,
    stream: &mut dyn Write,
) -> Result<Outcome> {
    let options = preparation.options;
    let source = original.path().to_owned();
    let (session, report) = preparation.read(original, None)?;
    let path = match output {
        Output::Stream => {
            if !options.dry_run {
                let written = files::buffered(stream, |out| {
                    format.write(out, &session, options.shown_reasoning())
                });
                written.at(Path::new("standard output"))?;
            }
            return Ok(Outcome::of_one(report, options));
        }
        Output::Path(path) if !path.is_dir() => path.clone(),
        Output::Path(folder) | Output::NewFileIn(folder) => {
            lone_file::unused_name(folder, &session, format)
        }
    };
    refuse_if_source(&files::follow_links(&path), &source)?;
    lone_file::export(preparation, &session, format, &path, report)
}
