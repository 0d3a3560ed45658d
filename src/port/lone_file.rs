//! One session in a file that the user has named: an export, or a client's own format outside its store.
//!
//! A file that is replaced is saved, so that an undo brings it back. One that holds a conversation which the new file
//! would lack is never replaced.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::prepare::Preparation;
use super::target::refuse_if_source;
use super::validate::Outline;
use super::{Original, Outcome, Report, Source, Status};
use crate::catalog::FileRecord;
use crate::client::{IndexEntry, Writer};
use crate::clients::CLIENTS;
use crate::error::At;
use crate::export::{self, Format};
use crate::storage::files::{self, Existing};
use crate::storage::plan::{Plan, Producer, Role};
use crate::transaction::{
    self, Committer, Condition, Found, Journal, Location, Receipt, Staged, StoreLock,
};
use crate::ucf::{Note, Notes, Ready, Session};
use crate::{Error, Remedy, Result};

/// A name in `folder` that nothing has.
pub(super) fn unused_name(folder: &Path, session: &Session, format: Format) -> PathBuf {
    let slug = export::slug(session);
    let suffixes = [String::new()]
        .into_iter()
        .chain((2..).map(|number: u32| format!("-{number}")));
    let mut paths =
        suffixes.map(|suffix| folder.join(format!("{slug}{suffix}.{}", format.extension())));
    paths
        .find(|path| path.symlink_metadata().is_err())
        .unwrap_or_default()
}

/// Writes an export. A new file is the user's from the start, so only one that replaces another is on record.
pub(super) fn export(
    preparation: &Preparation,
    session: &Session,
    format: Format,
    path: &Path,
    report: Report,
) -> Result<Outcome> {
    let options = preparation.options;
    let produce: Producer = Box::new(|out| format.write(out, session, options.shown_reasoning()));
    let mut report = Report {
        path: Some(path.into()),
        ..report
    };
    if is_stream(path) {
        if !options.dry_run {
            files::private()
                .append(true)
                .open(path)
                .and_then(|mut out| files::buffered(&mut out, produce))
                .at(path)?;
        }
        return Ok(Outcome::of_one(report, options));
    }
    let file = files::follow_links(path);
    let mut receipt = Receipt::default();
    if file.symlink_metadata().is_ok() {
        let mut plan = Plan {
            path: file.clone(),
            ..Plan::default()
        };
        plan.file(Role::Log, file.clone(), produce);
        let record = FileRecord {
            entry: IndexEntry::of(session, &file.to_string_lossy()),
            origin: None,
        };
        let written = write(preparation, plan, record, &mut report, |_| {
            Err(holds_conversation(&file))
        })?;
        receipt = written.unwrap_or_default();
    } else if options.dry_run {
        files::buffered(&mut io::sink(), produce).at(path)?;
    } else {
        files::write_atomically(&file, Existing::Keep, produce)?;
    }
    if options.validate && !options.dry_run && format == Format::Json {
        let written = Original::from_file(&file)?.read(&mut Notes::default())?;
        Outline::of(session).compare(&written, Vec::new())?;
    }
    Ok(Outcome {
        run: receipt.run,
        notices: receipt.warnings,
        ..Outcome::of_one(report, options)
    })
}

/// Writes a client's own format. `target` is the store that the file stands for.
pub(super) fn session(
    preparation: &Preparation,
    original: Original,
    target: &Source,
    writer: &dyn Writer,
) -> Result<Outcome> {
    let options = preparation.options;
    let origin = original.origin();
    let whence = original.whence();
    let source = original.path().to_owned();
    let name = target.store.root().to_string_lossy();
    let (mut session, mut report) = preparation.read(original, Some(&name))?;
    if !writer.keeps_children() {
        report.notes.add_many(
            Note::ChildDropped,
            std::mem::take(&mut session.children).len(),
        );
    }
    let id = match &options.id {
        Some(chosen) => writer.chosen_id(chosen)?,
        None => writer.id(preparation.key(&origin, None)),
    };
    let ready = Ready::new(&session);
    let mut plan = writer.plan(&ready, &id, &mut report.notes)?;
    report.path = Some(plan.path.clone());
    plan.path = files::follow_links(&plan.path);
    for file in &mut plan.files {
        file.path = files::follow_links(&file.path);
        refuse_if_source(&file.path, &source)?;
    }
    let file = plan.path.clone();
    let record = FileRecord {
        entry: IndexEntry::of(&session, &file.to_string_lossy()),
        origin: Some((origin, whence)),
    };
    let may_replace = |held: &Session| {
        if has_all_said(&session, held) {
            Ok(true)
        } else if has_all_said(held, &session) && held.id.as_ref() == Some(&id) {
            Ok(false)
        } else {
            Err(holds_conversation(&file))
        }
    };
    let receipt = write(preparation, plan, record, &mut report, may_replace)?;
    if receipt.is_none() {
        report = report.because(
            Status::Unchanged,
            "the file has this conversation, and has been continued",
        );
    } else if options.validate
        && !options.dry_run
        && let Some(written) = preparation.target.source(preparation.environment)
    {
        Outline::of(&session).check(&written, writer, &id)?;
    }
    let Receipt { run, warnings } = receipt.unwrap_or_default();
    let resume = target.store.resume(&id, &options.write);
    let report = Report {
        target_id: Some(id),
        ..report
    }
    .resumed_by(resume);
    let mut outcome = Outcome {
        run,
        notices: warnings,
        ..Outcome::of_one(report, options)
    };
    outcome.add_notices_of(writer);
    Ok(outcome)
}

/// Commits a plan, unless its file holds a conversation of the user's for which `may_replace` says no.
fn write(
    preparation: &Preparation,
    plan: Plan,
    record: FileRecord,
    report: &mut Report,
    may_replace: impl FnOnce(&Session) -> Result<bool>,
) -> Result<Option<Receipt>> {
    let Preparation {
        environment,
        target,
        options,
        ..
    } = *preparation;
    let path = plan.path.clone();
    let existing: Vec<&Path> = plan
        .files
        .iter()
        .map(|file| &*file.path)
        .filter(|path| path.exists())
        .collect();
    if let Some(existing) = existing.first().filter(|_| options.keep_existing) {
        let reason = format!(
            "{} exists, and is not to be overwritten",
            existing.display()
        );
        return Err(Error::refused_unless(
            reason,
            "name another file",
            Remedy::NameOutput,
        ));
    }
    let location = Location::loose_files(environment);
    let lock = (!options.dry_run)
        .then(|| StoreLock::take(&location))
        .transpose()?;
    let journal: Journal<FileRecord> = match &lock {
        Some(lock) => transaction::recover(lock, &transaction::no_index)?,
        None => Journal::as_found(&location)?,
    };
    let id = record.entry.id.clone();
    let previous = match journal.get(&id) {
        Some(previous) if previous.footprint.condition()? == Condition::Untouched => Some(previous),
        _ => None,
    };
    let mut found = Vec::new();
    if previous.is_none() {
        // Before the check, so that what a client adds after that stops the commit.
        for path in &existing {
            found.extend(Found::now(path)?);
        }
        if let Some(held) = conversation_in(preparation, &path)
            && !may_replace(&held)?
        {
            return Ok(None);
        }
    }
    if !existing.is_empty() {
        report.reason = Some("a file of that name was there, and can be brought back".into());
        report.remedy = Some(Remedy::Undo);
    }
    let mut staged = Staged::new(lock.as_ref(), &id, record, plan)?;
    match previous {
        Some(previous) => staged.replace_previous(previous),
        None => staged.replace_found(found.into_iter().collect()),
    }
    let Some(lock) = &lock else {
        return Ok(Some(Receipt::default()));
    };
    Committer::new(lock, &transaction::no_index, target.name(), &path)
        .commit_alone(staged)
        .map(Some)
}

/// The session in a file, if it is any client's log.
fn conversation_in(preparation: &Preparation, path: &Path) -> Option<Session> {
    let sources: Vec<Source> = CLIENTS
        .iter()
        .map(|client| Source::new(client, preparation.environment, None))
        .collect();
    let (source, entry) = Source::identify(&sources, path).ok()??;
    source
        .read(&entry, &mut Notes::default())
        .ok()
        .filter(|session| !session.is_blank())
}

fn holds_conversation(path: &Path) -> Error {
    let reason = format!("{} holds a conversation that would be lost", path.display());
    Error::refused_unless(reason, "name another file", Remedy::NameOutput)
}

/// Whether `whole` has every prompt and answer of `part`, as often.
fn has_all_said(whole: &Session, part: &Session) -> bool {
    fn count(session: &Session, weight: i64, counts: &mut HashMap<u64, i64>) {
        for message in &session.messages {
            let prompt = message
                .prompt()
                .map(|prompt| crate::ucf::words(prompt.texts()));
            let answer = message
                .step()
                .filter(|step| step.texts().next().is_some())
                .map(|step| crate::ucf::words(step.texts()));
            if let Some(words) = prompt.or(answer) {
                *counts.entry(words).or_default() += weight;
            }
        }
        for child in &session.children {
            count(child, weight, counts);
        }
    }
    let mut surplus = HashMap::new();
    count(whole, 1, &mut surplus);
    count(part, -1, &mut surplus);
    surplus.values().all(|&surplus| surplus >= 0)
}

/// Whether a path is a pipe, a device or an open descriptor such as `/dev/stdout`, which a rename would not reach.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = |link: PathBuf| {
        let folder = link
            .parent()
            .and_then(|folder| folder.canonicalize().ok())
            .unwrap_or_default();
        folder.ends_with("fd") && (folder.starts_with("/dev") || folder.starts_with("/proc"))
    };
    files::link_chain(path).any(is_descriptor)
        || path
            .metadata()
            .is_ok_and(|file| !file.is_file() && !file.is_dir())
}
