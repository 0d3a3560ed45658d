//! The one place that changes a store.
//!
//! Sessions are staged in parallel and committed in batches, so that they share their syncs:
//!
//! 1. Every database's transaction begins, and the rows go in, unseen.
//! 2. The store's journal and the ledger record the intent.
//! 3. The files are renamed into place, and the transactions commit.
//! 4. The client's indexes are brought up to date, and the journal records that the batch has landed.
//!
//! A failure takes back what was done. After a crash, [`recover`] settles each intent by what it finds.

mod claim;
mod databases;
mod footprint;
mod recover;
mod reversal;
mod stage;

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

pub use claim::Claim;
pub use databases::Databases;
pub use footprint::{Condition, Footprint};
pub use recover::recover;
pub use reversal::Reversal;
pub use stage::Staged;

use self::footprint::WrittenRows;
use super::ledger::Recorder;
use super::provenance::{Event, Import};
use crate::clients::Writer;
use crate::error::At;
use crate::storage::files;
use crate::storage::plan::{IndexEdit, Rows};
use crate::storage::sqlite;
use crate::{Error, Result};

/// Makes staged sessions visible, for one run.
pub struct Committer<'a> {
    claim: &'a Claim,
    /// None for a folder of exports, which has no index.
    writer: Option<&'a dyn Writer>,
    ledger: Recorder,
    backed_up: BTreeSet<PathBuf>,
    has_landed_any: bool,
    /// What went wrong after the sessions were safely in place.
    warnings: BTreeSet<String>,
}

impl<'a> Committer<'a> {
    pub fn new(claim: &'a Claim, writer: Option<&'a dyn Writer>, ledger: Recorder) -> Self {
        Self { claim, writer, ledger, backed_up: BTreeSet::new(), has_landed_any: false, warnings: BTreeSet::new() }
    }

    /// The run's number, if there is anything to undo, and its warnings.
    pub fn close(&mut self) -> (Option<i64>, Vec<String>) {
        (self.ledger.run().filter(|_| self.has_landed_any), std::mem::take(&mut self.warnings).into_iter().collect())
    }

    /// Gives the failure, if any, of each session. An error of its own means that none has landed.
    pub fn commit(&mut self, batch: &mut [Staged]) -> Result<Vec<Option<Error>>> {
        let mut databases = Databases::default();
        for rows in batch.iter().flat_map(|staged| &staged.rows) {
            databases.begin(&rows.database)?;
            self.back_up(rows)?;
        }
        let mut failures = Vec::with_capacity(batch.len());
        for staged in &mut *batch {
            match databases.all_or_none(|databases| self.insert(staged, databases)) {
                Err(error) if databases.has_lost_a_transaction() => return Err(error),
                result => failures.push(result.err()),
            }
        }
        let mut intended: Vec<_> =
            batch.iter_mut().zip(&mut failures).filter(|(_, failure)| failure.is_none()).collect();
        if let Err(error) = self.land(&mut intended, databases) {
            let reversals: Vec<Reversal> = intended.iter().map(|(staged, _)| staged.reversal()).collect();
            let rows = Reversal::commit_rows(&reversals, Databases::default());
            // What cannot be taken back now stays an open intent, for the next run.
            let reversed = reversals.iter().filter(|reversal| reversal.files(self.claim).is_ok() && rows.is_ok());
            self.abandon(&reversed.map(|reversal| reversal.import).collect::<Vec<_>>());
            return Err(error);
        }
        let imports = |has_failed: bool| -> Vec<&Import> {
            let those = intended.iter().filter(|(_, failure)| failure.is_some() == has_failed);
            those.map(|(staged, _)| &staged.import).collect()
        };
        let landed = imports(false);
        self.has_landed_any |= !landed.is_empty();
        let closing = update_index(self.claim, self.writer, landed.iter().copied(), [])
            .and_then(|()| self.claim.record(landed.iter().map(|import| Event::Landed(import.card.id.clone()))));
        self.warnings
            .extend(closing.err().map(|error| format!("{error}; the next port to this store tries that again")));
        self.abandon(&imports(true));
        Ok(failures)
    }

    /// A session whose files cannot land is taken back, and given its failure.
    fn land(&mut self, intended: &mut [(&mut Staged, &mut Option<Error>)], mut databases: Databases) -> Result<()> {
        self.claim.record(intended.iter().map(|(staged, _)| Event::Intent(&staged.import)))?;
        self.ledger.record(intended.iter().map(|(staged, _)| &**staged))?;
        let mut folders = BTreeSet::new();
        for (staged, failure) in intended {
            **failure = land_files(staged, &mut folders).err();
            if failure.is_some() {
                let reversal = staged.reversal();
                reversal.rows(&mut databases).and_then(|()| reversal.files(self.claim))?;
            }
        }
        // Taking a session back removes the folders that were made for it.
        folders.iter().try_for_each(|folder| files::optional(files::sync_folder(folder)).map(drop))?;
        databases.commit()
    }

    /// Erases the record of imports that were taken back. Should that fail too, the next run does it.
    fn abandon(&self, imports: &[&Import]) {
        if !imports.is_empty() {
            let _ = (self.ledger.withdraw(imports.iter().copied()))
                .and_then(|()| self.claim.record(imports.iter().map(|import| Event::Abandoned(import.card.id.clone()))))
                .and_then(|()| self.claim.compact());
        }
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
            match footprint.condition(databases)? {
                Condition::Touched => {
                    return Err(Error::refused("the copy was opened while it was being updated", "run this again"));
                }
                Condition::Untouched => {
                    footprint.save(staged.saved.insert(self.ledger.saved_copy(&card.id)?), databases)?;
                }
                Condition::Gone => {}
            }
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

pub fn update_index<'a>(
    claim: &Claim,
    writer: Option<&dyn Writer>,
    added: impl IntoIterator<Item = &'a Import>,
    removed: impl IntoIterator<Item = &'a Import>,
) -> Result<()> {
    let added: Vec<_> = added.into_iter().map(|import| &import.card).collect();
    let removed: Vec<_> = removed.into_iter().map(|import| &import.card).collect();
    let Some(writer) = writer.filter(|_| !added.is_empty() || !removed.is_empty()) else { return Ok(()) };
    writer.index(&added, &removed)?.into_iter().try_for_each(|edit| match edit {
        IndexEdit::Append(path, lines) => append_lines(&path, &lines).at(&path),
        IndexEdit::Replace(path, bytes) if bytes.is_empty() => {
            files::optional(fs::remove_file(&path).at(&path)).map(drop)
        }
        IndexEdit::Replace(path, bytes) => claim.replace(&path, |out| out.write_all(&bytes)),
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
