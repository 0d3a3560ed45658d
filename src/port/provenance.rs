//! Which sessions in a store are our copies, of what, and how they were left.
//!
//! The record is a journal in the store's own `.chatport` folder. It lives and moves with the sessions, so losing the
//! ledger never leads to an overwrite or a duplicate.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::commit::{Condition, Databases, Footprint};
use crate::Result;
use crate::clients::Card;
use crate::storage::files;
use crate::storage::jsonl::Lines;
use crate::ucf::{Notes, Timestamp};

pub(super) const CONVERTER: &str = env!("CARGO_PKG_VERSION");

/// The session that an import is a copy of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The client.
    pub source: String,
    /// The id there.
    pub id: String,
}

/// One copy that chatport wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Import {
    pub card: Card,
    pub origin: Origin,
    /// Stands for the origin, the target and the shaping flags.
    pub key: Uuid,
    /// Counts the copies made under one key, from 0.
    pub generation: u32,
    /// The source's fingerprint when it was read.
    pub fingerprint: Option<String>,
    /// A digest of the source's conversation; none if the copy must be made again.
    pub content: Option<String>,
    /// A digest of the source's title.
    #[serde(default)]
    pub source_title: u64,
    /// The version of chatport that wrote it.
    pub converter: String,
    pub written_at: Timestamp,
    /// The prompts in the copy.
    pub turns: usize,
    pub footprint: Footprint,
}

impl Import {
    /// Whether its source had this fingerprint when it was read.
    pub fn is_made_from(&self, fingerprint: Option<&str>) -> bool {
        fingerprint.is_some() && self.fingerprint.as_deref() == fingerprint
    }
}

/// A line of the journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Event<I> {
    /// This is about to be made visible. Until it has landed, the import of that id before it holds.
    Intent(I),
    Landed(String),
    /// The intent for this id came to nothing.
    Abandoned(String),
    /// This holds from now on.
    Import(I),
    /// The copy of this id was taken back.
    Forgotten(String),
}

/// The state of a store's journal.
#[derive(Default)]
pub(super) struct Imports {
    by_id: HashMap<String, Import>,
    /// The id of the newest copy under each key.
    latest: HashMap<Uuid, (u32, String)>,
    /// What a run that died was in the middle of.
    pub unfinished: Vec<Import>,
    events: usize,
}

/// Where chatport keeps its own files in the store at `root`.
pub(super) fn own_folder(root: &Path) -> PathBuf {
    root.parent().filter(|_| root.is_file()).unwrap_or(root).join(".chatport")
}

/// Several databases may share a folder, so each has a journal of its own.
pub(super) fn journal(root: &Path) -> PathBuf {
    let database = root.file_name().filter(|_| root.is_file());
    own_folder(root).join(database.map_or("imports".into(), |name| format!("imports-{}-log", name.display())))
}

impl Imports {
    pub fn load(root: &Path) -> Result<Self> {
        let Some(mut lines) = files::optional(Lines::open(&journal(root)))? else { return Ok(Self::default()) };
        let (mut by_id, mut intents, mut events) = (HashMap::new(), HashMap::new(), 0);
        // A line that a crash tore was never acted on.
        let torn = &mut Notes::default();
        while let Some(line) = lines.next(torn)? {
            for event in line.records::<Event<Import>>(torn) {
                events += 1;
                match event {
                    Event::Intent(import) => drop(intents.insert(import.card.id.clone(), import)),
                    Event::Landed(id) => by_id.extend(intents.remove_entry(&id)),
                    Event::Abandoned(id) => drop(intents.remove(&id)),
                    Event::Import(import) => {
                        intents.remove(&import.card.id);
                        by_id.insert(import.card.id.clone(), import);
                    }
                    Event::Forgotten(id) => drop((intents.remove(&id), by_id.remove(&id))),
                }
            }
        }
        by_id.values_mut().chain(intents.values_mut()).for_each(|import| import.footprint.follow(root));
        let mut imports = Self { unfinished: intents.into_values().collect(), events, ..Self::default() };
        by_id.into_values().for_each(|import| imports.insert(import));
        Ok(imports)
    }

    /// For those who may not settle the intents that are open: the ones that have landed count as imports.
    pub fn as_found(root: &Path) -> Result<Self> {
        let mut imports = Self::load(root)?;
        for intent in std::mem::take(&mut imports.unfinished) {
            match intent.footprint.condition(&Databases::default())? {
                Condition::Untouched => imports.insert(intent),
                Condition::Touched if imports.get(&intent.card.id).is_none() => imports.insert(intent),
                Condition::Touched | Condition::Gone => {}
            }
        }
        Ok(imports)
    }

    fn insert(&mut self, import: Import) {
        let this = (import.generation, import.card.id.clone());
        let newest = self.latest.entry(import.key).or_default();
        *newest = this.max(std::mem::take(newest));
        self.by_id.insert(import.card.id.clone(), import);
    }

    /// Whether the journal is worth rewriting. Each import takes two events to begin with.
    pub fn is_mostly_history(&self) -> bool {
        self.events > 4 * self.by_id.len() + 64
    }

    pub fn get(&self, id: &str) -> Option<&Import> {
        self.by_id.get(id)
    }

    /// The newest copy under a key.
    pub fn latest(&self, key: Uuid) -> Option<&Import> {
        self.get(&self.latest.get(&key)?.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Import> {
        self.by_id.values()
    }
}
