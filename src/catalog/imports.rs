//! Which sessions in a store are our copies, and of what.
//!
//! These records are kept in the store's own journal. They live and move with the sessions, so losing the ledger never
//! leads to an overwrite or a duplicate.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Extent;
use crate::client::IndexEntry;
use crate::transaction::{Journal, Version};
use crate::ucf::Timestamp;
use crate::ucf::derived_id;

pub const CONVERTER: &str = env!("CARGO_PKG_VERSION");

/// The session that an import is a copy of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// The client.
    pub source: String,
    /// The id there.
    pub id: String,
}

/// Where a source was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Whence {
    /// The store that its client uses.
    OwnStore,
    /// A store at this path.
    Store(String),
    File(String),
    Stream,
}

/// The record of one copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    #[serde(rename = "card")]
    pub entry: IndexEntry,
    pub origin: Origin,
    /// chatport 0.1 recorded none.
    pub whence: Option<Whence>,
    /// Stands for the origin, the target and the options that shape a copy.
    pub key: Uuid,
    /// Counts the copies made under one key, from 0.
    pub generation: u32,
    /// The source's fingerprint when it was read.
    pub fingerprint: Option<String>,
    /// A digest of the source's conversation; none if the copy must be made again.
    pub content: Option<String>,
    /// How far that conversation had got. chatport 0.1 recorded none.
    pub extent: Option<Extent>,
    /// A digest of the source's title.
    #[serde(default)]
    pub source_title: u64,
    /// The version of chatport that wrote it.
    pub converter: String,
    /// Whatever is later than this was added in the target.
    pub written_at: Timestamp,
    /// The prompts in the copy.
    pub turns: usize,
    /// What was added to its title, to tell it from another session of its conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title_suffix: Option<String>,
}

/// Stands for a session, its target, and the options that shape a copy as `identity` spells them.
pub fn key(origin: &Origin, target: &str, identity: &str) -> Uuid {
    derived_id(&origin.id, format!("{}\n{target}{identity}", origin.source))
}

impl Import {
    pub fn whence(&self) -> &Whence {
        // Only a session in a client's format has a fingerprint.
        let likely = if self.fingerprint.is_some() {
            &Whence::OwnStore
        } else {
            &Whence::Stream
        };
        self.whence.as_ref().unwrap_or(likely)
    }
}

/// The record of files that lie outside any store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileRecord {
    pub entry: IndexEntry,
    /// For a session in a client's format, what it is a copy of.
    pub origin: Option<(Origin, Whence)>,
}

/// A copy that chatport wrote: its record, and its files and rows.
pub type Copy = Version<Import>;

impl Copy {
    /// Whether it is whole, and its source had this fingerprint when it was read.
    pub fn is_made_from(&self, fingerprint: Option<&str>) -> bool {
        !self.is_partial
            && fingerprint.is_some()
            && self.record.fingerprint.as_deref() == fingerprint
    }
}

/// The copies in one store.
#[derive(Default)]
pub struct Imports {
    journal: Journal<Import>,
    /// The ids of the sessions that each session was copied or appended to.
    by_origin: HashMap<Origin, Vec<String>>,
}

impl Imports {
    pub fn new(journal: Journal<Import>) -> Self {
        let mut by_origin: HashMap<Origin, Vec<String>> = HashMap::new();
        for newest in journal.iter() {
            let id = &newest.record.entry.id;
            for Version { record, .. } in journal.history(id) {
                let ids = by_origin.entry(record.origin.clone()).or_default();
                if ids.last() != Some(id) {
                    ids.push(id.clone());
                }
            }
        }
        Self { journal, by_origin }
    }

    pub fn get(&self, id: &str) -> Option<&Copy> {
        self.journal.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Copy> {
        self.journal.iter()
    }

    /// Every copy of a session, whatever its options.
    pub fn copies_of(&self, origin: &Origin) -> impl Iterator<Item = &Copy> {
        self.by_origin
            .get(origin)
            .into_iter()
            .flatten()
            .filter_map(|id| self.get(id))
    }

    /// The session that was last written under a key, with that write's generation. It may have been extended since.
    pub fn latest(&self, origin: &Origin, key: Uuid) -> Option<(&Copy, u32)> {
        let generation = |copy: &Copy| {
            let versions = self.journal.history(&copy.record.entry.id).iter();
            let under_key = versions.filter(|version| version.record.key == key);
            under_key.map(|version| version.record.generation).max()
        };
        self.copies_of(origin)
            .filter_map(|copy| Some((copy, generation(copy)?)))
            .max_by_key(|(_, generation)| *generation)
    }

    /// The record of the port that made a session, if one did.
    pub fn first(&self, id: &str) -> Option<&Import> {
        let first = self.journal.history(id).first()?;
        (!first.is_extension()).then_some(&first.record)
    }

    /// What each port wrote to a session, oldest first.
    pub fn history(&self, id: &str) -> &[Copy] {
        self.journal.history(id)
    }

    /// The record of every port that still stands.
    pub fn every_version(&self) -> impl Iterator<Item = &Import> {
        let histories = self
            .iter()
            .map(|copy| self.journal.history(&copy.record.entry.id));
        histories.flatten().map(|version| &version.record)
    }

    /// What is wrong with the journal, if anything is.
    pub fn warning(&self, journal: &std::path::Path) -> Option<String> {
        let count = Some(self.journal.unreadable_lines).filter(|&count| count > 0)?;
        Some(format!(
            "{} has lines that cannot be read ({count}); they are kept, and their copies are neither updated nor undone",
            journal.display()
        ))
    }
}
