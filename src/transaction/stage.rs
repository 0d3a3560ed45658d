//! The first half of a commit, done in parallel: a plan's files are written where no client looks.

use std::io;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3Default;

use super::footprint::{self, Digesting, Footprint, WrittenFile};
use super::journal::{Replaced, RunKey, Version};
use super::lock::{StagedFile, StoreLock};
use crate::Result;
use crate::error::At;
use crate::storage::plan::{NewFile, Placement, Plan, Role, Rows};
use crate::storage::{background_writer, files};

/// A change that is ready to be made visible.
pub struct Staged<R> {
    pub(super) id: String,
    pub version: Version<R>,
    /// What it takes the place of.
    pub(super) old: Option<Footprint>,
    pub(super) files: Vec<(StagedFile, PathBuf)>,
    pub(super) rows: Vec<Rows>,
}

impl<R> Staged<R> {
    /// Streams the plan's files. Without a lock, as in a dry run, they are produced and checked but go nowhere.
    pub fn new(lock: Option<&StoreLock>, id: &str, record: R, plan: Plan) -> Result<Self> {
        let mut footprint = Footprint {
            path: plan.path,
            signs_of_use: plan.signs_of_use,
            ..Footprint::default()
        };
        let mut staged_files: Vec<(StagedFile, PathBuf)> = Vec::new();
        for NewFile {
            path,
            role,
            placement,
            produce,
        } in plan.files
        {
            if role == Role::Blob
                && (path.exists() || staged_files.iter().any(|(_, planned)| *planned == path))
            {
                continue;
            }
            let (mut hasher, appended_at, permissions) = match placement {
                Placement::Whole(permissions) => (Xxh3Default::new(), None, permissions),
                Placement::Appended => footprint::hash_file(&path)
                    .map(|(hasher, length)| (hasher, Some(length), None))?,
            };
            if let Some(lock) = lock {
                let (out, staged) = lock.stage()?;
                let mut digesting = Digesting { out, hasher };
                background_writer::write(&mut digesting, produce).at(&path)?;
                files::finish(digesting.out, permissions).at(&path)?;
                hasher = digesting.hasher;
                staged_files.push((staged, path.clone()));
            } else {
                files::buffered(&mut io::sink(), produce).at(&path)?;
            }
            if role != Role::Blob {
                footprint.files.push(WrittenFile {
                    path,
                    role,
                    digest: hasher.digest(),
                    appended_at,
                });
            }
        }
        let run = RunKey(String::new());
        let version = Version {
            record,
            footprint,
            is_partial: false,
            run,
            replaced: Replaced::Nothing,
        };
        Ok(Self {
            id: id.into(),
            version,
            old: None,
            files: staged_files,
            rows: plan.databases,
        })
    }

    /// It takes the place of the newest version under its id, which must then still be untouched, or gone.
    pub fn replace_previous(&mut self, previous: &Version<R>) {
        self.old = Some(previous.footprint.clone());
        self.version.replaced = Replaced::Previous;
    }

    /// It replaces, appends to or removes these files of the user's, which must then still be as they were found.
    pub fn replace_found(&mut self, found: Footprint) {
        if !found.files.is_empty() {
            self.old = Some(found.clone());
            self.version.replaced = Replaced::Found(found);
        }
    }

    /// It adds to something that is there. Those files must then still be as they were found, and its own signs of use
    /// must be absent.
    pub fn extend(&mut self, found: Footprint) {
        self.old = Some(found.clone());
        self.version.replaced = Replaced::Extended(found);
    }

    /// The memory that its rows hold, roughly.
    pub fn weight(&self) -> usize {
        let values = self
            .rows
            .iter()
            .flat_map(|rows| &rows.inserts)
            .flat_map(|row| &row.values);
        values
            .map(|(_, value)| {
                48 + rusqlite::types::ValueRef::from(value)
                    .as_bytes()
                    .map_or(0, <[u8]>::len)
            })
            .sum()
    }

    /// A file in its way that it is not meant to replace.
    pub fn obstacle(&self) -> Option<&Path> {
        let is_replaced = |path: &Path| {
            self.old
                .as_ref()
                .is_some_and(|old| old.file(path).is_some())
        };
        self.version
            .footprint
            .log_paths()
            .find(|path| !is_replaced(path) && path.symlink_metadata().is_ok())
    }
}
