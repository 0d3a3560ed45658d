//! Copies of what a change replaced, kept in the state folder so that it can be taken back.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::databases::{Databases, Dump};
use super::footprint::{self, Footprint, WrittenFile, WrittenRows};
use super::journal::{RUNS_KEPT, Replaced, RunKey, Version};
use super::{Location, StoreLock};
use crate::Result;
use crate::error::At;
use crate::storage::files::{self, Existing};
use crate::ucf::derived_id;

/// What chatport itself had written. It is kept for the last [`RUNS_KEPT`] runs that replaced any.
const OUR_OWN: &str = "replaced";
/// The user's own files, which may exist nowhere else. Only the undo that restores one removes it.
const THE_USERS: &str = "originals";
/// Written last, so a folder that has it is whole.
const ROWS: &str = "rows.json";

/// The folder with what one version replaced.
pub(super) struct SavedCopy(PathBuf);

impl SavedCopy {
    pub fn of<R>(location: &Location, id: &str, version: &Version<R>) -> Self {
        let shelf = if matches!(version.replaced, Replaced::Found(_) | Replaced::Extended(_)) {
            THE_USERS
        } else {
            OUR_OWN
        };
        let run = location
            .environment
            .state_folder()
            .join(shelf)
            .join(version.run.folder_name());
        Self(run.join(derived_id(id, "saved").to_string()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn exists(&self) -> bool {
        self.0.join(ROWS).exists()
    }

    /// Saves `old`, but for the files that `new` only appends to.
    pub fn save(&self, old: &Footprint, new: &Footprint, databases: &Databases) -> Result<()> {
        for (number, file) in old.files.iter().enumerate() {
            let is_appended_to = new
                .file(&file.path)
                .is_some_and(|file| file.appended_at.is_some());
            if !is_appended_to && file.path.exists() {
                files::copy(&file.path, &self.0.join(number.to_string()))?;
            }
        }
        let dump = |rows: &WrittenRows| {
            databases.read(&rows.database, |connection| {
                rows.owned.iter().map(|s| Dump::of(connection, s)).collect()
            })
        };
        let dumps: Vec<Vec<Dump>> = old.databases.iter().map(dump).collect::<Result<_>>()?;
        files::write_atomically(&self.0.join(ROWS), Existing::Replace, |out| {
            Ok(serde_json::to_writer(out, &dumps)?)
        })
    }

    /// Where the bytes that are being appended to a file wait, so that half an append can be told from the user's work.
    pub fn tail(&self, file: &WrittenFile) -> PathBuf {
        self.0.join(format!("tail-{:016x}", file.digest))
    }

    /// Whether all that follows `start` in the file is ours: the whole of what we appended, or its beginning.
    pub fn ends_in_our_tail(&self, file: &WrittenFile, start: u64) -> Result<bool> {
        if footprint::file_digest(&file.path)? == Some(file.digest) {
            return Ok(true);
        }
        let tail = self.tail(file);
        let [Some(mut present), Some(ours)] = [File::open(&file.path).ok(), File::open(&tail).ok()]
        else {
            return Ok(false);
        };
        if present.metadata().at(&file.path)?.len() < start {
            return Ok(false);
        }
        present.seek(SeekFrom::Start(start)).at(&file.path)?;
        let mut ours = BufReader::new(ours).bytes();
        for byte in BufReader::new(present).bytes() {
            if Some(byte.at(&file.path)?) != ours.next().transpose().at(&tail)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn restore_rows(&self, old: &Footprint, databases: &mut Databases) -> Result<()> {
        let path = self.0.join(ROWS);
        let dumps: Vec<Vec<Dump>> = serde_json::from_str(&files::read_text(&path)?).at(&path)?;
        for (rows, dumps) in old.databases.iter().zip(dumps) {
            databases.write(&rows.database, |connection| {
                dumps.iter().try_for_each(|dump| dump.restore(connection))
            })?;
        }
        Ok(())
    }

    pub fn restore_files(&self, old: &Footprint, lock: &StoreLock) -> Result<()> {
        for (number, file) in old.files.iter().enumerate() {
            let saved = self.0.join(number.to_string());
            // One that was never replaced may lie where nothing can be written.
            if saved.exists()
                && footprint::file_digest(&saved)? != footprint::file_digest(&file.path)?
            {
                let mut source = File::open(&saved).at(&saved)?;
                let permissions = source.metadata().at(&saved)?.permissions();
                lock.replace(&file.path, Some(permissions), |out| {
                    io::copy(&mut source, out).map(drop)
                })?;
            }
        }
        Ok(())
    }

    /// Removes it, and its run's folder if that is then empty. What stays by mistake only takes room.
    pub fn discard(&self) {
        let _ = fs::remove_dir_all(&self.0);
        files::remove_empty_folders(self.0.ancestors().skip(1).take(2));
    }
}

/// Removes the oldest of chatport's own saved copies.
pub(super) fn prune(location: &Location) -> Result<()> {
    let mut runs = files::children(&location.environment.state_folder().join(OUR_OWN))?;
    runs.sort_by_key(|folder| std::cmp::Reverse(RunKey::age_order(&folder.name)));
    for old in runs.iter().skip(RUNS_KEPT) {
        files::optional(fs::remove_dir_all(&old.path).at(&old.path))?;
    }
    Ok(())
}
