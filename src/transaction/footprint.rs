//! Everything that one change wrote, and how to tell whether it is as we left it.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::databases::{self, Databases};
use super::raise::Raised;
use crate::Result;
use crate::error::At;
use crate::storage::files;
use crate::storage::plan::{Role, Selection, SignOfUse};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// The file, folder or database by which the user knows it.
    pub path: PathBuf,
    pub(super) files: Vec<WrittenFile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) databases: Vec<WrittenRows>,
    #[serde(default, rename = "witnesses", skip_serializing_if = "Vec::is_empty")]
    pub(super) signs_of_use: Vec<SignOfUse>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WrittenFile {
    pub path: PathBuf,
    pub role: Role,
    /// Of the whole file.
    pub digest: u64,
    /// Where our bytes start, in a file that we appended to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub appended_at: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WrittenRows {
    pub database: PathBuf,
    pub owned: Vec<Selection>,
    /// The shared rows that this change was the one to add.
    pub shared: Vec<Selection>,
    pub digest: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub raised: Vec<Raised>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_index: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Exactly as written, with no sign of use.
    Untouched,
    /// It may hold the user's own work.
    Touched,
    /// None of its content is where we put it.
    Gone,
}

/// One of the user's own files, as it was when a change to it was planned.
pub struct Found(WrittenFile);

impl Found {
    /// The file as it is now; none if it is missing.
    pub fn now(path: &Path) -> Result<Option<Self>> {
        Ok(file_digest(path)?.map(|digest| Self::new(path, digest)))
    }

    /// The file that was read as these bytes.
    pub fn holding(path: &Path, bytes: &[u8]) -> Self {
        Self::new(path, xxhash_rust::xxh3::xxh3_64(bytes))
    }

    fn new(path: &Path, digest: u64) -> Self {
        Self(WrittenFile {
            path: path.into(),
            role: Role::Log,
            digest,
            appended_at: None,
        })
    }
}

impl FromIterator<Found> for Footprint {
    fn from_iter<I: IntoIterator<Item = Found>>(found: I) -> Self {
        let files: Vec<_> = found.into_iter().map(|Found(file)| file).collect();
        let path = files
            .last()
            .map(|file| file.path.clone())
            .unwrap_or_default();
        Self {
            path,
            files,
            ..Self::default()
        }
    }
}

/// Hashes what passes through it.
pub(super) struct Digesting<W> {
    pub out: W,
    pub hasher: Xxh3Default,
}

impl<W: Write> Write for Digesting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.out.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// A hasher that has taken in a file, and the file's length.
pub(super) fn hash_file(path: &Path) -> Result<(Xxh3Default, u64)> {
    let file = File::open(path).at(path)?;
    let mut sink = Digesting {
        out: io::sink(),
        hasher: Xxh3Default::new(),
    };
    let length = io::copy(&mut BufReader::with_capacity(128 * 1024, file), &mut sink).at(path)?;
    Ok((sink.hasher, length))
}

/// The digest of a file as it is now; none if it is missing.
pub(super) fn file_digest(path: &Path) -> Result<Option<u64>> {
    Ok(files::optional(hash_file(path))?.map(|(hasher, _)| hasher.digest()))
}

impl WrittenRows {
    pub fn current_digest(&self, databases: &Databases) -> Result<Option<u64>> {
        databases.read(&self.database, |connection| {
            databases::digest(connection, &self.owned)
        })
    }
}

impl Footprint {
    pub(super) fn map_paths(&mut self, map: impl Fn(&Path) -> PathBuf) {
        let files = self.files.iter_mut().map(|file| &mut file.path);
        let databases = self.databases.iter_mut().map(|rows| &mut rows.database);
        let signs = self
            .signs_of_use
            .iter_mut()
            .map(|(SignOfUse::File(path) | SignOfUse::Rows(path, _))| path);
        for path in files.chain(databases).chain(signs).chain([&mut self.path]) {
            *path = map(path);
        }
    }

    pub(super) fn logs(&self) -> impl Iterator<Item = &WrittenFile> {
        self.files.iter().filter(|file| file.role == Role::Log)
    }

    pub(super) fn file(&self, path: &Path) -> Option<&WrittenFile> {
        self.files.iter().find(|file| file.path == path)
    }

    /// The files that hold its content.
    pub fn log_paths(&self) -> impl Iterator<Item = &Path> {
        self.logs().map(|log| log.path.as_path())
    }

    /// Whether those are as they were written.
    pub fn has_logs_intact(&self) -> bool {
        self.logs()
            .all(|log| file_digest(&log.path).is_ok_and(|now| now == Some(log.digest)))
    }

    pub(super) fn shows_use(&self, databases: &Databases) -> Result<bool> {
        for sign in &self.signs_of_use {
            let is_there = match sign {
                SignOfUse::File(path) => path.exists(),
                SignOfUse::Rows(path, rows) => {
                    databases.read(path, |connection| databases::has_rows(connection, rows))?
                }
            };
            if is_there {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn condition(&self) -> Result<Condition> {
        self.condition_in(&Databases::default())
    }

    /// The same, as the open transactions see it.
    pub(super) fn condition_in(&self, databases: &Databases) -> Result<Condition> {
        if self.shows_use(databases)? {
            return Ok(Condition::Touched);
        }
        let mut has_content = false;
        let mut is_as_written = true;
        for log in self.logs() {
            let now = file_digest(&log.path)?;
            has_content |= now.is_some();
            is_as_written &= now == Some(log.digest);
        }
        for rows in &self.databases {
            let now = rows.current_digest(databases)?;
            has_content |= now.is_some() && !rows.is_index;
            is_as_written &= now == rows.digest;
        }
        Ok(match (has_content, is_as_written) {
            (false, _) => Condition::Gone,
            (true, true) => Condition::Untouched,
            (true, false) => Condition::Touched,
        })
    }

    /// Whether all of it is there as written, and nothing that only `other` has.
    pub(super) fn stands_in_place_of(
        &self,
        other: Option<&Self>,
        databases: &Databases,
    ) -> Result<bool> {
        let mut others_logs = other.into_iter().flat_map(Self::log_paths);
        if !self.has_logs_intact()
            || others_logs.any(|path| self.file(path).is_none() && path.exists())
        {
            return Ok(false);
        }
        for rows in &self.databases {
            if !self.has_rows_in_place_of(other, &rows.database, databases)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The same for one database. Each is judged by its own selections, since two versions may select other rows.
    pub(super) fn has_rows_in_place_of(
        &self,
        other: Option<&Self>,
        database: &Path,
        databases: &Databases,
    ) -> Result<bool> {
        let own = self.rows_in(database);
        let own_selections = own.map_or(&[][..], |rows| &rows.owned);
        let others = other
            .and_then(|other| other.rows_in(database))
            .into_iter()
            .flat_map(|rows| &rows.owned);
        let is_own =
            |selection: &Selection| own_selections.iter().any(|own| own.selects_as(selection));
        let left_over: Vec<Selection> = others
            .filter(|selection| !is_own(selection))
            .cloned()
            .collect();
        databases.read(database, |connection| {
            Ok(
                databases::digest(connection, own_selections)? == own.and_then(|rows| rows.digest)
                    && databases::digest(connection, &left_over)?.is_none(),
            )
        })
    }

    fn rows_in(&self, database: &Path) -> Option<&WrittenRows> {
        self.databases.iter().find(|rows| rows.database == database)
    }
}
