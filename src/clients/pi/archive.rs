//! Backup and restore: a log, the folder beside it, and omp's images.

use std::path::PathBuf;

use super::Flavor;
use super::paths::{self, BaseDirs};
use super::store::Sessions;
use crate::Result;
use crate::client::archive::{Archiving, Area, Growth, Parcel, edit, mentioned_in_logs};
use crate::storage::plan::Role;

impl Sessions {
    fn blob_folder(&self) -> Option<PathBuf> {
        let folders = self.layout.blobs(&self.layout.sessions);
        folders
            .into_iter()
            .next()
            .filter(|_| self.flavor == Flavor::Omp)
    }
}

impl Archiving for Sessions {
    fn areas(&self) -> Vec<Area> {
        let sessions = Area::new(Area::SESSIONS, &self.layout.sessions, Role::Log);
        let archived = self
            .archive()
            .map(|folder| Area::new("archived", folder, Role::Log));
        let blobs = self
            .blob_folder()
            .map(|folder| Area::new("blobs", folder, Role::Blob));
        [sessions]
            .into_iter()
            .chain(archived)
            .chain(blobs)
            .collect()
    }

    fn attachments(&self, files: &[PathBuf], _: &[String]) -> Result<Vec<PathBuf>> {
        let Some(folder) = self.blob_folder() else {
            return Ok(Vec::new());
        };
        Ok(mentioned_in_logs(files, "blob:sha256:")
            .iter()
            .map(|hash| folder.join(hash))
            .collect())
    }

    /// omp's first line is the slot for its title.
    fn growth(&self, name: &str) -> Growth {
        if self.flavor == Flavor::Omp && paths::stem(name).is_some() {
            Growth::AppendedAfterFirstLine
        } else {
            Growth::Appended
        }
    }

    fn refile(&self, parcel: &mut Parcel) -> Result<()> {
        // omp names a project from the home, so the name may differ although the folder is the same.
        let project = |cwd| BaseDirs::of(&self.environment).project_folder(self.flavor, cwd);
        if self.layout.flat {
            parcel.file_under("");
        } else if let Some(project) = parcel.cwd.as_deref().map(project) {
            parcel.file_under(&project);
        }
        let is_moved = parcel.is_moved;
        for log in parcel
            .files
            .iter_mut()
            .filter(|file| is_moved && paths::stem(file.name()).is_some())
        {
            let moves = parcel.moves.clone();
            log.edit(move |source, out| {
                edit::lines(source, out, |line| {
                    edit::strings(line, &[&["cwd"]], |old| moves.of(old))
                })
            });
        }
        Ok(())
    }
}
