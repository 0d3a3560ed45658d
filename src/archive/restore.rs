//! Puts sessions back into their clients' stores.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::manifest::ROWS;
use super::snapshot::Snapshot;
use super::unpack::Unpacked;
use super::{Archive, parcel};
use crate::catalog::{Copy, Import, Listing, Origin, Source};
use crate::client::archive::Ownership;
use crate::client::{Client, Entry, IndexEntry, Store, WriteOptions};
use crate::clients::CLIENTS;
use crate::port::{Options, Outcome, Report, Status};
use crate::storage::plan::{IndexEdit, SignOfUse};
use crate::storage::sqlite;
use crate::transaction::{self, Committer, Journal, Staged, StoreLock};
use crate::{Environment, Error, Remedy, Result};

/// A batch is committed at this many sessions, or at this many bytes of rows.
const BATCH_SESSIONS: usize = 128;
const BATCH_BYTES: usize = 16 << 20;

/// What a restore did.
#[derive(Debug, Default, Serialize)]
pub struct Restored {
    /// As of a port. It has a `run` if there was only one.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The number of a run for each store that was written to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<i64>,
}

/// The record of a restored session.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Restoration {
    pub entry: IndexEntry,
    client: String,
    archive: PathBuf,
}

impl Restoration {
    pub fn has_left_its_archive(&self) -> bool {
        let session = Origin {
            source: self.client.clone(),
            id: self.entry.id.clone(),
        };
        Archive::open(&self.archive).map_or(true, |archive| archive.find(&session).is_none())
    }

    pub fn index(
        store: Option<&dyn Store>,
        added: &[&Self],
        removed: &[&Self],
    ) -> Result<Vec<IndexEdit>> {
        let [added, removed] = [added, removed]
            .map(|records| Vec::from_iter(records.iter().map(|record| &record.entry)));
        store.map_or(Ok(Vec::new()), |store| store.index(&added, &removed))
    }
}

/// Restores these sessions of an archive's [sources](Archive::sources), and the agents' sessions behind those that are
/// threads. Of the options, only `cwd`, `force` and `dry_run` count.
///
/// A session or a store that fails is in the outcome, and stops no other.
pub fn restore(
    environment: &Environment,
    archive: &Archive,
    sessions: &[(&Source, Entry)],
    options: &Options,
    progress: &dyn Fn(usize, Option<usize>),
) -> Restored {
    let mut restored = Restored::default();
    let reports = &mut restored.outcome.sessions;
    let mut wanted = HashMap::new();
    for (source, entry) in sessions {
        match source
            .store
            .summary(entry)
            .and_then(|_| Snapshot::load(&entry.path))
        {
            Ok(snapshot) => {
                let agent = snapshot
                    .manifest
                    .agent
                    .as_ref()
                    .and_then(|agent| archive.find(agent));
                wanted.extend(
                    agent
                        .into_iter()
                        .chain([snapshot])
                        .map(|one| ((one.client, one.manifest.id.clone()), one)),
                );
            }
            Err(error) => reports.push(about(source.client, &entry.id).failed(&error)),
        }
    }

    let total = wanted.len();
    let mut done = 0;
    let mut tick = || {
        done += 1;
        progress(done, Some(total));
    };
    let mut clients = CLIENTS.to_vec();
    // No thread may point at a session that is not there yet.
    clients.sort_by_key(|client| client.drives_agents);
    for client in clients {
        let mut snapshots =
            Vec::from_iter(wanted.values().filter(|snapshot| snapshot.client == client));
        if snapshots.is_empty() {
            continue;
        }
        // A fork comes after the session that it began as.
        snapshots.sort_by_key(|snapshot| (snapshot.manifest.created_at, &snapshot.manifest.id));
        let restorer = Restorer {
            environment,
            archive,
            options,
            target: Source::new(client, environment, None),
        };
        let mut part = Outcome::default();
        if let Err(error) = restorer.run(&snapshots, &mut part, &mut tick) {
            let settled = HashSet::<_>::from_iter(
                part.sessions.iter().map(|report| report.source_id.clone()),
            );
            let left = Vec::from_iter(
                snapshots
                    .iter()
                    .filter(|snapshot| !settled.contains(&snapshot.manifest.id)),
            );
            part.notices
                .extend(left.is_empty().then(|| format!("{error}; run this again")));
            part.sessions.extend(
                left.into_iter()
                    .map(|snapshot| report_on(snapshot).failed(&error)),
            );
        }
        restored.outcome.sessions.append(&mut part.sessions);
        restored.outcome.notices.append(&mut part.notices);
        restored.runs.extend(part.run);
    }

    let Restored { outcome, runs } = &mut restored;
    outcome.dry_run = options.dry_run;
    outcome.run = runs.first().copied().filter(|_| runs.len() == 1);
    outcome
        .sessions
        .sort_by(|a, b| (&a.source, &a.source_id).cmp(&(&b.source, &b.source_id)));
    outcome.notices.extend(missing_folders(&outcome.sessions));
    restored
}

/// A client lists a session only in its own folder.
fn missing_folders(reports: &[Report]) -> Option<String> {
    let written = reports
        .iter()
        .filter(|report| report.status == Status::Written);
    let mut missing = written
        .filter_map(|report| report.cwd.as_deref())
        .filter(|cwd| !Path::new(cwd).is_dir());
    let first = missing.next()?;
    let more = if missing.any(|other| other != first) {
        ", and others,"
    } else {
        ""
    };
    Some(format!(
        "the project folder {first}{more} cannot be found here; if it has moved, take this run back and restore with --cwd OLD=NEW"
    ))
}

fn about(client: &'static Client, id: &str) -> Report {
    Report {
        source: client.name.into(),
        source_id: id.into(),
        target: client.name,
        ..Report::default()
    }
}

fn report_on(
    Snapshot {
        client, manifest, ..
    }: &Snapshot,
) -> Report {
    Report {
        title: manifest.title.clone(),
        cwd: manifest.cwd.clone(),
        ..about(client, &manifest.id)
    }
}

/// Restores into one store.
struct Restorer<'a> {
    environment: &'a Environment,
    archive: &'a Archive,
    options: &'a Options,
    target: Source,
}

impl Restorer<'_> {
    fn run(
        &self,
        snapshots: &[&Snapshot],
        outcome: &mut Outcome,
        tick: &mut dyn FnMut(),
    ) -> Result<()> {
        let store = &*self.target.store;
        let location = self.target.location().of_restores(true);
        let index = |added: &[&Restoration], removed: &[&Restoration]| {
            Restoration::index(Some(store), added, removed)
        };
        let lock = (!self.options.dry_run)
            .then(|| StoreLock::take(&location))
            .transpose()?;
        let journal = lock
            .as_ref()
            .map(|lock| transaction::recover(lock, &index))
            .transpose()?
            .unwrap_or_default();

        let entries = if store.exists() {
            store.entries()?
        } else {
            Vec::new()
        };
        let present = HashMap::<_, _>::from_iter(entries.iter().map(|entry| (&entry.id, entry)));
        let mut missing = Vec::new();
        for snapshot in snapshots {
            match present.get(&snapshot.manifest.id) {
                Some(entry) => {
                    outcome.sessions.push(self.unchanged(snapshot, entry));
                    tick();
                }
                None => missing.push(*snapshot),
            }
        }
        if !missing.is_empty() {
            self.check_writable(&missing)?;
        }

        let mut committer = lock
            .as_ref()
            .map(|lock| Committer::new(lock, &index, self.target.client.name, store.root()));
        let mut coming = HashSet::new();
        let (mut batch, mut reports, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut stopped = Ok(());
        for (position, snapshot) in missing.iter().enumerate() {
            match self.stage(snapshot, lock.as_ref(), &mut coming) {
                Ok((Some(staged), report)) => {
                    bytes += staged.weight();
                    batch.push(staged);
                    reports.push(report);
                }
                Ok((None, report)) => outcome.sessions.push(report),
                Err(error) => outcome.sessions.push(report_on(snapshot).failed(&error)),
            }
            tick();
            if batch.len() >= BATCH_SESSIONS
                || bytes >= BATCH_BYTES
                || position + 1 == missing.len()
            {
                let mut failures = match committer
                    .as_mut()
                    .map(|committer| committer.commit(&mut batch))
                    .transpose()
                {
                    Ok(failures) => failures.into_iter().flatten(),
                    Err(error) => {
                        stopped = Err(error);
                        break;
                    }
                };
                outcome.sessions.extend(reports.drain(..).map(|report| {
                    match failures.next().flatten() {
                        Some(error) => Report {
                            target_id: None,
                            path: None,
                            ..report
                        }
                        .failed(&error),
                        None => report,
                    }
                }));
                batch.clear();
                bytes = 0;
            }
        }
        let receipt = committer.map(Committer::close).unwrap_or_default();
        outcome.run = receipt.run;
        outcome.notices.extend(receipt.warnings);
        drop((batch, lock));

        // Those of an earlier run too, which may have been killed at this point.
        let written = outcome
            .sessions
            .iter()
            .filter(|report| report.status == Status::Written);
        let written = HashSet::<_>::from_iter(written.map(|report| &report.source_id));
        let is_restored = |id: &String| {
            written.contains(id) || present.contains_key(id) && journal.get(id).is_some()
        };
        if !self.options.dry_run {
            self.join(
                snapshots
                    .iter()
                    .copied()
                    .filter(|snapshot| is_restored(&snapshot.manifest.id)),
            )?;
        }
        stopped
    }

    /// Refuses as a port does: without consent, or where a database is missing, unknown or in use.
    fn check_writable(&self, snapshots: &[&Snapshot]) -> Result<()> {
        let Source { client, store, .. } = &self.target;
        let has_rows = snapshots
            .iter()
            .any(|snapshot| snapshot.manifest.member(ROWS).is_some());
        if let Some(tables) = store
            .archiving()
            .tables()
            .filter(|tables| has_rows && !tables.is_index)
        {
            if !tables.database.exists() {
                let reason = format!(
                    "{} has no database at {}",
                    client.label,
                    tables.database.display()
                );
                return Err(Error::refused(
                    reason,
                    format!("start {} once, quit it and run this again", client.label),
                ));
            }
            store.writer(&WriteOptions::default())?;
        }
        if client.needs_consent() && !self.options.force && !self.options.dry_run {
            let reason = format!(
                "this would write into the live store at {}",
                store.root().display()
            );
            return Err(Error::refused_unless(
                reason,
                "consent to it; the run can be undone",
                Remedy::Consent,
            ));
        }
        Ok(())
    }

    fn stage(
        &self,
        snapshot: &Snapshot,
        lock: Option<&StoreLock>,
        coming: &mut HashSet<String>,
    ) -> Result<(Option<Staged<Restoration>>, Report)> {
        let id = &snapshot.manifest.id;
        let report = Report {
            target_id: Some(id.clone()),
            ..report_on(snapshot)
        };
        if coming.contains(id) {
            return Ok((
                None,
                report.because(
                    Status::Unchanged,
                    "it came back with a session that it is part of",
                ),
            ));
        }
        let unpacked = Unpacked::new(self.environment, snapshot, None)?;
        let planned = parcel::plan(&unpacked, &*self.target.store, &self.options.cwd, coming)
            .map_err(|error| unpacked.blame(error))?;
        let mut report = Report {
            path: Some(planned.plan.path.clone()),
            cwd: planned.cwd,
            ..report
        };
        let entry = IndexEntry {
            id: id.clone(),
            title: report.title.clone().unwrap_or_default(),
            cwd: report.cwd.clone().unwrap_or_default(),
            updated_at: snapshot.manifest.updated_at.unwrap_or_default(),
        };
        let record = Restoration {
            entry,
            client: snapshot.client.name.into(),
            archive: self.archive.folder.clone(),
        };
        let staged = Staged::new(lock, id, record, planned.plan)?;
        if let Some(path) = staged.obstacle() {
            return Err(Error::refused(
                format!("{} is in the way", path.display()),
                "move it away",
            ));
        }
        coming.extend(planned.ids);
        if self.archive.folders(snapshot.client, id).len() > 1 {
            report.reason = Some(
                "the archive has other states of it too, and this is the one that was active last"
                    .into(),
            );
        }
        Ok((Some(staged), report.resumed_by(self.target.resume(id))))
    }

    fn unchanged(&self, snapshot: &Snapshot, entry: &Entry) -> Report {
        let there = Listing::of(&self.target, entry)
            .ok()
            .flatten()
            .map(|listing| listing.summary)
            .unwrap_or_default();
        let cwd = snapshot.manifest.cwd.as_deref();
        let wanted = cwd.and_then(|cwd| parcel::moves(&self.options.cwd, Some(cwd)).of(cwd));
        let reason = if there.updated_at < snapshot.manifest.updated_at {
            Some("the archive has a later state of it, which a port from the archive brings")
        } else if wanted.is_some() && there.cwd != wanted {
            Some(
                "it is there under another folder, and is never moved; a port copies it to the new one",
            )
        } else {
            None
        };
        let report = Report {
            status: Status::Unchanged,
            target_id: Some(entry.id.clone()),
            path: Some(entry.path.clone()),
            title: there.title,
            cwd: there.cwd,
            reason: reason.map(String::from),
            ..report_on(snapshot)
        };
        report.resumed_by(self.target.resume(&entry.id))
    }

    /// Tells the store's journal of the ports that wrote to these sessions, so that their conversations stay joined.
    fn join<'s>(&self, snapshots: impl Iterator<Item = &'s Snapshot>) -> Result<()> {
        // The store that the run began with remembers what it held then.
        let Source { store, .. } = Source::new(self.target.client, self.environment, None);
        let tables = store.archiving().tables().filter(|tables| !tables.is_index);
        let mut histories: Vec<(String, Vec<Copy>)> = Vec::new();
        for snapshot in snapshots.filter(|snapshot| !snapshot.manifest.ports.is_empty()) {
            let Some(Entry { id, path }) = store.find(&snapshot.manifest.id)? else {
                continue;
            };
            let rows = tables
                .iter()
                .filter(|tables| tables.database == path)
                .flat_map(|tables| tables.tables);
            let reader = sqlite::Reader::new(path.clone());
            let mut rows = rows
                .filter(|table| table.ownership == Ownership::Own)
                .map(|table| table.selection(&id));
            let rows = rows.find(|rows| {
                reader
                    .read(|database| transaction::has_rows(database, rows))
                    .unwrap_or(false)
            });
            let sign = rows.map_or_else(
                || SignOfUse::File(path.clone()),
                |rows| SignOfUse::Rows(path.clone(), rows),
            );
            let mut history = snapshot.history(&sign);
            for Copy { record, .. } in &mut history {
                record.entry.cwd =
                    parcel::moves(&self.options.cwd, snapshot.manifest.cwd.as_deref())
                        .place(&record.entry.cwd);
            }
            histories.push((id, history));
        }
        if histories.is_empty() {
            return Ok(());
        }
        Journal::<Import>::adopt(&StoreLock::take(&self.target.location())?, histories)
    }
}
