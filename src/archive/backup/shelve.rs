//! Decides whether a new snapshot is kept, and which earlier ones it stands for.

use std::fs::{self, File};

use xxhash_rust::xxh3::xxh3_64;

use super::Run;
use super::take::Staged;
use crate::Result;
use crate::archive::compare::holds;
use crate::archive::manifest::Manifest;
use crate::archive::snapshot::{self, Snapshot};
use crate::client::archive::Archiving;
use crate::error::At;
use crate::port::Status;
use crate::storage::files;

impl Run<'_> {
    /// Gives the snapshot that now stands for the session, what was done, and why.
    pub(super) fn shelve(
        &self,
        staged: Staged,
        archiving: &dyn Archiving,
    ) -> Result<(Snapshot, Status, Option<&'static str>)> {
        let new = &staged.snapshot;
        let mut earlier = self.archive.versions(new.client, &new.manifest.id);
        // One that is damaged may still have what the user needs, so it is neither relied on nor removed.
        earlier.retain(|old| old.verify().is_ok());
        let count = earlier.len();
        // Two machines may have a project in two places, and each needs its own.
        earlier.retain(|old| old.manifest.cwd == new.manifest.cwd);

        let (mut kept, mut superseded) = (None, Vec::new());
        for old in earlier {
            match (holds(&old, new, archiving), holds(new, &old, archiving)) {
                (true, false) => kept = Some((old, Some("the archive has a later state of it"))),
                (true, true) if !adds_to(&new.manifest, &old.manifest) => kept = Some((old, None)),
                (_, true) => superseded.push(old),
                (false, false) => {}
            }
        }
        if let Some((old, reason)) = kept {
            // A run that was killed has left these. Of two that are equal, another machine might remove the other.
            superseded.retain(|less| !holds(less, &old, archiving));
            self.remove(&superseded, &old)?;
            return Ok((old, Status::Unchanged, reason));
        }
        let landed = land(new)?;
        self.remove(&superseded, &landed)?;
        Ok(match (count, superseded.len()) {
            (0, _) => (landed, Status::Written, None),
            (_, 0) => (
                landed,
                Status::Written,
                Some("it has gone another way than the state that is there, so both are kept"),
            ),
            _ => (landed, Status::Updated, None),
        })
    }

    /// Removes snapshots, once their successor is sure to outlast a power cut.
    ///
    /// Syncing every new snapshot would take many times as long as copying it, and the next run makes up for one that
    /// was spoilt.
    fn remove(&self, superseded: &[Snapshot], successor: &Snapshot) -> Result<()> {
        if !superseded.is_empty() {
            sync(successor)?;
        }
        for old in superseded {
            // What stays only takes room.
            let gone = self.unfinished_folder(old.client.name);
            let _ = fs::rename(&old.folder, &gone).and_then(|()| fs::remove_dir_all(&gone));
        }
        Ok(())
    }
}

/// Whether a snapshot with the same history as another is worth having in its place.
fn adds_to(new: &Manifest, old: &Manifest) -> bool {
    new.updated_at >= old.updated_at
        && (new.updated_at > old.updated_at
            || new.bytes() > old.bytes()
            || (&new.title, new.put_away, &new.agent) != (&old.title, old.put_away, &old.agent))
}

fn sync(snapshot: &Snapshot) -> Result<()> {
    for found in walkdir::WalkDir::new(&snapshot.folder) {
        let found = found.map_err(std::io::Error::from).at(&snapshot.folder)?;
        let path = found.path();
        if found.file_type().is_dir() {
            files::sync_folder(path)?;
        } else {
            File::options()
                .write(true)
                .open(path)
                .and_then(|file| file.sync_all())
                .at(path)?;
        }
    }
    snapshot.folder.parent().map_or(Ok(()), files::sync_folder)
}

/// Gives a snapshot a name that no other has.
fn land(new: &Snapshot) -> Result<Snapshot> {
    // The time of saving is in the digest, so two machines never write to one name.
    let digest = xxh3_64(&serde_json::to_vec(&new.manifest).at(&new.folder)?);
    let name = |step: u64| {
        format!(
            "{}.{:012x}",
            snapshot::stem(&new.manifest.id),
            (digest >> 16).wrapping_add(step)
        )
    };
    let mut free = (0..)
        .map(|step| new.folder.with_file_name(name(step)))
        .filter(|folder| !folder.exists());
    let folder = free.next().unwrap_or_default();
    fs::rename(&new.folder, &folder).at(&folder)?;
    Ok(Snapshot {
        folder,
        ..new.clone()
    })
}
