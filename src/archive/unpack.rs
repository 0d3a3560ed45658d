//! Snapshots in a scratch home, where their clients' usual readers find them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use super::manifest::{MANIFEST, ROWS, damaged};
use super::snapshot::Snapshot;
use super::{contents, rows};
use crate::client::{Entry, Store};
use crate::error::At;
use crate::storage::files;
use crate::{Environment, Error, Result};

pub struct Unpacked<'a> {
    pub store: Box<dyn Store>,
    pub entry: Entry,
    snapshot: &'a Snapshot,
    /// It is last, so that no database is open when it is removed.
    home: TempDir,
}

impl<'a> Unpacked<'a> {
    /// `agent` is the session behind an app's thread.
    pub fn new(
        environment: &Environment,
        snapshot: &'a Snapshot,
        agent: Option<&Snapshot>,
    ) -> Result<Self> {
        // Not the system's folder for this: sessions hold secrets, and may be larger than it.
        let shelf = environment.state_folder().join("unpacked");
        files::create_folder(&shelf)?;
        static SWEEP: std::sync::Once = std::sync::Once::new();
        SWEEP.call_once(|| sweep(&shelf, Duration::from_hours(1), |_| true));
        let home = tempfile::Builder::new()
            .prefix("home-")
            .tempdir_in(&shelf)
            .at(&shelf)?;
        let scratch = Environment {
            now: environment.now,
            ..Environment::with_home(home.path())
        };
        for snapshot in agent.into_iter().chain([snapshot]) {
            snapshot.verify()?;
            lay_out(snapshot, &scratch)?;
        }
        let store = (snapshot.client.open)(&scratch, None);
        let id = &snapshot.manifest.id;
        let found = store
            .exists()
            .then(|| store.entries())
            .transpose()
            .map_err(|error| blame(error, snapshot, home.path()))?;
        let entry = found
            .into_iter()
            .flatten()
            .find(|entry| entry.id == *id)
            .ok_or_else(|| {
                damaged(
                    &snapshot.folder.join(MANIFEST),
                    format!("names the session {id:?}, which its files do not hold"),
                )
            })?;
        Ok(Self {
            store,
            entry,
            snapshot,
            home,
        })
    }

    /// Makes an error name the snapshot, since the scratch home is gone by the time that it is read.
    pub fn blame(&self, error: Error) -> Error {
        blame(error, self.snapshot, self.home.path())
    }
}

fn blame(error: Error, snapshot: &Snapshot, home: &Path) -> Error {
    let (text, home) = (error.to_string(), home.display().to_string());
    if text.contains(&home) {
        damaged(
            &snapshot.folder,
            format!("cannot be read: {}", text.replace(&home, "~")),
        )
    } else {
        error
    }
}

fn lay_out(snapshot: &Snapshot, scratch: &Environment) -> Result<()> {
    let store = (snapshot.client.open)(scratch, None);
    let areas = contents::areas(&*store);
    let tables = store.archiving().tables();
    for file in &snapshot.manifest.files {
        let source = snapshot.path(file);
        if let Some(tables) = tables.as_ref().filter(|_| file.name == ROWS) {
            rows::load(&source, tables.tables, &tables.database)?;
            continue;
        }
        let place = file
            .name
            .split_once('/')
            .and_then(|(name, rest)| Some((areas.iter().find(|area| area.name == name)?, rest)));
        // Windows takes more than a slash for a step between folders.
        let Some((area, rest)) =
            place.filter(|(_, rest)| cfg!(unix) || rest.split('/').all(files::is_plain_name))
        else {
            let fault = format!(
                "names {:?}, which has no place in a store of {} here",
                file.name, snapshot.client.label
            );
            return Err(damaged(&snapshot.folder.join(MANIFEST), fault));
        };
        let path = area
            .folder
            .join(rest.split('/').collect::<std::path::PathBuf>());
        files::create_folder(path.parent().unwrap_or(&path))?;
        // Copying onto a link would write to the archive.
        if !path.exists() && fs::hard_link(&source, &path).is_err() {
            fs::copy(&source, &path).at(&path)?;
        }
    }
    Ok(())
}

/// Removes the folders of runs that were killed: those in `shelf` that are `ours`, and have been idle for `age`.
pub fn sweep(shelf: &Path, age: Duration, ours: impl Fn(&str) -> bool) {
    for left in fs::read_dir(shelf).into_iter().flatten().flatten() {
        let idle = || left.metadata().ok()?.modified().ok()?.elapsed().ok();
        if ours(&left.file_name().to_string_lossy()) && idle().unwrap_or_default() >= age {
            // What stays only takes room.
            let _ = fs::remove_dir_all(left.path());
        }
    }
}
