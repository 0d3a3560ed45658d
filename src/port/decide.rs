//! Decides what a session needs in a target: nothing, a new copy or an update.

use std::collections::HashMap;

use uuid::Uuid;

use super::Options;
use super::change::Change;
use super::open_target::OpenTarget;
use crate::catalog::{CONVERTER, Copy, Import, Imports, Origin};
use crate::client::{Entry, Usage};
use crate::transaction::Condition;
use crate::ucf::derived_id;
use crate::{Error, Remedy, Result};

/// Whether the user has named one session, or asked for many.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RunKind {
    Single,
    Bulk,
}

/// Stands for a session, its target and the options that shape a copy.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub origin: &'a Origin,
    pub uuid: Uuid,
}

/// What has become of a session's newest copy.
#[derive(Clone, Copy)]
pub(super) enum CopyState<'a> {
    /// None was made.
    Absent,
    /// Its id is in use, but the journal does not say by what.
    Unexplained,
    /// It is as we left it.
    Untouched(&'a Copy),
    /// It is the user's now: opened, continued, renamed or moved.
    Modified(&'a Copy),
    /// The client has it or traces of it, and no longer offers it.
    Archived(&'a Copy),
    Deleted(&'a Copy),
}

pub(super) enum Decision<'a> {
    /// This copy will do.
    Nothing(&'a Copy),
    /// This copy will do, for this reason, though it was made of something else.
    Keep(&'a Copy, &'static str),
    /// It is left alone, for this reason.
    Skip(&'static str),
    /// A copy under an id that is free.
    New,
    /// The same, because the earlier copy may not be replaced, for this reason.
    AdditionalCopy(&'static str),
    /// A copy in place of this one.
    Update(&'a Copy),
    /// A copy under the id that this deleted one had.
    Recreate(&'a Copy),
}

impl<'a> CopyState<'a> {
    pub fn copy(self) -> Option<&'a Copy> {
        match self {
            Self::Absent | Self::Unexplained => None,
            Self::Untouched(copy)
            | Self::Modified(copy)
            | Self::Archived(copy)
            | Self::Deleted(copy) => Some(copy),
        }
    }
}

/// What a target held when the run began.
pub(super) struct TargetContents<'a> {
    target: OpenTarget<'a>,
    options: &'a Options,
    pub kind: RunKind,
    pub imports: Imports,
    /// A bulk run lists the sessions once. A single port asks for the few that it needs.
    listed: Option<HashMap<String, Entry>>,
}

impl<'a> TargetContents<'a> {
    pub fn new(
        target: OpenTarget<'a>,
        options: &'a Options,
        imports: Imports,
        kind: RunKind,
    ) -> Result<Self> {
        let entries = (kind == RunKind::Bulk)
            .then(|| target.entries())
            .transpose()?;
        let listed = entries.map(|entries| {
            entries
                .into_iter()
                .map(|entry| (entry.id.clone(), entry))
                .collect()
        });
        Ok(Self {
            target,
            options,
            kind,
            imports,
            listed,
        })
    }

    pub fn latest(&self, key: Key) -> Option<&Copy> {
        self.imports
            .latest(key.origin, key.uuid)
            .map(|(copy, _)| copy)
            .filter(|_| !self.options.again)
    }

    /// The copy that needs nothing whatever its state, found without opening it or its source.
    pub fn current(&self, key: Key, fingerprint: Option<&str>) -> Result<Option<&Copy>> {
        let is_current =
            |copy: &&Copy| copy.is_made_from(fingerprint) && copy.record.converter == CONVERTER;
        match self.latest(key).filter(is_current) {
            Some(copy) if self.offers(copy)? && !may_have_lost_turns(copy)? => Ok(Some(copy)),
            _ => Ok(None),
        }
    }

    pub fn state(&self, key: Key) -> Result<CopyState<'_>> {
        let Some(copy) = self.latest(key) else {
            let is_derived = !self.options.again && self.options.id.is_none();
            let is_taken = is_derived && self.is_taken(&self.id(key, 0)?)?;
            return Ok(if is_taken {
                CopyState::Unexplained
            } else {
                CopyState::Absent
            });
        };
        let may_replace = !copy.is_extension()
            && (!self.options.keep_existing || matches!(self.target, OpenTarget::Store(..)));
        let entry = self.entry_of(copy)?;
        Ok(match (copy.footprint.condition()?, entry) {
            // It was the user's own, and their client may have cleaned it up.
            (_, None)
                if copy.is_extension() && self.imports.first(&copy.record.entry.id).is_none() =>
            {
                CopyState::Absent
            }
            (_, Some(entry)) if !self.target.can_resume(&entry)? => CopyState::Archived(copy),
            (Condition::Untouched, _) if may_replace => CopyState::Untouched(copy),
            (_, Some(_)) => CopyState::Modified(copy),
            (Condition::Gone, None) => CopyState::Deleted(copy),
            (_, None) => CopyState::Archived(copy),
        })
    }

    pub fn decide<'s>(&self, state: CopyState<'s>, change: Change) -> Result<Decision<'s>> {
        use CopyState::{Absent, Archived, Deleted, Modified, Unexplained, Untouched};
        let has_news = matches!(change, Change::Ahead | Change::Diverged);
        Ok(match (state, change) {
            (Absent, _) => Decision::New,
            (Unexplained, _) => {
                Decision::Skip("the target has this session, but no record of how it was made")
            }
            // Whoever names one session wants it back; a bulk run respects that it was deleted.
            (Deleted(copy), _) if self.kind == RunKind::Single && copy.is_extension() => {
                Decision::New
            }
            (Deleted(copy), _) if self.kind == RunKind::Single => Decision::Recreate(copy),
            (Archived(_), _) if has_news => {
                Decision::AdditionalCopy("the earlier copy is archived")
            }
            (Archived(_) | Deleted(_), _) => {
                Decision::Skip("its copy was deleted or archived in the target")
            }
            (Untouched(copy) | Modified(copy), Change::Behind) => {
                Decision::Keep(copy, "the target has a later state of this session")
            }
            (Modified(copy), _) if has_news || may_have_lost_turns(copy)? => {
                Decision::AdditionalCopy("the earlier copy has been opened or continued")
            }
            (Modified(copy), _) => Decision::Nothing(copy),
            (Untouched(copy), Change::Nothing) if copy.record.converter == CONVERTER => {
                Decision::Nothing(copy)
            }
            (Untouched(_), Change::Diverged) => {
                Decision::AdditionalCopy("the earlier copy has turns that this lacks")
            }
            (Untouched(copy), _) if self.usage(copy)? != Usage::Held => Decision::Update(copy),
            (Untouched(copy), _) if !has_news => Decision::Keep(copy, "its copy is open"),
            // The next bulk run can update it, where an additional copy would stay for good.
            (Untouched(_), _) if self.kind == RunKind::Bulk => {
                Decision::Skip("its copy is open, and is updated once it is closed")
            }
            (Untouched(_), _) => Decision::AdditionalCopy("the earlier copy is open"),
        })
    }

    /// A copy under this key, of any generation, that was made of this very conversation and is still on offer.
    pub fn copy_with_content(&self, key: Key, content: &str) -> Result<Option<&Copy>> {
        let has_content = |copy: &&Copy| {
            copy.record.key == key.uuid && copy.record.content.as_deref() == Some(content)
        };
        for copy in self.imports.copies_of(key.origin).filter(has_content) {
            if !copy.is_partial && !copy.is_extension() && self.offers(copy)? {
                return Ok(Some(copy));
            }
        }
        Ok(None)
    }

    /// Whether the target has, or had, its own copy of all that `import` is a copy of.
    pub fn has_sibling_of(&self, import: &Import) -> bool {
        let is_as_far = |copy: &Copy| {
            copy.record.entry.updated_at >= import.entry.updated_at
                && copy.record.turns >= import.turns
        };
        self.imports.copies_of(&import.origin).any(is_as_far)
    }

    pub fn id(&self, key: Key, generation: u32) -> Result<String> {
        let uuid = if generation == 0 {
            key.uuid
        } else {
            derived_id(&key.uuid.to_string(), generation)
        };
        self.target.id(uuid, self.options.id.as_deref())
    }

    /// The first generation, after those on record, whose id is unused.
    pub fn free_generation(&self, key: Key) -> Result<u32> {
        let mut generation = self
            .imports
            .latest(key.origin, key.uuid)
            .map_or(0, |(_, generation)| generation + 1);
        loop {
            let id = self.id(key, generation)?;
            if !self.is_taken(&id)? {
                return Ok(generation);
            }
            if self.options.id.is_some() {
                let reason = format!("the target already has a session {id}");
                return Err(Error::refused_unless(
                    reason,
                    "choose another id",
                    Remedy::ChooseId,
                ));
            }
            generation += 1;
        }
    }

    fn is_taken(&self, id: &str) -> Result<bool> {
        let is_listed = || match &self.listed {
            Some(listed) => Ok(listed.contains_key(id)),
            None => self.target.find(id).map(|entry| entry.is_some()),
        };
        Ok(self.imports.get(id).is_some() || is_listed()?)
    }

    fn entry_of(&self, copy: &Copy) -> Result<Option<Entry>> {
        self.entry(&copy.record.entry.id)
    }

    pub fn entry(&self, id: &str) -> Result<Option<Entry>> {
        match (&self.listed, self.target) {
            (Some(listed), _) if listed.contains_key(id) => Ok(listed.get(id).cloned()),
            (Some(_), OpenTarget::Folder(..)) => Ok(None),
            // A store may find what it does not list yet, such as a thread that waits for its app to import it.
            _ => self.target.find(id),
        }
    }

    fn offers(&self, copy: &Copy) -> Result<bool> {
        self.entry_of(copy)?
            .map_or(Ok(false), |entry| self.target.can_resume(&entry))
    }

    fn usage(&self, copy: &Copy) -> Result<Usage> {
        let OpenTarget::Store(source, _) = self.target else {
            return Ok(Usage::Closed);
        };
        Ok(self
            .entry_of(copy)?
            .map_or(Usage::Closed, |entry| source.store.usage(&entry)))
    }
}

/// A client that had the session open after all writes on from before what was appended.
fn may_have_lost_turns(copy: &Copy) -> Result<bool> {
    Ok(copy.is_extension() && copy.footprint.condition()? != Condition::Untouched)
}
