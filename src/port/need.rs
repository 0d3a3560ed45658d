//! Decides what a session needs in a destination: nothing, a new copy or an update.

use std::collections::HashSet;

use uuid::Uuid;

use super::Options;
use super::commit::{Condition, Databases};
use super::destination::Destination;
use super::provenance::{CONVERTER, Import, Imports};
use super::version::Change;
use crate::clients::derived_id;
use crate::{Error, Result};

/// What has become of a session's newest copy.
#[derive(Clone, Copy)]
pub(super) enum Standing<'a> {
    /// None was made.
    Absent,
    /// Its id is in use, but the journal does not say by what.
    Unexplained,
    /// It is as we left it.
    Untouched(&'a Import),
    /// It is the user's now: opened, continued, renamed or moved.
    TakenUp(&'a Import),
    /// The client has traces of it, and no longer lists it.
    PutAway(&'a Import),
    Deleted(&'a Import),
}

pub(super) enum Need<'a> {
    /// This copy will do.
    Nothing(&'a Import),
    /// It is left alone, for this reason.
    Skip(&'static str),
    /// A copy under an id that is free.
    New,
    /// The same, because the earlier copy may not be replaced.
    Further,
    /// A copy in place of this one.
    Update(&'a Import),
    /// A copy under the id that this deleted one had.
    Revival(&'a Import),
}

impl<'a> Standing<'a> {
    pub fn copy(self) -> Option<&'a Import> {
        match self {
            Self::Absent | Self::Unexplained => None,
            Self::Untouched(copy) | Self::TakenUp(copy) | Self::PutAway(copy) | Self::Deleted(copy) => Some(copy),
        }
    }

    pub fn need(self, change: Change, is_bulk: bool) -> Need<'a> {
        match (self, change) {
            (Self::Absent, _) => Need::New,
            (Self::Unexplained, _) => {
                Need::Skip("the target has this session, but no record of how it was made; --again makes a new copy")
            }
            (Self::Untouched(copy), Change::Nothing) if copy.converter == CONVERTER => Need::Nothing(copy),
            (Self::Untouched(copy), _) => Need::Update(copy),
            (Self::TakenUp(_) | Self::PutAway(_), Change::Conversation) => Need::Further,
            (Self::TakenUp(copy), _) => Need::Nothing(copy),
            // Whoever names one session wants it back; a bulk run respects that it was deleted.
            (Self::Deleted(copy), _) if !is_bulk => Need::Revival(copy),
            (Self::PutAway(_) | Self::Deleted(_), _) => {
                Need::Skip("its copy was deleted or archived in the target; --again makes a new one")
            }
        }
    }
}

/// What a destination held when the run began.
pub(super) struct Holdings<'a> {
    destination: Destination<'a>,
    options: &'a Options,
    pub imports: Imports,
    /// A bulk run lists the ids once. A single port asks for the few that it needs.
    ids: Option<HashSet<String>>,
}

impl<'a> Holdings<'a> {
    pub fn new(destination: Destination<'a>, options: &'a Options, imports: Imports, is_bulk: bool) -> Result<Self> {
        Ok(Self { destination, options, imports, ids: is_bulk.then(|| destination.ids()).transpose()? })
    }

    pub fn is_bulk(&self) -> bool {
        self.ids.is_some()
    }

    fn latest(&self, key: Uuid) -> Option<&Import> {
        self.imports.latest(key).filter(|_| !self.options.again)
    }

    /// The copy that needs nothing whatever its standing, found without opening it or its source.
    pub fn current(&self, key: Uuid, fingerprint: Option<&str>) -> Result<Option<&Import>> {
        match self.latest(key).filter(|copy| copy.is_made_from(fingerprint) && copy.converter == CONVERTER) {
            Some(copy) if self.lists(copy)? => Ok(Some(copy)),
            _ => Ok(None),
        }
    }

    pub fn standing(&self, key: Uuid) -> Result<Standing<'_>> {
        let Some(copy) = self.latest(key) else {
            let is_derived = !self.options.again && self.options.id.is_none();
            let is_taken = is_derived && self.is_taken(&self.id(key, 0)?)?;
            return Ok(if is_taken { Standing::Unexplained } else { Standing::Absent });
        };
        let may_replace = !self.options.keep_existing || matches!(self.destination, Destination::Store(..));
        Ok(match (copy.footprint.condition(&Databases::default())?, self.lists(copy)?) {
            (Condition::Untouched, _) if may_replace => Standing::Untouched(copy),
            (_, true) => Standing::TakenUp(copy),
            (Condition::Gone, false) => Standing::Deleted(copy),
            (_, false) => Standing::PutAway(copy),
        })
    }

    pub fn id(&self, key: Uuid, generation: u32) -> Result<String> {
        let uuid = if generation == 0 { key } else { derived_id(&key.to_string(), generation) };
        self.destination.id(uuid, self.options.id.as_deref())
    }

    /// The first generation, after those on record, whose id is unused.
    pub fn free_generation(&self, key: Uuid) -> Result<u32> {
        let mut generation = self.imports.latest(key).map_or(0, |copy| copy.generation + 1);
        loop {
            let id = self.id(key, generation)?;
            if !self.is_taken(&id)? {
                return Ok(generation);
            } else if self.options.id.is_some() {
                return Err(Error::refused(format!("the target already has a session {id}"), "choose another --id"));
            }
            generation += 1;
        }
    }

    fn holds(&self, id: &str) -> Result<bool> {
        self.ids.as_ref().map_or_else(|| self.destination.holds(id), |ids| Ok(ids.contains(id)))
    }

    fn is_taken(&self, id: &str) -> Result<bool> {
        Ok(self.imports.get(id).is_some() || self.holds(id)?)
    }

    /// An app whose database cannot be written gets only a log in its agent's store, which stands for the thread.
    fn lists(&self, Import { card, footprint, .. }: &Import) -> Result<bool> {
        Ok(self.holds(&card.id)? || !footprint.path.starts_with(&footprint.root) && footprint.path.exists())
    }
}
