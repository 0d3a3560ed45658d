//! One chatport's exclusive hold on a store, and the files that it stages there.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use same_file::Handle;

use super::Location;
use crate::Result;
use crate::error::At;
use crate::storage::files::{self, Sink};

const LOCK: &str = "lock";
const STAGED: &str = "staged-";

/// While this lives, no other chatport writes to the store. The system frees the lock however the process ends.
pub struct StoreLock {
    location: Location,
    /// The highest folder that had to be made for it.
    created: Option<PathBuf>,
    staged: AtomicUsize,
    _lock: Handle,
}

impl StoreLock {
    /// Waits for any other chatport, and then clears the files that one which died had staged.
    pub fn take(location: &Location) -> Result<Self> {
        let folder = location.own_folder();
        let created = folder
            .ancestors()
            .take_while(|folder| !folder.exists())
            .last()
            .map(PathBuf::from);
        let path = folder.join(LOCK);
        let lock = loop {
            files::create_folder(&folder)?;
            let Some(file) = files::optional(files::private().write(true).open(&path).at(&path))?
            else {
                continue;
            };
            file.lock().at(&path)?;
            // The holder that we waited for may have removed the file on its way out.
            let held = Handle::from_file(file).at(&path)?;
            if Handle::from_path(&path).is_ok_and(|current| current == held) {
                break held;
            }
        };
        for left in files::children(&folder)?
            .into_iter()
            .filter(|child| child.name.starts_with(STAGED))
        {
            fs::remove_file(&left.path).at(&left.path)?;
        }
        Ok(Self {
            location: location.clone(),
            created,
            staged: AtomicUsize::new(0),
            _lock: lock,
        })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    fn staged_path(&self) -> PathBuf {
        let number = self.staged.fetch_add(1, Ordering::Relaxed);
        self.location.own_folder().join(format!("{STAGED}{number}"))
    }

    /// A second name for a file, where no client looks; none if its file system cannot give one.
    pub(super) fn link(&self, file: &Path) -> Option<StagedFile> {
        let path = self.staged_path();
        fs::hard_link(file, &path).ok()?;
        Some(StagedFile {
            path,
            has_moved: false,
        })
    }

    /// A new file where no client looks.
    pub(super) fn stage(&self) -> Result<(File, StagedFile)> {
        let path = self.staged_path();
        let file = files::private()
            .write(true)
            .truncate(true)
            .open(&path)
            .at(&path)?;
        Ok((
            file,
            StagedFile {
                path,
                has_moved: false,
            },
        ))
    }

    /// Writes a file whole or not at all. What a kill leaves of it is cleared with the other staged files.
    pub(super) fn replace(
        &self,
        path: &Path,
        permissions: Option<fs::Permissions>,
        produce: impl FnOnce(&mut Sink) -> io::Result<()>,
    ) -> Result<()> {
        let (mut file, staged) = self.stage()?;
        files::buffered(&mut file, produce).at(path)?;
        files::finish(file, permissions).at(path)?;
        staged.land(path)?;
        path.parent().map_or(Ok(()), files::sync_folder)
    }
}

/// A store that holds nothing of ours is left as it was found.
impl Drop for StoreLock {
    fn drop(&mut self) {
        let folder = self.location.own_folder();
        let _ = fs::remove_file(folder.join(LOCK));
        let highest = self.created.as_deref().unwrap_or(&folder);
        files::remove_empty_folders(
            folder
                .ancestors()
                .take_while(|folder| folder.starts_with(highest)),
        );
    }
}

/// A whole, synced file that is not in its place yet. Dropping it removes it.
pub(super) struct StagedFile {
    path: PathBuf,
    has_moved: bool,
}

impl StagedFile {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts it in its place in one step.
    pub fn land(mut self, destination: &Path) -> Result<()> {
        let mut moved = fs::rename(&self.path, destination);
        if let Some(folder) = destination
            .parent()
            .filter(|folder| moved.is_err() && !folder.exists())
        {
            files::create_folder(folder)?;
            moved = fs::rename(&self.path, destination);
        }
        self.has_moved = moved.is_ok();
        match moved {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                files::copy(&self.path, destination)
            }
            moved => moved.at(destination),
        }
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if !self.has_moved {
            let _ = fs::remove_file(&self.path);
        }
    }
}
