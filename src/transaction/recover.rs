//! Settles what a run that died was in the middle of.
//!
//! A write that is whole stands. Any other write is taken back, and an undo is finished, unless the user has worked on
//! what was there: then nothing is changed, and the version is marked as partial.

use super::databases::Databases;
use super::journal::{Event, Intent, Journal, Record, RunKey, Version};
use super::reversal::{self, Reversal};
use super::{Index, StoreLock, index, migrate};
use crate::Result;

/// An undo that recovery has finished.
pub(super) struct Finished<R> {
    pub run: RunKey,
    pub record: R,
    pub has_restored: bool,
}

/// The journal of the place that is locked, with no intent left open.
pub fn recover<R: Record>(lock: &StoreLock, index: Index<R>) -> Result<Journal<R>> {
    recover_and_tell(lock, index).map(|(journal, _)| journal)
}

pub(super) fn recover_and_tell<R: Record>(
    lock: &StoreLock,
    index: Index<R>,
) -> Result<(Journal<R>, Vec<Finished<R>>)> {
    let mut journal = Journal::load(lock.location())?;
    migrate::number_runs(&mut journal, lock.location())?;
    if journal.intents.is_empty() && !journal.is_mostly_spent() && !journal.has_unversioned_lines {
        return Ok((journal, Vec::new()));
    }
    let mut recovery = Recovery::default();
    let mut databases = Databases::default();
    for (id, intent) in &journal.intents {
        match intent {
            Intent::Write(version) => {
                recovery.settle_write(lock, id, version, journal.get(id), &mut databases)?
            }
            Intent::Undo { keep } => {
                recovery.settle_undo(lock, id, journal.history(id), *keep, &mut databases)?
            }
        }
    }
    let Recovery {
        reversals,
        events,
        standing,
        removed,
        finished,
    } = recovery;
    reversal::reverse_all(&reversals, databases, lock)?;
    // The changes are whole without it, and an index that cannot be written must not block the store.
    let _ = index::update(lock, index, &standing, &removed);
    let saved: Vec<_> = reversals
        .into_iter()
        .map(|reversal| reversal.saved)
        .collect();
    journal.record(lock, events)?;
    for copy in saved {
        copy.discard();
    }
    journal.compact(lock)?;
    Ok((journal, finished))
}

/// What has to be done about the open intents.
struct Recovery<'a, R> {
    reversals: Vec<Reversal<'a>>,
    events: Vec<Event<R>>,
    /// The records that the index must have, and those that it must not.
    standing: Vec<&'a R>,
    removed: Vec<&'a R>,
    finished: Vec<Finished<R>>,
}

impl<R> Default for Recovery<'_, R> {
    fn default() -> Self {
        Self {
            reversals: Vec::new(),
            events: Vec::new(),
            standing: Vec::new(),
            removed: Vec::new(),
            finished: Vec::new(),
        }
    }
}

impl<'a, R: Record> Recovery<'a, R> {
    fn settle_write(
        &mut self,
        lock: &StoreLock,
        id: &str,
        version: &'a Version<R>,
        before: Option<&'a Version<R>>,
        databases: &mut Databases,
    ) -> Result<()> {
        let reversal = Reversal::new(lock.location(), id, version, version, before);
        begin(&reversal, databases)?;
        let is_old = |old: &super::Footprint| old.stands_in_place_of(Some(reversal.new), databases);
        let has_not_begun = reversal.old.map_or(Ok(false), is_old)?;
        let is_whole =
            !has_not_begun && reversal.new.stands_in_place_of(reversal.old, databases)?;
        if has_not_begun && !(reversal.is_possible() && reversal.is_safe(databases)?) {
            self.events.push(Event::Abandoned(id.into()));
        } else if !is_whole && reversal.is_possible() && reversal.is_safe(databases)? {
            self.events.push(Event::Abandoned(id.into()));
            self.reverse(reversal, version, before);
        } else {
            if let Some(old) = reversal.old.filter(|_| is_whole) {
                reversal::remove_files(old, Some(reversal.new), lock.location())?;
            }
            // With nothing before it, whatever the user has worked on is this version.
            let is_partial = !is_whole && reversal.old.is_some();
            self.events.push(Event::Write {
                id: id.into(),
                version: Box::new(Version {
                    is_partial,
                    ..version.clone()
                }),
            });
            self.events.push(Event::Landed(id.into()));
            self.standing.extend(version.indexed());
        }
        Ok(())
    }

    fn settle_undo(
        &mut self,
        lock: &StoreLock,
        id: &str,
        versions: &'a [Version<R>],
        keep: usize,
        databases: &mut Databases,
    ) -> Result<()> {
        let Some((newest, reversal)) =
            versions
                .last()
                .zip(Reversal::keeping(lock.location(), id, versions, keep))
        else {
            self.events.push(Event::Abandoned(id.into()));
            return Ok(());
        };
        begin(&reversal, databases)?;
        if reversal.is_possible() && reversal.is_safe(databases)? {
            let has_restored = reversal.old.is_some();
            self.finished.push(Finished {
                run: newest.run.clone(),
                record: newest.record.clone(),
                has_restored,
            });
            self.events.push(Event::Landed(id.into()));
            self.reverse(reversal, newest, versions[..keep].last());
        } else {
            let mut versions = versions.to_vec();
            if let Some(newest) = versions.last_mut() {
                newest.is_partial = reversal.old.is_some();
            }
            self.events.push(Event::History {
                id: id.into(),
                versions,
            });
        }
        Ok(())
    }

    fn reverse(
        &mut self,
        reversal: Reversal<'a>,
        version: &'a Version<R>,
        before: Option<&'a Version<R>>,
    ) {
        match before.filter(|_| reversal.old.is_some()) {
            _ if version.is_extension() => {}
            Some(restored) => self.standing.push(&restored.record),
            None => self.removed.push(&version.record),
        }
        self.reversals.push(reversal);
    }
}

/// The transactions begin before the checks, so that no client adds a row between a check and its deletion.
pub(super) fn begin(reversal: &Reversal, databases: &mut Databases) -> Result<()> {
    for rows in reversal
        .new
        .databases
        .iter()
        .filter(|rows| rows.database.exists())
    {
        databases.begin(&rows.database)?;
    }
    Ok(())
}
