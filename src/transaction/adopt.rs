//! Records of what was written elsewhere, and has come here by other means than a commit of this journal.

use super::journal::{self, Event, Record, Replaced, RunKey};
use super::{Footprint, Journal, StoreLock, Version};
use crate::Result;
use crate::storage::plan::SignOfUse;

/// No ledger has a run of this key.
const ADOPTED: &str = "adopted";

impl<R> Version<R> {
    /// A version that counts as the user's for as long as `sign` is there, so that it is never replaced.
    pub fn adopted(record: R, is_extension: bool, sign: SignOfUse) -> Self {
        let (SignOfUse::File(path) | SignOfUse::Rows(path, _)) = &sign;
        Self {
            record,
            footprint: Footprint {
                path: path.clone(),
                signs_of_use: vec![sign],
                ..Footprint::default()
            },
            is_partial: false,
            run: RunKey(ADOPTED.into()),
            replaced: if is_extension {
                Replaced::Extended(Footprint::default())
            } else {
                Replaced::Nothing
            },
        }
    }
}

impl<R: Record> Journal<R> {
    /// A journal that is only in memory.
    pub fn of(histories: impl IntoIterator<Item = (String, Vec<Version<R>>)>) -> Self {
        let mut journal = Self::default();
        for (id, versions) in histories {
            journal.apply(Event::History { id, versions });
        }
        journal
    }

    /// Adds these histories, except under ids that the journal knows.
    pub fn adopt(lock: &StoreLock, histories: Vec<(String, Vec<Version<R>>)>) -> Result<()> {
        let journal = Self::load(lock.location())?;
        let new = histories
            .into_iter()
            .filter(|(id, _)| journal.get(id).is_none() && !journal.intents.contains_key(id));
        journal::append(
            lock,
            new.map(|(id, versions)| Event::History { id, versions })
                .collect(),
        )
        .map(drop)
    }

    /// Forgets the histories under these ids that hold only adopted versions.
    pub fn disown<'a>(lock: &StoreLock, ids: impl Iterator<Item = &'a str>) -> Result<()> {
        let mut journal = Self::load(lock.location())?;
        let is_adopted = |id: &&str| {
            journal.get(id).is_some()
                && journal
                    .history(id)
                    .iter()
                    .all(|version| version.run.0 == ADOPTED)
        };
        let events = Vec::from_iter(ids.filter(is_adopted).map(|id| Event::History {
            id: id.into(),
            versions: Vec::new(),
        }));
        if events.is_empty() {
            return Ok(());
        }
        journal.record(lock, events)?;
        journal.compact(lock)
    }
}
