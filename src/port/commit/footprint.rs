//! Everything that one import wrote: how to tell whether it is as we left it, and how to take it away.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::Claim;
use super::databases::{self, Databases, Dump};
use crate::Result;
use crate::error::At;
use crate::storage::files::{self, Existing};
use crate::storage::plan::{Role, Selection, Witness};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// Where the store was. If it has moved, every path here has moved with it.
    pub root: PathBuf,
    /// The session's log, folder or database.
    pub path: PathBuf,
    pub files: Vec<WrittenFile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<WrittenRows>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub witnesses: Vec<Witness>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrittenFile {
    pub path: PathBuf,
    pub role: Role,
    pub digest: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WrittenRows {
    pub database: PathBuf,
    pub owned: Vec<Selection>,
    /// The shared rows that this import was the one to add.
    pub shared: Vec<Selection>,
    pub digest: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Exactly as written, and the client has made no cache or copy of it.
    Untouched,
    /// It may hold the user's own work.
    Touched,
    /// Nothing of the conversation is where we put it.
    Gone,
}

/// Hashes what passes through it.
pub struct Digesting<W>(pub W, pub Xxh3Default);

impl<W: Write> Write for Digesting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The digest of a file as it is now; none if it is missing.
pub fn file_digest(path: &Path) -> Result<Option<u64>> {
    let Some(file) = files::optional(File::open(path).at(path))? else { return Ok(None) };
    let mut hasher = Digesting(io::sink(), Xxh3Default::new());
    io::copy(&mut BufReader::with_capacity(128 * 1024, file), &mut hasher).at(path)?;
    Ok(Some(hasher.1.digest()))
}

impl WrittenRows {
    /// Whether the transaction that wrote them committed, judged by the first selection.
    pub fn is_present(&self, connection: &rusqlite::Connection) -> rusqlite::Result<bool> {
        self.owned.first().map_or(Ok(true), |first| databases::has_rows(connection, first))
    }

    pub fn current_digest(&self, databases: &Databases) -> Result<Option<u64>> {
        databases.read(&self.database, |connection| databases::digest(connection, &self.owned))
    }
}

impl Footprint {
    /// Follows a store that was moved or copied to `root`, so that nothing is ever done to the old place.
    pub fn follow(&mut self, root: &Path) {
        if self.root == root {
            return;
        }
        let old = std::mem::replace(&mut self.root, root.into());
        let files = self.files.iter_mut().map(|file| &mut file.path);
        let databases = self.databases.iter_mut().map(|rows| &mut rows.database);
        let witnesses = self.witnesses.iter_mut().map(|(Witness::File(path) | Witness::Rows(path, _))| path);
        for path in files.chain(databases).chain(witnesses).chain([&mut self.path]) {
            let mut pairs = old.ancestors().zip(root.ancestors());
            if let Some(moved) = pairs.find_map(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?))) {
                *path = moved.components().collect();
            }
        }
    }

    pub fn logs(&self) -> impl Iterator<Item = &WrittenFile> {
        self.files.iter().filter(|file| file.role == Role::Log)
    }

    /// Whether its logs are as they were written.
    pub fn has_logs_intact(&self) -> bool {
        self.logs().all(|log| file_digest(&log.path).is_ok_and(|now| now == Some(log.digest)))
    }

    pub fn is_witnessed(&self, databases: &Databases) -> Result<bool> {
        for witness in &self.witnesses {
            let seen = match witness {
                Witness::File(path) => path.exists(),
                Witness::Rows(path, rows) => {
                    databases.read(path, |connection| databases::has_rows(connection, rows))?
                }
            };
            if seen {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn condition(&self, databases: &Databases) -> Result<Condition> {
        let files = self.logs().map(|file| Ok((file_digest(&file.path)?, Some(file.digest))));
        let rows = self.databases.iter().map(|rows| Ok((rows.current_digest(databases)?, rows.digest)));
        let pieces: Vec<(Option<u64>, Option<u64>)> = files.chain(rows).collect::<Result<_>>()?;
        // A row that only points at a log, in an index, does not keep a deleted session alive.
        let logs = self.logs().count();
        let conversation = if logs > 0 && self.root.is_dir() { &pieces[..logs] } else { &pieces[..] };
        Ok(if self.is_witnessed(databases)? {
            Condition::Touched
        } else if conversation.iter().all(|(now, _)| now.is_none()) {
            Condition::Gone
        } else if pieces.iter().all(|(now, written)| now == written) {
            Condition::Untouched
        } else {
            Condition::Touched
        })
    }

    /// Deletes the session's own rows and, if `shared_too`, those that it added for others and nothing uses.
    pub fn remove_rows(&self, databases: &mut Databases, shared_too: bool) -> Result<()> {
        self.databases.iter().filter(|rows| rows.database.exists()).try_for_each(|rows| {
            let mut selections = rows.owned.iter().rev().chain(rows.shared.iter().rev().filter(|_| shared_too));
            databases.write(&rows.database, |connection| selections.try_for_each(|s| databases::delete(connection, s)))
        })
    }

    /// Deletes the session's files but those of `successor`, the visible one first, and the folders that this empties.
    pub fn remove_files(&self, successor: Option<&Self>) -> Result<()> {
        let stays = |path: &Path| successor.is_some_and(|next| next.files.iter().any(|file| file.path == path));
        for WrittenFile { path, .. } in self.files.iter().rev().filter(|file| !stays(&file.path)) {
            files::optional(fs::remove_file(path).at(path))?;
            let inside = |folder: &&Path| folder.starts_with(&self.root) && *folder != self.root;
            let folders = path.ancestors().skip(1).take_while(inside);
            folders.take_while(|folder| fs::remove_dir(folder).is_ok()).for_each(drop);
        }
        Ok(())
    }

    /// Copies the session into `folder`, from where its rows and files can be restored.
    pub fn save(&self, folder: &Path, databases: &Databases) -> Result<()> {
        for (number, file) in self.files.iter().enumerate().filter(|(_, file)| file.path.exists()) {
            copy(&file.path, &folder.join(number.to_string()))?;
        }
        let dump = |rows: &WrittenRows| {
            databases.read(&rows.database, |connection| rows.owned.iter().map(|s| Dump::of(connection, s)).collect())
        };
        let dumps: Vec<Vec<Dump>> = self.databases.iter().map(dump).collect::<Result<_>>()?;
        files::write_atomically(&folder.join(ROWS), Existing::Replace, |out| Ok(serde_json::to_writer(out, &dumps)?))
    }

    /// Whether `folder` holds a whole saved copy.
    pub fn is_saved_in(folder: &Path) -> bool {
        folder.join(ROWS).exists()
    }

    pub fn restore_rows(&self, folder: &Path, databases: &mut Databases) -> Result<()> {
        let path = folder.join(ROWS);
        let dumps: Vec<Vec<Dump>> = serde_json::from_str(&files::read_text(&path)?).at(&path)?;
        for (rows, dumps) in self.databases.iter().zip(dumps) {
            databases.write(&rows.database, |connection| dumps.iter().try_for_each(|dump| dump.restore(connection)))?;
        }
        Ok(())
    }

    pub fn restore_files(&self, folder: &Path, claim: &Claim) -> Result<()> {
        for (number, file) in self.files.iter().enumerate() {
            let saved = folder.join(number.to_string());
            // One that was never replaced may lie where nothing can be written.
            if saved.exists() && file_digest(&saved)? != file_digest(&file.path)? {
                let mut saved = File::open(&saved).at(&saved)?;
                claim.replace(&file.path, |out| io::copy(&mut saved, out).map(drop))?;
            }
        }
        Ok(())
    }
}

const ROWS: &str = "rows.json";

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut file = File::open(from).at(from)?;
    files::write_atomically(to, Existing::Replace, |out| io::copy(&mut file, out).map(drop))
}
