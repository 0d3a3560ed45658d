//! The one place that changes a store.
//!
//! Sessions are staged in parallel and committed in batches, so that they share their syncs:
//!
//! 1. Every database's transaction begins, and the rows go in, unseen.
//! 2. The ledger and the store's journal record the intent.
//! 3. The files are renamed into place, and the transactions commit.
//! 4. The client's indexes are brought up to date, and the journal records that the batch has landed.
//!
//! A failure takes back what was done. After a crash, [`recover`] settles each intent by what it finds.

mod claim;
mod databases;
mod footprint;
mod recover;
mod stage;

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

pub use claim::Claim;
pub use databases::Databases;
pub use footprint::{Condition, Footprint};
pub use recover::recover;
pub use stage::Staged;

use self::footprint::WrittenRows;
use super::ledger::Recorder;
use super::provenance::{Event, Import};
use crate::clients::{Card, Writer};
use crate::error::At;
use crate::storage::files::{self, Existing};
use crate::storage::plan::{IndexEdit, Rows};
use crate::storage::sqlite;
use crate::{Error, Result};

/// Makes staged sessions visible, for one run.
pub struct Committer<'a> {
    pub claim: &'a Claim,
    /// None for a folder of exports, which has no index.
    pub writer: Option<&'a dyn Writer>,
    pub ledger: Recorder,
    pub backed_up: BTreeSet<PathBuf>,
    /// What went wrong after the sessions were safely in place.
    pub warnings: Vec<String>,
}

impl Committer<'_> {
    /// Gives the failure, if any, of each session. An error of its own means that none has landed.
    pub fn commit(&mut self, batch: &mut [Staged]) -> Result<Vec<Option<Error>>> {
        let mut databases = Databases::default();
        for rows in batch.iter().flat_map(|staged| &staged.rows) {
            databases.write(&rows.database, |_| Ok(()))?;
            self.back_up(rows)?;
        }
        let mut failures = Vec::with_capacity(batch.len());
        for staged in &mut *batch {
            match databases.all_or_none(|databases| self.insert(staged, databases)) {
                Err(error) if databases.has_lost_a_transaction() => return Err(error),
                result => failures.push(result.err()),
            }
        }
        let intended: Vec<usize> = (0..batch.len()).filter(|&at| failures[at].is_none()).collect();
        self.ledger.record(intended.iter().map(|&at| &batch[at]))?;
        self.claim.record(intended.iter().map(|&at| Event::Intent(&batch[at].import)))?;

        let mut folders = BTreeSet::new();
        for &at in &intended {
            if let Err(error) = land_files(&mut batch[at], &mut folders) {
                self.retract(&batch[at], &mut databases)?;
                failures[at] = Some(error);
            }
        }
        let landed: Vec<&Staged> =
            intended.iter().filter(|&&at| failures[at].is_none()).map(|&at| &batch[at]).collect();
        if let Err(error) =
            folders.iter().try_for_each(|folder| files::sync_folder(folder)).and_then(|()| databases.commit())
        {
            // What cannot be taken back now stays an open intent, for the next run.
            for staged in landed {
                let mut databases = Databases::default();
                let _ = self.retract(staged, &mut databases).and_then(|()| databases.commit());
            }
            return Err(error);
        }

        let cards: Vec<&Card> = landed.iter().map(|staged| &staged.import.card).collect();
        let closing = update_index(self.writer, &cards, &[])
            .and_then(|()| self.claim.record(cards.iter().map(|card| Event::Landed(card.id.clone()))));
        self.warnings
            .extend(closing.err().map(|error| format!("{error}; the next port to this store tries that again")));
        Ok(failures)
    }

    /// Keeps the newest copy only. The transaction that is open holds the database still meanwhile.
    fn back_up(&mut self, rows: &Rows) -> Result<()> {
        if !rows.back_up || self.backed_up.contains(&rows.database) {
            return Ok(());
        }
        let (file, staged) = self.claim.stage()?;
        drop(file);
        sqlite::Reader::new(rows.database.clone())
            .read(|connection| connection.backup("main", staged.path(), None::<fn(_)>))?;
        staged.land(&rows.database.with_added_extension("chatport-backup"))?;
        self.backed_up.insert(rows.database.clone());
        Ok(())
    }

    fn insert(&mut self, staged: &mut Staged, databases: &mut Databases) -> Result<()> {
        if let Some(Import { footprint, card, .. }) = &staged.previous {
            if footprint.condition(databases)? == Condition::Touched {
                return Err(Error::refused("the copy was opened while it was being updated", "run this again"));
            }
            footprint.save(&self.ledger.saved_copy(&card.id)?, databases)?;
            footprint.remove_rows(databases, false)?;
        }
        for Rows { database, shared, inserts, owned, .. } in std::mem::take(&mut staged.rows) {
            let written = databases.write(&database, |connection| {
                let mut added = Vec::new();
                for (row, selection) in shared {
                    added.extend((databases::insert(connection, &[row], true)? > 0).then_some(selection));
                }
                databases::insert(connection, &inserts, false)?;
                let digest = databases::digest(connection, &owned)?;
                Ok(WrittenRows { database: database.clone(), owned, shared: added, digest })
            })?;
            staged.import.footprint.databases.push(written);
        }
        Ok(())
    }

    fn retract(&mut self, staged: &Staged, databases: &mut Databases) -> Result<()> {
        let id = &staged.import.card.id;
        let saved = self.ledger.saved_copy(id)?;
        take_back(&staged.import, staged.previous.as_ref().map(|previous| (previous, &*saved)), databases)?;
        self.claim.record([Event::Abandoned(id.clone())])
    }
}

fn land_files(staged: &mut Staged, folders: &mut BTreeSet<PathBuf>) -> Result<()> {
    let footprint = &staged.import.footprint;
    for (file, destination) in staged.files.drain(..) {
        file.land(&destination)?;
        // A folder that was just made must itself be synced into its parent.
        let mut above = destination.ancestors().skip(1).enumerate();
        while let Some((_, folder)) =
            above.next().filter(|(level, folder)| *level == 0 || folder.starts_with(&footprint.root))
        {
            if !folders.insert(folder.into()) {
                break;
            }
        }
    }
    staged.previous.iter().try_for_each(|previous| previous.footprint.remove_files(Some(footprint)))
}

/// Removes an import, and puts back the copy that it replaced from the folder where that was saved.
pub fn take_back(import: &Import, previous: Option<(&Import, &Path)>, databases: &mut Databases) -> Result<()> {
    import.footprint.remove_rows(databases, true)?;
    import.footprint.remove_files(previous.map(|(previous, _)| &previous.footprint))?;
    previous.map_or(Ok(()), |(previous, saved)| previous.footprint.restore(saved, databases))
}

pub fn update_index(writer: Option<&dyn Writer>, added: &[&Card], removed: &[&Card]) -> Result<()> {
    let Some(writer) = writer.filter(|_| !added.is_empty() || !removed.is_empty()) else { return Ok(()) };
    writer.index(added, removed)?.into_iter().try_for_each(|edit| match edit {
        IndexEdit::Append(path, lines) => append_lines(&path, &lines).at(&path),
        IndexEdit::Replace(path, bytes) if bytes.is_empty() => {
            files::optional(fs::remove_file(&path).at(&path)).map(drop)
        }
        IndexEdit::Replace(path, bytes) => {
            files::write_atomically(&path, Existing::Replace, |out| out.write_all(&bytes))
        }
    })
}

fn append_lines(path: &Path, lines: &[u8]) -> std::io::Result<()> {
    let mut file = files::private().read(true).append(true).open(path)?;
    let mut last = [b'\n'];
    if file.seek(SeekFrom::End(-1)).is_ok() {
        file.read_exact(&mut last)?;
    }
    let line_end: &[u8] = if last == [b'\n'] { b"" } else { b"\n" };
    file.write_all(&[line_end, lines].concat())?;
    file.sync_data()
}
