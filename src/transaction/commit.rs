//! The second half of a commit. Changes are committed in batches, so that they share their syncs:
//!
//! 1. Every database's transaction begins, what is replaced is saved, and the rows go in, unseen.
//! 2. The journal records the intent.
//! 3. The files are renamed into place, and the transactions commit.
//! 4. The indexes are brought up to date, and the journal records that the batch has landed.
//!
//! A failure takes back what was done. After a crash, [`recover`](super::recover) settles each intent by what it finds.

use std::collections::BTreeSet;
use std::fs::{self};
use std::path::{Path, PathBuf};

use super::append::{append, changed_meanwhile};
use super::databases::{self, Databases};
use super::footprint::WrittenRows;
use super::journal::{self, Event, Journal, Record, Replaced, RunKey};
use super::raise::Raised;
use super::reversal::{self, Reversal};
use super::saved::{self, SavedCopy};
use super::{Condition, Index, Ledger, Staged, StoreLock, index};
use crate::storage::plan::Rows;
use crate::storage::{files, sqlite};
use crate::{Error, Result};

/// Makes staged changes visible, for one run.
pub struct Committer<'a, R> {
    lock: &'a StoreLock,
    index: Index<'a, R>,
    key: RunKey,
    /// What the ledger says of the run.
    target: &'static str,
    path: PathBuf,
    /// The ledger and the run's number. A run that writes nothing does not even open it.
    entered: Option<(Ledger, i64)>,
    backed_up: BTreeSet<PathBuf>,
    has_landed_any: bool,
    has_left_intents: bool,
    warnings: BTreeSet<String>,
}

/// How a run ended.
#[derive(Default)]
pub struct Receipt {
    /// Its number, if there is anything to undo.
    pub run: Option<i64>,
    /// What went wrong without harm to the changes.
    pub warnings: Vec<String>,
}

/// A change whose intent is on record, and its failure.
type Intended<'a, R> = (&'a mut Staged<R>, &'a mut Option<Error>);

impl<'a, R: Record> Committer<'a, R> {
    /// `target` and `path` are what the list of runs shows. The lock's journal must have been [recovered](super::recover).
    pub fn new(
        lock: &'a StoreLock,
        index: Index<'a, R>,
        target: &'static str,
        path: &Path,
    ) -> Self {
        Self {
            lock,
            index,
            key: RunKey::new(),
            target,
            path: path.into(),
            entered: None,
            backed_up: BTreeSet::new(),
            has_landed_any: false,
            has_left_intents: false,
            warnings: BTreeSet::new(),
        }
    }

    /// Gives the newest versions under these ids other records.
    pub fn amend(&self, records: impl IntoIterator<Item = (String, R)>) -> Result<()> {
        journal::append(
            self.lock,
            records
                .into_iter()
                .map(|(id, record)| Event::Amend { id, record })
                .collect(),
        )?;
        Ok(())
    }

    /// Commits the only change of a run.
    pub fn commit_alone(mut self, staged: Staged<R>) -> Result<Receipt> {
        let failures = self.commit(&mut [staged]);
        let receipt = self.close();
        failures?
            .into_iter()
            .flatten()
            .next()
            .map_or(Ok(receipt), Err)
    }

    pub fn close(self) -> Receipt {
        if let Some((ledger, run)) = self
            .entered
            .as_ref()
            .filter(|_| !self.has_landed_any && !self.has_left_intents)
        {
            // If the row stays, it is not shown.
            let _ = ledger.remove(*run);
        }
        let run = self
            .entered
            .filter(|_| self.has_landed_any)
            .map(|(_, run)| run);
        Receipt {
            run,
            warnings: self.warnings.into_iter().collect(),
        }
    }

    /// Gives the failure, if any, of each change. An error of its own means that none has landed.
    pub fn commit(&mut self, batch: &mut [Staged<R>]) -> Result<Vec<Option<Error>>> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        let mut databases = Databases::default();
        for rows in batch.iter().flat_map(|staged| &staged.rows) {
            databases.begin(&rows.database)?;
            self.back_up(rows)?;
        }
        self.enter_run()?;
        let mut failures = Vec::with_capacity(batch.len());
        for staged in &mut *batch {
            staged.version.run = self.key.clone();
            match databases.all_or_none(|databases| self.prepare(staged, databases)) {
                Err(error) if databases.has_lost_a_transaction() => return Err(error),
                Err(error) => {
                    self.saved_copy(staged).discard();
                    failures.push(Some(error));
                }
                Ok(()) => failures.push(None),
            }
        }
        let mut intended: Vec<Intended<R>> = batch
            .iter_mut()
            .zip(&mut failures)
            .filter(|(_, failure)| failure.is_none())
            .collect();
        if let Err(error) = self.land(&mut intended, databases) {
            self.take_back(&intended);
            return Err(error);
        }
        let (landed, failed): (Vec<_>, Vec<_>) =
            intended.iter().partition(|(_, failure)| failure.is_none());
        self.has_landed_any |= !landed.is_empty();
        if let Err(error) = self.announce(landed.iter().map(|(staged, _)| &**staged).collect()) {
            self.warnings.insert(format!(
                "{error}; the next run that writes there tries that again"
            ));
        }
        self.abandon(failed.iter().map(|(staged, _)| &**staged).collect());
        Ok(failures)
    }

    fn enter_run(&mut self) -> Result<()> {
        if self.entered.is_none() {
            let location = self.lock.location();
            let (ledger, notice) = Ledger::open_or_replace(&location.environment)?;
            self.warnings.extend(notice);
            let run = ledger.add(&self.key, self.target, &self.path, location)?;
            self.entered = Some((ledger, run));
            saved::prune(location)?;
        }
        Ok(())
    }

    /// Keeps the newest copy only. The transaction that is open holds the database still meanwhile.
    fn back_up(&mut self, rows: &Rows) -> Result<()> {
        if !rows.back_up || self.backed_up.contains(&rows.database) {
            return Ok(());
        }
        let (file, staged) = self.lock.stage()?;
        drop(file);
        sqlite::Reader::new(rows.database.clone())
            .read(|connection| connection.backup("main", staged.path(), None::<fn(_)>))?;
        staged.land(&rows.database.with_added_extension("chatport-backup"))?;
        self.backed_up.insert(rows.database.clone());
        Ok(())
    }

    fn saved_copy(&self, staged: &Staged<R>) -> SavedCopy {
        SavedCopy::of(self.lock.location(), &staged.id, &staged.version)
    }

    fn reversal<'s>(&self, staged: &'s Staged<R>) -> Reversal<'s> {
        let old = staged
            .old
            .as_ref()
            .filter(|_| !matches!(staged.version.replaced, Replaced::Nothing));
        Reversal {
            new: &staged.version.footprint,
            old,
            saved: self.saved_copy(staged),
        }
    }

    /// Saves what the change replaces, and puts its rows in.
    fn prepare(&self, staged: &mut Staged<R>, databases: &mut Databases) -> Result<()> {
        if let Some(path) = staged.obstacle() {
            return Err(changed_meanwhile(path));
        }
        let new = &staged.version.footprint;
        if staged.version.is_extension() && new.shows_use(databases)? {
            return Err(changed_meanwhile(&new.path));
        }
        if let Some(old) = &staged.old {
            // An extension that only adds rows has found no files.
            let condition = if old.files.is_empty() && staged.version.is_extension() {
                Condition::Untouched
            } else {
                old.condition_in(databases)?
            };
            match (condition, &staged.version.replaced) {
                (Condition::Untouched, _) => {
                    self.saved_copy(staged)
                        .save(old, &staged.version.footprint, databases)?
                }
                (Condition::Gone, Replaced::Previous) => {
                    staged.version.replaced = Replaced::Nothing
                }
                _ => return Err(changed_meanwhile(&old.path)),
            }
            reversal::remove_rows(old, databases)?;
        }
        for (file, path) in &staged.files {
            if let Some(appended) = staged
                .version
                .footprint
                .file(path)
                .filter(|file| file.appended_at.is_some())
            {
                files::copy(file.path(), &self.saved_copy(staged).tail(appended))?;
            }
        }
        for Rows {
            database,
            shared,
            inserts,
            owned,
            raises,
            is_index,
            ..
        } in std::mem::take(&mut staged.rows)
        {
            let written = databases.write(&database, |connection| {
                let mut added = Vec::new();
                for (row, selection) in shared {
                    if databases::insert_if_absent(connection, row)? {
                        added.push(selection);
                    }
                }
                databases::insert(connection, &inserts)?;
                let digest = databases::digest(connection, &owned)?;
                let raised = raises
                    .into_iter()
                    .map(|raise| Raised::make(connection, raise));
                Ok(WrittenRows {
                    database: database.clone(),
                    owned,
                    shared: added,
                    digest,
                    raised: raised.collect::<Result<_, _>>()?,
                    is_index,
                })
            })?;
            staged.version.footprint.databases.push(written);
        }
        Ok(())
    }

    /// A change whose files cannot land is taken back, and given its failure.
    fn land(&self, intended: &mut [Intended<R>], mut databases: Databases) -> Result<()> {
        let intent = |(staged, _): &Intended<R>| Event::Write {
            id: staged.id.clone(),
            version: staged.version.clone().into(),
        };
        journal::append(self.lock, intended.iter().map(intent).collect())?;
        let mut folders = BTreeSet::new();
        for (staged, failure) in intended {
            **failure = self.land_files(staged, &mut folders).err();
            if failure.is_some() {
                let reversal = self.reversal(staged);
                reversal::reverse_rows(std::slice::from_ref(&reversal), &mut databases)?;
                reversal.reverse_files(self.lock)?;
            }
        }
        for folder in folders {
            // Taking a change back removes the folders that were made for it.
            files::optional(files::sync_folder(&folder))?;
        }
        databases.commit()
    }

    /// `folders` collects those that have to be synced.
    fn land_files(&self, staged: &mut Staged<R>, folders: &mut BTreeSet<PathBuf>) -> Result<()> {
        let location = self.lock.location();
        let footprint = &staged.version.footprint;
        for (file, destination) in staged.files.drain(..) {
            match footprint
                .file(&destination)
                .and_then(|file| file.appended_at)
            {
                Some(start) => append(self.lock, &file, &destination, start)?,
                None => file.land(&destination)?,
            }
            // A folder that was just made must itself be synced into its parent.
            for (level, folder) in destination.ancestors().skip(1).enumerate() {
                if level > 0 && !folder.starts_with(&location.root)
                    || !folders.insert(folder.into())
                {
                    break;
                }
            }
        }
        staged.old.as_ref().map_or(Ok(()), |old| {
            reversal::remove_files(old, Some(footprint), location)
        })
    }

    fn announce(&self, landed: Vec<&Staged<R>>) -> Result<()> {
        let records: Vec<&R> = landed
            .iter()
            .filter_map(|staged| staged.version.indexed())
            .collect();
        index::update(self.lock, self.index, &records, &[])?;
        journal::append::<R>(
            self.lock,
            landed
                .iter()
                .map(|staged| Event::Landed(staged.id.clone()))
                .collect(),
        )?;
        for staged in landed {
            for appended in staged
                .version
                .footprint
                .files
                .iter()
                .filter(|file| file.appended_at.is_some())
            {
                let _ = fs::remove_file(self.saved_copy(staged).tail(appended));
            }
        }
        Ok(())
    }

    /// What cannot be taken back now stays an open intent, for the next run.
    fn take_back(&mut self, intended: &[Intended<R>]) {
        let mut databases = Databases::default();
        let reversals: Vec<_> = intended
            .iter()
            .map(|(staged, _)| self.reversal(staged))
            .collect();
        let rows =
            reversal::reverse_rows(&reversals, &mut databases).and_then(|()| databases.commit());
        let is_reversed = |staged: &&Staged<R>| {
            self.reversal(staged).reverse_files(self.lock).is_ok() && rows.is_ok()
        };
        let reversed: Vec<_> = intended
            .iter()
            .map(|(staged, _)| &**staged)
            .filter(is_reversed)
            .collect();
        self.has_left_intents |= reversed.len() < intended.len();
        self.abandon(reversed);
    }

    /// Closes the intents of changes that were taken back. Should that fail too, the next run does it.
    fn abandon(&self, reversed: Vec<&Staged<R>>) {
        let events: Vec<Event<R>> = reversed
            .iter()
            .map(|staged| Event::Abandoned(staged.id.clone()))
            .collect();
        if reversed.is_empty() || journal::append(self.lock, events).is_err() {
            return;
        }
        for staged in reversed {
            self.saved_copy(staged).discard();
        }
        let _ = Journal::<R>::load(self.lock.location())
            .and_then(|mut journal| journal.compact(self.lock));
    }
}
