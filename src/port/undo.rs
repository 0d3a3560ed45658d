//! Takes a run back, except for what the user has taken up since, and for copies that have outlived their originals.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Serialize;

use super::Source;
use super::open_target::{self, Locks};
use crate::archive::Restoration;
use crate::catalog::{Copy, FileRecord, Import, Origin, Originals, Whence};
use crate::client::{Entry, IndexEntry, Usage};
use crate::transaction::{self, Condition, Journal, Ledger, StoreLock, Version};
use crate::ucf::Timestamp;
use crate::{Environment, Error, Result, clients};

/// A run that wrote something, and has not been taken back.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// Its number.
    pub id: i64,
    /// When it ran.
    pub started_at: Timestamp,
    /// The client or format that it wrote, or `instructions`.
    pub target: String,
    /// Its store or file.
    pub path: PathBuf,
    /// How many sessions it wrote; none if its store is not there to say.
    pub sessions: usize,
    #[serde(skip)]
    entry: transaction::Run,
}

impl Run {
    /// Whether it wrote files of the user's naming, rather than into a store.
    pub fn is_of_files(&self) -> bool {
        self.entry.location.is_loose_files()
    }
}

/// What an undo did, or would do. A file's id is its path.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// The sessions that were removed.
    pub removed: Vec<IndexEntry>,
    /// The sessions whose earlier copy was put back.
    pub restored: Vec<IndexEntry>,
    /// The sessions that stay, and why.
    pub refused: Vec<Kept>,
}

/// A session that an undo leaves alone.
#[derive(Debug, Serialize)]
pub struct Kept {
    /// The session.
    #[serde(flatten)]
    pub session: IndexEntry,
    /// Why it stays.
    pub reason: String,
}

impl Undone {
    fn of<R>(undone: transaction::Undone<R>, entry: fn(R) -> IndexEntry) -> Self {
        Self {
            removed: undone.removed.into_iter().map(entry).collect(),
            restored: undone.restored.into_iter().map(entry).collect(),
            refused: undone
                .kept
                .into_iter()
                .map(|(record, reason)| Kept {
                    session: entry(record),
                    reason,
                })
                .collect(),
        }
    }
}

/// The runs that can be taken back, newest first.
pub fn runs(environment: &Environment) -> Result<Vec<Run>> {
    let entries = Ledger::existing(environment)?.map_or(Ok(Vec::new()), |ledger| ledger.runs())?;
    let counts = transaction::changes_by_run(&entries)?;
    let mut runs = Vec::new();
    for (entry, sessions) in entries.into_iter().zip(counts) {
        if sessions > 0 || !entry.location.root().exists() {
            let transaction::Run {
                id,
                started_at,
                target,
                path,
                ..
            } = entry.clone();
            runs.push(Run {
                id,
                started_at,
                target,
                path,
                sessions,
                entry,
            });
        }
    }
    Ok(runs)
}

/// Removes what `run` wrote, and brings back what it replaced.
pub fn undo(environment: &Environment, run: &Run) -> Result<Undone> {
    let target = open(environment, run)?;
    let locks = Locks::take(
        environment,
        &run.entry.location,
        target.as_ref().map(|source| &*source.store),
    )?;
    let undone = take_back(environment, run, target.as_ref(), Some(&locks.own))?;
    drop(locks);
    if run.entry.location.is_of_restores() {
        // The ports that a restored session came with go with it.
        let lock = StoreLock::take(&run.entry.location.clone().of_restores(false))?;
        Journal::<Import>::disown(&lock, undone.removed.iter().map(|entry| &*entry.id))?;
    }
    Ok(undone)
}

/// What [`undo`] would do.
pub fn preview_undo(environment: &Environment, run: &Run) -> Result<Undone> {
    take_back(environment, run, open(environment, run)?.as_ref(), None)
}

/// The client's store that a run wrote into, if it was one.
fn open(environment: &Environment, run: &Run) -> Result<Option<Source>> {
    let root = run.entry.location.root();
    if !root.exists() {
        let reason = format!(
            "run {} wrote to {}, which is not there now",
            run.id,
            root.display()
        );
        return Err(Error::refused(
            reason,
            "put it back, or name an earlier run by its number",
        ));
    }
    // `claude` is a client's alias, and a format's name.
    let client = clients::named(&run.target)
        .filter(|client| client.name == run.target && !run.is_of_files());
    Ok(client.map(|client| Source::new(client, environment, Some(&run.path))))
}

fn take_back(
    environment: &Environment,
    run: &Run,
    target: Option<&Source>,
    lock: Option<&StoreLock>,
) -> Result<Undone> {
    let originals = Originals::new(environment);
    let is_last_copy = |origin: &Origin, whence: &Whence, condition| {
        let is_last = condition != Condition::Gone && originals.has_left_its_store(origin, whence);
        is_last.then(|| {
            format!(
                "its original is no longer in {}, so this may be the only copy",
                origin.source
            )
        })
    };
    if run.is_of_files() {
        let objection = |version: &Version<FileRecord>, condition| {
            Ok(version
                .record
                .origin
                .as_ref()
                .and_then(|(origin, whence)| is_last_copy(origin, whence, condition)))
        };
        let undone = transaction::undo(&run.entry, lock, &transaction::no_index, &objection)?;
        return Ok(Undone::of(undone, |record| record.entry));
    }
    let store = target.map(|source| &*source.store);
    let entries = store.map_or(Ok(Vec::new()), |store| store.entries())?;
    let listed: HashMap<&str, &Entry> = entries
        .iter()
        .map(|entry| (entry.id.as_str(), entry))
        .collect();
    let is_restore = run.entry.location.is_of_restores();
    let is_in_use = |id: &str, condition| -> Result<Option<String>> {
        let Some((target, entry)) = target.zip(listed.get(id)) else {
            return Ok(None);
        };
        if condition == Condition::Gone || !is_restore && target.store.is_archived(entry)? {
            return Ok(Some("its client has archived or moved it".into()));
        }
        let label = target.client.label;
        let is_open = target.store.usage(entry) != Usage::Closed;
        Ok(is_open.then(|| format!("{label} may have it open; quit {label}, and undo again")))
    };
    if is_restore {
        let objection = |Version { record, .. }: &Version<Restoration>, condition| {
            let is_last = condition != Condition::Gone && record.has_left_its_archive();
            let last = is_last.then(|| {
                "its archive is gone or no longer has it, so this may be the only copy".into()
            });
            Ok(is_in_use(&record.entry.id, condition)?.or(last))
        };
        let index = |added: &[&Restoration], removed: &[&Restoration]| {
            Restoration::index(store, added, removed)
        };
        let undone = transaction::undo(&run.entry, lock, &index, &objection)?;
        return Ok(Undone::of(undone, |record| record.entry));
    }
    let objection = |copy: &Copy, condition| {
        let import = &copy.record;
        Ok(is_in_use(&import.entry.id, condition)?
            .or_else(|| is_last_copy(&import.origin, import.whence(), condition)))
    };
    let index = |added: &[&Import], removed: &[&Import]| open_target::index(store, added, removed);
    Ok(Undone::of(
        transaction::undo(&run.entry, lock, &index, &objection)?,
        |import| import.entry,
    ))
}
