//! One chatport's exclusive hold on a store: its lock, its journal and its staged files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use same_file::Handle;

use super::footprint;
use crate::Result;
use crate::error::At;
use crate::port::provenance::{self, Event, Import, Imports};
use crate::storage::files::{self, Sink};
use crate::storage::jsonl;

const LOCK: &str = "lock";
const STAGED: &str = "staged-";

/// While this lives, no other chatport writes to the store. The system frees the lock however the process ends.
pub struct Claim {
    root: PathBuf,
    folder: PathBuf,
    /// The highest folder that had to be made for it.
    created: Option<PathBuf>,
    staged: AtomicUsize,
    _lock: Handle,
}

impl Claim {
    /// Waits for any other chatport, and then clears what one that died left behind.
    pub fn take(root: &Path) -> Result<Self> {
        let folder = provenance::own_folder(root);
        let created = folder.ancestors().take_while(|folder| !folder.exists()).last().map(PathBuf::from);
        let path = folder.join(LOCK);
        let lock = loop {
            files::create_folder(&folder)?;
            let Some(file) = files::optional(files::private().write(true).open(&path).at(&path))? else { continue };
            file.lock().at(&path)?;
            // The holder that we waited for may have removed the file on its way out.
            let held = Handle::from_file(file).at(&path)?;
            if Handle::from_path(&path).is_ok_and(|current| current == held) {
                break held;
            }
        };
        for left in files::children(&folder)?.into_iter().filter(|child| child.name.starts_with(STAGED)) {
            fs::remove_file(&left.path).at(&left.path)?;
        }
        Ok(Self { root: root.into(), folder, created, staged: AtomicUsize::new(0), _lock: lock })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A new file where no client looks.
    pub fn stage(&self) -> Result<(File, StagedFile)> {
        let path = self.folder.join(format!("{STAGED}{}", self.staged.fetch_add(1, Ordering::Relaxed)));
        Ok((files::private().write(true).truncate(true).open(&path).at(&path)?, StagedFile(Some(path))))
    }

    /// Writes a file whole or not at all. What a kill leaves of it is cleared with the other staged files.
    pub fn replace(&self, path: &Path, produce: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<()> {
        let (mut file, staged) = self.stage()?;
        files::buffered(&mut file, produce).and_then(|()| file.sync_all()).at(path)?;
        drop(file);
        staged.land(path)?;
        path.parent().map_or(Ok(()), files::sync_folder)
    }

    /// Adds to the journal, durably.
    pub fn record<'a>(&self, events: impl IntoIterator<Item = Event<&'a Import>>) -> Result<()> {
        let path = provenance::journal(&self.root);
        // The line end keeps these apart from a line that a crash tore.
        let mut lines = b"\n".to_vec();
        events.into_iter().try_for_each(|event| jsonl::write(&mut lines, &event)).at(&path)?;
        if lines.len() == 1 {
            return Ok(());
        }
        let mut journal = files::private().append(true).open(&path).at(&path)?;
        journal.write_all(&lines).and_then(|()| journal.sync_data()).at(&path)
    }

    /// Rewrites the journal with only what holds now, or removes it if nothing does.
    pub fn compact(&self) -> Result<()> {
        let (path, imports) = (provenance::journal(&self.root), Imports::load(&self.root)?);
        let mut events =
            imports.iter().map(Event::Import).chain(imports.unfinished.iter().map(Event::Intent)).peekable();
        if events.peek().is_none() {
            return files::optional(fs::remove_file(&path).at(&path)).map(drop);
        }
        self.replace(&path, |out| events.try_for_each(|event| jsonl::write(out, &event)))
    }
}

/// A store that holds nothing of ours is left as it was found.
impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.join(LOCK));
        let highest = self.created.as_deref().unwrap_or(&self.folder);
        let ours = self.folder.ancestors().take_while(|folder| folder.starts_with(highest));
        ours.take_while(|folder| fs::remove_dir(folder).is_ok()).for_each(drop);
    }
}

/// A whole, synced file that is not in its place yet. Dropping it removes it.
pub struct StagedFile(Option<PathBuf>);

impl StagedFile {
    pub fn path(&self) -> &Path {
        self.0.as_deref().unwrap_or(Path::new(""))
    }

    /// Puts it in its place in one step.
    pub fn land(mut self, destination: &Path) -> Result<()> {
        let Some(staged) = &self.0 else { return Ok(()) };
        let mut moved = fs::rename(staged, destination);
        if let Some(folder) = destination.parent().filter(|folder| moved.is_err() && !folder.exists()) {
            files::create_folder(folder)?;
            moved = fs::rename(staged, destination);
        }
        match moved {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => footprint::copy(staged, destination),
            moved => moved.map(|()| self.0 = None).at(destination),
        }
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            let _ = fs::remove_file(path);
        }
    }
}
