//! Takes a version away again: after a failure, after a crash, or on request.

use std::fs::{self, File};
use std::path::Path;

use super::databases::{self, Databases};
use super::footprint::{self, Footprint, WrittenFile};
use super::journal::{Replaced, Version};
use super::saved::SavedCopy;
use super::{Location, StoreLock};
use crate::Result;
use crate::error::At;
use crate::storage::files;

/// Either half may be done twice, or to a version that landed only in part.
pub(super) struct Reversal<'a> {
    /// What goes.
    pub new: &'a Footprint,
    /// What comes back, from `saved`.
    pub old: Option<&'a Footprint>,
    pub saved: SavedCopy,
}

impl<'a> Reversal<'a> {
    /// Takes back `newest`, and brings back what `oldest` replaced. `before` is the version that preceded that one.
    pub fn new<R>(
        location: &Location,
        id: &str,
        newest: &'a Version<R>,
        oldest: &'a Version<R>,
        before: Option<&'a Version<R>>,
    ) -> Self {
        let old = match &oldest.replaced {
            Replaced::Nothing => None,
            Replaced::Previous => before.map(|version| &version.footprint),
            Replaced::Found(found) | Replaced::Extended(found) => Some(found),
        };
        Self {
            new: &newest.footprint,
            old,
            saved: SavedCopy::of(location, id, oldest),
        }
    }

    /// Takes back all but the first `keep` of some versions; none if there are no more.
    pub fn keeping<R>(
        location: &Location,
        id: &str,
        versions: &'a [Version<R>],
        keep: usize,
    ) -> Option<Self> {
        let (kept, reversed) = versions.split_at_checked(keep)?;
        Some(Self::new(
            location,
            id,
            reversed.last()?,
            reversed.first()?,
            kept.last(),
        ))
    }

    pub fn is_possible(&self) -> bool {
        self.old.is_none() || self.saved.exists()
    }

    /// Whether each file and database holds the new version, the old one or nothing, so that none of the user's work
    /// would be lost.
    pub fn is_safe(&self, databases: &Databases) -> Result<bool> {
        let both = || [self.new].into_iter().chain(self.old);
        for footprint in both() {
            if footprint.shows_use(databases)? {
                return Ok(false);
            }
        }
        let old_only = self
            .old
            .into_iter()
            .flat_map(Footprint::logs)
            .filter(|old| self.new.file(&old.path).is_none());
        for file in self.new.logs().chain(old_only) {
            let now = footprint::file_digest(&file.path)?;
            let is_known =
                both().any(|footprint| footprint.file(&file.path).map(|file| file.digest) == now);
            if now.is_some() && !is_known && !self.ends_in_our_tail(file)? {
                return Ok(false);
            }
        }
        for rows in both().flat_map(|footprint| &footprint.databases) {
            let is_new = || {
                self.new
                    .has_rows_in_place_of(self.old, &rows.database, databases)
            };
            let is_old = |old: &Footprint| {
                old.has_rows_in_place_of(Some(self.new), &rows.database, databases)
            };
            if !is_new()?
                && rows.current_digest(databases)?.is_some()
                && !self.old.map_or(Ok(false), is_old)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn ends_in_our_tail(&self, file: &WrittenFile) -> Result<bool> {
        file.appended_at
            .map_or(Ok(false), |start| self.saved.ends_in_our_tail(file, start))
    }

    fn reverse_own_rows(&self, databases: &mut Databases) -> Result<()> {
        remove_rows(self.new, databases)?;
        let Some(old) = self.old else { return Ok(()) };
        // An earlier try may have restored them already.
        remove_rows(old, databases)?;
        self.saved.restore_rows(old, databases)
    }

    pub fn reverse_files(&self, lock: &StoreLock) -> Result<()> {
        for file in self.new.files.iter().rev() {
            if let Some(start) = file.appended_at
                && self.ends_in_our_tail(file)?
            {
                let opened = File::options()
                    .write(true)
                    .open(&file.path)
                    .at(&file.path)?;
                opened
                    .set_len(start)
                    .and_then(|()| opened.sync_all())
                    .at(&file.path)?;
            }
        }
        if let Some(old) = self.old {
            self.saved.restore_files(old, lock)?;
        }
        remove_files(self.new, self.old, lock.location())
    }
}

/// Takes back rows and then files, so that no row is ever left pointing at nothing.
pub(super) fn reverse_all(
    reversals: &[Reversal],
    mut databases: Databases,
    lock: &StoreLock,
) -> Result<()> {
    reverse_rows(reversals, &mut databases)?;
    databases.commit()?;
    reversals
        .iter()
        .try_for_each(|reversal| reversal.reverse_files(lock))
}

pub(super) fn reverse_rows(reversals: &[Reversal], databases: &mut Databases) -> Result<()> {
    for reversal in reversals {
        reversal.reverse_own_rows(databases)?;
    }
    // A shared row stays while anything uses it, so these go last.
    let written = reversals
        .iter()
        .flat_map(|reversal| &reversal.new.databases);
    for rows in written.filter(|rows| rows.database.exists()) {
        let mut shared = rows.shared.iter().rev();
        databases.write(&rows.database, |connection| {
            shared.try_for_each(|selection| databases::delete_alone(connection, selection))
        })?;
    }
    Ok(())
}

/// Deletes a version's own rows, and lowers what it raised.
pub(super) fn remove_rows(footprint: &Footprint, databases: &mut Databases) -> Result<()> {
    for rows in footprint
        .databases
        .iter()
        .filter(|rows| rows.database.exists())
    {
        let mut owned = rows.owned.iter().rev();
        databases.write(&rows.database, |connection| {
            owned.try_for_each(|s| databases::delete(connection, s))?;
            rows.raised
                .iter()
                .try_for_each(|raised| raised.reverse(connection))
        })?;
    }
    Ok(())
}

/// Deletes a version's files but those of `successor`, the visible one first, and the folders that this empties.
pub(super) fn remove_files(
    footprint: &Footprint,
    successor: Option<&Footprint>,
    location: &Location,
) -> Result<()> {
    let is_inside = |folder: &&Path| folder.starts_with(&location.root) && *folder != location.root;
    for WrittenFile {
        path, appended_at, ..
    } in footprint.files.iter().rev()
    {
        if appended_at.is_none() && successor.is_none_or(|next| next.file(path).is_none()) {
            files::optional(fs::remove_file(path).at(path))?;
            files::remove_empty_folders(path.ancestors().skip(1).take_while(is_inside));
        }
    }
    Ok(())
}
