//! The first half of a commit, done in parallel: a plan's files are written where no client looks.

use std::io;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3Default;

use super::Reversal;
use super::claim::{Claim, StagedFile};
use super::footprint::{Digesting, Footprint, WrittenFile};
use crate::Result;
use crate::error::At;
use crate::port::provenance::Import;
use crate::storage::plan::{NewFile, Plan, Role, Rows};
use crate::storage::{behind, files};

/// A session that is ready to be made visible.
pub struct Staged {
    pub import: Import,
    /// Our earlier copy, which it replaces.
    pub previous: Option<Import>,
    /// Where that was saved, if anything was left of it.
    pub(super) saved: Option<PathBuf>,
    pub(super) files: Vec<(StagedFile, PathBuf)>,
    pub(super) rows: Vec<Rows>,
}

impl Staged {
    /// Streams the plan's files. Without a claim, as in a dry run, they are produced and checked but go nowhere.
    pub fn new(
        plan: Plan,
        root: &Path,
        claim: Option<&Claim>,
        import: Import,
        previous: Option<Import>,
    ) -> Result<Self> {
        let footprint =
            Footprint { root: root.into(), path: plan.path, witnesses: plan.witnesses, ..Footprint::default() };
        let import = Import { footprint, ..import };
        let mut staged = Self { import, previous, saved: None, files: Vec::new(), rows: plan.databases };
        for NewFile { path, role, produce } in plan.files {
            if role == Role::Blob && (path.exists() || staged.files.iter().any(|(_, planned)| *planned == path)) {
                continue;
            }
            let digest = if let Some(claim) = claim {
                let (file, temporary) = claim.stage()?;
                let mut out = Digesting(file, Xxh3Default::new());
                behind::write(&mut out, produce).and_then(|()| out.0.sync_all()).at(&path)?;
                staged.files.push((temporary, path.clone()));
                out.1.digest()
            } else {
                files::buffered(&mut io::sink(), produce).map(|()| 0).at(&path)?
            };
            if role != Role::Blob {
                staged.import.footprint.files.push(WrittenFile { path, role, digest });
            }
        }
        Ok(staged)
    }

    /// What takes it back.
    pub fn reversal(&self) -> Reversal<'_> {
        Reversal { import: &self.import, previous: self.previous.as_ref().zip(self.saved.clone()) }
    }

    /// The memory that its rows hold, roughly.
    pub fn weight(&self) -> usize {
        let values = self.rows.iter().flat_map(|rows| &rows.inserts).flat_map(|row| &row.values);
        values.map(|(_, value)| 48 + rusqlite::types::ValueRef::from(value).as_bytes().map_or(0, <[u8]>::len)).sum()
    }

    /// A log in its way that is not our own earlier copy's.
    pub fn obstacle(&self) -> Option<&Path> {
        let is_ours =
            |path: &Path| self.previous.iter().flat_map(|old| old.footprint.logs()).any(|log| log.path == path);
        self.import.footprint.logs().map(|log| log.path.as_path()).find(|path| !is_ours(path) && path.exists())
    }
}
